"""Tools that reshape whole lesions. Each returns a patch, and keeps labels and lesions apart."""

from collections.abc import Callable

import cv2
import numpy as np

from lesionlab.core.editing.document import NO_CHANGE, Patch, growing
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box, Point
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import Lesion, bounds, lesions_of, without_holes
from lesionlab.core.prediction import Prediction

COVERING_SHARE, UNTOUCHED_DICE = 0.25, 0.99
STEPS_ACROSS_IMAGE = 400  # one step of grow or shrink is about a pixel on the screen


def fill_holes(mask: Mask) -> Patch:
    return _reshape(mask, 0, without_holes)


def grow(mask: Mask) -> Patch:
    step = _step(mask)
    return _reshape(mask, step, lambda inside: cv2.dilate(inside, _disc(step)))


def shrink(mask: Mask) -> Patch:
    step = _step(mask)
    return _reshape(mask, step, lambda inside: cv2.erode(inside, _disc(step)))


def smooth(mask: Mask) -> Patch:
    step = _step(mask)

    def smoothed(inside: Mask) -> Mask:
        blurred = cv2.stackBlur(inside * np.uint8(255), (12 * step + 1,) * 2) > 127
        return blurred.view(np.uint8) if blurred.any() else inside

    return _reshape(mask, 6 * step, smoothed)


def lesion_at(mask: Mask, point: Point) -> Lesion | None:
    for lesion in lesions_of(mask):
        x, y = point[0] - lesion.box.left, point[1] - lesion.box.top
        if (
            0 <= x < lesion.box.width
            and 0 <= y < lesion.box.height
            and lesion.inside[int(y), int(x)]
        ):
            return lesion
    return None


def relabel(mask: Mask, lesion: Lesion, label: int) -> Patch:
    """Label 0 deletes the lesion."""
    return Patch(lesion.box, np.where(lesion.inside, np.uint8(label), mask[lesion.box.slices]))


def keep_only(mask: Mask, lesion: Lesion) -> Patch:
    alone = np.zeros_like(mask)
    alone[lesion.box.slices] = lesion.inside * np.uint8(lesion.label)
    return Patch.whole(alone)


def clear(mask: Mask, box: Box | None = None) -> Patch:
    box = bounds(mask) if box is None else box
    return Patch(box, np.zeros((box.height, box.width), np.uint8))


def without_drafted(mask: Mask, draft: Prediction, box: Box) -> Mask:
    """A copy that lacks the lesions which lie mostly in the box, and which nobody has touched."""
    rest = mask.copy()
    for lesion in lesions_of(mask):
        boxed = lesion.inside[lesion.box.within(box).relative_to(lesion.box).slices]
        if lesion.label != 1 or np.count_nonzero(boxed) <= lesion.area / 2:
            continue
        if dice(lesion.inside, draft.logits_in(lesion.box) > 0) > UNTOUCHED_DICE:
            rest[lesion.box.slices] *= 1 - lesion.inside
    return rest


def replace(mask: Mask, outline: Patch, label: int) -> Patch:
    """Puts a 0/1 outline in the place of the lesions that it stands for, and keeps their label.

    Those lie mostly in it, or they cover much of it.
    """
    area, replaced, box = cv2.countNonZero(outline.values), [], outline.box
    if not area:
        return NO_CHANGE
    most = 0
    for lesion in lesions_of(mask):
        shared = lesion.box.within(outline.box)
        theirs = lesion.inside[shared.relative_to(lesion.box).slices]
        overlap = int(
            np.count_nonzero(theirs & outline.values[shared.relative_to(outline.box).slices])
        )
        if overlap > lesion.area / 2 or overlap > COVERING_SHARE * area:
            replaced.append(lesion)
            box = box.joined(lesion.box)
            if overlap > most:
                most, label = overlap, lesion.label
    values = mask[box.slices].copy()
    for lesion in replaced:
        values[lesion.box.relative_to(box).slices] *= 1 - lesion.inside
    under = values[outline.box.relative_to(box).slices]
    under += (outline.values > under) * np.uint8(label)
    return Patch(box, values)


def move_threshold(mask: Mask, prediction: Prediction, old: float, new: float, label: int) -> Patch:
    """Changes only the pixels that the draft gains or loses, so other painted work stays."""
    after = prediction.mask(new)
    moved = prediction.mask(old) ^ after
    box = bounds(moved)
    current = mask[box.slices]
    gained = np.where(current, current, np.uint8(label)) * after[box.slices]
    return growing(mask, Patch(box, np.where(moved[box.slices], gained, current)))


def _reshape(mask: Mask, margin: int, reshape: Callable[[Mask], Mask]) -> Patch:
    height, width = mask.shape
    extent = bounds(mask)
    if extent.is_empty:
        return NO_CHANGE
    box = extent.grown(margin).clipped(width, height)
    values = mask[box.slices].copy()
    for lesion in lesions_of(mask):
        around = lesion.box.grown(margin).clipped(width, height)
        inside = np.zeros((around.height, around.width), np.uint8)
        inside[lesion.box.moved(-around.left, -around.top).slices] = lesion.inside
        reshaped, area = reshape(inside), values[around.moved(-box.left, -box.top).slices]
        area[inside > reshaped] = 0
        area[(reshaped > inside) & (area == 0)] = lesion.label
    return Patch(box, values)


def _step(mask: Mask) -> int:
    return max(1, round(max(mask.shape) / STEPS_ACROSS_IMAGE))


def _disc(radius: int) -> Mask:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
