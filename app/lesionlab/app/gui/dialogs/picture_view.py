"""A picture, as large as fits."""

from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.app.gui.style.appearance import as_image
from lesionlab.app.gui.style.theme import BACKDROP
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.geometry import Box


class PictureView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.pixels: Pixels | None = None
        self.viewport = Viewport()
        self.setMinimumSize(640, 420)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_pixels(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), BACKDROP)
            if self.pixels is not None:
                height, width = self.pixels.shape[:2]
                self.viewport.fit((width, height), self.size())
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                painter.drawImage(
                    self.viewport.rectangle_of(Box(0, 0, width, height)), as_image(self.pixels)
                )
