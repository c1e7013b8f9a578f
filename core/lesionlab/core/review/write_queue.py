"""Saves in order. What cannot be written is kept and tried again, and holds up no other image."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lesionlab.core.errors import LesionLabError
from lesionlab.core.study.errors import StorageError
from lesionlab.core.system.giving_way import give_way
from lesionlab.core.system.log import describe

RETRY_SECONDS = 3


@dataclass(frozen=True, eq=False)
class Write:
    run: Callable[[], object]
    image: str | None = None
    shown: Mapping[str, Any] = field(default_factory=dict)  # fields of its record, until saved
    is_work: bool = True  # else it is no loss if it fails: a draft, or the time spent


class WriteQueue:
    """Until `start`, each write is done at once, and its error is the caller's."""

    def __init__(self, changed: Callable[[], object], refused: Callable[[str], object]) -> None:
        self._changed, self._refused = changed, refused
        self._waiting: dict[Hashable, Write] = {}
        self._work_by_image: dict[str | None, dict[Hashable, Write]] = {}
        self._failed: dict[Hashable, str | None] = {}  # each one's image, by its key
        self._condition = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_stopping = self._is_writing = False
        self.problem: str | None = None

    @property
    def is_queued(self) -> bool:
        return self._thread is not None

    @property
    def is_saved(self) -> bool:
        with self._condition:
            return not self._work_by_image

    @property
    def is_idle(self) -> bool:
        """All is written, or has been tried."""
        with self._condition:
            return not self._is_writing and self._next() is None

    def unsaved(self, image: str) -> list[Write]:
        with self._condition:
            return list(self._work_by_image.get(image, {}).values())

    def start(self) -> None:
        self._thread = threading.Thread(target=self._run, name="lesionlab-writer", daemon=True)
        self._thread.start()

    def submit(self, write: Write, key: Hashable = None) -> None:
        """A write takes the place of a waiting one with the same key."""
        if self._thread is None:
            try:
                write.run()
            except (StorageError, OSError):
                if write.is_work:
                    raise
        else:
            with self._condition:
                key = object() if key is None else key
                self._waiting[key] = write
                self._failed.pop(key, None)
                if write.is_work:
                    self._work_by_image.setdefault(write.image, {})[key] = write
                self._condition.notify_all()
        if write.is_work:
            self._changed()

    def retry(self) -> None:
        with self._condition:
            self._failed.clear()
            self._condition.notify_all()

    def wait(self) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.is_idle)

    def stop(self) -> None:
        """Waits for what can be written."""
        with self._condition:
            self._is_stopping = True
            self._condition.notify_all()
        if self._thread:
            self._thread.join()

    def _next(self) -> tuple[Hashable, Write] | None:
        held_up = set(self._failed.values()) - {None}
        ready = (
            (key, each)
            for key, each in self._waiting.items()
            if key not in self._failed and each.image not in held_up
        )
        return next(ready, None)

    def _run(self) -> None:
        while True:
            with self._condition:
                while (job := self._next()) is None:
                    if self._is_stopping:
                        return
                    if not self._condition.wait(RETRY_SECONDS if self._failed else None):
                        self._failed.clear()
                self._is_writing = True
            give_way()
            self._do(*job)
            del job  # it holds an image
            self._changed()

    def _do(self, key: Hashable, write: Write) -> None:
        cause = None
        try:
            write.run()
        except Exception as error:
            if isinstance(error, LesionLabError) and not isinstance(error, StorageError):
                if write.is_work:  # trying again cannot help
                    self._refused(str(error))
            else:
                cause = describe(error)
        with self._condition:
            self._is_writing = False
            self._condition.notify_all()
            if cause and write.is_work:
                self._failed[key], self.problem = write.image, cause
                return
            if self._waiting[key] is write:
                del self._waiting[key]
                if write.is_work:
                    del self._work_by_image[write.image][key]
                    if not self._work_by_image[write.image]:
                        del self._work_by_image[write.image]
            if write.is_work and not self._failed:
                self.problem = None
