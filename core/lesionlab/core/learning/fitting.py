"""Fits the weights of the cues. Their weighted sum is added to the model's logits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lesionlab.core.learning.cues import Cues
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.prediction import sigmoid

SAMPLED_CELLS = 500
NEAR_OUTLINE = 4  # logits
OUTLINE_STEPS, PRESENCE_STEPS = 2, 8
OUTLINE_RIDGE, PRESENCE_RIDGE = 0.01, 0.3
# Cross-entropy alone lets one missed lesion widen every outline. Dice alone never finds it.
ENTROPY_WEIGHT, LABEL_NOISE = 0.03, 0.02


class Sample(NamedTuple):
    """Cells of one image. Each weighs as much as the cells that it stands for."""

    cues: Floats
    logits: Floats
    wanted: Floats
    weights: Floats


def sample(cues: Cues, learned: Floats, wanted: Floats) -> Sample:
    """Mostly where the outlines are in doubt, or wrong. `learned` are logits."""
    logits, wanted = cues.logits, wanted.ravel()
    could_be_lesion = np.maximum(sigmoid(np.maximum(logits, learned) + NEAR_OUTLINE), wanted)
    chances = 0.02 + could_be_lesion * (1 - 0.8 * wanted * sigmoid(logits - NEAR_OUTLINE))
    chances /= chances.sum()
    steps = (np.arange(SAMPLED_CELLS) + 0.5) / SAMPLED_CELLS
    cells = np.searchsorted(chances.cumsum(), steps).clip(max=len(chances) - 1)
    area = 1 + wanted.sum() + np.count_nonzero(logits > 0)
    weights = 1 / (SAMPLED_CELLS * chances[cells] * area)
    return Sample(cues.outline[cells], logits[cells], wanted[cells], weights.astype(np.float32))


def fit_outline(samples: Sequence[Sample], start: Floats | None) -> Floats:
    """A few damped Newton steps towards the best mean Dice."""
    cues, logits, wanted, weights = (np.stack(part) for part in zip(*samples, strict=True))
    fitted = np.zeros(cues.shape[-1], np.float32) if start is None else start
    for _ in range(OUTLINE_STEPS):
        drawn = sigmoid(logits + cues @ fitted)
        slope = drawn * (1 - drawn)
        total = (weights * (drawn + wanted)).sum(1, keepdims=True) + 1e-6
        dice = 2 * (weights * drawn * wanted).sum(1, keepdims=True) / total
        noisy = LABEL_NOISE + (1 - 2 * LABEL_NOISE) * drawn
        entropy = (noisy - wanted) / (noisy * (1 - noisy))
        pull = weights * slope * ((dice - 2 * wanted) / total + ENTROPY_WEIGHT * entropy)
        fitted = _step(fitted, cues, pull, weights * (slope + 0.01), OUTLINE_RIDGE)
    return fitted


def fit_presence(cues: Floats, logits: Floats, has_lesion: Floats) -> Floats:
    fitted = np.zeros(cues.shape[1], np.float32)
    for _ in range(PRESENCE_STEPS):
        said = sigmoid(logits + cues @ fitted)
        pull, curvature = said - has_lesion, said * (1 - said) + 0.03
        fitted = _step(fitted, cues[None], pull[None], curvature[None], PRESENCE_RIDGE)
    return fitted


def _step(fitted: Floats, cues: Floats, pull: Floats, curvature: Floats, ridge: float) -> Floats:
    """Sums image by image. One large product would hold Python's lock while it waits for a core."""
    hessian = ((cues * curvature[..., None]).mT @ cues).sum(0) + ridge * np.eye(len(fitted))
    gradient = (pull[:, None] @ cues).sum((0, 1)) + ridge * fitted
    return (fitted - np.linalg.solve(hessian, gradient)).astype(np.float32)
