"""Finds a video's frames by number, so that a number means one picture however it is reached.

Seeking is only ever a guess, which is checked: by the frame's time where the file's times can be
trusted, and otherwise by pixels that were noted while reading the whole file in order.
"""

import io
import os
import zlib
from bisect import bisect_right
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.kinds import HEADER_BYTES, is_indexed_video, is_video
from lesionlab.core.masks.arrays import Pixels

MAX_FRAMES_TO_SKIP = 60  # beyond this, seeking is cheaper than decoding on
SEEK_LEADS_MS = (0, 2_000, 20_000)
SAME_INSTANT_MS = 0.01
FRAMES_TO_CHECK = 8  # at each end
MAX_REORDERING = 32
MAX_DAMAGED_PACKETS = 250  # in a row
LANDMARK_SPACING = 50
MAX_STREAM_BYTES = 2**31 - 1  # OpenCV cuts a stream's offsets to 32 bits, and then crashes

Counting = Callable[[int], object]  # is told how many frames have been counted; may raise to stop


class Capture:
    """OpenCV gets a stream where it can, so that any name works and nothing else is opened."""

    def __init__(self, source: Path | bytes, *, packets_only: bool = False) -> None:
        try:
            self._stream: Any = (
                source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
            )
            header, size = self._stream.read(HEADER_BYTES), self._stream.seek(0, io.SEEK_END)
            self._stream.seek(0)
        except OSError as error:
            raise LesionLabError(f"The file cannot be opened ({error.strerror}).") from error
        self.is_indexed = is_indexed_video(header)
        self._input: Any = self._stream
        if size > MAX_STREAM_BYTES:
            self._stream.close()
            self._input = _address_of(source, header)
        self._settings = [cv2.CAP_PROP_FORMAT, -1] if packets_only else []
        self._video = cv2.VideoCapture(self._input, cv2.CAP_FFMPEG, self._settings)
        if not self._video.isOpened():
            self.close()
            raise LesionLabError("The video is damaged, or in a format that cannot be played.")

    def get(self, setting: int) -> float:
        return self._video.get(setting)

    @property
    def instant(self) -> float:
        return self.get(cv2.CAP_PROP_POS_MSEC)

    def grab(self) -> bool:
        """OpenCV answers a damaged packet as it does the end, so the end is asked for again."""
        return any(self._video.grab() for _ in range(MAX_DAMAGED_PACKETS))

    def pixels(self) -> Pixels | None:
        """Of the frame last grabbed, as BGR."""
        return self._video.retrieve()[1]

    def checksum(self) -> int | None:
        pixels = self.pixels()
        return None if pixels is None else zlib.crc32(pixels.data)

    def seek(self, instant: float) -> None:
        self._video.set(cv2.CAP_PROP_POS_MSEC, max(0, instant))

    def rewind(self) -> None:
        self._video.release()
        if self._input is self._stream:
            self._stream.seek(0)
        self._video = cv2.VideoCapture(self._input, cv2.CAP_FFMPEG, self._settings)

    def close(self) -> None:
        self._video.release()
        self._stream.close()


def _address_of(source: Path | bytes, header: bytes) -> str:
    """Only of a real video, since FFmpeg would follow a playlist to other files."""
    if not (isinstance(source, Path) and is_video(header)):
        raise LesionLabError("A video of this kind cannot be played if it is over 2 GB.")
    return "file:" + os.fsencode(source.absolute()).decode(errors="replace")


