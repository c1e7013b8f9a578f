"""Runs a model the fastest way that works, and moves on to the next when that one fails."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.looks import Look
from lesionlab.core.inference.runtime_protocol import Runtime
from lesionlab.core.masks.arrays import Floats

# Drivers and allocators have no exceptions of their own.
DEVICE_FAULTS = (ImportError, MemoryError, OSError, RuntimeError)
NOT_A_NUMBER = "its answer is not a number"
MAX_CAUSE = 160  # characters
log = logging.getLogger(__name__)


class Option(NamedTuple):
    place: str  # completes "The model failed on …"
    start: Callable[[], Runtime]
    is_gpu: bool = False


class RuntimeState(NamedTuple):
    device: str
    description: str
    setback: str | None


class FallbackRuntime:
    def __init__(self, options: Sequence[Option]) -> None:
        self._options, self._changing = list(options), threading.Lock()
        self.setback: str | None = None  # why the first option is not the one in use
        self._current = self._start()

    @property
    def device(self) -> str:
        return self._current.device

    @property
    def description(self) -> str:
        return self._current.description

    def segment(self, image: Floats, with_features: bool) -> Look:
        while True:
            with self._changing:
                runtime, is_last_resort = self._current, self._is_last_resort()
            if is_last_resort:
                return runtime.segment(image, with_features)
            try:
                if (answer := runtime.segment(image, with_features)).is_finite:
                    return answer
                cause = NOT_A_NUMBER
            except DEVICE_FAULTS as error:
                cause = cause_of(error)
            with self._changing:
                if runtime is self._current:  # or another thread has moved on already
                    self._give_up(cause)
                    self._current = self._start()

    def _start(self) -> Runtime:
        while not self._is_last_resort():
            try:
                return self._options[0].start()
            except DEVICE_FAULTS as error:
                self._give_up(cause_of(error))
        return self._options[0].start()

    def _is_last_resort(self) -> bool:
        """What fails in plain torch on the CPU is no fault of a device."""
        return len(self._options) == 1 and not self._options[0].is_gpu

    def _give_up(self, cause: str) -> None:
        failed = f"The model failed on {self._options[0].place}: {cause}."
        if len(self._options) == 1:
            raise LesionLabError(f"{failed} Choose the processor (cpu) instead.")
        del self._options[0]
        self.setback = f"{failed} It now runs on {self._options[0].place}."
        log.warning("%s", self.setback)


def state_of(runtime: Runtime) -> RuntimeState:
    setback = runtime.setback if isinstance(runtime, FallbackRuntime) else None
    return RuntimeState(runtime.device, runtime.description, setback)


def cause_of(error: BaseException) -> str:
    """CUDA follows its one useful line with advice for programmers."""
    return str(error).strip().partition("\n")[0][:MAX_CAUSE].rstrip(". ") or type(error).__name__
