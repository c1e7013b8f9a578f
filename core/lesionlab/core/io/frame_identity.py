"""Keeps a mask with its very frame, though only the video holds the pixels.

Another decoder may round differently, or count a damaged stretch differently. A fingerprint bears
the first, and shows up the second.
"""

from contextlib import suppress

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.clips import Clip
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Pixels

SIDE, PROBE_SIDE = 8, 128
MAX_DIFFERENCE = 1.5  # in grey levels, on average
MAX_SLIP = 12  # frames


def frame_fingerprint(pixels: Pixels) -> bytes:
    """A grey copy of 8 x 8 pixels."""
    probe = cv2.cvtColor(cv2.resize(pixels, (PROBE_SIDE, PROBE_SIDE)), cv2.COLOR_RGB2GRAY)
    return cv2.resize(probe, (SIDE, SIDE), interpolation=cv2.INTER_AREA).tobytes()


def very_frame(clip: Clip, number: int, fingerprint: bytes) -> Picture:
    """That frame, or else the one near it that has the fingerprint."""
    picture = clip.frame(number)
    if not fingerprint or _difference(picture, fingerprint) <= MAX_DIFFERENCE:
        return picture
    best, least = None, MAX_DIFFERENCE
    for near in range(max(0, number - MAX_SLIP), min(len(clip), number + MAX_SLIP + 1)):
        with suppress(LesionLabError):
            picture = clip.frame(near)
            if (difference := _difference(picture, fingerprint)) < least:
                best, least = picture, difference
    if best is None:
        raise LesionLabError(
            f"Frame {number} of the video is not the picture that its mask was made for."
        )
    return best


def _difference(picture: Picture, fingerprint: bytes) -> float:
    """Less any change in the brightness of the whole."""
    now, then = (
        np.frombuffer(each, np.uint8).astype(float)
        for each in (frame_fingerprint(picture.pixels), fingerprint)
    )
    return float(np.abs(now - then - np.median(now - then)).mean())
