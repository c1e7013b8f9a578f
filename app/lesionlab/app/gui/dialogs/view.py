"""Where the picture is in a capture, for all images of one size."""

from PySide6.QtGui import QColor, QPainter, QPainterPath
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.dialogs.box_view import BoxView
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.style.widgets import button, column, named, row, text_label
from lesionlab.core.masks.geometry import Box

MIN_SIDE = 16  # anything smaller was a slip of the mouse
SHADE = QColor(0, 0, 60, 150)


class _OneBoxView(BoxView):
    @property
    def box(self) -> Box:
        """The last one drawn. The first is the present view."""
        drawn = [box for box in self.boxes[1:] if min(box.width, box.height) >= MIN_SIDE]
        return (drawn or self.boxes[:1])[-1]

    def paint_boxes(self, painter: QPainter) -> None:
        outside = QPainterPath()
        outside.addRect(self.rect())
        outside.addRect(inside := self.viewport.rectangle_of(self.box))
        painter.fillPath(outside, SHADE)
        painter.drawRect(inside)


class ViewDialog(Dialog):
    def __init__(self, image: OpenImage, assistant: Assistant, parent: QWidget) -> None:
        super().__init__("Draw the view", parent)
        self._assistant, self._size, picture = assistant, image.size, image.source.picture
        present = assistant.model.manifest.preprocessing.crop(picture)[0]
        self.view = named(_OneBoxView(picture, [present]), "Image to draw the view on")
        advice = (
            "The model looks only inside the rectangle. If it is wrong, drag a new one around the "
            f"picture. It then holds for every image of {picture.width} x {picture.height} pixels "
            "in this folder. Drafts are made again; masks that anyone has worked on stay."
        )
        self.automatic = button("Find it automatically", lambda: self._save(None))
        self.automatic.setEnabled(picture.drawn_view is not None)
        buttons = row(self.automatic, self.buttons("Save"))
        self.setLayout(column(text_label(advice), self.view, buttons))

    def accept(self) -> None:
        self._save(self.view.box)

    def _save(self, view: Box | None) -> None:
        super().accept()
        self._assistant.set_view(self._size, view)
