"""What the prompt network sees: a part of the image, with the box, the mask and the clicks."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from lesionlab.core.editing.clicking import Click
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import Box

CLICK_WIDTHS = (0.02, 0.08)  # Gaussians, as shares of the focus
HINT_CHANNELS = 2 + 2 * len(CLICK_WIDTHS)
MIN_FOCUS_SHARE, MIN_FOCUS_SIDE = 0.1, 64  # of the view, or in pixels if that is less


def focus_on(box: Box, view: Box, margin: float) -> Box:
    """The part to look at. `margin` is a share of the box's size, and a thin box gets more."""
    mean_side = math.sqrt(box.width * box.height)
    least = min(MIN_FOCUS_SHARE * math.sqrt(view.width * view.height), MIN_FOCUS_SIDE)
    across, down = (
        math.ceil(max(margin * max(side, mean_side), (least - side) / 2))
        for side in (box.width, box.height)
    )
    return Box(box.left - across, box.top - down, box.right + across, box.bottom + down).within(
        view
    )


def encode_hints(
    focus: Box, size: int, box: Box | None, mask: Mask | None, clicks: Sequence[Click]
) -> Floats:
    """(size, size, HINT_CHANNELS), from 0 to 1. `mask` covers the focus, at any resolution."""
    hints = np.zeros((HINT_CHANNELS, size, size), np.float32)
    if box:
        across = _covered(box.left - focus.left, box.right - focus.left, size / focus.width, size)
        down = _covered(box.top - focus.top, box.bottom - focus.top, size / focus.height, size)
        hints[0] = np.outer(down, across)
    if mask is not None:
        hints[1] = cv2.resize(mask, (size, size), interpolation=cv2.INTER_NEAREST_EXACT) > 0
    for click in clicks:
        first = 2 if click.adds else 2 + len(CLICK_WIDTHS)
        for channel, width in enumerate(CLICK_WIDTHS, first):
            np.maximum(hints[channel], bump(click, focus, size, width), out=hints[channel])
    return hints.transpose(1, 2, 0)


def bump(click: Click, focus: Box, size: int, width: float) -> Floats:
    centres = (np.arange(size, dtype=np.float32) + 0.5) / size
    places = (click.x - focus.left) / focus.width, (click.y - focus.top) / focus.height
    # Capped, since products of denormal numbers are very slow.
    across, down = (
        np.exp(-0.5 * np.square((centres - np.float32(place)) / width).clip(max=50))
        for place in places
    )
    return np.outer(down, across)


def _covered(start: int, end: int, scale: float, size: int) -> Floats:
    """How much of each cell lies between `start` and `end`."""
    edges = np.arange(size + 1, dtype=np.float32).clip(start * scale, end * scale)
    return np.diff(edges)
