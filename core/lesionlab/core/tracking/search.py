"""Finds a lesion anywhere in a frame, by the model's answer and by how the lesion looked before."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.learning.matching import Appearance, Marked
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.masks.shapes import Shape
from lesionlab.core.prediction import sigmoid
from lesionlab.core.tracking.frames import Frame
from lesionlab.core.tracking.motion import Carried, Template, is_plausible

GRID = 80
MAX_LOGIT, WANTED_LOGIT = 9.0, 2.0
MATCH_WEIGHT, CORRECTION_WEIGHT, EXPECTATION_WEIGHT = 12.0, 1.5, 12.0
RIDGE = 0.3
PAIRS, MAX_ZOOM = 80, 3.0


class Example:
    """A frame in which a person has outlined the lesion, or has said that it is not there."""

    def __init__(self, frame: Frame, shapes: Sequence[Shape]) -> None:
        self.frame, self.shapes = frame, shapes
        self.templates = [Template(frame, each) for each in shapes if each]

    @cached_property
    def coverage(self) -> Floats:
        inside = np.zeros((4 * GRID, 4 * GRID), np.float32)
        for shape in self.shapes:
            inside += shape.inside(self.frame.box, 4 * GRID, 4 * GRID)
        return _resized(inside, GRID)

    @cached_property
    def marked(self) -> Marked:
        return Marked.of(_appearance(self.frame), self.coverage)

    @cached_property
    def tokens(self) -> Floats:
        return _tokens(self.marked.appearance)

    @cached_property
    def correction(self) -> Floats:
        """How far the model's logits fall short of the person's answer, at each token."""
        sides = np.where(self.coverage > 0.5, np.float32(1), np.float32(-1))
        shortfall = (WANTED_LOGIT - sides * _logits(self.frame)).clip(0)
        return _resized(sides * shortfall, len(self.marked.is_lesion)).ravel()


class Found(NamedTuple):
    logits: Floats  # over the frame, and above zero in one place only
    likeness: float  # a cosine with the examples' lesion
    lead: float  # over the cosine with the rest of the examples


class Search:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples

    def best_place(self, frame: Frame, expected: Shape, trust: float) -> Found:
        """Also where the lesion is not there. `trust` in `expected` is from 0 to 1."""
        appearance = _appearance(frame)
        side, examples = len(appearance.tokens), self.examples
        cosines = _tokens(appearance) @ self._tokens.T
        like_lesion, like_rest = (
            cosines[:, np.concatenate(flags, axis=None)].max(1, initial=0).reshape(side, side)
            for flags in zip(
                *((each.marked.is_lesion, each.marked.is_background) for each in examples),
                strict=True,
            )
        )
        correction = (np.exp(cosines - 1) @ self._correction_weights).reshape(side, side)
        shift = MATCH_WEIGHT * (like_lesion - like_rest) + CORRECTION_WEIGHT * correction
        logits = _logits(frame) + cv2.resize(shift, (GRID, GRID), interpolation=cv2.INTER_CUBIC)
        if expected:
            logits += EXPECTATION_WEIGHT * trust * expected.depth(frame.box, GRID).clip(-1, 1)
        logits = _strongest(logits + max(0, WANTED_LOGIT - logits.max()))
        weights = sigmoid(_resized(logits, side)) ** 2 + 1e-12
        likeness = float(np.average(like_lesion, weights=weights))
        return Found(logits, likeness, likeness - float(np.average(like_rest, weights=weights)))

    def alignments(self, frame: Frame) -> Iterator[tuple[Template, Carried]]:
        """Lays each example over the frame, where their tokens say that it belongs."""
        appearance = _appearance(frame)
        side, tokens = len(appearance.tokens), _tokens(appearance)
        cell = np.array(frame.box[2:], np.float32) / side
        places = (np.indices((side, side), np.float32)[::-1].reshape(2, -1).T + 0.5) * cell
        for example in (each for each in self.examples if each.templates):
            cosines = example.tokens @ tokens.T
            partners = cosines.argmax(1)
            mutual = np.flatnonzero(cosines.argmax(0)[partners] == np.arange(len(partners)))
            for template in example.templates:
                centre = np.reshape(template.shape.box, (2, 2)).mean(0)
                near = mutual[np.linalg.norm(places[mutual] - centre, axis=1).argsort()[:PAIRS]]
                if len(near) < 3:
                    continue
                guess = cv2.estimateAffinePartial2D(
                    places[near], places[partners[near]], ransacReprojThreshold=float(cell[0])
                )[0]
                if is_plausible(guess, MAX_ZOOM):
                    yield template, template.align(frame, np.vstack([guess, (0, 0, 1)]))

    @cached_property
    def _tokens(self) -> Floats:
        return np.vstack([each.tokens for each in self.examples])

    @cached_property
    def _correction_weights(self) -> Floats:
        """Kernel ridge regression: what the model got wrong, it gets wrong on what looks alike."""
        kernel = np.exp(self._tokens @ self._tokens.T - 1)
        kernel[np.diag_indices_from(kernel)] += RIDGE
        return np.linalg.solve(kernel, np.hstack([each.correction for each in self.examples]))


def _appearance(frame: Frame) -> Appearance:
    assert frame.look.features is not None
    return Appearance.of(frame.look.features, frame.look.logits)


def _tokens(appearance: Appearance) -> Floats:
    """Without what the whole frame has in common, which is mostly its light."""
    tokens = appearance.tokens.reshape(math.prod(appearance.tokens.shape[:2]), -1)
    tokens = tokens.astype(np.float32) - tokens.mean(0, np.float32)
    return np.asarray(tokens / (np.linalg.norm(tokens, axis=1, keepdims=True) + 1e-9))


def _logits(frame: Frame) -> Floats:
    return _resized(frame.look.logits, GRID).clip(-MAX_LOGIT, MAX_LOGIT)


def _resized(grid: Floats, side: int) -> Floats:
    method = cv2.INTER_AREA if side < len(grid) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(grid, (side, side), interpolation=method))


def _strongest(logits: Floats) -> Floats:
    numbered = cv2.connectedComponents((logits > 0).view(np.uint8))[1]
    best = np.bincount(numbered.ravel(), logits.clip(0).ravel()).argmax()
    return np.where((numbered > 0) & (numbered != best), np.float32(-MAX_LOGIT), logits)
