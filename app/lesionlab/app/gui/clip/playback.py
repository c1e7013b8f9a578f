"""Plays a clip with its outlines. It shows every frame, and slows down rather than skip one."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from lesionlab.app.gui.canvas.badges import Badge, badges_of
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.core.io.names import frame_name
from lesionlab.core.review.clip_review import ClipReview
from lesionlab.core.review.review import Review

READ_AHEAD = 4


class PlayedFrame(NamedTuple):
    number: int
    image: OpenImage
    badges: list[Badge]


class Playback(QObject):
    showing = Signal(object)  # a PlayedFrame
    ended = Signal()

    def __init__(self, review: Review, is_coming: Callable[[int], bool], parent: QObject) -> None:
        """`is_coming` tells of a frame that tracking is about to reach, and is worth a wait."""
        super().__init__(parent)
        self._review, self._is_coming = review, is_coming
        self._worker = WorkerThread(self)
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._clip, self._wanted = "", range(0)
        self._ready: deque[PlayedFrame] = deque()
        self._run = self._reading = 0
        self._is_late = False  # the next frame is due, and has not been read yet

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def play(self, clip: ClipReview, frames: range, speed: float) -> None:
        self.pause()
        self._clip, self._wanted = clip.name, frames
        self._timer.start(int(1000 / (clip.frame_rate * speed)))
        self._tick()

    def pause(self) -> None:
        self._timer.stop()
        self._ready.clear()
        self._run, self._reading = self._run + 1, 0

    def stop(self) -> None:
        self.pause()
        self._worker.stop()

    def _tick(self) -> None:
        frame = self._ready.popleft() if self._ready else None
        self._is_late = frame is None
        self._read_on()
        if frame:
            self.showing.emit(frame)
        elif not (self._wanted or self._reading):
            self.ended.emit()

    def _read_on(self) -> None:
        while self._wanted and self._reading + len(self._ready) < READ_AHEAD:
            if self._is_coming(number := self._wanted[0]):
                return
            self._wanted, self._reading = self._wanted[1:], self._reading + 1
            read = partial(self._read, self._run, self._clip, number)
            arrived = partial(self._arrived, self._run)
            self._worker.submit(read, arrived, partial(self._pass_over, self._run))

    def _read(self, run: int, clip: str, number: int) -> PlayedFrame | None:
        if run != self._run:
            return None
        image = OpenImage.of(self._review.open_image(frame_name(clip, number)))
        return PlayedFrame(number, image, badges_of(image.document.lesions, image.document.mask))

    def _arrived(self, run: int, frame: PlayedFrame | None) -> None:
        if run != self._run:
            return
        self._reading -= 1
        if frame:
            self._ready.append(frame)
            if self._is_late:  # waiting for the next tick would halve the speed
                self._timer.start()
                self._tick()

    def _pass_over(self, run: int, _cause: str) -> None:
        """A damaged frame stays unplayed, and says why when it is opened."""
        self._arrived(run, None)
