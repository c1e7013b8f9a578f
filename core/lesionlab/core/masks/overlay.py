"""Draws masks over pixels, for the window and for exported pictures alike."""

from collections.abc import Mapping

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Mask, Pixels
from lesionlab.core.masks.outlines import bounds, labels_in

Colour = tuple[int, int, int]
Colours = Mapping[int, Colour]  # by label

# They differ in lightness as well as hue, so they hold up under colour blindness. None is a
# colour of mucosa or skin, and none is white, which would pass for glare.
LABEL_COLOURS: tuple[Colour, ...] = (
    (0, 229, 255),
    (255, 234, 0),
    (70, 100, 255),
    (110, 255, 60),
    (0, 170, 120),
    (190, 110, 255),
)
EDGE_SHADOW = (20, 20, 20)
DEFAULT_OPACITY = 0.0  # a lesion is judged by its colour, on skin above all, and a fill hides it


def colour_of(label: int) -> Colour:
    return LABEL_COLOURS[(label - 1) % len(LABEL_COLOURS)]


def tint(pixels: Pixels, where: Mask, colour: Colour, opacity: float) -> None:
    """In place."""
    if opacity > 0:
        blend = np.column_stack([np.eye(3) * (1 - opacity), np.multiply(colour, opacity)])
        cv2.copyTo(cv2.transform(pixels, blend), where, pixels)


def draw_outline(pixels: Pixels, inside: Mask, colour: Colour, thickness: int) -> None:
    """In place, on the lesion's own edge pixels, with a dark line outside for contrast."""
    core = cv2.erode(inside, np.ones((2 * thickness + 1,) * 2, np.uint8))
    tint(pixels, cv2.dilate(inside, np.ones((3, 3), np.uint8)) - inside, EDGE_SHADOW, 0.6)
    tint(pixels, inside - core, colour, 1)


def draw_dashed(
    pixels: Pixels, inside: Mask, colour: Colour, on_dash: Mask, thickness: int
) -> None:
    """In place. The outline shows only where `on_dash` is set."""
    outlined = pixels.copy()
    draw_outline(outlined, inside, colour, thickness)
    cv2.copyTo(outlined, on_dash, pixels)


def draw_mask(
    pixels: Pixels, mask: Mask, opacity: float, thickness: int, colours: Colours | None = None
) -> None:
    """In place."""
    extent = bounds(mask)
    if extent.is_empty:
        return
    area = extent.grown(2).clipped(mask.shape[1], mask.shape[0]).slices
    for label in labels_in(mask[area]):
        inside = (mask[area] == label).view(np.uint8)
        colour = (colours or {}).get(label) or colour_of(label)
        tint(pixels[area], inside, colour, opacity)
        draw_outline(pixels[area], inside, colour, thickness)


def overlaid(
    pixels: Pixels,
    mask: Mask | None,
    max_side: int | None = None,
    opacity: float = DEFAULT_OPACITY,
    colours: Colours | None = None,
    outline_share: float = 1 / 400,  # of the longer side
) -> Pixels:
    """A copy of the image with its mask drawn, no larger than `max_side`."""
    height, width = pixels.shape[:2]
    scale = min(1.0, (max_side or max(width, height)) / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    result = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if mask is not None:
        fitted = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
        draw_mask(result, fitted, opacity, max(1, round(max(size) * outline_share)), colours)
    return result
