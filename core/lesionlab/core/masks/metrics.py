"""Scores of one prediction against the truth."""

from dataclasses import dataclass

import numpy as np

from lesionlab.core.masks.arrays import Floats, Mask, Pixels

LEVELS = 256


@dataclass(frozen=True)
class Scores:
    dice: float
    iou: float
    precision: float
    recall: float
    mae: float
    dice_over_thresholds: float
    iou_over_thresholds: float


def dice(predicted: Mask, truth: Mask) -> float:
    """Two empty masks score 1."""
    total = np.count_nonzero(predicted) + np.count_nonzero(truth)
    return float(2 * np.count_nonzero(np.logical_and(predicted, truth)) / total) if total else 1.0


def score(probabilities: Pixels, truth: Mask) -> Scores:
    """`probabilities` run from 0 to 255. The mask is `>= 128`; the sweeps take each `>= t`."""
    lesion = np.bincount(probabilities[truth > 0], minlength=LEVELS)
    background = np.bincount(probabilities.ravel(), minlength=LEVELS) - lesion
    hits, false_alarms = (counts[::-1].cumsum()[::-1] for counts in (lesion, background))
    drawn, true = hits + false_alarms, np.full(LEVELS, lesion.sum())

    def ratio(part: Floats, whole: Floats) -> Floats:
        return np.where(drawn + true == 0, 1.0, part / np.maximum(whole, 1))

    dices, ious = ratio(2 * hits, drawn + true), ratio(hits, drawn + true - hits)
    levels, middle = np.arange(LEVELS) / (LEVELS - 1), LEVELS // 2
    return Scores(
        dice=float(dices[middle]),
        iou=float(ious[middle]),
        precision=float(ratio(hits, drawn)[middle]),
        recall=float(ratio(hits, true)[middle]),
        mae=float((lesion @ (1 - levels) + background @ levels) / truth.size),
        dice_over_thresholds=float(dices.mean()),
        iou_over_thresholds=float(ious.mean()),
    )
