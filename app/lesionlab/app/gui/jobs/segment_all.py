"""Drafts every untouched image in the background, one at a time, so that review never waits."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.inference_worker import BACKGROUND, InferenceWorker
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.plurals import counted
from lesionlab.core.review.drafter import Drafter
from lesionlab.core.review.review import Review
from lesionlab.core.study.records import ImageRecord


class SegmentAll(QObject):
    changed = Signal()
    ended = Signal(str)

    def __init__(
        self, review: Review, drafter: Drafter, inference: InferenceWorker, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._review, self._drafter, self._inference = review, drafter, inference
        self._waiting: list[ImageRecord] | None = None
        self.done = self.total = 0
        self.failures: dict[str, str] = {}

    @property
    def is_running(self) -> bool:
        return self._waiting is not None

    def start(self, records: Iterable[ImageRecord], *, again: bool = False) -> None:
        """With `again`, also those that this model has drafted."""
        model_id = self._inference.model.manifest.id
        wanted = [
            each
            for each in records
            if each.status.is_open_to_drafts
            and not each.is_clip
            and (again or each.draft_model_id != model_id)
            and self._review.may_draft(each, self._inference.model)
        ]
        self._waiting, self.done, self.total, self.failures = wanted[::-1], 0, len(wanted), {}
        self._next(self._waiting)

    def cancel(self) -> None:
        self._end(f"Stopped after {self.done} of {self.total} images.")

    def _next(self, waiting: list[ImageRecord]) -> None:
        if not waiting:
            failed = f" {len(self.failures)} could not be read." if self.failures else ""
            self._end(f"Drafted {counted(self.total - len(self.failures), 'image')}.{failed}")
            return
        self.changed.emit()
        record = waiting.pop()
        done = partial(self._drafted, waiting, record)
        self._inference.ask(partial(self._draft, record), done, self._end, BACKGROUND)

    def _draft(self, record: ImageRecord, predictor: Predictor) -> str | None:
        """Returns why the image cannot be read. A fault in saving ends the whole run instead."""
        try:
            source = self._review.read_source(record.name, predictor.min_side)
        except LesionLabError as error:
            return str(error)
        self._review.save_draft(source, self._drafter.draft(source, predictor))
        return None

    def _drafted(
        self, waiting: list[ImageRecord], record: ImageRecord, failure: str | None
    ) -> None:
        if waiting is self._waiting:
            self.done += 1
            if failure:
                self.failures[record.name] = failure
            self._next(waiting)

    def _end(self, message: str) -> None:
        self._waiting = None
        self.changed.emit()
        self.ended.emit(message)
