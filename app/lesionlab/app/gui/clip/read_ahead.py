"""Decodes the frames that keys would jump to, since seeking in a large video is slow."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.core.review.clip_review import ClipReview

REST_MS = 120  # it begins once the user has stayed on a frame for so long


class ReadAhead(QObject):
    def __init__(self, targets: Callable[[], list[int]], parent: QObject) -> None:
        """`targets` gives the frames, the likeliest first."""
        super().__init__(parent)
        self._targets, self._worker = targets, WorkerThread(self)
        self._clip: ClipReview | None = None
        self._waiting: list[int] = []
        self._rest = QTimer(self, singleShot=True, interval=REST_MS)
        self._rest.timeout.connect(self._begin)

    def renew(self, clip: ClipReview | None) -> None:
        """With no clip, it rests."""
        self._clip, self._waiting = clip, []
        self._rest.start()

    def stop(self) -> None:
        self.renew(None)
        self._worker.stop()

    def _begin(self) -> None:
        self._waiting = self._targets() if self._clip else []
        self._next()

    def _next(self, _outcome: object = None) -> None:
        """A frame that fails says why when it is opened."""
        if self._clip and self._waiting:
            prepare = partial(_prepare, self._clip, self._waiting.pop(0))
            self._worker.submit(prepare, self._next, self._next)


def _prepare(clip: ClipReview, number: int) -> None:
    clip.reader.prepare(number)
