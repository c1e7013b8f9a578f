"""Between masks and polygons. Pixel (x, y) is the square from (x, y) to (x + 1, y + 1)."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import Box


@dataclass(frozen=True)
class Lesion:
    """One connected region of one label."""

    label: int
    box: Box
    inside: Mask  # 0/1, the size of `box`

    @property
    def area(self) -> int:
        return cv2.countNonZero(self.inside)

    def outer_ring(self) -> Floats:
        """Along pixel edges. Tracing pixel centres would shrink the lesion."""
        doubled = self.inside.repeat(2, axis=0).repeat(2, axis=1)
        traced = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
        corners = (traced[:, 0] + 1) // 2
        moved = (corners != np.roll(corners, 1, axis=0)).any(axis=1)
        return np.asarray(corners[moved] + self.box[:2], np.float32)


def bounds(mask: Mask) -> Box:
    left, top, width, height = cv2.boundingRect(mask)
    return Box(left, top, left + width, top + height)


def labels_in(mask: Mask) -> list[int]:
    counts = cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()
    return [int(label) for label in np.flatnonzero(counts) if label]


def lesions_of(mask: Mask) -> Iterator[Lesion]:
    extent = bounds(mask)
    if extent.is_empty:
        return
    crop = mask[extent.slices]
    for label in labels_in(crop):
        own = (crop == label).view(np.uint8)
        if _has_one_outline(own):
            box = bounds(own)
            yield Lesion(label, box.moved(extent.left, extent.top), own[box.slices].copy())
            continue
        _, numbered, stats, _ = cv2.connectedComponentsWithStats(own)
        for number, (left, top, width, height, _) in enumerate(stats[1:].tolist(), 1):
            box = Box(left, top, left + width, top + height)
            inside = (numbered[box.slices] == number).view(np.uint8)
            yield Lesion(label, box.moved(extent.left, extent.top), inside)


def _has_one_outline(mask: Mask) -> bool:
    """Tracing is several times quicker than labelling, and most masks have one outline."""
    return len(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]) == 1


def largest_first(mask: Mask) -> list[Lesion]:
    """The order in which a new mask's lesions are numbered."""
    return sorted(lesions_of(mask), key=lambda lesion: -lesion.area)


def without_holes(inside: Mask) -> Mask:
    outside = np.pad((inside > 0).view(np.uint8), 1)
    cv2.floodFill(outside, None, (0, 0), (2,))
    return np.asarray(outside[1:-1, 1:-1] != 2).view(np.uint8)


def fill_polygon(points: Floats, width: int, height: int) -> tuple[Box, Mask]:
    """The pixels whose centres the polygon winds around, and their box within the image."""
    start = np.asarray(points, np.float64).reshape(-1, 2)
    low, high = np.floor(start.min(axis=0)), np.ceil(start.max(axis=0))
    box = Box(int(low[0]), int(low[1]), int(high[0]), int(high[1])).clipped(width, height)
    start = start - box[:2]
    end = np.roll(start, -1, axis=0)
    first, last = (np.ceil(p[:, 1] - 0.5).clip(0, box.height).astype(int) for p in (start, end))
    spans = np.abs(last - first)
    edge = np.repeat(np.arange(len(start)), spans)
    row = np.minimum(first, last)[edge] + np.arange(len(edge)) - (spans.cumsum() - spans)[edge]
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    column = np.ceil(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5).clip(0, box.width)
    winding = np.zeros((box.height, box.width + 1), np.int8)
    np.add.at(winding, (row, column.astype(int)), np.sign(y1 - y0).astype(np.int8))
    return box, np.asarray(winding.cumsum(axis=1, dtype=np.int8)[:, :-1] != 0).view(np.uint8)


def remove_specks(mask: Mask, max_area: float) -> Mask:
    """In place, and only beside a larger lesion."""
    extent = bounds(mask)
    if extent.is_empty:
        return mask
    if not _has_one_outline(mask[extent.slices]):
        for lesion in largest_first(mask)[1:]:
            if lesion.area <= max_area:
                mask[lesion.box.slices][lesion.inside > 0] = 0
    return mask
