"""An outline as polygons. These can be moved exactly, also out of the picture and back into it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import NOWHERE, Box
from lesionlab.core.masks.outlines import fill_polygon, largest_first

GRID = 160  # on which shapes are compared and mixed
MAX_CORNERS = 96  # of one ring
MIN_RING_SHARE = 0.02  # of the largest ring's area
FRACTION_BITS = 4


@dataclass(frozen=True, eq=False)
class Shape:
    """Pixel (x, y) is the square from (x, y) to (x + 1, y + 1). A ring in a ring is a hole."""

    rings: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, levels: Floats, box: Box) -> "Shape":
        """Where a grid that covers the box is above zero."""
        side = 2 * GRID
        inside = (cv2.resize(levels.astype(np.float32), (side, side)) > 0).view(np.uint8)
        traced = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        areas = [cv2.contourArea(each) for each in traced]
        cell = np.array([box.width, box.height]) / side
        return cls(
            tuple(
                np.asarray(_along_edges(each[:, 0]) * cell + box[:2], np.float32)
                for each, area in zip(traced, areas, strict=True)
                if area > MIN_RING_SHARE * max(areas)
            )
        )

    @classmethod
    def of_mask(cls, inside: Mask, box: Box) -> "Shape":
        """`inside` covers the box."""
        shares = np.pad((inside > 0).astype(np.float32), 1)
        if max(shares.shape) > 2 * GRID:
            shares = cv2.resize(shares, (2 * GRID, 2 * GRID), interpolation=cv2.INTER_AREA)
        return cls.of(shares - 0.5, box.grown(1))

    def __bool__(self) -> bool:
        return bool(self.rings)

    @cached_property
    def box(self) -> Box:
        if not self.rings:
            return NOWHERE
        corners = np.vstack(self.rings)
        return Box(*map(int, (*np.floor(corners.min(0)), *np.ceil(corners.max(0)))))

    @cached_property
    def area(self) -> float:
        return abs(sum(cv2.contourArea(ring, oriented=True) for ring in self.rings))

    def moved(self, affine: Floats) -> "Shape":
        return Shape(tuple(cv2.transform(ring[None], affine[:2])[0] for ring in self.rings))

    def inside(self, box: Box, width: int = GRID, height: int = GRID) -> Mask:
        """On a grid that covers the box."""
        scale = np.array([width / box.width, height / box.height])
        rings = [((ring - box[:2]) * scale - 0.5) * 2**FRACTION_BITS for ring in self.rings]
        corners = [ring.round().astype(np.int32) for ring in rings]
        mask = np.zeros((height, width), np.uint8)
        return cv2.fillPoly(mask, corners, (1,), shift=FRACTION_BITS) if corners else mask

    def depth(self, box: Box, side: int = GRID) -> Floats:
        """How far inside each cell is, in the shape's radii: negative outside."""
        inside = self.inside(box, side, side)
        radius = max(1.0, np.sqrt(self.area / (np.pi * box.width * box.height)) * side)
        within, beyond = (cv2.distanceTransform(m, cv2.DIST_L2, 3) for m in (inside, 1 - inside))
        # A filled polygon takes in the cells that its edge touches, which is half a cell too far.
        return np.asarray((np.where(inside, within - 1, -beyond) / radius).clip(-2, 2), np.float32)

    def paint(self, mask: Mask, value: int) -> None:
        """Exactly the pixels whose centres are inside."""
        box = self.box.clipped(mask.shape[1], mask.shape[0])
        inside = np.zeros((box.height, box.width), np.uint8)
        for ring in self.rings:
            part, filled = fill_polygon(ring - box[:2], box.width, box.height)
            inside[part.slices] ^= filled
        mask[box.slices][inside > 0] = value

    def dice(self, other: "Shape") -> float:
        if not (self and other):
            return float(not self and not other)
        box = self.box.joined(other.box).grown(1)
        mine, theirs = self.inside(box, 64, 64), other.inside(box, 64, 64)
        return 2 * cv2.countNonZero(mine & theirs) / max(1, int(mine.sum() + theirs.sum()))


Outlines = tuple[tuple[int, Shape], ...]  # a frame's lesions, each with its id


def outlines_of(mask: Mask) -> Outlines:
    """The mask's values are the ids. The largest piece comes first."""
    return tuple((each.label, Shape.of_mask(each.inside, each.box)) for each in largest_first(mask))


def painted(outlines: Outlines, width: int, height: int) -> Mask:
    mask = np.zeros((height, width), np.uint8)
    for value, shape in reversed(outlines):
        shape.paint(mask, value)
    return mask


def mixed(one: Shape, other: Shape, weight: float) -> Shape:
    """The outline between them. `weight` is the first one's share."""
    box = one.box.joined(other.box).grown(2)
    return Shape.of(weight * one.depth(box) + (1 - weight) * other.depth(box), box)


def _along_edges(centres: Floats) -> Floats:
    """Fewer corners, and half a cell further out, since tracing follows the cells' centres."""
    ring = centres[:: 1 + len(centres) // MAX_CORNERS] + 0.5
    along = np.roll(ring, -1, 0) - np.roll(ring, 1, 0)
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-9
    return np.asarray(ring + 0.5 * along[:, ::-1] * (-1, 1))
