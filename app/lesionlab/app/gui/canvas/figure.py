"""Draws part of an image as a figure for print. It may run on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from lesionlab.app.gui.canvas import marks
from lesionlab.app.gui.canvas.rendering import Look, adjusted
from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.app.gui.style.appearance import as_image
from lesionlab.core.exchange.privacy import blacked_out
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box, Line
from lesionlab.core.masks.outlines import labels_in
from lesionlab.core.masks.overlay import draw_mask

DOTS_PER_INCH = 600
MM_PER_INCH = 25.4
UNITS_PER_MM = 4.9  # marks are drawn in these, which makes their text 7 points high
OUTLINE_MM = 0.35
MAX_HEIGHT_MM = 240  # a page


@dataclass(frozen=True)
class Scene:
    """All that can be in a figure, taken at one moment."""

    picture: Picture
    mask: Mask
    rectangles: Sequence[Box]
    look: Look
    diameters: Sequence[tuple[Line, Line]]


@dataclass(frozen=True)
class Choices:
    crop: Box
    width_mm: float
    outline: bool = True
    scale_bar: bool = True
    lengths: bool = False


def draw_figure(scene: Scene, choices: Choices, dots_per_inch: int = DOTS_PER_INCH) -> QImage:
    crop, look, dots_per_mm = choices.crop, scene.look, dots_per_inch / MM_PER_INCH
    zoom = dots_per_mm * min(choices.width_mm / crop.width, MAX_HEIGHT_MM / crop.height)
    size = max(1, round(crop.width * zoom)), max(1, round(crop.height * zoom))
    # Before any scaling, which would smear what they hide past their edges.
    covered = [box.within(crop).relative_to(crop) for box in scene.rectangles]
    source = Picture.of(adjusted(scene.picture.pixels[crop.slices], look))
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    pixels = cv2.resize(blacked_out(source, covered).pixels, size, interpolation=method)
    if choices.outline:
        mask = _smoothly_scaled(scene.mask[crop.slices], size)
        draw_mask(pixels, mask, look.opacity, max(1, round(OUTLINE_MM * dots_per_mm)), look.colours)
    figure = as_image(pixels).convertToFormat(QImage.Format.Format_RGB32)
    unit = dots_per_mm / UNITS_PER_MM
    viewport = Viewport(zoom / unit, -crop.left * zoom / unit, -crop.top * zoom / unit)
    shown = QRectF(0, 0, size[0] / unit, size[1] / unit)
    with QPainter(figure) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(unit, unit)
        if choices.lengths:
            marks.draw_diameters(painter, viewport, shown, scene.diameters, look.scale)
            marks.draw_lines(painter, viewport, shown, look.lines, look.scale)
        if choices.scale_bar and look.scale:
            marks.draw_scale_bar(painter, viewport, shown, look.scale)
    figure.setDotsPerMeterX(round(1000 * dots_per_mm))
    figure.setDotsPerMeterY(round(1000 * dots_per_mm))
    return figure


def _smoothly_scaled(mask: Mask, size: tuple[int, int]) -> Mask:
    """Or a small image's outline would be a staircase in print."""
    scaled = np.zeros(size[::-1], np.uint8)
    for label in labels_in(mask):
        inside = cv2.compare(mask, label, cv2.CMP_EQ)
        scaled[cv2.resize(inside, size, interpolation=cv2.INTER_CUBIC) > 127] = label
    return scaled
