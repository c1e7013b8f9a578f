"""Learns from each decision how to change a model's drafts, and whether that is any good."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.inference.predictor import Analysis
from lesionlab.core.learning import fitting
from lesionlab.core.learning.cues import GRID, Cues, cues_of
from lesionlab.core.learning.matching import Appearance, Marked, match
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.metrics import dice
from lesionlab.core.prediction import Prediction, as_stored, without_specks

MAX_LESSONS = 48
GOOD_ENOUGH = 0.95  # the Dice that an accepted draft is taken to have
LEAD_DECAY = 0.97
SCORED_SIDE = 2 * GRID
MIN_PEAK = 1.0  # a logit: where presence decides, the outline always offers something
MAX_PRESENCE_LOGIT, MAX_SHIFT = 6.0, 20.0


@dataclass(frozen=True)
class Seen:
    """An image, as far as learning needs it."""

    prediction: Prediction  # the plain model's
    appearance: Appearance

    @classmethod
    def of(cls, analysis: Analysis) -> "Seen":
        prediction = analysis.prediction
        return cls(prediction, Appearance.of(analysis.features, prediction.outline))


@dataclass(frozen=True)
class Lesson:
    seen: Seen
    truth: Mask  # 0/1, over the view
    is_accepted_draft: bool

    @classmethod
    def of(cls, seen: Seen, mask: Mask, *, is_accepted_draft: bool) -> "Lesson":
        inside, size = mask[seen.prediction.view.slices], (SCORED_SIDE, SCORED_SIDE)
        truth = cv2.resize(inside, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
        return cls(seen, truth.view(np.uint8), is_accepted_draft)


class _Presence(NamedTuple):
    for_lesion: Floats
    against_lesion: Floats
    logit: float
    has_lesion: bool


@dataclass(frozen=True)
class _Memory:
    marked: Marked
    sample: fitting.Sample | None
    presence: _Presence | None


@dataclass(frozen=True)
class Learner:
    """It never changes, so one can be asked what would follow a decision that is not yet made."""

    memories: tuple[_Memory, ...] = ()
    outline_weights: Floats | None = None
    presence_weights: Sequence[Floats] = ()  # of the cues for a lesion, and against one
    lead: float = 0.0  # in Dice over the plain model, on images before it learned from them

    @property
    def is_ahead(self) -> bool:
        return self.lead > 0

    def draft(self, seen: Seen) -> Prediction:
        return (
            self._adapted(seen.prediction, self._cues(seen)) if self.is_ahead else seen.prediction
        )

    def after(self, lesson: Lesson) -> "Learner":
        plain, cues = lesson.seen.prediction, self._cues(lesson.seen)
        own = self._adapted(plain, cues)
        gain = _score(own, lesson) - _score(plain, lesson) if self.memories else 0.0
        memories = (*self.memories, _memory_of(lesson, cues, own))[-MAX_LESSONS:]
        outline, presence = None, []
        if samples := [each.sample for each in memories if each.sample]:
            outline = fitting.fit_outline(samples, self.outline_weights)
        if answers := [each.presence for each in memories if each.presence]:
            *signs, logits, has_lesion = map(np.array, zip(*answers, strict=True))
            presence = [fitting.fit_presence(each, logits, has_lesion) for each in signs]
        return Learner(memories, outline, presence, LEAD_DECAY * self.lead + gain)

    def _cues(self, seen: Seen) -> Cues:
        marked = [each.marked for each in self.memories]
        return cues_of(seen.prediction, match(seen.appearance, marked))

    def _adapted(self, plain: Prediction, cues: Cues) -> Prediction:
        outline, probability = plain.outline, plain.lesion_probability
        if self.outline_weights is not None:
            size = (max(GRID, len(outline)),) * 2
            change = (cues.outline @ self.outline_weights).reshape(GRID, GRID)
            outline = cv2.resize(outline, size) + cv2.resize(change, size)
            if probability is not None:
                outline += max(0, MIN_PEAK - outline.max())
            outline = as_stored(without_specks(outline))
        if probability is not None and self.presence_weights:
            # A run of frames without a lesion must not hide the next lesion. So only a close
            # match with something that was left out can make one less likely.
            raising, lowering = self.presence_weights
            shift = max(0, float(cues.for_lesion @ raising))
            shift += min(0, float(cues.against_lesion @ lowering))
            probability = 1 / (1 + math.exp(-_logit(probability) - max(shift, -MAX_SHIFT)))
        return replace(plain, outline=outline, lesion_probability=probability)


def _memory_of(lesson: Lesson, cues: Cues, own: Prediction) -> _Memory:
    coverage = cv2.resize(
        lesson.truth.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA
    )
    probability, has_lesion = lesson.seen.prediction.lesion_probability, bool(coverage.any())
    sample = presence = None
    if has_lesion or probability is None:
        sample = fitting.sample(cues, cv2.resize(own.outline, (GRID, GRID)).ravel(), coverage)
    if probability is not None:
        presence = _Presence(cues.for_lesion, cues.against_lesion, _logit(probability), has_lesion)
    return _Memory(Marked.of(lesson.seen.appearance, coverage), sample, presence)


def _score(prediction: Prediction, lesson: Lesson) -> float:
    """An accepted draft is only good enough, so being closer to it than that earns nothing."""
    mask = cv2.resize(prediction.logits, lesson.truth.shape) > 0
    return min(dice(mask, lesson.truth), GOOD_ENOUGH if lesson.is_accepted_draft else 1.0)


def _logit(probability: float) -> float:
    odds = max(probability, 1e-9) / max(1 - probability, 1e-9)
    return min(max(math.log(odds), -MAX_PRESENCE_LOGIT), MAX_PRESENCE_LOGIT)
