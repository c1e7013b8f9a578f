"""A thread that does jobs one at a time, and hands each result back on the window's thread."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from lesionlab.core.system.giving_way import give_way
from lesionlab.core.system.log import describe

Result = TypeVar("Result")


@dataclass(frozen=True)
class _Job:
    work: Callable[[], Any]
    done: Callable[[Any], object] | None
    failed: Callable[[str], object] | None
    priority: int


class WorkerThread(QObject):
    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs: dict[Hashable, _Job] = {}
        self._changed = threading.Condition()
        self._stopped = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._run, name="lesionlab-worker", daemon=True)
        self._thread.start()

    def submit(
        self,
        work: Callable[[], Result],
        done: Callable[[Result], object] | None = None,
        failed: Callable[[str], object] | None = None,
        *,
        key: Hashable = None,
        priority: int = 0,
    ) -> None:
        """The lowest priority goes first. A job supersedes a waiting one with the same key."""
        with self._changed:
            self._jobs[object() if key is None else key] = _Job(work, done, failed, priority)
            self._changed.notify()

    def drop(self, key: Hashable) -> bool:
        """Returns whether the job was still waiting."""
        with self._changed:
            return self._jobs.pop(key, None) is not None

    def stop(self) -> None:
        """Drops what is waiting, waits for what is running, and delivers nothing more."""
        with self._changed:
            self._stopped = True
            self._jobs.clear()
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while job := self._next():
            give_way()
            self._do(job)
            del job  # it may hold an image

    def _next(self) -> _Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._stopped)
            if self._stopped:
                return None
            return self._jobs.pop(min(self._jobs, key=lambda key: self._jobs[key].priority))

    def _do(self, job: _Job) -> None:
        try:
            callback, value = job.done, job.work()
        except Exception as error:
            callback, value = job.failed, describe(error)
        if callback:
            self._finished.emit(partial(callback, value))

    def _deliver(self, callback: Callable[[], object]) -> None:
        if not self._stopped:
            callback()
