"""What the canvas asks of a tool. Points are in the image's pixels."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.core.masks.geometry import Point


class Tool:
    """This one does nothing; each tool overrides what it needs."""

    hint = ""

    def press(self, point: Point, removes: bool) -> None: ...

    def drag(self, point: Point) -> None: ...

    def release(self, point: Point) -> None: ...

    def finish(self) -> None:
        """The tool or the image is about to change: keep what is drawn."""

    def confirm(self) -> bool:
        """Enter or a double click. Returns whether the tool took it."""
        return False

    def cancel(self) -> bool:
        """Escape or undo. Returns whether there was anything to drop."""
        return False

    def remove_last_point(self) -> bool:
        """Backspace or Delete. Returns whether the tool took it."""
        return False

    def guide(self, viewport: Viewport, pointer: Point | None) -> QPainterPath:
        """What is drawn over the image, in the widget's coordinates."""
        return QPainterPath()

    def decorated_area(self, viewport: Viewport, pointer: Point | None) -> QRectF:
        return self.guide(viewport, pointer).boundingRect()

    def decorate(self, painter: QPainter, viewport: Viewport, pointer: Point | None) -> None:
        path = self.guide(viewport, pointer)
        for colour, width in ((Qt.GlobalColor.black, 2.6), (Qt.GlobalColor.white, 1.2)):
            painter.strokePath(path, QPen(colour, width))
