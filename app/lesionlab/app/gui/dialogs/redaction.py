"""Rectangles over burned-in patient text, for all images of one size."""

import math
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.dialogs.picture_view import PictureView
from lesionlab.app.gui.widgets import button, column, named, row, text_label
from lesionlab.core.geometry import Box
from lesionlab.core.io.picture import Picture


class _BoxView(PictureView):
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
            painter.setBrush(Qt.GlobalColor.black)
            for box in self.boxes:
                painter.drawRect(self.viewport.rectangle_of(box))

    def _box_to(self, position: QPointF) -> Box:
        xs, ys = zip(*map(self.viewport.to_image, (self._start, position)), strict=True)
        box = Box(math.floor(min(xs)), math.floor(min(ys)), math.ceil(max(xs)), math.ceil(max(ys)))
        return box.clipped(*self._size)


class RedactionDialog(Dialog):
    def __init__(self, desk: Desk, picture: Picture, boxes: list[Box], parent: QWidget) -> None:
        super().__init__("Black out patient text", parent)
        self._desk, self._picture = desk, picture
        self.view = named(_BoxView(picture, boxes), "Image to draw rectangles on")
        advice = (
            "Drag over names, numbers and dates. These areas are black in every exported image of "
            f"{picture.width} x {picture.height} pixels. Other sizes need their own rectangles. "
            "Your files are not changed."
        )
        buttons = row(button("Clear", self.view.clear), self.buttons("Save"))
        self.setLayout(column(text_label(advice), self.view, buttons))

    def accept(self) -> None:
        boxes = [box for box in self.view.boxes if not box.is_empty]
        size = self._picture.width, self._picture.height
        self._desk.saver.write(partial(self._desk.study.set_redactions, *size, boxes))
        super().accept()


def open_redaction(desk: Desk, parent: QWidget) -> None:
    if image := desk.image:
        desk.saver.flush()
        desk.shelf.worker.submit(
            partial(desk.study.redactions, *image.size),
            lambda boxes: RedactionDialog(desk, image.source.picture, boxes, parent).open(),
            desk.said.emit,
        )
