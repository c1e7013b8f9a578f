"""Interlaced video. Capture cards often record it unflagged, so it is told by its pixels."""

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Pixels

BLOCK = 16
COLUMN_STEP = 2
COMB_RATIO, COMB_MARGIN = 1.5, 1.5
MIN_COMBED_SHARE = 0.004


def deinterlace(pixels: Pixels) -> None:
    """In place. Where the two fields show different moments, the upper one fills the frame."""
    if _is_combed(pixels):
        upper = pixels[::2]
        below = np.concatenate([upper[1:], upper[-1:]])
        pixels[1::2] = cv2.addWeighted(upper, 0.5, below, 0.5, 0)[: len(pixels) // 2]


def _is_combed(pixels: Pixels) -> bool:
    """In any other picture, a row is more like the next one than like the one after that."""
    green = np.ascontiguousarray(pixels[:, ::COLUMN_STEP, 1])
    down, across = (len(green) - 2) // BLOCK, green.shape[1] // BLOCK
    if not (down and across):
        return False
    rows = [green[start : start + down * BLOCK, : across * BLOCK] for start in range(3)]
    to_next, to_second = (
        cv2.resize(cv2.absdiff(rows[0], other), (across, down), interpolation=cv2.INTER_AREA)
        for other in rows[1:]
    )
    return bool((to_next > COMB_RATIO * to_second + COMB_MARGIN).mean() > MIN_COMBED_SHARE)
