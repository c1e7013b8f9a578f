"""What the learner weighs: where a place lies from the model's outline, and what it matches."""

from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.learning.matching import Match
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.prediction import Prediction, sigmoid, soft_dice

GRID = 80
# Each band around the outline has a centre and a width: in lesion radii, and then in cells.
RELATIVE_BANDS = ((-0.3, 0.25), (0.0, 0.2), (0.25, 0.25), (0.6, 0.4))
FIXED_BANDS = ((0, 2), (3, 3), (8, 5))
MAX_LOGIT = 8
COSINE_SCALE, CLOSE_COSINE, REJECTION_SCALE = 5, 0.7, 20


class Cues(NamedTuple):
    logits: Floats  # the model's, (GRID * GRID,)
    outline: Floats  # (GRID * GRID, N)
    for_lesion: Floats  # (M,), signs that the image has one
    against_lesion: Floats  # (1,), how closely its likeliest spot matches what was left out before


def cues_of(prediction: Prediction, found: Match) -> Cues:
    logits = cv2.resize(prediction.outline, (GRID, GRID))
    lesion, background = (
        cv2.resize(each, (GRID, GRID), interpolation=cv2.INTER_CUBIC) for each in found
    )
    vote = COSINE_SCALE * (lesion - background)
    closeness = (COSINE_SCALE * (np.maximum(lesion, background) - CLOSE_COSINE)).clip(0)
    probability = 1.0 if prediction.lesion_probability is None else prediction.lesion_probability
    doubt = 2 * (1 - probability * soft_dice(logits))
    constant, level = np.ones_like(logits), logits.clip(-MAX_LOGIT, MAX_LOGIT) / MAX_LOGIT
    votes = [vote.clip(0), 2 * vote.clip(-0.5, 0), vote.clip(max=0)]
    best_vote = (1 + 4 * (vote - vote.max())).clip(0)
    maps = [
        *(constant, level, *_bands(logits), *votes),
        # A match says more when it is close, and when the model is unsure.
        *(closeness * each for each in votes),
        *(doubt * each for each in (*votes, best_vote, level, constant)),
    ]
    under_draft = vote[logits > 0].mean() if (logits > 0).any() else 0
    for_lesion = np.array([1, vote.max(), under_draft, (vote * closeness).max()])
    drafted = sigmoid(logits) + 1e-9
    rival = max(CLOSE_COSINE, np.average(lesion, weights=drafted))
    rejection = REJECTION_SCALE * max(0, np.average(background, weights=drafted) - rival)
    outline = np.stack(maps, dtype=np.float32).reshape(len(maps), -1).T
    return Cues(logits.ravel(), outline, for_lesion, np.array([rejection]))


def _bands(logits: Floats) -> list[Floats]:
    """Weights on these draw every outline looser or tighter."""
    inside = (logits > 0).view(np.uint8)
    depth, distance = (
        cv2.distanceTransform(each, cv2.DIST_L2, 5).clip(max=GRID) for each in (inside, 1 - inside)
    )
    cells = np.where(inside, 0.5 - depth, distance - 0.5)
    radii = cells / max(1.5, float(np.sqrt(inside.sum() / np.pi)))
    return [
        np.exp(-np.square((place - centre) / width).clip(max=12))
        for place, bands in ((radii, RELATIVE_BANDS), (cells, FIXED_BANDS))
        for centre, width in bands
    ]
