"""From an image to a network's input. These settings travel with the weights."""

import cv2
import msgspec
import numpy as np

from lesionlab.core.arrays import Floats, Mask, Pixels
from lesionlab.core.geometry import NOWHERE, Box

DARK_LEVEL = 36  # some processors draw their "black" frame as dark grey
PROBE_SIDE = 256
MIN_LIT_SHARE_OF_LINE = 0.2  # burned-in text lights less of a row or column than this
MIN_LIT_SHARE_OF_VIEW = 0.6
MIN_VIEW_SHARE_OF_IMAGE = 0.2


class Preprocessing(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The view is stretched to a square of `size`, and normalised per channel."""

    size: int = 320
    trim_borders: bool = True
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    def __post_init__(self) -> None:
        if self.size % 32 or not 64 <= self.size <= 1024:
            raise ValueError("size must be a multiple of 32, from 64 to 1024")

    def view(self, pixels: Pixels) -> Box:
        """The part of the image that the network sees. Nothing outside it is ever lesion."""
        whole = Box(0, 0, pixels.shape[1], pixels.shape[0])
        return (find_lit_view(pixels) if self.trim_borders else None) or whole

    def normalise(self, squares: Pixels) -> Floats:
        """uint8 (..., 3) -> float32 (..., 3)."""
        mean, std = np.float32(255) * np.array([self.mean, self.std], np.float32)
        table = (np.arange(256, dtype=np.float32)[:, None, None] - mean) / std
        return cv2.LUT(squares.reshape(-1, *squares.shape[-2:]), table).reshape(squares.shape)


def find_lit_view(pixels: Pixels) -> Box | None:
    """The picture inside a black frame, or None where the image is simply dark."""
    height, width = pixels.shape[:2]
    probe = cv2.resize(pixels, (PROBE_SIDE, PROBE_SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    lit = np.maximum(np.maximum(probe[..., 0], probe[..., 1]), probe[..., 2]) > DARK_LEVEL
    columns = np.flatnonzero(lit.mean(axis=0) > MIN_LIT_SHARE_OF_LINE)
    rows = np.flatnonzero(lit.mean(axis=1) > MIN_LIT_SHARE_OF_LINE)
    if not (columns.size and rows.size):
        return None
    view = Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)
    view = view.joined(_main_lit_area(lit.view(np.uint8))).grown(1).clipped(PROBE_SIDE, PROBE_SIDE)
    inside = lit[view.slices]
    if inside.mean() < MIN_LIT_SHARE_OF_VIEW or inside.size < MIN_VIEW_SHARE_OF_IMAGE * lit.size:
        return None
    view = view.scaled(width / PROBE_SIDE, height / PROBE_SIDE)
    return None if view.is_empty else view


def _main_lit_area(lit: Mask) -> Box:
    """Keeps a lit polyp that juts into the dark, though its rows are mostly black."""
    without_text = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    areas = cv2.findContours(without_text, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not areas:
        return NOWHERE
    left, top, width, height = cv2.boundingRect(max(areas, key=cv2.contourArea))
    return Box(left, top, left + width, top + height)


def to_square(array: Pixels, side: int) -> Pixels:
    """Averages when shrinking, so that sharp photographs do not alias."""
    across, down = array.shape[1] // side, array.shape[0] // side
    if min(across, down) >= 2:  # whole factors take OpenCV's much faster path
        array = cv2.resize(array, None, fx=1 / across, fy=1 / down, interpolation=cv2.INTER_AREA)
    shrinking = array.shape[0] * array.shape[1] > side * side
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(array, (side, side), interpolation=method)
