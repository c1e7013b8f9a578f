"""The SQLite file. Any thread may use it, and other processes may at the same time."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.study import schema

BUSY_SECONDS = 20
HEADER_BYTES = 32  # these end with SQLite's counters of changes and pages
CAUSES = {
    sqlite3.SQLITE_FULL: "The disk is full.",
    sqlite3.SQLITE_READONLY: "The folder is read-only.",
    sqlite3.SQLITE_CANTOPEN: "The folder is read-only or cannot be reached.",
    sqlite3.SQLITE_IOERR: "The disk is full or cannot be reached.",
    sqlite3.SQLITE_BUSY: "Another program is holding the study.",
}


class StorageError(LesionLabError):
    """The study could not be read or written. Trying again later, or elsewhere, may work."""


class DamagedStudyError(StorageError):
    """Only a backup can mend it."""


class Database:
    """Connects anew for each use, so a share that drops and returns needs no repair.

    The journal is SQLite's default: WAL is unsafe on network shares.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.RLock()  # SQLite's own waiting polls, and can starve a thread

    def is_blank(self) -> bool:
        if not self.path.exists():
            return True
        with self.reading() as db:
            return not db.execute("SELECT 1 FROM sqlite_master").fetchone()

    def create(self) -> None:
        """Does nothing if another process has been quicker."""
        self.path.touch()
        with self.writing() as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in schema.TABLES.split(";"):
                    db.execute(statement)

    def is_sound(self) -> bool:
        try:
            with self.reading() as db:
                return db.execute("PRAGMA quick_check").fetchone()[0] == "ok"
        except DamagedStudyError:
            return False

    def stamp(self) -> str:
        """Changes with every write. A file's time alone is too coarse on shares and sticks."""
        with self._turn, self.path.open("rb") as file:
            return f"{file.read(HEADER_BYTES).hex()}:{self.path.stat().st_mtime_ns}"

    def check(self) -> None:
        with self.reading() as db:
            if db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                raise LesionLabError(f"{self.path} is not a LesionLab study.")
            if db.execute("PRAGMA user_version").fetchone()[0] > schema.VERSION:
                raise LesionLabError("This study was saved by a newer LesionLab. Please update.")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.is_file():  # connecting would make an empty study in its place
                raise StorageError(f"The study cannot be reached. ({self.path})")
            with (
                self._turn,
                closing(sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None)) as db,
            ):
                yield db
        except (sqlite3.DatabaseError, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamagedStudyError(
                    f"The study file is damaged. It has been left as it is. ({self.path})"
                ) from error
            raise StorageError(f"{CAUSES.get(code, f'{error}.')} ({self.path})") from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction: all of it is on the disk afterwards, or none."""
        with self.reading() as db:
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.execute("COMMIT")

    def copy_to(self, target: Path) -> None:
        with self.reading() as db, closing(sqlite3.connect(target)) as copy:
            db.backup(copy)

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(":memory:")) as copy:
            with self.reading() as db:
                db.backup(copy)
            yield copy
