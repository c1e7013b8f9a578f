"""Drafts every untouched image in the background, one at a time, so that review never waits."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.drafter import BACKGROUND, Drafter
from lesionlab.app.gui.jobs.saver import Saver
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.review import Draft
from lesionlab.core.study.records import Entry
from lesionlab.core.study.study import Study


class SegmentAll(QObject):
    changed = Signal()
    ended = Signal(str)

    def __init__(self, study: Study, drafter: Drafter, saver: Saver, parent: QObject) -> None:
        super().__init__(parent)
        self._study, self._drafter, self._saver = study, drafter, saver
        self._waiting: list[Entry] | None = None
        self.done = self.total = 0
        self.failures: dict[str, str] = {}

    @property
    def is_running(self) -> bool:
        return self._waiting is not None

    def start(self, entries: Iterable[Entry]) -> None:
        model_id = self._drafter.model.manifest.id
        wanted = [e for e in entries if e.status.is_open_to_drafts and e.draft_model_id != model_id]
        self._waiting, self.done, self.total, self.failures = wanted[::-1], 0, len(wanted), {}
        self._next(self._waiting)

    def cancel(self) -> None:
        self._end(f"Stopped after {self.done} of {self.total} images.")

    def _next(self, waiting: list[Entry]) -> None:
        if not waiting:
            failed = f" {len(self.failures)} could not be read." if self.failures else ""
            self._end(f"Drafted {self.total - len(self.failures)} images.{failed}")
            return
        self.changed.emit()
        entry = waiting.pop()
        done = partial(self._drafted, waiting, entry)
        self._drafter.ask(partial(self._draft, entry), done, self._end, BACKGROUND)

    def _draft(self, entry: Entry, predictor: Predictor) -> str | None:
        """Returns why the image cannot be read. A fault in saving ends the whole run instead."""
        try:
            source = self._study.read_source(entry, predictor.min_side)
        except LesionLabError as error:
            return str(error)
        manifest = predictor.model.manifest
        draft = Draft(predictor.predict(source.picture), manifest.id, manifest.name)
        self._study.save_draft(source, draft)
        return None

    def _drafted(self, waiting: list[Entry], entry: Entry, failure: str | None) -> None:
        self._saver.try_quietly(lambda: None, entry.id)
        if waiting is self._waiting:
            self.done += 1
            if failure:
                self.failures[entry.name] = failure
            self._next(waiting)

    def _end(self, message: str) -> None:
        self._waiting = None
        self.changed.emit()
        self.ended.emit(message)
