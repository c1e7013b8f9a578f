"""What fine-tuning may learn from: a study's reviewed images, or a data set's pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.finetuning.clip_samples import sample_frames
from lesionlab.core.io.datasets import Example, read_dataset
from lesionlab.core.io.perceptual_hash import DECODE_SIDE, Fingerprints, fingerprint
from lesionlab.core.io.picture import Picture
from lesionlab.core.study.patients import patient_folders
from lesionlab.core.study.records import TRAINING
from lesionlab.core.study.study import Study
from lesionlab.core.study.views import with_drawn_views
from lesionlab.core.system.parallel import map_in_order

MIN_IMAGES = 4


@dataclass(frozen=True)
class Item:
    example: Example
    patient: str | None  # or video: whatever keeps related images together
    changed: float | None = None  # 1 - Dice with its draft, if it had one
    split: str | None = None
    study: Study | None = None


@dataclass(frozen=True)
class TrainingCandidates:
    items: list[Item]
    trained_patients: set[str]  # from earlier runs, also by images that are no longer reviewed
    left_out: dict[str, str]


@dataclass(frozen=True)
class Examined:
    """The items of several folders whose files can be read, each with its fingerprint."""

    items: list[Item]
    prints: Fingerprints
    trained_patients: set[str]
    first_folder: Path
    offered: int  # by the first folder, readable or not


def examine(folders: Sequence[Path], say: Callable[[str], None]) -> Examined:
    gathered = [gather(folder) for folder in dict.fromkeys(map(Path.resolve, folders))]
    for each in gathered:
        for name, why in each.left_out.items():
            say(f"Left out {name}: {why}")
    items, prints = [], []
    for result in map_in_order(_examine, [item for each in gathered for item in each.items]):
        if isinstance(result, str):
            say(f"Left out {result}")
        else:
            items.append(result[0])
            prints.append(result[1])
    trained = {patient for each in gathered for patient in each.trained_patients}
    return Examined(items, np.array(prints), trained, folders[0], len(gathered[0].items))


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


def _examine(item: Item) -> tuple[Item, Fingerprints] | str:
    """The item with its DICOM patient, and its fingerprint; or why it cannot be used."""
    try:
        picture = item.example.load(DECODE_SIDE)[0]
    except LesionLabError as error:
        return str(error)
    if picture.patient and item.study is None:  # a study has noted it, or been told better
        item = replace(item, patient=picture.patient)
    return item, fingerprint(picture.pixels)


def _from_study(study: Study) -> TrainingCandidates:
    study.sync()
    listed, views = study.records(study.item_names()), study.settings.views
    sampled = (name for clip in study.clips for name in sample_frames(study, clip))
    records = [*listed, *study.records(sampled)]
    folders = _patient_folders(study.folder, [record.name for record in records if not record.clip])
    # All of a clip is on one side of the split, whatever its frames' patients say.
    of_clip: dict[str | None, str | None] = {e.name: e.patient for e in listed if e.is_clip}
    items, trained = [], set()
    for record in records:
        clip = record.name if record.is_clip else record.clip
        patient = of_clip.get(clip) or record.patient or clip or folders.get(record.name)
        if patient and record.split == TRAINING:
            trained.add(patient)
        if record.is_reviewed and record.mask_id:
            # A reviewed revision never changes, so this is a snapshot however review goes on.
            read_mask = partial(study.version_mask, record.mask_id)
            version = f"{record.content_hash}:{record.mask_id}"
            example = Example(record.name, version, study.path_of(record.name), read_mask, views)
            if record.is_in_clip:
                example = replace(example, read_frame=partial(_read_frame, study, record.name))
            items.append(Item(example, patient, record.changed, record.split, study))
    left_out = dict.fromkeys(study.missing(), "Its file has gone or changed since its review.")
    left_out |= {each.name: "People's masks conflict." for each in records if each.is_undecided}
    unsettled = (each for each in records if each.readings > 1 and each.is_to_do)
    left_out |= {each.name: "Its readings await adjudication." for each in unsettled}
    return TrainingCandidates(items, trained, left_out)


def _read_frame(study: Study, name: str) -> Picture:
    return study.read_source(name).picture


def _patient_folders(root: Path, names: list[str]) -> dict[str, str]:
    """With the root, since several folders may be learned from."""
    resolved = root.resolve()
    return {name: f"{resolved}/{folder}" for name, folder in patient_folders(names).items()}
