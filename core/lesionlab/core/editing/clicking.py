"""Smart clicks: which part of the refiner's answer is taken, and where a simulated user clicks."""

from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.editing.document import NO_CHANGE, Patch
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.outlines import bounds
from lesionlab.core.prediction import Prediction

WORK_SIDE = 320
NEAR = 4  # at WORK_SIDE
SLIVER = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


class Click(NamedTuple):
    x: float
    y: float
    adds: bool


def take_answer(mask: Mask, answer: Prediction, click: Click, label: int) -> Patch:
    """Takes only the change that the click asks for: of its sign, and joined to its place."""
    view = answer.view
    labels = cv2.resize(mask[view.slices], (WORK_SIDE,) * 2, interpolation=cv2.INTER_NEAREST_EXACT)
    before, after = labels > 0, cv2.resize(answer.logits, (WORK_SIDE, WORK_SIDE)) > 0
    near = np.zeros_like(labels)
    x, y = (click.x - view.left) / view.width, (click.y - view.top) / view.height
    cv2.circle(near, (int(x * WORK_SIDE), int(y * WORK_SIDE)), NEAR, (1,), cv2.FILLED)

    asked = ((after > before) if click.adds else (after < before)).view(np.uint8)
    # Thin slivers along the outline would otherwise carry the change around the whole lesion.
    solid = cv2.morphologyEx(asked, cv2.MORPH_OPEN, SLIVER) | (asked & near)
    region = cv2.dilate(_touching(solid, near), SLIVER, iterations=2)
    cells = bounds(region)
    box = cells.scaled(view.width / WORK_SIDE, view.height / WORK_SIDE).moved(view.left, view.top)
    if box.is_empty:
        return NO_CHANGE

    size = box.width, box.height
    inside = cv2.resize(region[cells.slices], size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    values, wanted = mask[box.slices].copy(), answer.logits_in(box) > 0
    if click.adds:
        # A lesion that grows keeps its label; a new one takes the chosen label.
        neighbours = np.bincount(labels[region > 0], minlength=2)[1:]
        values[inside & wanted & (values == 0)] = (
            neighbours.argmax() + 1 if neighbours.any() else label
        )
    else:
        values[inside & ~wanted] = 0
    return Patch(box, values)


def deepest_error(mask: Mask, truth: Mask) -> Click | None:
    """The point deepest inside the largest wrong region, or None if nothing is wrong."""
    drawn, true = mask > 0, truth > 0
    largest, found = 0, None
    for adds, wrong in ((True, true & ~drawn), (False, drawn & ~true)):
        count, numbered, stats, _ = cv2.connectedComponentsWithStats(wrong.view(np.uint8))
        if count > 1 and (area := stats[1:, cv2.CC_STAT_AREA].max()) > largest:
            number = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
            largest, found = area, (adds, (numbered == number).view(np.uint8))
    if found is None:
        return None
    adds, region = found
    box = bounds(region)
    depth = cv2.distanceTransform(np.pad(region[box.slices], 1), cv2.DIST_L2, cv2.DIST_MASK_5)
    x, y = cv2.minMaxLoc(depth)[3]
    return Click(box.left + x - 0.5, box.top + y - 0.5, adds)


def _touching(regions: Mask, near: Mask) -> Mask:
    count, numbered = cv2.connectedComponents(regions)
    touched = np.zeros(count, np.uint8)
    touched[numbered[near > 0]] = 1
    touched[0] = 0
    return np.asarray(touched[numbered])
