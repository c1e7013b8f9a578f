"""The one thread that owns the model. The image on screen goes first."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.preferences import chosen_device
from lesionlab.core.inference.fallback import RuntimeState, state_of
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.models.library import Model

Result = TypeVar("Result")

ON_SCREEN, NEARBY, LEARNING, BACKGROUND = range(4)
LOADED_MODELS = 2  # the chosen one, and a second opinion


class InferenceWorker(QObject):
    runtime_changed = Signal(object)  # a RuntimeState, of the chosen model

    def __init__(self, model: Model, parent: QObject) -> None:
        super().__init__(parent)
        self.model = model
        self._worker = WorkerThread(self)
        self.device = chosen_device()
        # These are touched only by the worker.
        self._predictors: dict[tuple[str, str], Predictor] = {}
        self._reported: RuntimeState | None = None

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

        def answer() -> Result:
            predictor = self._predictor(asked)
            try:
                return question(predictor)
            finally:
                if model is None and (state := state_of(predictor.runtime)) != self._reported:
                    self._reported = state
                    self.runtime_changed.emit(state)

        self._worker.submit(answer, done, failed, key=key, priority=priority)

    def drop(self, key: Hashable) -> None:
        self._worker.drop(key)

    def stop(self) -> None:
        self._worker.stop()
        self._predictors.clear()

    def _predictor(self, model: Model) -> Predictor:
        device = self.device
        self._predictors = {key: each for key, each in self._predictors.items() if key[1] == device}
        key = model.manifest.id, device
        predictor = self._predictors.pop(key, None) or Predictor.start(model, device)
        self._predictors[key] = predictor
        if len(self._predictors) > LOADED_MODELS:
            del self._predictors[next(iter(self._predictors))]
        return predictor
