"""Makes the screen's pixels for one rectangle. The cost follows the screen, not the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import cv2
import numpy as np

from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.core.masks.arrays import Floats, Mask, Pixels
from lesionlab.core.masks.geometry import Box, Line, Scale
from lesionlab.core.masks.overlay import (
    DEFAULT_OPACITY,
    Colour,
    Colours,
    draw_dashed,
    draw_mask,
    draw_outline,
    tint,
)

SHARP_FROM_ZOOM = 4  # from here on, the image's pixels show as squares
DOUBT_BANDS = ((3.0, 0.25), (1.2, 0.35))  # logits from the threshold, and the tint they add
DOUBT, ADDED, REMOVED, SECOND = (40, 110, 255), (40, 110, 255), (255, 234, 0), (190, 110, 255)
CANDIDATE, DASH = (255, 234, 0), 7


class Layer(StrEnum):
    NONE = "The outline alone"
    UNCERTAINTY = "Where the model is unsure"
    DIFFERENCE = "Changes (blue added, yellow removed)"
    SECOND_OPINION = "Another model's outline"


@dataclass
class Look:
    opacity: float = DEFAULT_OPACITY
    brightness: float = 0.0  # -1 to 1
    contrast: float = 0.0
    layer: Layer = Layer.NONE
    hides_mask: bool = False
    instead: Mask | None = None  # an earlier revision, shown in the mask's place
    colours: Colours = field(default_factory=dict)
    readings: Sequence[tuple[Mask, Colour]] = ()  # the readers' outlines, for an adjudicator
    scale: Scale | None = None
    shows_scale_bar: bool = True
    shows_diameters: bool = False
    diameters: Sequence[tuple[Line, Line]] = ()
    lines: Sequence[Line] = ()  # the calliper's
    growing_line: Line | None = None


def adjusted(pixels: Pixels, look: Look) -> Pixels:
    if not (look.brightness or look.contrast):
        return pixels
    curve = (np.linspace(0, 1, 256) ** 3**-look.brightness - 0.5) * 3**look.contrast + 0.5
    return cv2.LUT(pixels, (255 * curve.clip(0, 1)).round().astype(np.uint8))


def render(
    image: OpenImage, look: Look, viewport: Viewport, area: Box, ratio: float
) -> tuple[Box, Pixels] | None:
    """`area` is in device pixels, `ratio` to a widget's. Returns the part that the image covers."""
    zoom, left, top = viewport.zoom * ratio, viewport.left * ratio, viewport.top * ratio
    first_x, columns = _pixels_under(area.left, area.right, left, zoom, image.size[0])
    first_y, rows = _pixels_under(area.top, area.bottom, top, zoom, image.size[1])
    if not (len(columns) and len(rows)):
        return None
    area = Box(first_x, first_y, first_x + len(columns), first_y + len(rows))
    if zoom >= SHARP_FROM_ZOOM:
        pixels = _sampled(image.pyramid[0], columns, rows)
    else:
        level = min(max(0, math.floor(-math.log2(zoom))), len(image.pyramid) - 1)
        step = 1 / (zoom * 2**level)
        x, y = (area.left + 0.5 - left) * step - 0.5, (area.top + 0.5 - top) * step - 0.5
        pixels = cv2.warpAffine(
            image.pyramid[level],
            np.array([[step, 0, x], [0, step, y]]),
            (area.width, area.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    pixels = adjusted(pixels, look)
    if not look.hides_mask:
        mask = _sampled(
            image.document.mask if look.instead is None else look.instead, columns, rows
        )
        thickness = max(2, round(1.5 * ratio))
        _draw_layer(pixels, mask, image, look.layer, (columns, rows), thickness)
        if look.instead is None and (candidate := image.document.candidate):
            inside = (candidate.logits_at(columns, rows) > 0).view(np.uint8)
            draw_dashed(pixels, inside, CANDIDATE, _dashes(area, round(DASH * ratio)), thickness)
        draw_mask(
            pixels,
            mask,
            look.opacity if look.layer != Layer.DIFFERENCE else 0,
            thickness,
            look.colours,
        )
        if image.document.status.origin and look.readings:  # dashed, so the answer shows through
            _draw_readings(pixels, look, (columns, rows), _dashes(area, round(DASH * ratio)), ratio)
        elif look.readings:
            _draw_readings(pixels, look, (columns, rows), np.ones_like(mask), ratio)
    return area, pixels


def _draw_readings(
    pixels: Pixels, look: Look, grid: tuple[Floats, Floats], shown: Mask, ratio: float
) -> None:
    """Each is thinner than the one before, so that outlines which coincide all show."""
    for place, (reading, colour) in enumerate(look.readings):
        inside = (_sampled(reading, *grid) > 0).view(np.uint8)
        thickness = max(1, min(3, len(look.readings) + 1) - place)
        draw_dashed(pixels, inside, colour, shown, round(thickness * ratio))


def _dashes(area: Box, length: int) -> Mask:
    """A chequerboard fixed to the screen, so that dashes meet where rectangles are repainted."""
    across = (np.arange(area.left, area.right) // length % 2).astype(np.uint8)
    down = (np.arange(area.top, area.bottom) // length % 2).astype(np.uint8)
    return np.asarray(down[:, None] ^ across)


def _pixels_under(
    start: int, end: int, origin: float, zoom: float, length: int
) -> tuple[int, Floats]:
    """The first screen pixel that lies on the image, and the image pixel under each from there."""
    under = np.floor((np.arange(start, end) + 0.5 - origin) / zoom).astype(np.intp)
    return start + int((under < 0).sum()), under[(under >= 0) & (under < length)]


def _sampled(array: Pixels, columns: Floats, rows: Floats) -> Pixels:
    strip = array[rows, columns[0] : columns[-1] + 1]
    return np.asarray(strip.take(columns - columns[0], axis=1))


def _draw_layer(
    pixels: Pixels,
    mask: Mask,
    image: OpenImage,
    layer: Layer,
    grid: tuple[Floats, Floats],
    thickness: int,
) -> None:
    draft = image.document.draft
    if layer == Layer.SECOND_OPINION and image.second_opinion:
        inside = (image.second_opinion.logits_at(*grid) > 0).view(np.uint8)
        draw_outline(pixels, inside, SECOND, thickness)
    elif layer == Layer.UNCERTAINTY and draft:
        distance = np.abs(draft.prediction.logits_at(*grid))
        for limit, opacity in DOUBT_BANDS:
            tint(pixels, (distance < limit).view(np.uint8), DOUBT, opacity)
    elif layer == Layer.DIFFERENCE and draft:
        drafted, drawn = draft.prediction.logits_at(*grid) > 0, mask > 0
        tint(pixels, (drawn > drafted).view(np.uint8), ADDED, 0.55)
        tint(pixels, (drawn < drafted).view(np.uint8), REMOVED, 0.55)
