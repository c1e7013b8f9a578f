"""The tool that hands clicks and boxes to the prompt network, and shows them as marks."""

import math

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from lesionlab.app.gui.canvas.tool import Tool
from lesionlab.app.gui.canvas.tools import CLOSING_DISTANCE, ToolContext
from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.core.editing import shaping
from lesionlab.core.editing.clicking import Click
from lesionlab.core.masks.geometry import Box, Point

MARK_RADIUS, SIGN_REACH = 6, 3
ADDING, REMOVING = QColor("#0a6ed1"), QColor("#c62828")


class SmartClick(Tool):
    hint = "Drag a box around a lesion, or click what is missing. Right-click what is too much."

    def __init__(self, context: ToolContext) -> None:
        self._context, self._prompts = context, context.assistant.prompts
        self._start: Point | None = None
        self._removes = False
        self._marked: set[Click | Box] = set()
        self._prompts.marks_changed.connect(self._repaint_marks)

    def press(self, point: Point, removes: bool) -> None:
        self._start, self._removes = point, removes

    def release(self, point: Point) -> None:
        context, start, self._start = self._context, self._start, None
        if start is None or (image := context.session.image) is None:
            return
        canvas = context.canvas
        if self._is_box(start, point):
            box = _spanning(start, point).clipped(*image.size)
            if self._removes:
                context.session.change(lambda d: d.apply(shaping.clear(d.mask, box)))
            elif not box.is_empty:
                self._prompts.ask(box, context.labels.active, None)
            canvas.repaint_box(_spanning(start, point))
        elif 0 <= start[0] < image.size[0] and 0 <= start[1] < image.size[1]:
            visible = canvas.viewport.visible(canvas.size())
            self._prompts.ask(Click(*start, not self._removes), context.labels.active, visible)

    def finish(self) -> None:
        self.cancel()

    def cancel(self) -> bool:
        was_pressed, self._start = self._start is not None, None
        if was_pressed:
            self._context.canvas.update()
        return was_pressed

    def guide(self, viewport: Viewport, pointer: Point | None) -> QPainterPath:
        path, boxes = (
            QPainterPath(),
            [each for each in self._prompts.marks if isinstance(each, Box)],
        )
        if self._start and pointer and self._is_box(self._start, pointer):
            boxes.append(_spanning(self._start, pointer))
        for box in boxes:
            path.addRect(viewport.rectangle_of(box))
        return path

    def decorate(self, painter: QPainter, viewport: Viewport, pointer: Point | None) -> None:
        super().decorate(painter, viewport, pointer)
        look = self._context.canvas.look
        if look.hides_mask or look.instead is not None:
            return
        painter.setPen(QPen(Qt.GlobalColor.white, 1.4))
        for mark in self._prompts.marks:
            if isinstance(mark, Click):
                _draw_mark(painter, viewport.to_widget((mark.x, mark.y)), mark.adds)

    def _repaint_marks(self) -> None:
        """Painting the whole image would take a core from the network while it answers."""
        before, self._marked = self._marked, set(self._prompts.marks)
        for mark in before ^ self._marked:
            self._context.canvas.repaint_box(mark.pixel if isinstance(mark, Click) else mark)

    def _is_box(self, start: Point, end: Point) -> bool:
        """A click made with a moving hand is long in one direction only."""
        across, down = (
            abs(a - b) * self._context.canvas.viewport.zoom for a, b in zip(start, end, strict=True)
        )
        return math.hypot(across, down) > 1.5 * CLOSING_DISTANCE and min(across, down) > 4


def _spanning(start: Point, end: Point) -> Box:
    return Box.at(*start).joined(Box.at(*end))


def _draw_mark(painter: QPainter, centre: QPointF, adds: bool) -> None:
    painter.setBrush(ADDING if adds else REMOVING)
    painter.drawEllipse(centre, MARK_RADIUS, MARK_RADIUS)
    for reach in (QPointF(SIGN_REACH, 0), QPointF(0, SIGN_REACH))[: 1 + adds]:
        painter.drawLine(centre - reach, centre + reach)
