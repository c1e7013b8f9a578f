"""Videos and multi-frame DICOM. A frame's number is its place in playing order, from 0."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import cv2

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.images import is_dicom_file
from lesionlab.core.io.interlacing import deinterlace
from lesionlab.core.io.kinds import STILL_SUFFIXES, VIDEO_SUFFIXES, is_dicom, is_video, read_header
from lesionlab.core.io.picture import Picture, check_size
from lesionlab.core.io.video import Capture, CountedFrames, Counting, TimedFrames, number_frames

if TYPE_CHECKING:  # pydicom is slow to import, and most folders hold no DICOM
    from lesionlab.core.io.dicom_frames import DicomFrames

USUAL_FRAME_RATE = 25.0


class Clip(ABC):
    """Not for two threads at once."""

    frame_rate = USUAL_FRAME_RATE

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frame(self, index: int) -> Picture: ...

    @abstractmethod
    def close(self) -> None: ...

    def seconds(self, index: int) -> float:
        """When the frame is shown, from the first one."""
        return index / self.frame_rate

    def first_frame(self) -> Picture:
        """Without waiting for the frames to be counted."""
        return self.frame(0)

    def another(self) -> "Clip":
        """The same frames, for another thread. It must be closed too."""
        return self

    def frames(self) -> Iterator[Picture]:
        return (self.frame(index) for index in range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Stills(Clip):
    """Pictures of one size, as the frames of a clip."""

    def __init__(self, count: int, load: Callable[[int], Picture]) -> None:
        self._count, self._load = count, load

    def __len__(self) -> int:
        return self._count

    def frame(self, index: int) -> Picture:
        return self._load(index)

    def close(self) -> None:
        """Nothing stays open."""


def is_clip(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in STILL_SUFFIXES or suffix in VIDEO_SUFFIXES:
        return suffix in VIDEO_SUFFIXES
    try:
        if not is_dicom(header := read_header(path)):
            return is_video(header)
        from lesionlab.core.io import dicom

        tags = dicom.read_tags(path)
    except (LesionLabError, OSError):
        return False  # the image loader will name the cause
    has_frames = dicom.frame_count(tags) > 1 and "SegmentSequence" not in tags
    return has_frames or dicom.holds_video(tags)


def open_clip(path: Path, counting: Counting = lambda _: None) -> Clip:
    """Some videos must be read through once before their length is known, or a frame is given."""
    if not is_dicom_file(path):
        return _Video(path, counting)
    from lesionlab.core.io import dicom
    from lesionlab.core.io.dicom_frames import DicomFrames

    file = DicomFrames(path)
    if dicom.holds_video(file.tags):
        spacing, patient = dicom.spacing_of(file.tags), dicom.patient_of(file.tags)
        return _Video(file.video_stream(), counting, spacing, patient)
    return _DicomClip(file, dicom.frame_rate(file.tags))


class _DicomClip(Clip):
    def __init__(self, file: "DicomFrames", frame_rate: float | None) -> None:
        self._file, self.frame_rate = file, _usable_rate(frame_rate)

    def __len__(self) -> int:
        return self._file.count

    def frame(self, index: int) -> Picture:
        return self._file.picture(index)

    def close(self) -> None:
        """The file is open only while a frame is read."""


class _Video(Clip):
    def __init__(
        self,
        source: Path | bytes,
        counting: Counting,
        spacing: tuple[float, float] | None = None,
        patient: str | None = None,
    ) -> None:
        self._source, self._counting = source, counting
        self._spacing, self._patient = spacing, patient
        self._capture = capture = Capture(source)
        try:
            check_size(
                int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
                int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
            )
        except LesionLabError:
            capture.close()
            raise
        self.frame_rate = _usable_rate(capture.get(cv2.CAP_PROP_FPS))
        across, down = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
        self._is_sideways = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        if self._is_sideways:
            across, down = down, across
        # DICOM's spacing is for the stored pixels, and already holds their shape.
        self._pixel_shape = across / down if across > 0 and down > 0 and not spacing else 1.0

    @cached_property
    def _frames(self) -> TimedFrames | CountedFrames:
        return number_frames(self._source, self._capture, self._counting)

    def __len__(self) -> int:
        return len(self._frames)

    def frame(self, index: int) -> Picture:
        is_found = 0 <= index < len(self) and self._frames.go_to(index)
        return self._picture(index, is_found)

    def first_frame(self) -> Picture:
        with closing(self._fresh()) as clip:
            return clip._picture(0, clip._capture.grab())

    def another(self) -> Clip:
        clip = self._fresh()
        clip._frames = self._frames.through(clip._capture)
        return clip

    def _fresh(self) -> "_Video":
        return _Video(self._source, self._counting, self._spacing, self._patient)

    def _picture(self, index: int, is_found: bool) -> Picture:
        stored = self._capture.pixels() if is_found else None
        if stored is None:
            raise LesionLabError(f"Frame {index} of the video is damaged or missing.")
        pixels = cv2.cvtColor(stored, cv2.COLOR_BGR2RGB, stored)
        deinterlace(pixels.swapaxes(0, 1) if self._is_sideways else pixels)
        picture = replace(Picture.of(pixels), mm_per_pixel=self._spacing, patient=self._patient)
        return picture.with_square_pixels(self._pixel_shape)

    def seconds(self, index: int) -> float:
        if isinstance(self._frames, TimedFrames):  # its rate may vary
            return self._frames.seconds(index)
        return super().seconds(index)

    def close(self) -> None:
        self._capture.close()


def _usable_rate(rate: float | None) -> float:
    return rate if rate and 0 < rate < 1000 else USUAL_FRAME_RATE
