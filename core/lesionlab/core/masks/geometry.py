"""Rectangles on a pixel grid."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

Point = tuple[float, float]  # x, y
Line = tuple[Point, Point]
Scale = tuple[float, float]  # a pixel's width and height, in millimetres


def length_of(line: Line, scale: Scale = (1, 1)) -> float:
    (left, top), (right, bottom) = line
    return math.hypot((right - left) * scale[0], (bottom - top) * scale[1])


class Box(NamedTuple):
    """`right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def at(cls, x: float, y: float) -> "Box":
        """The pixel under a point."""
        left, top = math.floor(x), math.floor(y)
        return cls(left, top, left + 1, top + 1)

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def clipped(self, width: int, height: int) -> "Box":
        left, top = min(max(self.left, 0), width), min(max(self.top, 0), height)
        right, bottom = min(max(self.right, left), width), min(max(self.bottom, top), height)
        return Box(left, top, right, bottom)

    def within(self, other: "Box") -> "Box":
        inside = self.relative_to(other).clipped(other.width, other.height)
        return inside.moved(other.left, other.top)

    def relative_to(self, other: "Box") -> "Box":
        return self.moved(-other.left, -other.top)

    def with_edges_moved(self, shares: Iterable[float]) -> "Box":
        """Each by a share of the width or the height."""
        moves = zip(self, shares, (self.width, self.height) * 2, strict=True)
        return Box(*(round(edge + share * side) for edge, share, side in moves))

    def grown(self, margin: int) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def joined(self, other: "Box") -> "Box":
        if self.is_empty or other.is_empty:
            return other if self.is_empty else self
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Box(left, top, max(self.right, other.right), max(self.bottom, other.bottom))

    def scaled(self, x_scale: float, y_scale: float) -> "Box":
        return Box(
            round(self.left * x_scale),
            round(self.top * y_scale),
            round(self.right * x_scale),
            round(self.bottom * y_scale),
        )


NOWHERE = Box(0, 0, 0, 0)
Views = Mapping[tuple[int, int], Box]  # where the picture is, in images of that width and height
