"""Finds the parts of an image that look like what people have marked, or left out, in others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Floats
from lesionlab.core.prediction import sigmoid

LATEST, MOST_ALIKE = 2, 3  # how many images an image is compared with
CANDIDATE_WEIGHT = 0.5
MAX_BACKGROUND_COVERAGE = 0.1
UNMATCHED = 0.4  # a cosine
MAX_GRID = 24


@dataclass(frozen=True)
class Appearance:
    """An image as the network sees it."""

    tokens: Floats  # (G, G, C), each of length 1
    summary: Floats  # of the whole image, and of what the model takes for its lesion

    @classmethod
    def of(cls, features: Floats, outline: Floats) -> "Appearance":
        tokens = features.transpose(1, 2, 0)
        step = -(-len(tokens) // MAX_GRID)
        tokens = tokens[::step, ::step]
        tokens = _unit(tokens - tokens.mean(2, keepdims=True))
        drafted = np.tensordot(_on_grid(sigmoid(outline), len(tokens)), tokens)
        summary = [_unit(tokens.mean((0, 1))), CANDIDATE_WEIGHT**0.5 * _unit(drafted)]
        return cls(tokens.astype(np.float16), np.concatenate(summary))


@dataclass(frozen=True)
class Marked:
    """A reviewed image, with the tokens that are lesion and those that are not."""

    appearance: Appearance
    is_lesion: Floats
    is_background: Floats

    @classmethod
    def of(cls, appearance: Appearance, coverage: Floats) -> "Marked":
        shares = _on_grid(coverage, len(appearance.tokens))
        is_lesion = shares > min(0.5, 0.9 * shares.max())  # a small lesion fills no token
        return cls(appearance, is_lesion, (shares < MAX_BACKGROUND_COVERAGE) & ~is_lesion)


class Match(NamedTuple):
    """Each token's best cosine, (G, G)."""

    lesion: Floats
    background: Floats


def match(appearance: Appearance, marked: Sequence[Marked]) -> Match:
    """`marked` is in the order of review."""
    grid = appearance.tokens.shape[:2]
    if not marked:
        return Match(np.zeros(grid, np.float32), np.zeros(grid, np.float32))
    likeness = np.array([each.appearance.summary @ appearance.summary for each in marked])
    places = {*np.argsort(-likeness)[:MOST_ALIKE].tolist(), *range(len(marked))[-LATEST:]}
    chosen = [marked[place] for place in sorted(places)]
    tokens = appearance.tokens.reshape(grid[0] * grid[1], -1).astype(np.float32)

    def best(others: list[Floats]) -> Floats:
        cosines = tokens @ np.vstack(others).astype(np.float32).T
        return np.asarray(cosines.max(1, initial=0)).reshape(grid)

    background = best([each.appearance.tokens[each.is_background] for each in chosen])
    if not any(each.is_lesion.any() for each in chosen):
        return Match(np.minimum(background, UNMATCHED), background)
    return Match(best([each.appearance.tokens[each.is_lesion] for each in chosen]), background)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def _on_grid(values: Floats, side: int) -> Floats:
    return np.asarray(cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA))