class TimedFrames:
    """A frame's number is its time's place among the packets' times. That needs no decoding."""

    def __init__(self, capture: Capture, instants: list[float]) -> None:
        self._capture, self._instants = capture, instants
        self._position = -1  # the frame last grabbed
        self._missing = range(0)  # those that the decoder last skipped

    def __len__(self) -> int:
        return len(self._instants)

    def go_to(self, index: int) -> bool:
        if index in self._missing:
            return False
        if 0 <= index - self._position <= MAX_FRAMES_TO_SKIP:
            return self._go_on_to(index)
        for lead in SEEK_LEADS_MS if index > MAX_FRAMES_TO_SKIP else ():
            self._capture.seek(self._instants[index] - lead)
            self._position = -1
            if self._go_on_to(index):
                return True
        self._capture.rewind()
        self._position = -1
        return self._go_on_to(index)

    def through(self, capture: Capture) -> "TimedFrames":
        return TimedFrames(capture, self._instants)

    def seconds(self, index: int) -> float:
        return (self._instants[index] - self._instants[0]) / 1000

    def decodes_as_listed(self) -> bool:
        """Trimming, packed frames and guessed times all show at one end or the other."""
        first = range(min(FRAMES_TO_CHECK, len(self)))
        last = range(max(len(first), len(self) - FRAMES_TO_CHECK), len(self))
        return (
            all(self._grab() and self._position == index for index in first)
            and all(self.go_to(index) for index in last)
            and not self._grab()
        )

    def _go_on_to(self, index: int) -> bool:
        while self._position < index and self._grab():
            pass
        wanted = self._instants[index]
        return self._position == index and abs(self._capture.instant - wanted) < SAME_INSTANT_MS

    def _grab(self) -> bool:
        if not self._capture.grab():
            self._position = len(self)
            return False
        before = self._position
        self._position = bisect_right(self._instants, self._capture.instant + SAME_INSTANT_MS) - 1
        self._missing = range(before + 1, self._position if before >= 0 else 0)
        return True


class _Landmark(NamedTuple):
    number: int
    instant: float
    checksums: tuple[int | None, int | None]  # of the frame before it, and its own


class CountedFrames:
    """A frame's number is how many frames decode before it."""

    def __init__(self, capture: Capture, counting: Counting) -> None:
        self._capture, self._count = capture, 0
        self._landmarks: list[_Landmark] = []
        before, latest = None, 0.0
        while capture.grab():
            if self._count % LANDMARK_SPACING == LANDMARK_SPACING - 1:
                before = capture.checksum()
                counting(self._count + 1)
            elif self._count % LANDMARK_SPACING == 0 and capture.instant > latest:
                checksums = before, capture.checksum()
                if before != checksums[1]:  # a frozen picture marks no place
                    self._landmarks.append(_Landmark(self._count, capture.instant, checksums))
            self._count, latest = self._count + 1, max(latest, capture.instant)
            if 0 < capture.instant < latest - SEEK_LEADS_MS[1]:  # joined recordings repeat times
                self._landmarks, latest = [], np.inf
        self._position = self._count

    def __len__(self) -> int:
        return self._count

    def go_to(self, index: int) -> bool:
        passed = bisect_right(self._landmarks, index, key=lambda each: each.number)
        landmark = self._landmarks[passed - 1] if passed else None
        is_behind = index < self._position
        if landmark and (is_behind or landmark.number > self._position + 2 * MAX_FRAMES_TO_SKIP):
            is_behind = not self._find(landmark)
            self._position = landmark.number
        if is_behind:
            self._capture.rewind()
            self._position = -1
        while self._position < index and self._capture.grab():
            self._position += 1
        return self._position == index

    def through(self, capture: Capture) -> "CountedFrames":
        """The same frames from a capture that has not been read, with no second count."""
        frames = copy(self)
        frames._capture, frames._position = capture, -1
        return frames

    def _find(self, landmark: _Landmark) -> bool:
        capture = self._capture
        for lead in SEEK_LEADS_MS[1:]:
            capture.seek(landmark.instant - lead)
            before = None
            while capture.grab() and capture.instant < landmark.instant + SAME_INSTANT_MS:
                own = capture.checksum()
                if (before, own) == landmark.checksums:
                    return abs(capture.instant - landmark.instant) < SAME_INSTANT_MS
                before = own
        return False


def number_frames(
    source: Path | bytes, capture: Capture, counting: Counting
) -> TimedFrames | CountedFrames:
    if capture.is_indexed and (instants := _packet_instants(source)):
        timed = TimedFrames(capture, instants)
        if timed.decodes_as_listed():
            return timed
        capture.rewind()
    return CountedFrames(capture, counting)


def _packet_instants(source: Path | bytes) -> list[float]:
    """In playing order. Empty unless each has a time of its own."""
    try:
        packets, instants = Capture(source, packets_only=True), []
    except LesionLabError:
        return []
    while packets.grab():
        instants.append(packets.instant)
    packets.close()
    moved = np.abs(np.argsort(instants) - np.arange(len(instants)))
    instants.sort()
    is_sound = (np.diff(instants) > 2 * SAME_INSTANT_MS).all() and (moved <= MAX_REORDERING).all()
    return instants if is_sound else []
