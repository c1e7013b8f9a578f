"""A picture on which the user drags rectangles."""

import math

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent

from lesionlab.app.gui.dialogs.picture_view import PictureView
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box


class BoxView(PictureView):
    def __init__(self, picture: Picture, boxes: list[Box]) -> None:
        super().__init__()
        self.boxes, self._size, self._start = boxes, (picture.width, picture.height), QPointF()
        self.show_pixels(picture.pixels)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def clear(self) -> None:
        self.boxes.clear()
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._start = event.position()
        self.boxes.append(self._box_to(event.position()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.boxes[-1] = self._box_to(event.position())
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setPen(Qt.GlobalColor.yellow)
            self.paint_boxes(painter)

    def paint_boxes(self, painter: QPainter) -> None:
        painter.setBrush(Qt.GlobalColor.black)
        for box in self.boxes:
            painter.drawRect(self.viewport.rectangle_of(box))

    def _box_to(self, position: QPointF) -> Box:
        xs, ys = zip(*map(self.viewport.to_image, (self._start, position)), strict=True)
        box = Box(math.floor(min(xs)), math.floor(min(ys)), math.ceil(max(xs)), math.ceil(max(ys)))
        return box.clipped(*self._size)
