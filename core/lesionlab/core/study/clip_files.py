"""Keeps the clips that a study has lately read open, since opening one can take long."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.clip_reader import ClipReader
from lesionlab.core.io.clips import open_clip
from lesionlab.core.io.video import Counting
from lesionlab.core.study import files
from lesionlab.core.study.revisions import Sighting

MAX_OPEN = 2


class OpenClip(NamedTuple):
    reader: ClipReader
    sighting: Sighting


class ClipFiles:
    """Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._open: dict[str, OpenClip] = {}  # the last used comes last
        self._opening: dict[str, threading.Lock] = {}

    def get(self, name: str, counting: Counting = lambda _: None) -> OpenClip:
        with self._lock:
            opening = self._opening.setdefault(name, threading.Lock())
        with opening:
            stamp, clip = files.stamps_of(self._folder, [name])[name], self._open.get(name)
            if clip is None or (clip.sighting.size, clip.sighting.modified) != stamp:
                clip = self._read(name, counting)
            with self._lock:
                earlier, self._open[name] = self._open.pop(name, clip), clip
                unused = [self._open.pop(each) for each in list(self._open)[:-MAX_OPEN]]
        for each in unused if earlier is clip else [*unused, earlier]:
            each.reader.close()
        return clip

    def sighting(self, name: str) -> Sighting:
        seen = files.sight(self._folder, name, is_clip=True, decodes=False)
        if seen is None:
            raise LesionLabError(f"{name} cannot be opened.")
        return seen

    def close(self) -> None:
        """Windows lets nobody rename or delete a video that is open."""
        with self._lock:
            clips, self._open = self._open.values(), {}
        for each in clips:
            each.reader.close()

    def _read(self, name: str, counting: Counting) -> OpenClip:
        seen, clip = self.sighting(name), open_clip(self._folder / name, counting)
        try:
            if not len(clip):
                raise LesionLabError("The video has no frames.")
        except BaseException:
            clip.close()
            raise
        with suppress(LesionLabError):
            first = clip.frame(0)
            seen = replace(seen, spacing=first.mm_per_pixel, patient=first.patient)
        return OpenClip(ClipReader(clip), seen)
