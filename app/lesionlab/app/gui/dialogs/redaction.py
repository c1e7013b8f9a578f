"""Rectangles over burned-in patient text, for all images of one size."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.dialogs.box_view import BoxView
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import button, column, named, row, tell, text_label
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box
from lesionlab.core.study.records import SourceImage


class RedactionDialog(Dialog):
    def __init__(
        self, session: Session, picture: Picture, boxes: list[Box], parent: QWidget
    ) -> None:
        super().__init__("Black out patient text", parent)
        self._session, self._picture, self._seen = session, picture, list(boxes)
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
        self._session.review.setup.set_rectangles(size, boxes, self._seen)
        super().accept()


def open_redaction(session: Session, parent: QWidget, saved: Callable[[], object]) -> None:
    """On the current image, which the grid does not keep decoded."""

    def show(source: SourceImage) -> None:
        picture = source.picture
        boxes = session.review.setup.rectangles((picture.width, picture.height))
        dialog = RedactionDialog(session, picture, boxes, parent)
        dialog.accepted.connect(saved)
        dialog.open()

    if session.current_name:
        session.flush()
        read = partial(session.review.read_source, session.current_name)
        session.worker.submit(read, show, partial(tell, parent))
