"""Rectangles over burned-in patient text, for all images of one size."""

from functools import partial

from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.dialogs.box_view import BoxView
from lesionlab.app.gui.widgets import button, column, named, row, text_label
from lesionlab.core.geometry import Box
from lesionlab.core.io.picture import Picture


class RedactionDialog(Dialog):
    def __init__(self, desk: Desk, picture: Picture, boxes: list[Box], parent: QWidget) -> None:
        super().__init__("Black out patient text", parent)
        self._desk, self._picture = desk, picture
        self.view = named(BoxView(picture, boxes), "Image to draw rectangles on")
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
