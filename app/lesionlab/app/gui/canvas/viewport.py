"""Between the image's pixels and the widget's coordinates."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSize

from lesionlab.core.masks.geometry import Box, Point

MAX_ZOOM = 64.0
MIN_ZOOM_OF_FIT = 0.5


@dataclass
class Viewport:
    zoom: float = 1.0
    left: float = 0.0  # where the image's corner is, in the widget
    top: float = 0.0
    is_fitted: bool = True
    _fitted_zoom: float = 1.0

    def fit(self, image: tuple[int, int], widget: QSize) -> None:
        self.zoom = max(min(widget.width() / image[0], widget.height() / image[1]), 1e-4)
        self.left = (widget.width() - image[0] * self.zoom) / 2
        self.top = (widget.height() - image[1] * self.zoom) / 2
        self.is_fitted, self._fitted_zoom = True, self.zoom

    def zoom_at(self, anchor: QPointF, factor: float) -> None:
        x, y = self.to_image(anchor)
        lowest, highest = MIN_ZOOM_OF_FIT * self._fitted_zoom, max(MAX_ZOOM, self._fitted_zoom)
        self.zoom = min(max(self.zoom * factor, lowest), highest)
        self.left, self.top = anchor.x() - x * self.zoom, anchor.y() - y * self.zoom
        self.is_fitted = False

    def put(self, point: Point, position: QPointF, zoom: float) -> None:
        self.zoom, self.is_fitted = zoom, False
        self.left, self.top = position.x() - point[0] * zoom, position.y() - point[1] * zoom

    def pan(self, by: QPointF) -> None:
        self.left, self.top, self.is_fitted = self.left + by.x(), self.top + by.y(), False

    def to_image(self, position: QPointF) -> Point:
        return (position.x() - self.left) / self.zoom, (position.y() - self.top) / self.zoom

    def to_widget(self, point: Point) -> QPointF:
        return QPointF(self.left + point[0] * self.zoom, self.top + point[1] * self.zoom)

    def visible(self, widget: QSize) -> Box:
        corners = QPointF(0, 0), QPointF(widget.width(), widget.height())
        first, last = (Box.at(*self.to_image(corner)) for corner in corners)
        return first.joined(last)

    def rectangle_of(self, box: Box) -> QRectF:
        return QRectF(self.to_widget((box.left, box.top)), self.to_widget((box.right, box.bottom)))
