"""The view of models up to format 3, which were trained with it: all that is not a black frame."""

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Mask, Pixels
from lesionlab.core.masks.geometry import NOWHERE, Box

DARK_LEVEL = 36  # some processors draw their "black" frame as dark grey
PROBE_SIDE = 256
MIN_LIT_SHARE_OF_LINE = 0.2  # burned-in text lights less of a row or column than this
MIN_LIT_SHARE_OF_VIEW = 0.6
MIN_VIEW_SHARE_OF_IMAGE = 0.2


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
