"""Saves everything by itself, in order. What cannot be written is kept, and tried again."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEventLoop, QObject, QTimer, Signal

from lesionlab.app.gui.jobs.worker import Worker
from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.io.masks import encode_binary
from lesionlab.core.study.database import StorageError
from lesionlab.core.study.records import Entry, Work
from lesionlab.core.study.study import Study

RETRY_MS = 3000
BACKUP_MS = 20 * 60_000


@dataclass(frozen=True, eq=False)
class _Write:
    write: Callable[[], object]
    image_id: int | None
    work: Work | None = None


class Saver(QObject):
    changed = Signal()
    entry_read = Signal(object)
    backup_failed = Signal(str)

    def __init__(self, study: Study, parent: QObject) -> None:
        super().__init__(parent)
        self._study, self._worker = study, Worker(self)
        self._unsaved: dict[Hashable, _Write] = {}
        self._writing = False
        self.problem: str | None = None
        self._retry = QTimer(self, singleShot=True, interval=RETRY_MS)
        self._retry.timeout.connect(self._write_next)
        self._backups = QTimer(self, interval=BACKUP_MS)
        self._backups.timeout.connect(self.back_up)
        self._backups.start()

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    def has_unsaved(self, image_id: int) -> bool:
        return any(each.image_id == image_id for each in self._unsaved.values())

    def save(self, work: Work) -> None:
        image_id = work.source.image_id
        self._queue(("mask", image_id), _Write(partial(self._study.save, work), image_id, work))

    def write(
        self, write: Callable[[], object], image_id: int | None = None, key: Hashable = None
    ) -> None:
        """Any other change to the study. The image's entry is read again afterwards."""
        self._queue(object() if key is None else key, _Write(write, image_id))

    def try_quietly(self, write: Callable[[], object], image_id: int | None = None) -> None:
        """For what is no loss if it fails: drafts, time spent, the place in the list."""
        self._worker.submit(partial(self._then_read, write, image_id), self._announce, priority=1)

    def flush(self) -> bool:
        """Waits, with the window still painting, until all is saved or a write has failed."""
        loop = QEventLoop()
        self._write_next()
        self.changed.connect(loop.quit)
        while self._writing:
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        self.changed.disconnect(loop.quit)
        return self.is_saved

    def save_elsewhere(
        self, parent: Path, names: dict[int, str], done: Callable[[str], None]
    ) -> None:
        works = [each.work for each in self._unsaved.values() if each.work]

        def move() -> str:
            try:
                self._study.move_to(parent)
            except StorageError:
                for work in works:
                    file = parent / "rescued masks" / "masks" / f"{names[work.source.image_id]}.png"
                    write_atomically(file, encode_binary(work.mask))
                return (
                    f"The study cannot be reached, so {len(works)} unsaved masks were written to "
                    f"{parent / 'rescued masks'}. File > Import masks brings them back."
                )
            return f"The study is now kept in {self._study.place}."

        def moved(message: str) -> None:
            self._write_next()
            done(message)

        self._worker.submit(move, moved, done)

    def stop(self) -> None:
        loop = QEventLoop()  # lets the quiet writes finish
        self._worker.submit(lambda: None, lambda _: loop.quit(), priority=2)
        loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        self._retry.stop()
        self._backups.stop()
        self._worker.stop()

    def back_up(self) -> None:
        self._worker.submit(self._study.back_up, failed=self.backup_failed.emit, priority=2)

    def _queue(self, key: Hashable, write: _Write) -> None:
        self._unsaved[key] = write
        self._write_next()
        self.changed.emit()

    def _write_next(self) -> None:
        if self._unsaved and not self._writing:
            self._writing = True
            key, write = next(iter(self._unsaved.items()))
            work = partial(self._then_read, write.write, write.image_id)
            self._worker.submit(work, partial(self._written, key, write), self._failed)

    def _then_read(self, write: Callable[[], object], image_id: int | None) -> Entry | None:
        write()
        return None if image_id is None else self._study.entry(image_id)

    def _written(self, key: Hashable, write: _Write, entry: Entry | None) -> None:
        self._writing, self.problem = False, None
        if self._unsaved[key] is write:
            del self._unsaved[key]
        self._announce(entry)
        self._write_next()
        self.changed.emit()

    def _failed(self, cause: str) -> None:
        self._writing, self.problem = False, cause
        self._retry.start()
        self.changed.emit()

    def _announce(self, entry: Entry | None) -> None:
        if entry and not self.has_unsaved(entry.id):
            self.entry_read.emit(entry)
