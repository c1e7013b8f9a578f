"""Where a folder's study is kept: beside the images, unless that place cannot be written."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import replacing, write_atomically
from lesionlab.core.io.discovery import mark_as_output
from lesionlab.core.locations import home
from lesionlab.core.study.database import Database

STUDY_FOLDER = ".lesionlab"
STUDY_FILE = "study.sqlite"
FRAMES_FOLDER = "frames"
BACKUPS_FOLDER = "backups"


def existing_place(folder: Path) -> Path | None:
    pointer = _pointer(folder)
    if pointer.exists():
        place = Path(os.fsdecode(pointer.read_bytes()))
        if not _holds_study(place):
            raise LesionLabError(
                f"This folder's study is kept in {place}, which cannot be reached."
            )
        return place
    return folder / STUDY_FOLDER if _holds_study(folder / STUDY_FOLDER) else None


def writable_place(folder: Path) -> Path:
    place = existing_place(folder) or folder / STUDY_FOLDER
    try:
        place.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=place).close()
    except OSError:
        return move_study(folder, place, home() / "studies")
    return place


def move_study(folder: Path, place: Path, parent: Path) -> Path:
    """Copies the study into a new folder under `parent`, and uses that from now on."""
    target = parent / f"{folder.name}-{os.urandom(3).hex()}{STUDY_FOLDER}"
    with replacing(target) as staged:
        staged.mkdir()
        (staged / STUDY_FILE).touch()
        if (place / STUDY_FILE).exists():
            Database(place / STUDY_FILE).copy_to(staged / STUDY_FILE)
        (staged / FRAMES_FOLDER).mkdir()
        for frame in (place / FRAMES_FOLDER).glob("*.png"):
            shutil.copyfile(frame, staged / FRAMES_FOLDER / frame.name)
        mark_as_output(staged)
    write_atomically(_pointer(folder), os.fsencode(target))
    return target


def _holds_study(place: Path) -> bool:
    return (place / STUDY_FILE).exists() or (place / BACKUPS_FOLDER).exists()


def _pointer(folder: Path) -> Path:
    return home() / "studies" / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]}.place"
