"""Rectangles on a pixel grid."""

from collections.abc import Mapping
from typing import NamedTuple

Point = tuple[float, float]  # x, y


class Box(NamedTuple):
    """`right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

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
