"""Everything that is read from disk to open a folder. It runs on a worker."""

from dataclasses import dataclass
from pathlib import Path

from lesionlab.app.gui.desk.assistant import EARLIER_MODEL, MODEL
from lesionlab.app.gui.desk.desk import LAST_IMAGE
from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.discovery import scan
from lesionlab.core.models.library import Model, current_id, find_model
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.database import DamagedStudyError
from lesionlab.core.study.records import Entry
from lesionlab.core.study.study import Study


@dataclass(frozen=True)
class Opened:
    study: Study
    entries: list[Entry]
    first: Entry | None
    clips: list[str]
    labels: dict[int, str]
    model: Model
    earlier_model_id: str | None
    warnings: list[str]


@dataclass(frozen=True)
class Unopened:
    """A study that cannot be read, and has backups."""

    folder: Path
    cause: str


def open_study(path: Path) -> Opened | Unopened:
    """A file opens its folder, at that file."""
    folder = path.parent if path.is_file() else path
    try:
        return _read(folder, path)
    except DamagedStudyError as error:
        if list_backups(folder):
            return Unopened(folder, str(error))
        raise


def _read(folder: Path, path: Path) -> Opened:
    found = scan(folder)
    if not found.images and not Study.exists_for(folder):
        raise LesionLabError(f"There are no images or videos in {folder}. Choose another folder.")
    study = Study(folder)
    synced = study.sync(found)
    entries, warnings, last = study.entries(), synced.warnings, study.setting(LAST_IMAGE)
    if path.is_file():
        wanted = [entry for entry in entries if entry.name == path.name]
    else:
        wanted = [entry for entry in entries if str(entry.id) == last]
    try:
        model = find_model(current_id(study.setting(MODEL)))
    except LesionLabError:
        model = find_model(None)
        warnings.append("This study's model is not on this computer, so the default is used.")
    first, earlier = next(iter(wanted or entries), None), current_id(study.setting(EARLIER_MODEL))
    return Opened(study, entries, first, synced.clips, study.labels(), model, earlier, warnings)
