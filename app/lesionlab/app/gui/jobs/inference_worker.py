"""The one thread that owns the model. Clicks go first, then the image on screen, then the rest."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from PySide6.QtCore import QObject

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.models.library import Model

Result = TypeVar("Result")

CLICK, ON_SCREEN, NEARBY, BACKGROUND = range(4)
LOADED_MODELS = 2  # the chosen one, and a second opinion


class InferenceWorker(QObject):
    def __init__(self, model: Model, parent: QObject) -> None:
        super().__init__(parent)
        self.model = model
        self._worker = WorkerThread(self)
        self._predictors: dict[str, Predictor] = {}  # touched only by the worker

    def ask(
        self,
        question: Callable[[Predictor], Result],
        done: Callable[[Result], object] | None,
        failed: Callable[[str], object] | None,
        priority: int,
        *,
        key: Hashable = None,
        model: Model | None = None,
    ) -> None:
        asked = model or self.model
        self._worker.submit(
            lambda: question(self._predictor(asked)), done, failed, key=key, priority=priority
        )

    def drop(self, key: Hashable) -> None:
        self._worker.drop(key)

    def stop(self) -> None:
        self._worker.stop()
        self._predictors.clear()

    def _predictor(self, model: Model) -> Predictor:
        predictor = self._predictors.pop(model.manifest.id, None) or Predictor.start(model)
        self._predictors[model.manifest.id] = predictor
        if len(self._predictors) > LOADED_MODELS:
            del self._predictors[next(iter(self._predictors))]
        return predictor
