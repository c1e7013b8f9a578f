"""Splits a lesion along a line, and joins lesions that touch. The outline stays as it is."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from lesionlab.core.editing.document import Document, Patch
from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.geometry import Point
from lesionlab.core.masks.objects import (
    LesionObject,
    in_order,
    inside_of,
    overlap,
    regions_in,
    shared_out,
)
from lesionlab.core.masks.outlines import Lesion

CUT_WIDTH = 2  # a thinner line leaves its two sides joined at the pixels' corners
MIN_PART_SHARE = 0.01  # anything smaller is a crumb of a shaky line


def split(document: Document, line: Sequence[Point]) -> bool:
    """The larger part of each lesion that the line crosses keeps its number and fields."""
    lesions = list(document.lesions)
    number = max(document.issued, *(each.number for each in lesions), 0)
    for place, lesion in enumerate(document.lesions):
        first, *others = _cut(lesion.region, line)
        if others:
            lesions[place] = replace(lesion.moved_to(first), is_distinct=True)
        for part in others:
            number += 1
            lesions.append(replace(LesionObject.of(number, part), is_distinct=True))
    if len(lesions) == len(document.lesions):
        raise LesionLabError("Draw the line right across the lesion, from outside to outside.")
    return document.regroup(in_order(lesions))


def join(document: Document, chosen: LesionObject) -> bool:
    """Those that touch it become part of it. Its label and its own values stay."""
    region, around = chosen.region, chosen.box.grown(1)
    halo = Lesion(chosen.label, around, cv2.dilate(inside_of(region, around), None))
    near = (each for each in document.lesions if not each.box.within(around).is_empty)
    group = [each for each in near if overlap(halo, each.region)]
    if len(group) < 2:
        raise LesionLabError("No other lesion touches this one. Paint a bridge between them.")
    box, values = chosen.box, chosen.fields
    for each in group:
        box, values = box.joined(each.box), {**each.fields, **values}
    inside = np.bitwise_or.reduce([inside_of(each.region, box) for each in group])
    joined = replace(
        LesionObject.of(chosen.number, Lesion(chosen.label, box, inside)), fields=values
    )
    document.paint(Patch(box, np.where(inside, np.uint8(chosen.label), document.mask[box.slices])))
    rest = (each for each in document.lesions if each not in group)
    return document.regroup(in_order([joined, *rest]))


def _cut(region: Lesion, line: Sequence[Point]) -> list[Lesion]:
    """Largest first."""
    rest = region.inside.copy()
    corners = np.floor(np.array(line) - region.box[:2]).astype(np.int32)
    cv2.polylines(rest, [corners], False, (0,), CUT_WIDTH)
    parts = regions_in(rest, region.box, region.label)
    cores = [each for each in parts if each.area >= MIN_PART_SHARE * region.area]
    if len(cores) < 2:
        return [region]
    shares = [part for parts in shared_out(region, cores) for part in parts]
    return sorted(shares, key=lambda each: -each.area)
