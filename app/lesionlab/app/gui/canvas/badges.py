"""Each lesion's number on the image, and the seams between lesions that touch."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box, Point
from lesionlab.core.masks.objects import LesionObject, inside_of
from lesionlab.core.masks.overlay import EDGE_SHADOW, Colours, colour_of

HEIGHT, DIGIT_WIDTH, GAP = 16, 7, 3


class Badge(NamedTuple):
    number: int
    label: int
    box: Box
    top: Point  # of its lesion
    seams: tuple[tuple[Point, ...], ...]

    def rectangle(self, viewport: Viewport) -> QRectF:
        """Above the lesion, so that it hides none of it, unless the window ends there."""
        place, width = viewport.to_widget(self.top), 9 + DIGIT_WIDTH * len(str(self.number))
        above = place.y() - HEIGHT - GAP
        return QRectF(place.x() - width / 2, above if above > 0 else place.y() + GAP, width, HEIGHT)


def badges_of(lesions: Sequence[LesionObject], mask: Mask) -> list[Badge]:
    """Slow for a large image, so it runs on a worker."""
    badges = []
    for lesion in lesions:
        region = lesion.region
        columns = np.flatnonzero(region.inside[0])
        top = lesion.box.left + float(columns[len(columns) // 2]) + 0.5, lesion.box.top
        seams: tuple[tuple[Point, ...], ...] = ()
        if lesion.stays_apart:
            box = lesion.box.grown(1).clipped(mask.shape[1], mask.shape[0])
            inside = inside_of(region, box)
            beside = (cv2.dilate(inside, None) - inside) & (mask[box.slices] == lesion.label)
            lines = cv2.findContours(beside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            seams = tuple(tuple(map(tuple, (e[:, 0] + box[:2] + 0.5).tolist())) for e in lines)
        badges.append(Badge(lesion.number, lesion.label, lesion.box, top, seams))
    return badges


def draw_badges(
    painter: QPainter,
    viewport: Viewport,
    badges: Sequence[Badge],
    colours: Colours,
    chosen: int | None,
) -> None:
    painter.save()
    font = painter.font()
    font.setPixelSize(HEIGHT - 4)
    font.setBold(True)
    painter.setFont(font)
    dark = QColor(*EDGE_SHADOW)
    for badge in badges:
        painter.setPen(QPen(QColor(*colours.get(badge.label, colour_of(badge.label))), 1.5))
        for seam in badge.seams:
            painter.drawPolygon(QPolygonF([viewport.to_widget(e) for e in seam]))
    for badge in badges:
        is_chosen, rectangle = badge.number == chosen, badge.rectangle(viewport)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(Qt.GlobalColor.white if is_chosen else dark)
        painter.drawRoundedRect(rectangle, HEIGHT / 2, HEIGHT / 2)
        painter.setPen(dark if is_chosen else QColor(Qt.GlobalColor.white))
        painter.drawText(rectangle, Qt.AlignmentFlag.AlignCenter, str(badge.number))
    painter.restore()
