"""Lesions as objects: each has a number that lasts through edits, and its fields' values."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.fields import Values
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import NOWHERE, Box, Point
from lesionlab.core.masks.outlines import Lesion, largest_first, lesions_of


@dataclass(frozen=True)
class LesionObject:
    """One connected region. Its pixels are packed, since every undo step keeps them."""

    number: int
    label: int
    box: Box
    area: int
    packed: bytes = field(repr=False)
    fields: Values = field(default_factory=dict)
    is_distinct: bool = False  # a person has split it from one that it touches

    @classmethod
    def of(cls, number: int, region: Lesion) -> "LesionObject":
        packed = zlib.compress(np.packbits(region.inside).tobytes(), 1)
        return cls(number, region.label, region.box, region.area, packed)

    @property
    def region(self) -> Lesion:
        box, bits = self.box, np.frombuffer(zlib.decompress(self.packed), np.uint8)
        inside = np.unpackbits(bits, count=box.width * box.height).reshape(box.height, box.width)
        return Lesion(self.label, box, inside)

    @property
    def stays_apart(self) -> bool:
        """Whether growing into another would lose something that a person has said."""
        return self.is_distinct or bool(self.fields)

    def moved_to(self, region: Lesion) -> "LesionObject":
        moved = LesionObject.of(self.number, region)
        return replace(moved, fields=self.fields, is_distinct=self.is_distinct)

    def holds(self, point: Point) -> bool:
        pixel = Box.at(*point).within(self.box)
        return not pixel.is_empty and bool(
            self.region.inside[pixel.relative_to(self.box).slices][0, 0]
        )


Lesions = tuple[LesionObject, ...]  # in the order of their numbers


class Findings(NamedTuple):
    """What is said about an image beside its mask."""

    lesions: Lesions | None = None  # None for the mask's regions, numbered largest first
    fields: Values = {}  # the image's own
    issued: int = 0  # numbers up to this one have been accepted, so no other lesion gets them

    def lesions_in(self, mask: Mask) -> Lesions:
        return numbered(mask) if self.lesions is None else self.lesions


NO_FINDINGS = Findings()


def numbered(mask: Mask) -> Lesions:
    return tuple(LesionObject.of(*each) for each in enumerate(largest_first(mask), 1))


def is_plain(lesions: Lesions, mask: Mask) -> bool:
    """Whether the mask alone says all of it."""
    if any(each.stays_apart or each.number != n for n, each in enumerate(lesions, 1)):
        return False
    return len(lesions) < 2 or lesions == numbered(mask)


def in_order(lesions: Iterable[LesionObject]) -> Lesions:
    return tuple(sorted(lesions, key=lambda each: each.number))


def inside_of(region: Lesion, box: Box) -> Mask:
    """0/1, the size of `box`."""
    inside, shared = np.zeros((box.height, box.width), np.uint8), region.box.within(box)
    if not shared.is_empty:
        inside[shared.relative_to(box).slices] = region.inside[
            shared.relative_to(region.box).slices
        ]
    return inside


def overlap(one: Lesion, other: Lesion) -> int:
    shared = one.box.within(other.box)
    if shared.is_empty:
        return 0
    mine, theirs = (each.inside[shared.relative_to(each.box).slices] for each in (one, other))
    return cv2.countNonZero(mine & theirs)


def regions_in(inside: Mask, box: Box, label: int) -> list[Lesion]:
    """The connected parts of a 0/1 array that lies at `box`, largest first."""
    parts = largest_first(inside)
    return [Lesion(label, each.box.moved(box.left, box.top), each.inside) for each in parts]


def squared_distance_to(inside: Mask) -> Floats:
    """Whole numbers. OpenCV's last digits depend on its threads, and would decide ties."""
    outside = (inside == 0).view(np.uint8)
    distance = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.rint(np.square(np.minimum(distance, sum(inside.shape))))


def shared_out(region: Lesion, cores: Sequence[Lesion]) -> list[list[Lesion]]:
    """For each core, the parts of the region that are nearest to it."""
    nearest = np.zeros(region.inside.shape, np.int32)
    least = np.full(region.inside.shape, np.inf, np.float32)
    for place, core in enumerate(cores):
        distance = squared_distance_to(inside_of(core, region.box) & region.inside)
        nearest[distance < least] = place
        np.minimum(least, distance, out=least)
    return [
        regions_in((nearest == place) & region.inside, region.box, region.label)
        for place in range(len(cores))
    ]


def followed(before: Lesions, mask: Mask, changed: Box, issued: int = 0) -> Lesions:
    """The lesions of a mask that has changed within a box. Each keeps the number it lay under.

    Two that grow together become one, unless both stay apart. Of one that is cut in two, the
    larger part keeps the number and the fields.
    """
    near = changed.grown(1)
    touched = [(each, each.region) for each in before if not each.box.within(near).is_empty]
    untouched = [each for each in before if each.box.within(near).is_empty]
    area = NOWHERE.joined(changed)
    for each, _ in touched:
        area = area.joined(each.box)
    rest = mask[area.slices].copy()
    for each in untouched:
        if not each.box.within(area).is_empty:
            rest[inside_of(each.region, area) > 0] = 0
    parts: list[tuple[Lesion, LesionObject | None]] = []
    for found in lesions_of(rest):
        parts += _owned(replace(found, box=found.box.moved(area.left, area.top)), touched)
    return _with_numbers(untouched, parts, issued)


def renumbered(parts: Iterable[tuple[Lesion, LesionObject | None]], issued: int) -> Lesions:
    """Each region takes the place of the lesion beside it, or else gets a new number."""
    return _with_numbers([], list(parts), issued)


def _owned(
    region: Lesion, earlier: Sequence[tuple[LesionObject, Lesion]]
) -> list[tuple[Lesion, LesionObject | None]]:
    shares = [(overlap(region, pixels), each, pixels) for each, pixels in earlier]
    owners = sorted((each for each in shares if each[0]), key=lambda each: -each[0])
    apart = [(each, pixels) for _, each, pixels in owners if each.stays_apart]
    if len(apart) < 2:
        return [(region, apart[0][0] if apart else owners[0][1] if owners else None)]
    dealt = zip(apart, shared_out(region, [pixels for _, pixels in apart]), strict=True)
    return [(part, owner) for (owner, _), parts in dealt for part in parts]


def _with_numbers(
    kept: Sequence[LesionObject], parts: list[tuple[Lesion, LesionObject | None]], issued: int
) -> Lesions:
    lesions, new = {each.number: each for each in kept}, []
    for region, owner in sorted(parts, key=lambda part: -part[0].area):
        if owner and owner.number not in lesions:
            lesions[owner.number] = owner.moved_to(region)
        else:
            new.append(region)
    first = max(issued, *lesions, 0) + 1
    return in_order([*lesions.values(), *(LesionObject.of(*e) for e in enumerate(new, first))])
