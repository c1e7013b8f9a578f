"""What fine-tuning may learn from: a study's reviewed images, or a data set's pairs."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.datasets import Example, read_dataset
from lesionlab.core.study.records import TRAINING
from lesionlab.core.study.study import Study
from lesionlab.core.study.views import with_drawn_views

MIN_IMAGES = 4
MIN_PATIENT_FOLDERS = 8  # fewer are more likely classes, such as benign/ and malignant/


@dataclass(frozen=True)
class Item:
    example: Example
    patient: str | None  # or video: whatever keeps related images together
    is_accepted_draft: bool = False
    split: str | None = None
    study: Study | None = None


@dataclass(frozen=True)
class TrainingCandidates:
    items: list[Item]
    trained_patients: set[str]  # from earlier runs, also by images that are no longer reviewed
    left_out: dict[str, str]


def how_many_more(reviewed: int) -> str | None:
    if reviewed >= MIN_IMAGES:
        return None
    return f"Fine-tuning needs {MIN_IMAGES} reviewed images. Review {MIN_IMAGES - reviewed} more."


def gather(folder: Path) -> TrainingCandidates:
    """A study's work comes first; a folder without any is read as a data set."""
    studied = _from_study(Study(folder)) if Study.exists_for(folder) else None
    if studied and studied.items:
        return studied
    try:
        dataset = read_dataset(folder)
    except LesionLabError:
        if studied or Study.is_shared_with(folder):
            return studied or _from_study(Study(folder))
        raise
    folders = _patient_folders(folder, [example.name for example in dataset.examples])
    items = [Item(each, folders.get(each.name)) for each in with_drawn_views(dataset.examples)]
    return TrainingCandidates(items, set(), dataset.left_out)


def _from_study(study: Study) -> TrainingCandidates:
    study.sync()
    records, views = study.records(), study.settings.views
    folders = _patient_folders(study.folder, [record.name for record in records if not record.clip])
    items, trained = [], set()
    for record in records:
        patient = record.patient or record.clip or folders.get(record.name)
        if patient and record.split == TRAINING:
            trained.add(patient)
        if record.is_reviewed and record.mask_id:
            # A reviewed revision never changes, so this is a snapshot however review goes on.
            read_mask = partial(study.version_mask, record.mask_id)
            version = f"{record.content_hash}:{record.mask_id}"
            example = Example(record.name, version, study.path_of(record.name), read_mask, views)
            items.append(Item(example, patient, record.changed == 0, record.split, study))
    left_out = dict.fromkeys(study.missing(), "Its file has gone or changed since its review.")
    left_out |= {each.name: "People's masks conflict." for each in records if each.is_undecided}
    return TrainingCandidates(items, trained, left_out)


def _patient_folders(root: Path, names: list[str]) -> dict[str, str]:
    """By the first level that has enough folders: patient/visit/ is split by patient."""
    parts, root = {name: name.split("/")[:-1] for name in names}, root.resolve()
    for depth in range(1, 1 + max(map(len, parts.values()), default=0)):
        folders = {name: "/".join(path[:depth]) for name, path in parts.items() if path}
        if len(set(folders.values())) >= MIN_PATIENT_FOLDERS:
            return {name: f"{root}/{folder}" for name, folder in folders.items()}
    return {}
