"""Size and shape of each lesion: in pixels always, in millimetres only with a known scale."""

import math
from dataclasses import dataclass, fields

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.outlines import Lesion, largest_first

MAX_SMOOTHING_PIXELS = math.sqrt(2)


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


COLUMNS = [field.name for field in fields(Measurement)]


def measure(mask: Mask, mm_per_pixel: tuple[float, float] | None = None) -> list[Measurement]:
    """Numbered from 1, largest first."""
    lesions = largest_first(mask)
    return [
        measure_lesion(number, lesion, mm_per_pixel) for number, lesion in enumerate(lesions, 1)
    ]


def measure_lesion(number: int, lesion: Lesion, scale: tuple[float, float] | None) -> Measurement:
    area = lesion.area
    # Pixel edges are a staircase, a quarter longer than the curve that they follow.
    tolerance = min(MAX_SMOOTHING_PIXELS, math.sqrt(area) / 8)
    outline = cv2.approxPolyDP(lesion.outer_ring(), tolerance, closed=True)[:, 0]
    in_pixels = _lengths(outline)
    in_mm = _lengths(outline * np.array(scale, np.float32)) if scale else (None, None, None)
    area_mm2 = area * scale[0] * scale[1] if scale else None
    scaled_area, perimeter = area_mm2 or area, in_mm[2] or in_pixels[2]
    circularity = min(1.0, 4 * math.pi * scaled_area / perimeter**2)
    return Measurement(number, lesion.label, area, *in_pixels, circularity, area_mm2, *in_mm)


def _lengths(outline: Floats) -> tuple[float, float, float]:
    """The longest diameter, the width at right angles to it, and the perimeter."""
    hull = cv2.convexHull(outline)[:, 0]
    chords = (hull[:, None] - hull[None]).reshape(-1, 2)
    across, down = chords[np.square(chords).sum(axis=1).argmax()]
    longest = math.hypot(across, down)
    width = np.ptp(hull @ np.array([-down, across]) / longest)
    return longest, float(width), cv2.arcLength(outline, closed=True)
