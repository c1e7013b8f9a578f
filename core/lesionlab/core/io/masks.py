"""Mask files as people save them: 0/255, 0/1, coloured, soft-edged or JPEG."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.background import Convention, survey
from lesionlab.core.io.flat_colours import FlatColours, flat_colours
from lesionlab.core.io.images import read_file
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import open_still
from lesionlab.core.masks.arrays import Mask, Pixels


def read_flat_colours(path: Path) -> FlatColours:
    return flat_colours(read_file(path))


def convention_of(files: Sequence[Path]) -> Convention:
    """For a data set, where nobody can be asked: every file is painted as most of them are."""
    return replace(survey(files, read_flat_colours), is_certain=True)


def read_mask(path: Path, convention: Convention | None = None) -> Mask:
    """1 where there is lesion of any class, else 0."""
    flat = read_flat_colours(path)
    convention = convention or replace(survey([flat], lambda each: each), is_certain=True)
    return relabelled(flat.values, dict.fromkeys(convention.classes(flat), 1))


def relabelled(values: Mask, labels: Mapping[int, int]) -> Mask:
    """Any value that is not listed becomes 0."""
    table = np.zeros(256, np.uint8)
    table[list(labels)] = list(labels.values())
    return cv2.LUT(values, table)


def stretched(mask: Mask, width: int, height: int) -> Mask:
    if mask.shape == (height, width):
        return mask
    return cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def fitted(mask: Mask, picture: Picture) -> Mask:
    """A mask may have been drawn on the file's own pixels, before they were made square."""
    if mask.shape == (picture.height, picture.stored_width):
        return stretched(mask, picture.width, picture.height)
    check_fits(mask, picture.width, picture.height)
    return mask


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
