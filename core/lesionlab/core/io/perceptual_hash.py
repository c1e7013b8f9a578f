"""Fingerprints that tell near-duplicate images. No picture can be rebuilt from one."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lesionlab.core.masks.arrays import Pixels

Fingerprints = NDArray[Any]  # uint8 (..., FINGERPRINT_BYTES)

FINGERPRINT_BYTES = 32
NEAR_DUPLICATE_BITS = 72  # of 256; unrelated images differ in about half
# Seven more ways to match would be seven more chances of a false match, so they must be closer.
TURNED_HANDICAPS = np.array([0, *[16] * 7], np.uint16)[:, None]
PROBE_SIDE = 64
DECODE_SIDE = 2 * PROBE_SIDE
MARGIN = 0.18  # the edges hold the scope's frame and text, which all of a clinic's images share


def fingerprint(pixels: Pixels) -> Fingerprints:
    """The signs of the 16 x 16 lowest frequencies in the middle of the image."""
    top, left = (int(side * MARGIN) for side in pixels.shape[:2])
    middle = pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left]
    small = cv2.resize(middle, (PROBE_SIDE, PROBE_SIDE), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(small.mean(axis=2, dtype=np.float32))[:16, :16] > 0)


def distances(one: Fingerprints, others: Fingerprints) -> NDArray[Any]:
    """The number of bits in which each of `others` differs from `one`, or from a turned copy."""
    words = others.astype(np.uint8, copy=False).reshape(-1, FINGERPRINT_BYTES).view(np.uint64)
    counts = np.zeros((len(TURNED_HANDICAPS), len(words)), np.uint16) + TURNED_HANDICAPS
    for theirs, ours in zip(words.T, _turned_and_mirrored(one).view(np.uint64).T, strict=True):
        counts += np.bitwise_count(theirs ^ ours[:, None])
    return np.asarray(counts.min(axis=0), np.int64)


def _turned_and_mirrored(one: Fingerprints) -> Fingerprints:
    """Mirroring a picture changes the sign of each odd frequency, so no pixels are needed."""
    signs, odd = (
        np.unpackbits(one.astype(np.uint8)).reshape(16, 16),
        np.arange(16, dtype=np.uint8) % 2,
    )
    mirrored = np.array([signs, signs ^ odd, signs ^ odd[:, None], signs ^ odd ^ odd[:, None]])
    return np.packbits(np.concatenate([mirrored, mirrored.swapaxes(1, 2)]).reshape(8, -1), axis=1)
