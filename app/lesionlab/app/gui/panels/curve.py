"""How far the new model's outlines are from the reviewed masks, as it learns."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

SMOOTHING_STEPS = 15
MARGIN = 6


class Curve(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.points: list[tuple[float, float]] = []  # the share done, and the loss
        self.setAccessibleName("Difference from your masks")
        self.setFixedHeight(80)

    def add(self, share: float, loss: float) -> None:
        if self.points and share <= self.points[-1][0]:  # it has started again
            self.points = []
        self.points.append((share, loss))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self.palette().base())
            painter.drawRoundedRect(self.rect(), 6, 6)
            area = self.rect().adjusted(MARGIN, MARGIN, -MARGIN, -MARGIN)
            painter.setPen(self.palette().placeholderText().color())
            painter.drawText(area, Qt.AlignmentFlag.AlignRight, self.accessibleName())
            if len(self.points) < 2:
                return
            shares, losses = np.transpose(self.points)
            window = np.ones(SMOOTHING_STEPS)
            smooth = (np.convolve(losses, window) / np.convolve(np.ones_like(losses), window))[
                : len(losses)
            ]
            height = area.height() - self.fontMetrics().height()  # below the caption
            xs = area.left() + shares * area.width()
            ys = area.bottom() - smooth / smooth.max() * height
            painter.setPen(QPen(self.palette().link().color(), 2))
            painter.drawPolyline([QPointF(x, y) for x, y in zip(xs, ys, strict=True)])
