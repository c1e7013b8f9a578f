"""Videos and multi-frame DICOM. A frame's number is its place in decoding order, from 0."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.images import is_dicom_file
from lesionlab.core.io.kinds import STILL_SUFFIXES, VIDEO_SUFFIXES
from lesionlab.core.io.picture import Picture, check_size

USUAL_FRAME_RATE = 25.0
MAX_FRAMES_TO_SKIP = 60  # beyond this, seeking is cheaper than decoding on
SEEK_LEADS_MS = (0, 2_000, 20_000)
SAME_INSTANT_MS = 0.01


class Clip(ABC):
    """Not for two threads at once."""

    frame_rate = USUAL_FRAME_RATE

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frame(self, index: int) -> Picture: ...

    @abstractmethod
    def close(self) -> None: ...

    def frames(self) -> Iterator[Picture]:
        return (self.frame(index) for index in range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def is_clip(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in STILL_SUFFIXES or suffix in VIDEO_SUFFIXES or not is_dicom_file(path):
        return suffix in VIDEO_SUFFIXES
    from lesionlab.core.io import dicom

    try:
        tags = dicom.read_tags(path)
    except LesionLabError:
        return False  # the image loader will name the cause
    return dicom.holds_video(tags) or dicom.frame_count(tags) > 1


def open_clip(path: Path) -> Clip:
    if not is_dicom_file(path):
        return _Video(path)
    from lesionlab.core.io import dicom

    tags = dicom.read_tags(path)
    if dicom.holds_video(tags):
        return _Video(dicom.video_stream(path).getvalue(), dicom.patient_of(tags))
    return _DicomFrames(path, tags)


class _DicomFrames(Clip):
    def __init__(self, path: Path, tags: Any) -> None:
        from lesionlab.core.io import dicom

        self._count = dicom.frame_count(tags)
        self._decode = partial(dicom.decode_frame, path, tags)

    def __len__(self) -> int:
        return self._count

    def frame(self, index: int) -> Picture:
        return self._decode(index)

    def close(self) -> None:
        """The file is open only while a frame is read."""


class _Capture:
    """OpenCV gets a stream, never a path: any script in the name works, and no URL is followed."""

    def __init__(self, source: Path | bytes, *, packets_only: bool = False) -> None:
        try:
            self._stream: Any = (
                source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
            )
        except OSError as error:
            raise LesionLabError(f"The file cannot be opened ({error.strerror}).") from error
        settings = [cv2.CAP_PROP_FORMAT, -1] if packets_only else []
        self.video = cv2.VideoCapture(self._stream, cv2.CAP_FFMPEG, settings)
        if not self.video.isOpened():
            self.close()
            raise LesionLabError("The video is damaged, or in a format that cannot be played.")

    @property
    def instant(self) -> float:
        return self.video.get(cv2.CAP_PROP_POS_MSEC)

    def close(self) -> None:
        self.video.release()
        self._stream.close()


class _Video(Clip):
    def __init__(self, source: Path | bytes, patient: str | None = None) -> None:
        self._source, self._patient = source, patient
        self._capture = _Capture(source)
        self._position = -1  # the frame last grabbed
        video = self._capture.video
        check_size(
            int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT))
        )
        rate = video.get(cv2.CAP_PROP_FPS)
        self.frame_rate = rate if 0 < rate < 1000 else USUAL_FRAME_RATE

    @cached_property
    def _instants(self) -> list[float]:
        """Each frame's time, from the packets. The header's count and rate are only estimates."""
        packets, instants = _Capture(self._source, packets_only=True), []
        while packets.video.grab():
            instants.append(packets.instant)
        packets.close()
        return sorted(instant for instant in instants if instant >= 0)

    def __len__(self) -> int:
        return len(self._instants)

    def frame(self, index: int) -> Picture:
        near = 0 <= index - self._position <= MAX_FRAMES_TO_SKIP
        if not near and not self._seek(index):
            self._capture.close()
            self._capture, self._position = _Capture(self._source), -1
        video = self._capture.video
        while self._position < index and video.grab():
            self._position += 1
        decoded, stored = video.retrieve() if self._position == index else (False, None)
        if not decoded or stored is None:
            raise LesionLabError(f"Frame {index} of the video is damaged or missing.")
        pixels = cv2.cvtColor(stored, cv2.COLOR_BGR2RGB)
        return Picture(pixels, pixels.shape[1], pixels.shape[0], patient=self._patient)

    def _seek(self, index: int) -> bool:
        """Seeking lands only roughly in variable-rate video, so the frame is found by its time."""
        if not 0 < index < len(self) or np.diff(self._instants).min() < SAME_INSTANT_MS:
            return False
        wanted, capture = self._instants[index], self._capture
        for lead in SEEK_LEADS_MS:
            capture.video.set(cv2.CAP_PROP_POS_MSEC, max(0, wanted - lead))
            while capture.video.grab() and capture.instant < wanted + SAME_INSTANT_MS:
                if capture.instant > wanted - SAME_INSTANT_MS:
                    self._position = index
                    return True
        return False

    def close(self) -> None:
        self._capture.close()
