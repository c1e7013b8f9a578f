"""Shows the image, zooms and pans it, and passes the pointer to the chosen tool."""

import math

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPointingDevice,
    QResizeEvent,
    QTabletEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.canvas import marks
from lesionlab.app.gui.canvas.badges import Badge, draw_badges
from lesionlab.app.gui.canvas.rendering import Layer, Look, render
from lesionlab.app.gui.canvas.tool import Tool
from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.style.appearance import as_image
from lesionlab.app.gui.style.theme import BACKDROP
from lesionlab.core.masks.geometry import Box, Point

OUTLINE_MARGIN = 8  # an outline depends on pixels this far away
WHEEL_ZOOM_PER_DEGREE = 1.0155
STEP_KEYS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Up: -1, Qt.Key.Key_Right: 1, Qt.Key.Key_Down: 1}
PAN_KEY, HIDE_KEY = Qt.Key.Key_Space, Qt.Key.Key_H


class _Same:
    """Equal only for the very same object."""

    def __init__(self, held: object) -> None:
        self._held = held

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._held is self._held


class Canvas(QWidget):
    stepped = Signal(int)
    used = Signal()
    picked = Signal(object)  # a point, by Ctrl and a click
    moved = Signal()  # zoomed or panned
    resized = Signal()

    def __init__(self, *, only_views: bool = False) -> None:
        """Where it only views, a drag pans and a click picks."""
        super().__init__()
        self._only_views = only_views
        self.viewport, self.look = Viewport(), Look()
        self.image: OpenImage | None = None
        self.pointer: Point | None = None
        self.tool = Tool()
        self.badges: list[Badge] = []
        self.frames: dict[OpenImage, tuple[object, QImage]] = {}  # rendered ahead, with their keys
        self._chosen: int | None = None
        self._message = ""
        self._is_live = False  # the image is the session's, not the last one lingering
        self._space_held = self._pen_is_eraser = False
        self._pan_from: QPointF | None = None
        self._pressed_at = QPointF()
        self._drawing_with: Qt.MouseButton | None = None
        self.setAccessibleName("Image and mask")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._hold(PAN_KEY, held=False)
        self.setMinimumSize(320, 240)

    def show_image(self, image: OpenImage | None, message: str | None) -> None:
        """With neither, the last image stays until the next has loaded."""
        self._is_live, self._message, self.look.instead = image is not None, message or "", None
        if (image or message) and image is not self.image:
            self.image, self.badges, self.look.readings = image, [], ()
            self.look.diameters = self.look.lines = ()
            self.fit()
        self.update()

    def show_badges(self, badges: list[Badge], chosen: int | None) -> None:
        before = {(each, each.number == self._chosen) for each in self.badges}
        self.badges, self._chosen = badges, chosen
        for badge, _ in before ^ {(each, each.number == chosen) for each in badges}:
            self._repaint(badge.rectangle(self.viewport))
            if badge.seams:
                self.repaint_box(badge.box)

    def use_tool(self, tool: Tool) -> None:
        self.end_gesture()
        self.tool = tool
        self.update()

    def end_gesture(self) -> None:
        self._drawing_with = None
        self.tool.finish()

    def fit(self) -> None:
        if self.image:
            self.viewport.fit(self.image.size, self.size())
            self.update()

    def zoom(self, factor: float, anchor: QPointF | None = None) -> None:
        self.viewport.zoom_at(QRectF(self.rect()).center() if anchor is None else anchor, factor)
        self.update()
        self.moved.emit()

    def frame_key(self, image: OpenImage, look: Look) -> object:
        """All that the fitted image's pixels depend on, or None if they cannot be kept."""
        document = image.document
        is_plain = look.layer == Layer.NONE and look.instead is None and not look.readings
        if not is_plain or look.hides_mask or document.in_gesture:
            return None
        outline = _Same(document.mask), _Same(document.draft), document.outline_changes
        shown = look.opacity, look.brightness, look.contrast, dict(look.colours)
        return (
            outline,
            document.status.is_open_to_drafts,
            shown,
            self.size(),
            self.devicePixelRatioF(),
        )

    def repaint_box(self, box: Box) -> None:
        self._repaint(self.viewport.rectangle_of(box))

    def _repaint(self, area: QRectF) -> None:
        margin = OUTLINE_MARGIN
        area = area.adjusted(-margin, -margin, margin, margin).intersected(QRectF(self.rect()))
        self.update(area.toAlignedRect())

    # Qt's events

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.image is None:
                painter.fillRect(event.rect(), BACKDROP)
                painter.setPen(Qt.GlobalColor.white)
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self._message)
                return
            ready = self.frames.get(self.image) if self.viewport.is_fitted else None
            if ready and ready[0] == self.frame_key(self.image, self.look):
                painter.drawImage(0, 0, ready[1])
            else:
                self._draw_image(painter, self.image, event.rect())
            self.image.has_been_painted |= self._is_live and not self.look.hides_mask
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_marks(painter, self.image)
            self.tool.decorate(painter, self.viewport, self.pointer)

    def _draw_image(self, painter: QPainter, image: OpenImage, dirty: QRect) -> None:
        painter.fillRect(dirty, BACKDROP)
        ratio = self.devicePixelRatioF()
        area = Box(dirty.left(), dirty.top(), dirty.right() + 1, dirty.bottom() + 1)
        area = area.grown(OUTLINE_MARGIN).scaled(ratio, ratio)
        if rendered := render(image, self.look, self.viewport, area, ratio):
            area, pixels = rendered
            picture = as_image(pixels)
            picture.setDevicePixelRatio(ratio)
            painter.drawImage(QPointF(area.left / ratio, area.top / ratio), picture)

    def _draw_marks(self, painter: QPainter, image: OpenImage) -> None:
        look, viewport = self.look, self.viewport
        shown = viewport.rectangle_of(Box(0, 0, *image.size)).intersected(QRectF(self.rect()))
        if look.instead is None and not look.hides_mask:
            if look.shows_diameters:
                marks.draw_diameters(painter, viewport, shown, look.diameters, look.scale)
            if self.badges:
                draw_badges(painter, viewport, self.badges, look.colours, self._chosen)
        if lines := [*look.lines, *filter(None, [look.growing_line])]:
            marks.draw_lines(painter, viewport, shown, lines, look.scale)
        if look.scale and look.shows_scale_bar:
            marks.draw_scale_bar(painter, viewport, shown, look.scale)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.viewport.is_fitted:
            self.fit()
        self.resized.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.used.emit()
        if self._space_held or event.button() == Qt.MouseButton.MiddleButton:
            self._pan_from = self._pressed_at = event.position()
        elif event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.picked.emit(self.viewport.to_image(event.position()))
        elif self._is_live and self._drawing_with is None and self.look.instead is None:
            self._drawing_with = event.button()
            alt = bool(event.modifiers() & Qt.KeyboardModifier.AltModifier)
            removes = alt or self._pen_is_eraser or event.button() == Qt.MouseButton.RightButton
            self._move_pointer(event.position())
            self.tool.press(self.viewport.to_image(event.position()), removes)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self.tool.confirm():
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pan_from is not None:
            self.viewport.pan(event.position() - self._pan_from)
            self._pan_from = event.position()
            self.update()
            self.moved.emit()
        elif self._drawing_with is not None:
            self.tool.drag(self.viewport.to_image(event.position()))
        self._move_pointer(event.position())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pan_from = None
        if self._only_views and (event.position() - self._pressed_at).manhattanLength() < 4:
            self.picked.emit(self.viewport.to_image(event.position()))
        if event.button() == self._drawing_with:
            self._drawing_with = None
            self.tool.release(self.viewport.to_image(event.position()))

    def tabletEvent(self, event: QTabletEvent) -> None:
        is_eraser = event.pointerType() == QPointingDevice.PointerType.Eraser
        self._pen_is_eraser = is_eraser and event.type() != QEvent.Type.TabletRelease
        event.ignore()  # Qt then sends it again as a mouse event

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.used.emit()
        self.zoom(math.pow(WHEEL_ZOOM_PER_DEGREE, event.angleDelta().y() / 8), event.position())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self.zoom(1 + event.value(), event.position())
            return True
        return super().event(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._move_pointer(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in STEP_KEYS:
            self.stepped.emit(STEP_KEYS[key])
        elif key in (PAN_KEY, HIDE_KEY):
            self._hold(key, held=True)
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            self._hold(Qt.Key(event.key()), held=False)
        event.ignore()  # the window tells a held key from a fresh press by its releases

    def focusOutEvent(self, event: QFocusEvent) -> None:
        for key in (PAN_KEY, HIDE_KEY):
            self._hold(key, held=False)

    def _hold(self, key: Qt.Key, *, held: bool) -> None:
        if key == PAN_KEY:
            self._space_held = held = held or self._only_views
            self.setCursor(Qt.CursorShape.OpenHandCursor if held else Qt.CursorShape.CrossCursor)
        elif key == HIDE_KEY and held != self.look.hides_mask:
            self.look.hides_mask = held
            self.update()

    def _move_pointer(self, position: QPointF | None) -> None:
        before = self.tool.decorated_area(self.viewport, self.pointer)
        self.pointer = None if position is None else self.viewport.to_image(position)
        area = before.united(self.tool.decorated_area(self.viewport, self.pointer))
        if not area.isNull():
            self._repaint(area)
