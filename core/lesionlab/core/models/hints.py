"""What the click refiner is told: the current mask and the clicks so far."""

from collections.abc import Sequence

import cv2
import numpy as np

from lesionlab.core.editing.clicking import Click
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import Box

CLICK_WIDTHS = (0.012, 0.04, 0.12)  # Gaussians, as shares of the view
HINT_CHANNELS = 1 + 2 * len(CLICK_WIDTHS)
SAMPLES_PER_CELL = 4


def encode_hints(mask: Mask, clicks: Sequence[Click], view: Box, cells: int) -> Floats:
    """(HINT_CHANNELS, cells, cells): the mask from -1 to 1, then adding and removing clicks."""
    hints = np.zeros((HINT_CHANNELS, cells, cells), np.float32)
    side = cells * SAMPLES_PER_CELL
    sampled = cv2.resize(mask[view.slices], (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
    coverage = cv2.resize(
        (sampled > 0) * np.uint8(255), (cells, cells), interpolation=cv2.INTER_AREA
    )
    hints[0] = coverage / 127.5 - 1
    for click in clicks:
        first = 1 if click.adds else 1 + len(CLICK_WIDTHS)
        for channel, width in enumerate(CLICK_WIDTHS, first):
            hints[channel] = np.maximum(hints[channel], bump(click, view, cells, width))
    return hints


def bump(click: Click, view: Box, cells: int, width: float) -> Floats:
    centres = (np.arange(cells, dtype=np.float32) + 0.5) / cells
    across, down = (
        np.exp(-0.5 * np.square((centres - place) / width))
        for place in ((click.x - view.left) / view.width, (click.y - view.top) / view.height)
    )
    return np.outer(down, across)
