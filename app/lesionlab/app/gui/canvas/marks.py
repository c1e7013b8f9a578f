"""Lengths drawn over an image: the scale bar, a lesion's diameters and the calliper's lines.

The painter's coordinates are the viewport's, so the same marks serve the screen and a figure.
"""

import math
from collections.abc import Iterable, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen

from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.core.masks.geometry import Line, Scale, length_of
from lesionlab.core.masks.overlay import EDGE_SHADOW

DIAMETER, CALLIPER = QColor(255, 234, 0), QColor(120, 255, 120)
PLATE = QColor(*EDGE_SHADOW, 200)
TEXT_HEIGHT, TICK, INSET = 12, 5, 12
MAX_BAR_SHARE = 0.25  # of the width that is shown
MIN_LABELLED = 36  # a lesion that is shorter on the screen would vanish under its labels


def describe_length(line: Line, scale: Scale | None) -> str:
    if scale is None:
        return f"{length_of(line):.0f} px"
    length = length_of(line, scale)
    return f"{length:.1f} mm" if length >= 1 else f"{length:.2g} mm"


def round_length(at_most: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(at_most))
    return next((step * power for step in (5, 2) if step * power <= at_most), power)


def draw_scale_bar(painter: QPainter, viewport: Viewport, shown: QRectF, scale: Scale) -> None:
    """In the lower left corner of `shown`, which is the part of the image that is in sight."""
    if shown.width() < 8 * INSET:
        return
    mm_per_unit = scale[0] / viewport.zoom
    mm = round_length(MAX_BAR_SHARE * shown.width() * mm_per_unit)
    text, length = f"{mm:g} mm" if mm >= 0.1 else f"{1000 * mm:g} µm", mm / mm_per_unit
    painter.save()
    _use_label_font(painter)
    width = max(length, painter.fontMetrics().horizontalAdvance(text)) + 12
    plate = QRectF(shown.left() + INSET, shown.bottom() - INSET - 30, width, 30)
    _draw_plate(painter, plate)
    bar = QRectF(plate.center().x() - length / 2, plate.bottom() - 9, length, 4)
    painter.fillRect(bar, Qt.GlobalColor.white)
    painter.setPen(Qt.GlobalColor.white)
    painter.drawText(plate.adjusted(0, 2, 0, -10), Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()


def draw_diameters(
    painter: QPainter,
    viewport: Viewport,
    shown: QRectF,
    diameters: Iterable[tuple[Line, Line]],
    scale: Scale | None,
) -> None:
    for pair in diameters:
        if length_of(pair[0]) * viewport.zoom >= MIN_LABELLED:
            draw_lines(painter, viewport, shown, pair, scale, DIAMETER)


def draw_lines(
    painter: QPainter,
    viewport: Viewport,
    shown: QRectF,
    lines: Sequence[Line],
    scale: Scale | None,
    colour: QColor = CALLIPER,
) -> None:
    """Each length stands beyond its line's end, so that it hides nothing that was measured."""
    painter.save()
    _use_label_font(painter)
    drawn = {each: QLineF(*map(viewport.to_widget, each)) for each in lines if each[0] != each[1]}
    strokes = [stroke for line in drawn.values() for stroke in _with_ticks(line)]
    for pen in (QPen(PLATE, 2.8), QPen(colour, 1.3)):
        painter.setPen(pen)
        painter.drawLines(strokes)
    for measured, line in drawn.items():
        text = describe_length(measured, scale)
        plate = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(text) + 10, TEXT_HEIGHT + 6)
        across, down = line.dx() / line.length(), line.dy() / line.length()
        reach = (abs(across) * plate.width() + abs(down) * plate.height()) / 2 + TICK
        plate.moveCenter(line.p2() + QPointF(across, down) * reach)
        if shown.adjusted(-TICK, -TICK, TICK, TICK).contains(line.p2()):
            plate.moveLeft(max(shown.left(), min(plate.left(), shown.right() - plate.width())))
            plate.moveTop(max(shown.top(), min(plate.top(), shown.bottom() - plate.height())))
        _draw_plate(painter, plate)
        painter.setPen(colour)
        painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()


def _with_ticks(line: QLineF) -> list[QLineF]:
    normal = QPointF(-line.dy(), line.dx()) * (TICK / line.length())
    return [line, *(QLineF(end - normal, end + normal) for end in (line.p1(), line.p2()))]


def _use_label_font(painter: QPainter) -> None:
    font = painter.font()
    font.setPixelSize(TEXT_HEIGHT)
    font.setWeight(QFont.Weight.DemiBold)
    painter.setFont(font)


def _draw_plate(painter: QPainter, plate: QRectF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(PLATE)
    painter.drawRoundedRect(plate, 4, 4)
