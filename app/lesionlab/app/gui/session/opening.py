"""Everything that is read from disk to open a folder. It runs on a worker."""

import gc
from dataclasses import dataclass
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.discovery import scan
from lesionlab.core.models.library import Model
from lesionlab.core.review.review import Review
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.errors import DamagedStudyError
from lesionlab.core.study.places import has_study
from lesionlab.core.study.records import ImageRecord


@dataclass(frozen=True)
class Opened:
    review: Review
    records: list[ImageRecord]
    missing: list[str]
    first: ImageRecord | None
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
    gc.disable()  # a large study makes many objects and no garbage, and collecting takes a third
    try:
        return _read(folder, path)
    except DamagedStudyError as error:
        if list_backups(folder):
            return Unopened(folder, str(error))
        raise
    finally:
        gc.enable()


def _read(folder: Path, path: Path) -> Opened:
    found = scan(folder)
    if not found.images and not has_study(folder.resolve()):
        nothing = f"There are no images or videos in {folder}. Choose another folder."
        raise LesionLabError("\n".join([nothing, *found.passed_over_lines()]))
    review = Review(folder)
    warnings, records, choice = review.scan(found), review.records(), review.chosen_model()
    if choice.is_absent:
        warnings.append("This study's model is not on this computer, so the default is used.")
    if name := review.take_model_upgrade(records):
        warnings.append(
            f"This LesionLab has a newer {name} than the one that drafted this study. "
            "It redrafts only images that nobody has worked on."
        )
    first = review.record(path.name) if path.is_file() else review.starting_image(records)
    first = first or next(iter(records), None)
    return Opened(
        review, records, review.missing(), first, choice.model, choice.earlier_id, warnings
    )
