"""Smart clicks: which part of the network's answer is taken, and where a simulated user clicks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.editing.document import NO_CHANGE, Patch, growing
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import bounds, lesions_of, without_holes
from lesionlab.core.prediction import Prediction

WORK_SIDE = 192
# In cells of that grid.
CLICKED_RADIUS, KEPT_RADIUS = 3.0, 6.0
SLIVER = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
MAX_CRUMB_SHARE = 0.1  # of a lesion's largest piece
MIN_LEFT_SHARE = 0.03  # of the lesion before the click
MAX_PINHOLE_SHARE = 0.05


class Click(NamedTuple):
    x: float
    y: float
    adds: bool

    @property
    def pixel(self) -> Box:
        return Box.at(self.x, self.y)

    def is_on(self, area: Mask, box: Box) -> bool:
        """`area` covers `box`."""
        return bool(area[self.pixel.within(box).relative_to(box).slices].any())

    def holds_in(self, mask: Mask) -> bool:
        return bool(mask[self.pixel.slices].any()) == self.adds


class Answer:
    """The network's outline after the last of `clicks`, bent to agree with all of them."""

    def __init__(self, mask: Mask, outline: Prediction, clicks: Sequence[Click]) -> None:
        self._mask, self._clicks, self._click = mask, clicks, clicks[-1]
        self._focus = outline.view
        logits = self._obeying(cv2.resize(outline.logits, (WORK_SIDE, WORK_SIDE)))
        self._outline = Prediction(logits, outline.view, outline.width, outline.height)
        self._region = self._asked_for(logits > 0)

    @property
    def extent(self) -> Box:
        """Of what changes."""
        focus = self._focus
        cells = bounds(self._region).scaled(focus.width / WORK_SIDE, focus.height / WORK_SIDE)
        return cells.moved(focus.left, focus.top).joined(self._click.pixel)

    def patch(self, label: int) -> Patch:
        """Only the change that the click asks for: of its sign, and joined to its place."""
        mask, click, extent = self._mask, self._click, self.extent
        if click.holds_in(mask) and not self._region.any():
            return NO_CHANGE
        region = Prediction(self._region - np.float32(0.5), self._focus, *mask.shape[::-1])
        changes = (region.logits_in(extent) > 0) & (
            (self._outline.logits_in(extent) > 0) == click.adds
        )
        for each in self._clicks:
            if not each.pixel.within(extent).is_empty and (
                each is click or each.adds != click.adds
            ):
                changes[each.pixel.relative_to(extent).slices] = each is click
        if click.adds:
            return _added(mask, extent, changes, self._clicks, label)
        return _removed(mask, extent, changes, self._clicks)

    def _obeying(self, logits: Floats) -> Floats:
        """The person is right: the clicked spot changes, and spots clicked earlier stay."""
        click, sign = self._click, np.float32(1 if self._click.adds else -1)
        distance, radius, wanted = self._distances(click), CLICKED_RADIUS, sign * logits
        opposed = [each for each in self._clicks if each.adds != click.adds]
        gaps = [math.dist(self._cell(each), self._cell(click)) / 2 for each in opposed]
        wanted = np.maximum(wanted, np.float32(min([radius, *gaps])) - distance)
        for each, gap in zip(opposed, gaps, strict=True):
            wanted = np.minimum(wanted, self._distances(each) - np.float32(min(KEPT_RADIUS, gap)))
        return sign * wanted

    def _asked_for(self, after: Mask) -> Mask:
        before = sampled(self._mask[self._focus.slices], WORK_SIDE) > 0
        near = (self._distances(self._click) <= CLICKED_RADIUS).view(np.uint8)
        asked = ((after > before) if self._click.adds else (after < before)).view(np.uint8)
        # Thin slivers along the outline would otherwise carry the change around the whole lesion.
        solid = cv2.morphologyEx(asked, cv2.MORPH_OPEN, SLIVER) | (asked & near)
        count, numbered = cv2.connectedComponents(solid)
        touched = np.zeros(count, np.uint8)
        touched[numbered[near > 0]] = 1
        touched[0] = 0
        return np.asarray(cv2.dilate(touched[numbered], SLIVER, iterations=3))

    def _cell(self, click: Click) -> tuple[float, float]:
        focus = self._focus
        across, down = (click.x - focus.left) / focus.width, (click.y - focus.top) / focus.height
        return float(across * WORK_SIDE - 0.5), float(down * WORK_SIDE - 0.5)

    def _distances(self, click: Click) -> Floats:
        cells, (x, y) = np.arange(WORK_SIDE, dtype=np.float32), self._cell(click)
        return np.sqrt(np.square(cells - x) + np.square(cells - y)[:, None])


def sampled(mask: Mask, side: int) -> Mask:
    return np.asarray(cv2.resize(mask, (side, side), interpolation=cv2.INTER_NEAREST_EXACT))


def _added(mask: Mask, extent: Box, changes: Mask, clicks: Sequence[Click], label: int) -> Patch:
    """One area, and no pinholes between it and the lesion that it grows."""
    before = mask[extent.slices]
    joined = (changes | (before > 0)).view(np.uint8)
    x, y = clicks[-1].pixel.relative_to(extent)[:2]
    cv2.floodFill(joined, None, (x, y), (2,), flags=8)
    lesion = (joined == 2).view(np.uint8)
    holes = without_holes(lesion) > lesion
    if holes.any():
        holes &= ~without_holes(before).view(bool)  # those that were there may be meant
        limit = MAX_PINHOLE_SHARE * cv2.countNonZero(lesion)
        for hole in lesions_of(holes.view(np.uint8)):
            if hole.area < limit and not _is_clicked(hole.inside, hole.box, extent, clicks, False):
                lesion[hole.box.slices] |= hole.inside
    return growing(mask, Patch(extent, np.where(before, before, lesion * np.uint8(label))))


def _removed(mask: Mask, extent: Box, changes: Mask, clicks: Sequence[Click]) -> Patch:
    """From the clicked lesion alone, along with the crumbs that this would leave of it."""
    click, lesion = clicks[-1], (mask > 0).view(np.uint8)
    if click.holds_in(mask):
        return NO_CHANGE
    area, _, _, (left, top, width, height) = cv2.floodFill(
        lesion, None, click.pixel[:2], (2,), flags=8
    )
    box = Box(left, top, left + width, top + height)
    inside, shared = lesion[box.slices] == 2, extent.within(box)
    rest = inside.copy()
    rest[shared.relative_to(box).slices] &= ~changes[shared.relative_to(extent).slices]
    pieces = list(lesions_of(rest.view(np.uint8)))
    least = max([MIN_LEFT_SHARE * area, *(MAX_CRUMB_SHARE * each.area for each in pieces)])
    for piece in pieces:
        if piece.area < least and not _is_clicked(piece.inside, piece.box, box, clicks, True):
            rest[piece.box.slices] &= piece.inside == 0
    return Patch(box, np.where(inside > rest, np.uint8(0), mask[box.slices]))


def _is_clicked(inside: Mask, box: Box, frame: Box, clicks: Sequence[Click], adds: bool) -> bool:
    """`inside` covers `box`, which is measured from the corner of `frame`."""
    box = box.moved(frame.left, frame.top)
    return any(click.adds == adds and click.is_on(inside, box) for click in clicks)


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
