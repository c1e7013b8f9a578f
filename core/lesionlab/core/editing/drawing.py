"""Tools that follow the pointer. Each turns geometry into a patch, and changes nothing itself."""

import math
from collections.abc import Sequence

import numpy as np

from lesionlab.core.editing.document import NO_CHANGE, Patch, growing
from lesionlab.core.editing.shaping import replace
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box, Point
from lesionlab.core.masks.outlines import fill_polygon

PUSH_REACH_PER_DRAG = 2.0  # a reach under 1.54 times the drag would fold the outline over itself


def stroke(mask: Mask, start: Point, end: Point, diameter: float, label: int) -> Patch:
    """A round brush swept between the centres of two pixels. Label 0 erases."""
    x0, y0, x1, y1 = (math.floor(value) for value in (*start, *end))
    # Just over half a pixel, so that the thinnest line has no gaps.
    radius = max(diameter / 2, 0.51)
    box = Box(min(x0, x1), min(y0, y1), max(x0, x1) + 1, max(y0, y1) + 1)
    box = box.grown(math.ceil(radius)).clipped(mask.shape[1], mask.shape[0])
    x = np.arange(box.left - x0, box.right - x0, dtype=np.float32)
    y = np.arange(box.top - y0, box.bottom - y0, dtype=np.float32)[:, None]
    across, down = x1 - x0, y1 - y0
    along = ((x * across + y * down) / max(across**2 + down**2, 1)).clip(0, 1)
    covered = np.square(x - along * across) + np.square(y - along * down) <= radius**2
    return _painted(mask, box, covered, label)


def polygon(mask: Mask, points: Sequence[Point], label: int) -> Patch:
    if len(points) < 3:
        return NO_CHANGE
    box, covered = fill_polygon(np.array(points), mask.shape[1], mask.shape[0])
    if label and mask[box.slices][covered > 0].all():  # part of a lesion is given another label
        return Patch(box, np.where(covered, np.uint8(label), mask[box.slices]))
    return growing(mask, _painted(mask, box, covered > 0, label))


def redrawn(mask: Mask, points: Sequence[Point], label: int) -> Patch:
    """The polygon, in the place of the lesion that it is drawn over."""
    if len(points) < 3:
        return NO_CHANGE
    outline = Patch(*fill_polygon(np.array(points), mask.shape[1], mask.shape[0]))
    return replace(mask, outline, label)


def push(mask: Mask, start: Point, end: Point, reach: float) -> Patch:
    """Moves what was under `start` to `end`, and its surroundings less and less."""
    across, down = end[0] - start[0], end[1] - start[1]
    reach = max(reach, PUSH_REACH_PER_DRAG * math.hypot(across, down), 1)
    height, width = mask.shape
    centre = Box.at(*end)
    box = centre.grown(math.ceil(reach)).clipped(width, height)
    x = np.arange(box.left, box.right, dtype=np.float32) + 0.5
    y = np.arange(box.top, box.bottom, dtype=np.float32)[:, None] + 0.5
    pull = np.square((1 - (np.square(x - end[0]) + np.square(y - end[1])) / reach**2).clip(0))
    columns = (x - pull * across).clip(0, width - 1).astype(np.int32)
    rows = (y - pull * down).clip(0, height - 1).astype(np.int32)
    return Patch(box, mask[rows, columns])


def _painted(mask: Mask, box: Box, covered: Mask, label: int) -> Patch:
    """Painting over a lesion leaves its label."""
    before = mask[box.slices]
    return Patch(
        box, np.where(covered & (before == 0) if label else covered, np.uint8(label), before)
    )


def label_under(mask: Mask, point: Point) -> int:
    x, y = math.floor(point[0]), math.floor(point[1])
    return int(mask[y, x]) if 0 <= x < mask.shape[1] and 0 <= y < mask.shape[0] else 0
