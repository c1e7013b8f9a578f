"""Mask files as people save them: 0/255, 0/1, coloured, soft-edged or JPEG."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.images import read_file
from lesionlab.core.io.stills import open_still
from lesionlab.core.masks.arrays import Mask, Pixels

LOSSY_FORMATS = ("JPEG", "MPO", "WEBP", "HEIF")
MAX_FLAT_LEVELS = 16  # a bright mask with more grey levels has soft or noisy edges, not labels
MAX_MIDTONE_SHARE = 0.3


def read_mask(path: Path) -> Mask:
    """1 where there is lesion, else 0."""
    with open_still(read_file(path)) as image:
        levels, lossy = _levels(image), image.format in LOSSY_FORMATS
    if levels.dtype != np.uint8:
        top = float(levels.max())
        return (levels > (top / 2 if top == 65535 or levels.dtype.kind == "f" else 0)).view(
            np.uint8
        )
    counts = cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel()
    used = np.flatnonzero(counts)
    peak = int(used[-1])
    if not lossy and (len(used) <= MAX_FLAT_LEVELS or (peak < 250 and len(used) == peak + 1)):
        return (levels > 0).view(np.uint8)
    if counts[peak // 4 + 1 : peak * 3 // 4].sum() > MAX_MIDTONE_SHARE * levels.size:
        raise LesionLabError("The file looks like a photograph, not a mask.")
    return (levels > peak // 2).view(np.uint8)


def read_probabilities(path: Path) -> Pixels:
    """0 to 255, unscaled, but that a 0/1 mask counts as 0/255."""
    with open_still(read_file(path)) as image:
        levels = _levels(image)
    if levels.max() <= 1:
        return np.asarray(np.round(levels * 255.0), np.uint8)
    return levels if levels.dtype == np.uint8 else np.asarray(levels // 257, np.uint8)


def _levels(image: Image.Image) -> Pixels:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")) or image.mode == "L":
        return np.asarray(image)
    red, green, blue, alpha = cv2.split(np.asarray(image.convert("RGBA")))
    brightest = cv2.max(cv2.max(red, green), blue)
    if alpha.min() == alpha.max():
        return brightest
    # Painted on a transparent layer: in black, the shape is in the alpha alone.
    return brightest * (alpha > 127) if brightest[alpha > 127].any() else alpha


def check_fits(mask: Mask, width: int, height: int) -> None:
    if mask.shape != (height, width):
        turned = " It was probably drawn with the photo's rotation tag ignored."
        raise LesionLabError(
            f"The mask is {mask.shape[1]} x {mask.shape[0]} but its image is {width} x {height}."
            + (turned if mask.shape == (width, height) else "")
        )


def encode_binary(mask: Mask) -> bytes:
    """An 8-bit 0/255 PNG."""
    return encode_labels(cv2.threshold(mask, 0, 255, cv2.THRESH_BINARY)[1])


def encode_labels(mask: Mask) -> bytes:
    # Flat areas need no filter, and encoding takes half as long without.
    unfiltered = cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE
    return cv2.imencode(".png", mask, unfiltered)[1].tobytes()


def decode_labels(data: bytes) -> Mask:
    """Pixel values as they are stored: palette indices, or grey levels."""
    with open_still(data) as image:
        return np.array(image if image.mode in ("L", "P") else image.convert("L"))
