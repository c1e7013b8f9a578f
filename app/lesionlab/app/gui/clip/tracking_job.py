"""Tracks in the background, from one decided frame after another."""

import threading
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.inference_worker import ON_SCREEN
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.review.clip_review import ClipReview
from lesionlab.core.review.clip_tracking import track_from
from lesionlab.core.study.timeline import OPEN_TO_TRACKING


class _Run:
    def __init__(self, clip: ClipReview, start: int) -> None:
        self.clip, self.start = clip, start
        self.reached = start  # the frame being worked on
        self.saved: list[int] = []
        self.is_cancelled = threading.Event()


class TrackingJob(QObject):
    changed = Signal()
    finished = Signal(object, int, object)  # the clip, the first frame, and those that were tracked

    def __init__(self, session: Session, assistant: Assistant, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._assistant = session, assistant
        self._worker = WorkerThread(self)
        self._runs: list[_Run] = []  # the first is under way

    @property
    def reached(self) -> int | None:
        return self._runs[0].reached if self._runs else None

    def is_coming(self, number: int) -> bool:
        """Whether this frame of the clip on screen is the next that it will save."""
        return any(
            run.clip.name == self._session.clip
            and run.reached >= run.start
            and number == max([run.start, *run.saved[-1:]]) + 1
            and run.clip.timeline.marks[number] in OPEN_TO_TRACKING
            for run in self._runs[:1]
        )

    def start(self, clip: ClipReview, number: int) -> None:
        """A run that is under way in that clip lacks this frame, so it begins again afterwards."""
        again = [each for each in self._runs if each.clip is clip and each.start != number]
        others = [each for each in self._runs if each.clip is not clip]
        self.cancel()
        self._runs = [_Run(clip, number), *(_Run(e.clip, e.start) for e in again + others)]
        self._next()

    def cancel(self) -> None:
        """What has been tracked so far stays."""
        runs, self._runs = self._runs, []
        for run in runs:
            run.is_cancelled.set()
        self.changed.emit()

    def stop(self) -> None:
        self.cancel()
        self._worker.stop()

    def _next(self) -> None:
        self.changed.emit()
        if self._runs:
            run = self._runs[0]
            failed = partial(self._failed, run)

            def begin(predictor: Predictor) -> None:
                work = partial(self._track, run, predictor)
                self._worker.submit(work, lambda _: self._ended(run), failed)

            self._assistant.inference.ask(lambda predictor: predictor, begin, failed, ON_SCREEN)

    def _track(self, run: _Run, predictor: Predictor) -> None:
        def advance(number: int) -> None:
            if run.is_cancelled.is_set():
                raise LesionLabError("Cancelled.")
            run.reached = number

        review = self._session.review
        review.writes.wait()  # for the decision that it starts from
        advance(run.start)
        prompter = self._assistant.prompts.prompter()
        for frames in track_from(run.clip, run.start, predictor, prompter, advance):
            run.saved += frames
            review.announce_changes()

    def _ended(self, run: _Run) -> None:
        if not run.is_cancelled.is_set():
            self._runs.remove(run)
            self.finished.emit(run.clip, run.start, run.saved)
            self._next()

    def _failed(self, run: _Run, cause: str) -> None:
        if not run.is_cancelled.is_set():
            self.cancel()
            self._session.message.emit(cause)
