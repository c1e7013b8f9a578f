"""How far apart two outlines are."""

from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.objects import squared_distance_to
from lesionlab.core.masks.outlines import bounds

CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class BoundaryDistance(NamedTuple):
    """In pixels, from each edge pixel of either mask to the other's nearest."""

    mean: float
    hd95: float  # the 95th percentile


def boundary_distance(one: Mask, other: Mask) -> BoundaryDistance:
    """Neither may be empty."""
    area = bounds(one).joined(bounds(other)).slices
    first, second = _edge(one[area]), _edge(other[area])
    squares = np.concatenate(
        [squared_distance_to(first)[second > 0], squared_distance_to(second)[first > 0]]
    )
    distances = np.sqrt(squares, dtype=np.float64)
    return BoundaryDistance(float(distances.mean()), float(np.percentile(distances, 95)))


def _edge(mask: Mask) -> Mask:
    inside = (mask > 0).view(np.uint8)
    return inside - cv2.erode(inside, CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=0)
