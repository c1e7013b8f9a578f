"""Pastes a lesion onto a frame that has none, so that a frame's looks do not tell its answer."""

import cv2
import numpy as np
from numpy.random import Generator

from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.outlines import bounds

SIZES = (0.08, 0.35)  # of the pasted lesion, as shares of the side
MAX_DONOR_SIZE = 0.6
MARGIN = 0.3  # of the lesion's size: it keeps its own edge, and the seam lies outside it
MIN_BRIGHTNESS = 45
ATTEMPTS = 8


def paste(
    pixels: Pixels, donor: Pixels, outline: Pixels, random: Generator, *, decoy: bool
) -> tuple[Pixels, Pixels] | None:
    """The frame with the donor's lesion, and its coverage; None if either is unsuited.

    A `decoy` is plain tissue pasted in the same way, so that a seam is no sign of a lesion.
    """
    side, lesion = len(pixels), bounds(outline)
    extent = max(lesion.width, lesion.height)
    box = lesion.grown(round(MARGIN * extent))
    if lesion.is_empty or extent > MAX_DONOR_SIZE * side or lesion.clipped(side, side) != lesion:
        return None
    box = box.clipped(side, side)
    shape, patch = outline[box.slices], donor[box.slices]
    if decoy:
        patch = donor[::-1, ::-1][box.slices]
        if outline[::-1, ::-1][box.slices].any():
            return None
    scale = min(1.3, np.exp(random.uniform(*np.log(SIZES))) * side / extent)
    size = max(8, round(box.width * scale)), max(8, round(box.height * scale))
    shape, patch = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (shape, patch))
    distance = cv2.distanceTransform((shape < 128).view(np.uint8), cv2.DIST_L2, 3)
    opacity = (1 - distance / (MARGIN * extent * scale)).clip(0, 1)
    rim = (opacity > 0) & (opacity < 1)
    touches_edge = shape[[0, -1]].any() or shape[:, [0, -1]].any()
    if touches_edge or not rim.any() or patch[opacity > 0].max(axis=1).min() < MIN_BRIGHTNESS / 2:
        return None
    for _ in range(ATTEMPTS):
        left, top = random.integers(side - np.array(size))
        place = slice(top, top + size[1]), slice(left, left + size[0])
        if pixels[place].max(axis=2).min() >= MIN_BRIGHTNESS:
            gains = pixels[place][rim].mean(axis=0) / (patch[rim].mean(axis=0) + 1)
            pasted, coverage = pixels.copy(), np.zeros_like(outline)
            blend = opacity[..., None] * (patch * gains - pixels[place]) + pixels[place]
            pasted[place], coverage[place] = blend.clip(0, 255), 0 if decoy else shape
            return pasted, coverage
    return None
