"""The logs in one place: everyone's are read, and only this user's own is written."""

import getpass
import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesionlab.core.study import places
from lesionlab.core.study.log import LOG_SUFFIX, Log, logs_in
from lesionlab.core.study.revisions import Change, Revision, new_id
from lesionlab.core.system.locations import cache

TICKET_BYTES = 48


class StudyJournal:
    def __init__(self, place: Path) -> None:
        self.place = place
        self.logs: dict[Path, Log] = {}
        self._is_prepared = False
        self._ticket = ""  # the name of our log, and the length at which we left it

    def read_on(self) -> Iterator[tuple[Revision, Log]]:
        for path in logs_in(self.place / places.RECORDS_FOLDER):
            log = self.logs.get(path) or self.logs.setdefault(path, Log(path))
            with suppress(FileNotFoundError):  # a sync client is swapping it
                for revision in log.read_on():
                    yield revision, log

    def append(self, changes: Iterable[Change]) -> tuple[list[Revision], Log]:
        """Goes on with a log only if it is exactly as this computer left it at this path.

        So nothing is written after a torn line, and two copies never grow one file differently.
        """
        if not (self._is_prepared or self.logs):
            places.prepare(self.place)
        if not self._is_prepared:
            places.raise_version(self.place)
        self._is_prepared = True
        with self._turn():
            name, _, length = self._ticket.partition(" ")
            if not name or length != str(_length(self._path(name))):
                name = new_id()
                self._ticket = f"{name} 0"
            log = Log(self._path(name))
            written = log.append(changes)
            self._ticket = f"{name} {_length(log.path)}"
        return written, log

    def _path(self, name: str) -> Path:
        return self.place / places.RECORDS_FOLDER / f"{name}{LOG_SUFFIX}"

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One user's programs share a log, by a lock and a ticket on their own computer."""
        from filelock import FileLock  # slow to import, and opening a study writes nothing

        owner = f"{platform.node()} {login_name()} {self.place}"
        ticket = cache() / "writers" / places.digest(owner)
        try:
            ticket.parent.mkdir(parents=True, exist_ok=True)
            ticket.touch()
            stream = ticket.open("r+b", buffering=0)
        except OSError:  # a cluster's read-only home: this program keeps a log to itself
            yield
            return
        with stream, FileLock(ticket.with_suffix(".lock")):
            self._ticket = stream.read().decode("ascii", "replace").strip()
            try:
                yield
            finally:
                with suppress(OSError):  # without it, the next write begins a new log
                    stream.seek(0)  # emptying it first would wait for the disk
                    stream.write(self._ticket.ljust(TICKET_BYTES).encode("ascii", "replace"))


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


def _length(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
