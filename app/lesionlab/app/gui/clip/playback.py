"""Plays a clip with its outlines. It shows every frame, and slows down rather than skip one."""

from collections import deque
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.core.io.names import frame_name
from lesionlab.core.review.clip_review import ClipReview
from lesionlab.core.review.review import Review

READ_AHEAD = 4


class Playback(QObject):
    showing = Signal(int, object)  # a frame's number, and its OpenImage
    ended = Signal()

    def __init__(self, review: Review, is_coming: Callable[[int], bool], parent: QObject) -> None:
        """`is_coming` tells of a frame that tracking is about to reach, and is worth a wait."""
        super().__init__(parent)
        self._review, self._is_coming = review, is_coming
        self._worker = WorkerThread(self)
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._clip, self._wanted = "", range(0)
        self._ready: deque[tuple[int, OpenImage | None]] = deque()
        self._run = self._reading = 0

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def play(self, clip: ClipReview, frames: range, speed: float) -> None:
        self.pause()
        self._clip, self._wanted = clip.name, frames
        self._timer.start(int(1000 / (clip.frame_rate * speed)))
        self._read_on()

    def pause(self) -> None:
        self._timer.stop()
        self._ready.clear()
        self._run, self._reading = self._run + 1, 0

    def stop(self) -> None:
        self.pause()
        self._worker.stop()

    def _tick(self) -> None:
        if self._ready:
            number, image = self._ready.popleft()
            self._read_on()
            if image:
                self.showing.emit(number, image)
        elif self._wanted or self._reading:
            self._read_on()
        else:
            self.ended.emit()

    def _read_on(self) -> None:
        while self._wanted and self._reading + len(self._ready) < READ_AHEAD:
            if self._is_coming(number := self._wanted[0]):
                return
            self._wanted, self._reading = self._wanted[1:], self._reading + 1
            arrived = partial(self._arrived, self._run, number)
            # A damaged frame is passed over. It stays unplayed, and says why when it is opened.
            self._worker.submit(
                partial(self._read, self._run, frame_name(self._clip, number)),
                arrived,
                partial(_nothing, arrived),
            )

    def _read(self, run: int, name: str) -> OpenImage | None:
        return OpenImage.of(self._review.open_image(name)) if run == self._run else None

    def _arrived(self, run: int, number: int, image: OpenImage | None) -> None:
        if run == self._run:
            self._reading -= 1
            self._ready.append((number, image))


def _nothing(arrived: Callable[[None], object], _cause: str) -> None:
    arrived(None)
