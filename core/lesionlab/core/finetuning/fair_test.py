"""Weighs two models' errors against masks that one of them may have drafted."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Errors, as 1 - Dice, that do not count. An accepted draft is itself wrong by some amount, so a
# model that is just as good differs from it by more. A correction keeps parts of its draft too.
TOLERANCE_OF_ACCEPTED, TOLERANCE_OF_CORRECTED = 0.12, 0.05
RISK = 0.1  # that the interval ever misses, however often it is looked at
MIXING_VARIANCE = 0.03  # it also keeps a few tiny gains from deciding
BLIND_RISK = 0.025  # each way


class Judged(NamedTuple):
    """One image that neither model trained on."""

    group: int
    old_dice: float
    new_dice: float
    chance_dice: float  # the new model's mask against another image's truth
    changed: float | None  # 1 - Dice of its mask with its draft; None if there was no draft

    @property
    def gain(self) -> float:
        """How much less the new model would have left to correct."""
        tolerance = 0.0
        if self.changed is not None:
            is_kept = self.changed < TOLERANCE_OF_CORRECTED
            tolerance = TOLERANCE_OF_ACCEPTED if is_kept else TOLERANCE_OF_CORRECTED
        return min(self.new_dice, 1 - tolerance) - min(self.old_dice, 1 - tolerance)


def interval(values: Sequence[float], groups: Sequence[int]) -> tuple[float, float]:
    """Of the mean: a normal-mixture confidence sequence, which stays valid as images are added.

    Whole groups are its units, since one patient's images are not independent.
    """
    numbers = np.unique(groups, return_inverse=True)[1]
    sums, sizes = np.bincount(numbers, values), np.bincount(numbers)
    mean = sums.sum() / sizes.sum()
    spread = np.square(sums - mean * sizes).sum() * len(sums) / (len(sums) - 1) + MIXING_VARIANCE
    reach = math.sqrt(spread * math.log(spread / MIXING_VARIANCE / RISK**2)) / sizes.sum()
    return float(mean - reach), float(mean + reach)


def is_clear_majority(votes: int, against: int) -> bool:
    """A sign test."""
    count = votes + against
    return sum(math.comb(count, each) for each in range(against + 1)) / 2**count <= BLIND_RISK
