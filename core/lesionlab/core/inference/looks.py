"""A network's answers at one or two input sizes, made into one grid and one probability."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.prediction import UNLIKELY, soft_dice, without_specks

SURE_OUTLINE, SURE_LARGE_OUTLINE = 0.96, 0.93
LARGE_SHARE = 0.1  # of the view
SURE_PRESENCE = 2.0  # a logit
SECOND_LOOK_WEIGHT = 0.55
CANDIDATE_PEAK, WIDENING_BY_DOUBT, MAX_WIDENING = 2.0, 6.0, 2.5  # logits
MAX_FAINT_SHARE, MIN_FAINT_PEAK = 0.05, 0.75


class Look(NamedTuple):
    logits: Floats  # (G, G)
    presence: float | None  # a logit
    features: Floats | None = None  # (C, H, W), at stride 16

    @classmethod
    def from_outputs(cls, outputs: Sequence[Floats], with_features: bool) -> "Look":
        """From a runtime's outputs for one image, which it may reuse afterwards."""
        logits, *presence, features = outputs
        kept = features[0].copy() if with_features else None
        return cls(logits[0, 0].copy(), presence[0].item() if presence else None, kept)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.logits).all() and np.isfinite(self.presence or 0))

    def checked(self) -> "Look":
        if not self.is_finite:
            raise LesionLabError("The model's answer is not a number. Its weights are damaged.")
        return self


def is_enough(first: Look) -> bool:
    """Whether it shows a lesion so plainly that a larger input would change little."""
    is_there = first.presence is None or first.presence >= SURE_PRESENCE
    is_large = (first.logits > 0).mean() > LARGE_SHARE
    sure = SURE_LARGE_OUTLINE if is_large else SURE_OUTLINE
    return is_there and soft_dice(first.logits) >= sure


def combined(first: Look, second: Look) -> Look:
    """Their errors differ, so the mean is better than the second alone."""
    weight, logits = SECOND_LOOK_WEIGHT, cv2.resize(first.logits, second.logits.shape)
    presence = None
    if first.presence is not None and second.presence is not None:
        presence = max(first.presence, second.presence)  # a miss is worse than a false lesion
    return Look((1 - weight) * logits + weight * second.logits, presence)


def outline_of(look: Look) -> Floats:
    """Where presence decides whether there is a lesion, the outline always offers its best.

    In doubt a network draws too little, so the outline also widens with the doubt.
    """
    logits, probability = look.logits, lesion_probability(look)
    if probability is not None:
        widening = min(MAX_WIDENING, WIDENING_BY_DOUBT * (1 - soft_dice(logits)))
        logits = logits + np.float32(max(widening, CANDIDATE_PEAK - logits.max()))
        if probability < UNLIKELY:
            return _likeliest_spot(logits, is_faint=look.logits.max() < 0)
    return without_specks(logits)


def _likeliest_spot(logits: Floats, *, is_faint: bool) -> Floats:
    """One area only. Raised from almost nothing, an outline would wander over the whole view."""
    if is_faint:
        level = np.quantile(logits, 1 - MAX_FAINT_SHARE).clip(0, logits.max() - MIN_FAINT_PEAK)
        logits = logits - np.float32(level)
    numbered = cv2.connectedComponents((logits > 0).view(np.uint8))[1]
    is_other = (numbered > 0) & (numbered != numbered.flat[logits.argmax()])
    return np.where(is_other, np.float32(-1), logits)


def lesion_probability(look: Look) -> float | None:
    return None if look.presence is None else (1 + math.tanh(look.presence / 2)) / 2
