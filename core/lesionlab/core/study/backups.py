"""Rotating copies of a study's file, and going back to one."""

import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import replacing
from lesionlab.core.study import placement
from lesionlab.core.study.database import DamagedStudyError, Database, StorageError

LATEST_KEPT = 4
DAYS_KEPT = 6
NAME_FORMAT = "%Y%m%dT%H%M%S.%fZ"
REPLACED = "-replaced"  # what a restore set aside; never rotated away


class Backup(NamedTuple):
    path: Path
    reviewed: int

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def description(self) -> str:
        made = datetime.strptime(self.name.removesuffix(REPLACED), NAME_FORMAT).replace(tzinfo=UTC)
        why = ", from before a restore" if self.name.endswith(REPLACED) else ""
        return f"{made.astimezone():%Y-%m-%d %H:%M}: {self.reviewed} reviewed{why}"


def back_up(database: Database) -> None:
    """Does nothing if there is no work, or no change since the last backup."""
    folder = database.path.with_name(placement.BACKUPS_FOLDER)
    with database.reading() as db:
        has_work = db.execute("SELECT 1 FROM revisions").fetchone()
    changed = database.path.stat().st_mtime_ns
    if not has_work or any(each.stat().st_mtime_ns > changed for each in _rotating(folder)[:1]):
        return
    with replacing(folder / f"{datetime.now(UTC):{NAME_FORMAT}}.sqlite", durable=True) as staged:
        database.copy_to(staged)
        # A damaged study must not push out the backups that would mend it.
        if not Database(staged).is_sound():
            raise DamagedStudyError("The study file is damaged. Restore one of its backups.")
    files = _rotating(folder)
    last_of_day = {file.name.partition("T")[0]: file for file in reversed(files)}
    for file in set(files[LATEST_KEPT:]) - set(sorted(last_of_day.values())[-DAYS_KEPT:]):
        file.unlink(missing_ok=True)


def list_backups(folder: Path) -> list[Backup]:
    """Those of this folder of images that can be read, newest first."""
    place = placement.existing_place(folder.resolve())
    backups = []
    files = (place / placement.BACKUPS_FOLDER).glob("[0-9]*Z*.sqlite") if place else ()
    for file in sorted(files, reverse=True):
        with suppress(StorageError), Database(file).reading() as db:
            (reviewed,) = db.execute(
                "SELECT count(*) FROM images i JOIN revisions r ON r.id = i.revision_id "
                "WHERE state IN ('accepted', 'corrected', 'no lesion')"
            ).fetchone()
            backups.append(Backup(file, reviewed))
    return backups


def restore(backup: Backup) -> None:
    """The present study file, sound or not, is kept among the backups."""
    source = Database(backup.path)
    source.check()
    if not source.is_sound():
        raise LesionLabError("This backup is damaged too. Choose an earlier one.")
    folder = backup.path.parent
    study = Database(folder.with_name(placement.STUDY_FILE))
    kept = folder / f"{datetime.now(UTC):{NAME_FORMAT}}{REPLACED}.sqlite"
    # Reading it also rolls back a write that was cut short.
    is_sound = study.path.exists() and study.is_sound()
    if study.path.exists():
        with replacing(kept, durable=True) as staged:
            shutil.copyfile(study.path, staged)
    if is_sound:
        source.copy_to(study.path)  # under SQLite's lock, since another window may be open
        return
    with suppress(FileNotFoundError):
        Path(f"{study.path}-journal").replace(f"{kept}-journal")
    with replacing(study.path, durable=True) as staged:
        shutil.copyfile(backup.path, staged)


def _rotating(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*Z.sqlite"), reverse=True)
