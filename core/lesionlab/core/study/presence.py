"""Who else has the study open, and on which image. It is a courtesy: no decision rests on it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from lesionlab.core.study import places
from lesionlab.core.study.records import Colleague
from lesionlab.core.study.revisions import new_id

RENEW_SECONDS = 30
EXPIRY_SECONDS = 180  # generous, since two computers' clocks differ


class _Notice(msgspec.Struct):
    name: str
    image: str
    upcoming: tuple[str, ...]
    time: float


class Presence:
    def __init__(self, folder: Path) -> None:
        self._folder, self._id = folder, new_id()
        self._file: Path | None = None
        self._notice: _Notice | None = None
        self._is_written = False

    def announce(self, name: str, image: str, upcoming: Sequence[str]) -> None:
        self._is_written = False
        self._notice = _Notice(name, image, tuple(upcoming), time.time())
        for place in [self._file.parent.parent] if self._file else places.own_places(self._folder):
            file = place / places.PRESENCE_FOLDER / f"{self._id}.json"
            try:
                if self._file is None or not file.parent.is_dir():
                    places.prepare(place)
                    places.make_for_all(file.parent)
                places.write_for_all(file, msgspec.json.encode(self._notice))
            except OSError:
                continue
            self._file, self._is_written = file, True
            return

    def renew(self) -> None:
        """Also after a failure: on Windows, a file cannot be swapped while it is being read."""
        last, has_failed = self._notice, self._file and not self._is_written
        if last and (has_failed or time.time() - last.time > RENEW_SECONDS):
            self.announce(last.name, last.image, last.upcoming)

    def leave(self) -> None:
        self._notice = None
        if self._file:
            with suppress(OSError):
                self._file.unlink()

    def others_in(self, folder: Path, our_name: Callable[[str], str]) -> Iterator[Colleague]:
        for place in places.own_places(folder):
            for file in sorted((place / places.PRESENCE_FOLDER).glob("*.json")):
                with suppress(OSError, msgspec.DecodeError):
                    if file.stem == self._id:
                        continue
                    notice = msgspec.json.decode(file.read_bytes(), type=_Notice)
                    if abs(time.time() - notice.time) > EXPIRY_SECONDS:
                        file.unlink()  # a window that is still open writes it again
                    elif image := our_name(notice.image):
                        upcoming = tuple(map(our_name, notice.upcoming))
                        yield Colleague(notice.name, image, upcoming, file.stem < self._id)
