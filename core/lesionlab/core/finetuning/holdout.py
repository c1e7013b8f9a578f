"""Sets images aside for the verdict. Nothing related to a trained-on image is ever among them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lesionlab.core.finetuning.material import Item
from lesionlab.core.io.perceptual_hash import NEAR_DUPLICATE_BITS, Fingerprints, distances
from lesionlab.core.study.records import HELD_OUT, TRAINING

HELD_OUT_SHARE = 0.2
MAX_HELD_OUT_SHARE = 0.4
MIN_HELD_OUT, MAX_JUDGED = 8, 400
MIN_IMAGES_TO_HOLD_OUT = 24  # with fewer, no verdict is possible and every image is needed


@dataclass(frozen=True)
class Split:
    """Indices of items."""

    training: list[int]
    held_out: list[list[int]]  # by patient, video or set of near-duplicates


def unseen(
    items: Sequence[Item], prints: Fingerprints, seen: Fingerprints, trained_patients: set[str]
) -> list[list[int]]:
    """The groups that no training has touched. `seen` are the fingerprints of a model's line."""

    def has_trained(index: int) -> bool:
        item = items[index]
        if item.split == TRAINING or item.patient in trained_patients:
            return True
        return bool((distances(prints[index], seen) <= NEAR_DUPLICATE_BITS).any())

    fresh = [group for group in _related(items, prints) if not any(map(has_trained, group))]
    fresh.sort(key=lambda group: min(hashlib.sha256(prints[i].tobytes()).digest() for i in group))
    return fresh


def split(
    items: Sequence[Item], prints: Fingerprints, seen: Fingerprints, trained_patients: set[str]
) -> Split:
    fresh = unseen(items, prints, seen, trained_patients)
    held_out = [group for group in fresh if any(items[i].split == HELD_OUT for i in group)]
    candidates = [group for group in fresh if all(items[i].split != HELD_OUT for i in group)]
    held = sum(len(group) for group in held_out)
    wanted = min(max(MIN_HELD_OUT, HELD_OUT_SHARE * len(items)), MAX_JUDGED)
    for group in candidates if len(items) >= MIN_IMAGES_TO_HOLD_OUT else ():
        if held < wanted and held + len(group) <= MAX_HELD_OUT_SHARE * len(items):
            held_out.append(group)
            held += len(group)
    aside = {index for group in held_out for index in group}
    return Split([index for index in range(len(items)) if index not in aside], held_out)


def bounded(groups: Sequence[Sequence[int]]) -> list[Sequence[int]]:
    """At most `MAX_JUDGED` images, from as many groups as can be."""
    groups = groups[:MAX_JUDGED]
    most = MAX_JUDGED
    while sum(min(len(group), most) for group in groups) > MAX_JUDGED:
        most -= 1
    return [group[:: max(1, len(group) // most)][:most] for group in groups]


def record(items: Sequence[Item], chosen: Split) -> None:
    """Makes the split permanent in each study."""
    training = set(chosen.training)
    for study in {item.study for item in items if item.study}:
        study.set_splits(
            {
                item.example.name: TRAINING if index in training else HELD_OUT
                for index, item in enumerate(items)
                if item.study is study
            }
        )


def _related(items: Sequence[Item], prints: Fingerprints) -> list[list[int]]:
    group_of = np.arange(len(items))
    first_of_patient: dict[str, int] = {}
    for index, item in enumerate(items):
        kin = np.flatnonzero(
            distances(prints[index], prints[:index]) <= NEAR_DUPLICATE_BITS
        ).tolist()
        if item.patient:
            kin.append(first_of_patient.setdefault(item.patient, index))
        if kin:
            group_of[np.isin(group_of, group_of[kin])] = index
    groups = defaultdict(list)
    for index, group in enumerate(group_of):
        groups[group].append(index)
    return list(groups.values())
