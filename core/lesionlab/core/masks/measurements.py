"""Size and shape of each lesion: in pixels always, in millimetres only with a known scale.

They are scikit-image's, so that a paper can cite them. It is imported when it is first needed.
"""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import Line, Scale, length_of
from lesionlab.core.masks.outlines import Lesion, largest_first, without_holes


@dataclass(frozen=True)
class Measurement:
    lesion: int  # its number
    label: int
    area_px: int
    longest_diameter_px: float
    perpendicular_diameter_px: float
    perimeter_px: float
    circularity: float
    area_mm2: float | None
    longest_diameter_mm: float | None
    perpendicular_diameter_mm: float | None
    perimeter_mm: float | None

    def as_row(self) -> dict[str, object]:
        return dict(vars(self))


class Measured(NamedTuple):
    size: Measurement
    diameters: tuple[Line, Line]  # in the image's pixels


COLUMNS = [field.name for field in fields(Measurement)]


def measure(mask: Mask, mm_per_pixel: Scale | None = None) -> list[Measurement]:
    """Numbered from 1, largest first."""
    lesions = largest_first(mask)
    return [
        measure_lesion(number, lesion, mm_per_pixel) for number, lesion in enumerate(lesions, 1)
    ]


def measure_lesion(number: int, lesion: Lesion, scale: Scale | None) -> Measurement:
    return measure_with_diameters(number, lesion, scale).size


def measure_with_diameters(number: int, lesion: Lesion, scale: Scale | None) -> Measured:
    """`regionprops` would give the same, but takes twenty times as long for its diameter."""
    from skimage.measure import find_contours, perimeter_crofton

    filled = without_holes(lesion.inside)
    traced = np.vstack(find_contours(np.pad(filled, 1), 0.5, fully_connected="high"))
    outline = traced[:, ::-1] + lesion.box[:2] - 0.5
    hull = cv2.convexHull(outline.astype(np.float32))[:, 0].astype(np.float64)
    area, perimeter, lines = lesion.area, float(perimeter_crofton(filled)), _diameters(hull, (1, 1))
    in_pixels = length_of(lines[0]), length_of(lines[1]), perimeter
    in_mm: tuple[float | None, float | None, float | None, float | None] = (None,) * 4
    if scale:
        lines = _diameters(hull, scale)
        # Crofton's formula knows only square pixels. Oblong ones stretch it as they do the hull.
        stretch = _length_around(hull * scale) / _length_around(hull)
        longest, width = (length_of(each, scale) for each in lines)
        in_mm = area * scale[0] * scale[1], longest, width, perimeter * stretch
    circularity = min(1.0, 4 * math.pi * (in_mm[0] or area) / (in_mm[3] or perimeter) ** 2)
    return Measured(Measurement(number, lesion.label, area, *in_pixels, circularity, *in_mm), lines)


def _diameters(hull: Floats, scale: Scale) -> tuple[Line, Line]:
    """The longest, and the whole width at right angles to it, as a calliper would take it."""
    points = hull * scale
    squares = np.square(points[:, None] - points[None]).sum(axis=2)
    start, end = (points[each] for each in np.unravel_index(squares.argmax(), squares.shape))
    along = (end - start) / math.dist(start, end)
    across = np.array([-along[1], along[0]])
    offsets = (points - start) @ across
    widest = (points[offsets.argmin()] + points[offsets.argmax()]) / 2
    crossing = start + along * ((widest - start) @ along)

    def line(*ends: Floats) -> Line:
        (left, top), (right, bottom) = sorted((np.array(ends) / scale).tolist(), key=sum)
        return (left, top), (right, bottom)

    return line(start, end), line(*(crossing + across * e for e in (offsets.min(), offsets.max())))


def _length_around(corners: Floats) -> float:
    return float(np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).sum())
