"""A decoded image, and the limits on what is decoded."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.geometry import Box, Views

MAX_PIXELS = 120_000_000
MAX_SIDE = 30_000
SENSOR_DEPTHS = (8, 10, 12, 14, 16)
MIN_STRETCH, MAX_STRETCH = 0.005, 10


@dataclass(frozen=True)
class Picture:
    """`width` and `height` are the image's own; `pixels` may have been decoded smaller."""

    pixels: Pixels
    width: int
    height: int
    mm_per_pixel: tuple[float, float] | None = None  # across, down
    patient: str | None = None
    drawn_view: Box | None = None  # by a user, at the full size
    orientation: int = 1  # the EXIF tag, which the pixels already follow
    stored_width: int | None = None  # in the file, if its pixels had to be made square

    @classmethod
    def of(cls, pixels: Pixels) -> "Picture":
        return cls(pixels, pixels.shape[1], pixels.shape[0])

    def with_view_from(self, views: Views) -> "Picture":
        return replace(self, drawn_view=views.get((self.width, self.height)))

    def with_square_pixels(self, pixel_shape: float) -> "Picture":
        """Stretched across by a pixel's width over its height, as a player does."""
        if abs(pixel_shape - 1) < MIN_STRETCH or not 1 / MAX_STRETCH < pixel_shape < MAX_STRETCH:
            return self
        width = max(1, round(self.width * pixel_shape))
        check_size(width, self.height)
        pixels = cv2.resize(self.pixels, (width, self.height), interpolation=cv2.INTER_CUBIC)
        return replace(self, pixels=pixels, width=width, stored_width=self.width)

    def at_full_size(self, box: Box) -> Box:
        return box.scaled(self.width / self.pixels.shape[1], self.height / self.pixels.shape[0])

    def at_decoded_size(self, box: Box) -> Box:
        """Never empty."""
        height, width = self.pixels.shape[:2]
        left, top, right, bottom = box.scaled(width / self.width, height / self.height)
        left, top = min(left, width - 1), min(top, height - 1)
        return Box(left, top, max(right, left + 1), max(bottom, top + 1)).clipped(width, height)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise LesionLabError(
            f"The image is too large ({width} x {height}). The limit is "
            f"{MAX_PIXELS // 1_000_000} megapixels, and {MAX_SIDE:,} pixels a side."
        )


def to_8_bits(values: NDArray[Any]) -> Pixels:
    """Scales by the depth really used: a 16-bit file often holds 10 or 12 bits."""
    return values if values.dtype == np.uint8 else scaled_to_8_bits(values, *range_in_use(values))


def range_in_use(values: NDArray[Any]) -> tuple[float, float]:
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), float(values.max())
    if low == 0:
        high = next((top for top in (1, *(2**n - 1 for n in SENSOR_DEPTHS)) if high <= top), high)
    return low, high


def scaled_to_8_bits(values: NDArray[Any], low: float, high: float) -> Pixels:
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0, copy=False)
    scaled = (values - low) * (255 / max(high - low, 1e-6))
    return np.asarray(scaled.round().clip(0, 255), np.uint8)


def to_rgb(values: Pixels) -> Pixels:
    """Grey, RGB or RGBA -> RGB. Only wholly transparent pixels change: they become black."""
    if values.ndim == 2:
        return np.repeat(values[..., None], 3, axis=2)
    if values.shape[2] == 4 and values[..., 3].any():
        return np.asarray(values[..., :3] * (values[..., 3:] > 0))
    return np.ascontiguousarray(values[..., :3])
