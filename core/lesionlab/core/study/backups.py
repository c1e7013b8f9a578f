"""Backups, each of which adds what was written since the one before, and going back to one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from lesionlab.core.errors import LesionLabError
from lesionlab.core.study import facts, format1, places
from lesionlab.core.study.errors import storage_errors
from lesionlab.core.study.journal import StudyJournal
from lesionlab.core.study.ledger import Ledger
from lesionlab.core.study.log import LOG_SUFFIX, Log, logs_in
from lesionlab.core.study.records import Backup
from lesionlab.core.study.relatives import Held
from lesionlab.core.study.revisions import Change, Kind, Revision, new_id, new_revision, value_of
from lesionlab.core.study.spans import span_of, withdrawal
from lesionlab.core.study.store import Store, is_peoples_work

# Reading and drafting are not worth a backup of their own.
IDLE_KINDS = frozenset([Kind.FILE, Kind.DRAFT, Kind.SECONDS, Kind.TRACK, Kind.SCAN])


class Summary(msgspec.Struct):
    """Written last, so a backup that was cut short has none."""

    time: datetime
    reviewed: int
    previous: str | None
    lengths: dict[str, int]  # how much of each log it and those before it hold
    reason: str = ""


def back_up(store: Store, count_reviewed: Callable[[], int], reason: str = "") -> None:
    """With a reason, there is always a backup of this moment afterwards."""
    if not (reason or places.has_study(store.folder)):
        return
    with storage_errors():
        # Colleagues must never need a backup that only this computer has.
        journals = store.own if not store.is_diverted and store.can_write_home() else store.journals
        if not (reason or journals is store.own or store.kept_elsewhere()[0]):
            return
        previous, summary = _latest(journals)
        lengths = summary.lengths if summary else {}
        paths = [path for each in journals for path in logs_in(each.place / places.RECORDS_FOLDER)]
        logs = {path.name: Log(path, lengths.get(path.name, 0)) for path in paths}
        kinds = (each.kind for log in logs.values() for each in _again(log).read_on())
        if not reason and all(kind in IDLE_KINDS for kind in kinds):
            return
        now = datetime.now(UTC)
        # They are ordered by number, so a clock that was once ahead does no harm.
        number = int(previous.name.partition("-")[0]) + 1 if previous else 1
        folder = store.writable_folder(places.BACKUPS_FOLDER)
        target = Log(folder / f"{number:06d}-{now:%Y%m%dT%H%M%SZ}-{new_id()[:4]}{LOG_SUFFIX}")
        target.append(
            change
            for log in logs.values()
            for change in log.copy_on()
            if change.revision.subject not in store.ledger.erased
            or change.revision.kind == Kind.ERASED
        )
        lengths = {name: log.position for name, log in logs.items()}
        made = Summary(now, count_reviewed(), previous.stem if previous else None, lengths, reason)
        places.write_for_all(
            target.path.with_suffix(".json"), msgspec.json.encode(made), durable=True
        )


def list_backups(folder: Path) -> list[Backup]:
    """Those that can be read, newest first."""
    store, backups = Store(folder.resolve()), []
    for path in reversed(_summary_files(store.journals)):
        if summary := _read_summary(path):
            backups.append(Backup(path, _describe(summary.time, summary.reviewed, summary.reason)))
    earlier = [file for each in store.journals for file in format1.backups_in(each.place)]
    for file in sorted(earlier, key=lambda file: file.path.name, reverse=True):
        with suppress(LesionLabError, ValueError):
            time = datetime.strptime(file.path.stem.partition("-")[0], format1.BACKUP_TIME)
            reason = "from an earlier LesionLab"
            description = _describe(time.replace(tzinfo=UTC), file.reviewed_count(), reason)
            backups.append(Backup(file.path, description))
    return backups


def read_backup(store: Store, backup: Backup) -> list[Held]:
    """The whole study as it was then."""
    if backup.path.suffix == ".sqlite":
        file = format1.StudyFile(backup.path)
        return [(each, file) for each in file.revisions()]
    by_name = {path.stem: path for path in _summary_files(store.journals)}
    held: list[Held] = []
    name: str | None = backup.name
    while name:
        path = by_name.get(name)
        summary = path and _read_summary(path)
        if not (path and summary and path.with_suffix(LOG_SUFFIX).exists()):
            raise LesionLabError(f"This backup needs the earlier one {name}, which is missing.")
        log = Log(path.with_suffix(LOG_SUFFIX))
        held += [(each, log) for each in log.read_on()]
        if log.damaged_lines:
            raise LesionLabError(f"The backup {name} is damaged. Choose an earlier one.")
        name = summary.previous
    return held


def going_back(
    store: Store, then: Sequence[Held], images: Iterable[Sequence[str]], author: str
) -> Iterator[list[Change]]:
    """For each image that differs, new revisions that bring its earlier facts back.

    Black rectangles, labels, neutral ids and splits stay: taking them back could only do harm.
    """
    earlier, ledger = Ledger(), store.ledger
    for revision, holder in then:
        earlier.add(revision, holder)
    for subjects in images:
        changes: list[Change] = []
        with store.lock:
            known = [fact for fact in ledger.facts(subjects) if is_peoples_work(fact[0])]
        for kind, key in known:
            with store.lock:
                heads = ledger.heads(subjects, kind, key)
            if kind == Kind.RANGE:
                changes += _ranges_back(store, heads, earlier.heads(subjects, kind, key), author)
                continue
            wanted = facts.sides(earlier.heads(subjects, kind, key))
            meanings = [
                list(map(facts.meaning, each)) or [None] for each in (wanted, facts.sides(heads))
            ]
            if meanings[0] == meanings[1]:
                continue
            if not wanted:
                nothing = facts.NO_READING if kind == Kind.MASK else None
                revision = new_revision(subjects[0], kind, nothing, author, heads, key=key)
                changes.append(Change(revision))
            for each in wanted:
                revision = new_revision(
                    subjects[0],
                    kind,
                    value_of(each),
                    author,
                    heads,
                    key=key,
                    late=each.late,
                    repeats=each.repeats or each.id,
                )
                changes.append(Change(revision, store.read_blob(each.id) if each.blob else None))
        if changes:
            yield changes


def _ranges_back(
    store: Store, now: Sequence[Revision], then: Sequence[Revision], author: str
) -> Iterator[Change]:
    """A clip has many at once, so each is withdrawn or brought back by itself."""
    standing, wanted = (
        {each.repeats or each.id: each for each in heads if span_of(each.value).frames}
        for heads in (now, then)
    )
    yield from (Change(withdrawal(standing[each], author)) for each in standing.keys() - wanted)
    for original in wanted.keys() - standing:
        each = wanted[original]
        revision = new_revision(
            each.subject, each.kind, value_of(each), author, key=each.key, repeats=original
        )
        yield Change(revision, store.read_blob(each.id) if each.blob else None)


def mend(store: Store) -> int:
    """If a log is damaged, short or gone, takes what is lacking from the backups."""
    with storage_errors():
        _, summary = _latest(store.journals)
        logs = {path.name: log for each in store.journals for path, log in each.logs.items()}
        is_short = summary and any(
            length > (logs[name].position if name in logs else 0)
            for name, length in summary.lengths.items()
        )
        if not (is_short or any(log.damaged_lines for log in logs.values())):
            return 0
        store.read_on()
        copies = [Log(path) for folder in folders_of(store) for path in logs_in(folder)]
        return store.borrow((each, log) for log in copies for each in log.read_on())


def folders_of(store: Store) -> list[Path]:
    return [journal.place / places.BACKUPS_FOLDER for journal in store.journals]


def _again(log: Log) -> Log:
    return Log(log.path, log.position)


def _summary_files(journals: Sequence[StudyJournal]) -> list[Path]:
    folders = (journal.place / places.BACKUPS_FOLDER for journal in journals)
    files = [path for folder in folders for path in folder.glob("[0-9]*-*.json")]
    return sorted(files, key=lambda path: path.name)


def _latest(journals: Sequence[StudyJournal]) -> tuple[Path | None, Summary | None]:
    for path in reversed(_summary_files(journals)):
        if summary := _read_summary(path):
            return path, summary
    return None, None


def _read_summary(path: Path) -> Summary | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Summary)
    except (OSError, msgspec.DecodeError):
        return None


def _describe(time: datetime, reviewed: int, reason: str) -> str:
    why = f", {reason}" if reason else ""
    return f"{time.astimezone():%Y-%m-%d %H:%M}: {reviewed} reviewed{why}"
