"""Chooses the frames of a clip that are worth a reviewer's time: sharp, lit and unlike the rest."""

from collections.abc import Callable

import cv2
import numpy as np

from lesionlab.core.io.clips import Clip
from lesionlab.core.io.perceptual_hash import NEAR_DUPLICATE_BITS, distances, fingerprint
from lesionlab.core.masks.arrays import Pixels

CANDIDATES_PER_PICK = 8
PROBE_SIDE = 256
GLARE_LEVEL = 235
MIN_SHARPNESS_OF_MEDIAN = 0.6


def pick_frames(clip: Clip, count: int, advance: Callable[[int, int], None]) -> list[int]:
    """At most `count`: the sharpest of each stretch of the clip, less repeats."""
    candidates = np.unique(np.linspace(0, len(clip) - 1, count * CANDIDATES_PER_PICK).round())
    sharpness, prints = {}, {}
    for done, index in enumerate(map(int, candidates), 1):
        pixels = clip.frame(index).pixels
        sharpness[index], prints[index] = _sharpness(pixels), fingerprint(pixels)
        advance(done, len(candidates))
    floor = MIN_SHARPNESS_OF_MEDIAN * float(np.median(list(sharpness.values())))
    picked: list[int] = []
    for stretch in np.array_split(list(sharpness), min(count, len(sharpness))):
        for index in sorted(map(int, stretch), key=lambda index: -sharpness[index]):
            apart = distances(prints[index], np.array([prints[each] for each in picked]))
            if sharpness[index] > floor and (apart > NEAR_DUPLICATE_BITS).all():
                picked.append(index)
                break
    return picked


def _sharpness(pixels: Pixels) -> float:
    grey = cv2.resize(pixels[..., 1], (PROBE_SIDE, PROBE_SIDE), interpolation=cv2.INTER_AREA)
    # Glare, burned-in text and the frame's edge are sharp in any frame, so their share is capped.
    detail = np.minimum(np.abs(cv2.Laplacian(grey, cv2.CV_32F)), 12)
    return float((detail * (grey < GLARE_LEVEL)).mean())
