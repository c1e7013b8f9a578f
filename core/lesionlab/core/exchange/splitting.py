"""Deals an export's images into folds, so that no patient is both trained and validated on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lesionlab.core.io.images import content_hash
from lesionlab.core.io.renaming import original_of
from lesionlab.core.study.patients import patient_folders
from lesionlab.core.study.records import HELD_OUT, ImageRecord

FOLDS = 5
TRAIN, VALIDATION = "train", "val"


class Folds(NamedTuple):
    of_image: dict[str, int]
    lines: list[str]  # for the user


def split_name(fold: int) -> str:
    return VALIDATION if fold == 0 else TRAIN


def deal(chosen: Sequence[ImageRecord], everything: Sequence[ImageRecord]) -> Folds:
    """The first fold, for validation, starts with what fine-tuning has held out."""
    folders = patient_folders([each.name for each in everything if not each.clip])
    patients = {each.name: each.patient or each.clip or folders.get(each.name) for each in chosen}
    groups: dict[str, list[ImageRecord]] = defaultdict(list)
    first_with: dict[str, str] = {}
    for record in chosen:
        key = patients[record.name] or original_of(record.name)
        twin = first_with.setdefault(record.content_hash or record.name, key)
        groups[patients[record.name] or twin].append(record)

    def order(key: str) -> tuple[bool, bool, str]:
        is_held_out = all(each.split == HELD_OUT for each in groups[key])
        return 2 * len(groups[key]) > len(chosen), not is_held_out, content_hash(key.encode())

    of_image: dict[str, int] = {}
    fold = 0 if len(groups) > 1 else 1
    for number, key in enumerate(sorted(groups, key=order), 1):
        of_image |= dict.fromkeys((each.name for each in groups[key]), fold)
        is_full = len(of_image) * FOLDS >= (fold + 1) * len(chosen)
        if fold < FOLDS - 1 and (is_full or len(groups) - number < FOLDS - fold):
            fold += 1
    held = sum(fold == 0 for fold in of_image.values())
    if not held:
        return Folds(of_image, ["All images are from one patient, so none is for validation."])
    lines = [f"Split by patient: {len(chosen) - held} images for training, {held} for validation."]
    if unknown := sum(patient is None for patient in patients.values()):
        lines[0] += (
            f" {unknown} have no known patient, and count as one each: import a patient table."
        )
    return Folds(of_image, lines)
