"""Chooses the images for a blind comparison: those on which two models differ most."""

import heapq
import secrets
from collections.abc import Callable
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.perceptual_hash import NEAR_DUPLICATE_BITS, distances, fingerprint
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.models.seen import read_seen
from lesionlab.core.states import State
from lesionlab.core.study.records import TRAINING, ImageRecord

LOOKED_AT, SHOWN = 100, 14
MAX_DICE = 0.97  # nobody could choose between outlines more alike than this
PICTURE_SIDE = 700


class Pair(NamedTuple):
    """One image with each model's outline, in an order that tells nothing."""

    pictures: tuple[Pixels, Pixels]
    place_of_new: int
    dice: float


def candidates(records: list[ImageRecord]) -> list[str]:
    """Spread over the study, one a patient, and none of a patient who has trained a model."""
    trained = {_patient_of(each) for each in records if each.split == TRAINING}
    firsts: dict[str, str] = {}
    for each in records:
        patient = _patient_of(each)
        is_trained = each.split == TRAINING or (patient and patient in trained)
        if not is_trained and each.state != State.EXCLUDED:
            firsts.setdefault(patient or each.name, each.name)
    names = list(firsts.values())
    return names[:: max(1, len(names) // LOOKED_AT)][:LOOKED_AT]


def _patient_of(record: ImageRecord) -> str | None:
    return record.patient or (record.name if record.is_clip else record.clip)


def most_different(
    old: Predictor,
    new: Predictor,
    names: list[str],
    read: Callable[[str, int], Picture],
    advance: Callable[[int, int], None],
) -> list[Pair]:
    pairs: list[Pair] = []
    seen = read_seen(new.model.folder)
    for done, name in enumerate(names):
        advance(done, len(names))
        try:
            picture = read(name, PICTURE_SIDE)
        except LesionLabError:  # the list shows why
            continue
        if (distances(fingerprint(picture.pixels), seen) <= NEAR_DUPLICATE_BITS).any():
            continue
        masks, place = [each.predict(picture).mask() for each in (old, new)], secrets.randbelow(2)
        if (likeness := dice(*masks)) < MAX_DICE:
            left, right = (
                overlaid(picture.pixels, masks[side == place], PICTURE_SIDE) for side in (0, 1)
            )
            pairs.append(Pair((left, right), place, likeness))
            pairs = heapq.nsmallest(SHOWN, pairs, key=lambda pair: pair.dice)
    return pairs
