"""The tools. They turn the pointer's path into calls on the core's editing functions."""

import math
from dataclasses import dataclass

from PySide6.QtGui import QPainterPath, QPolygonF

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.canvas.tool import Tool
from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.labels import LabelChoice
from lesionlab.app.gui.session.session import Session
from lesionlab.core.editing import drawing, splitting
from lesionlab.core.editing.document import NO_CHANGE, Document, Patch
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Point

CLOSING_DISTANCE = 8  # on the screen
PUSH_REACH_OF_BRUSH = 2.0


@dataclass
class ToolContext:
    """What tools work with."""

    session: Session
    assistant: Assistant
    labels: LabelChoice
    canvas: Canvas
    brush_size: int = 24  # on the screen, so that it suits any image size and zoom

    @property
    def document(self) -> Document | None:
        return image.document if (image := self.session.image) else None

    @property
    def brush_diameter(self) -> float:
        return max(1.0, self.brush_size / self.canvas.viewport.zoom)

    def label(self, removes: bool) -> int:
        return 0 if removes else self.labels.active


class _Dragging(Tool):
    """One drag is one step, under a ring."""

    ring_of_brush = 0.5

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._anchor: Point | None = None

    def release(self, point: Point) -> None:
        self.drag(point)
        self.finish()

    def finish(self) -> None:
        if self._anchor is not None:
            self._anchor = None
            self._context.session.change(Document.end_stroke)

    def cancel(self) -> bool:
        if self._anchor is None or (document := self._context.document) is None:
            return False
        self._context.canvas.repaint_box(document.preview(NO_CHANGE))
        self.finish()
        return True

    def guide(self, viewport: Viewport, pointer: Point | None) -> QPainterPath:
        path = QPainterPath()
        if pointer:
            radius = self._context.brush_diameter * self.ring_of_brush * viewport.zoom
            centre = math.floor(pointer[0]) + 0.5, math.floor(pointer[1]) + 0.5
            path.addEllipse(viewport.to_widget(centre), radius, radius)
        return path


class Brush(_Dragging):
    hint = "Drag to paint. The right button, or Alt, erases. [ and ] change the size."
    _label = 0

    def press(self, point: Point, removes: bool) -> None:
        self._anchor, self._label = point, self._context.label(removes)
        if self._label and (document := self._context.document):
            self._label = drawing.label_under(document.mask, point) or self._label
        self.drag(point)

    def drag(self, point: Point) -> None:
        if self._anchor is not None and (document := self._context.document):
            diameter = self._context.brush_diameter
            patch = drawing.stroke(document.mask, self._anchor, point, diameter, self._label)
            self._context.canvas.repaint_box(document.paint(patch))
            self._anchor = point


class Eraser(Brush):
    hint = "Drag to erase. [ and ] change the size."

    def press(self, point: Point, removes: bool) -> None:
        super().press(point, removes=True)


class Push(_Dragging):
    hint = "Drag the outline to where it should be. [ and ] change how much of it follows."
    ring_of_brush = PUSH_REACH_OF_BRUSH

    def press(self, point: Point, removes: bool) -> None:
        self._anchor = point

    def drag(self, point: Point) -> None:
        if self._anchor is not None and (document := self._context.document):
            reach = self._context.brush_diameter * PUSH_REACH_OF_BRUSH
            patch = drawing.push(document.settled_mask, self._anchor, point, reach)
            self._context.canvas.repaint_box(document.preview(patch))


class _Tracing(Tool):
    """Collects points, and shows the line through them and on to the pointer."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._points: list[Point] = []
        self._label = 0

    def press(self, point: Point, removes: bool) -> None:
        if not self._points:
            self._label = self._context.label(removes)
        self._points.append(point)
        self._context.canvas.update()

    def finish(self) -> None:
        self.confirm()

    def confirm(self) -> bool:
        points, label = self._points, self._label
        if not self.cancel():
            return False
        self._context.session.change(lambda d: d.apply(self._patch(d.mask, points, label)))
        return True

    def _patch(self, mask: Mask, points: list[Point], label: int) -> Patch:
        return drawing.polygon(mask, points, label)

    def remove_last_point(self) -> bool:
        had_points, self._points = bool(self._points), self._points[:-1]
        self._context.canvas.update()
        return had_points

    def cancel(self) -> bool:
        had_points, self._points = bool(self._points), []
        self._context.canvas.update()
        return had_points

    def guide(self, viewport: Viewport, pointer: Point | None) -> QPainterPath:
        path = QPainterPath()
        if self._points:
            points = [*self._points, pointer] if pointer else self._points
            path.addPolygon(QPolygonF([viewport.to_widget(point) for point in points]))
            path.addEllipse(viewport.to_widget(points[0]), 3, 3)
        return path


class Lasso(_Tracing):
    hint = "Draw around an area to add it. With the right button, or Alt, it is removed."

    def drag(self, point: Point) -> None:
        if self._points:
            self._points.append(point)

    def release(self, point: Point) -> None:
        self.drag(point)
        self.confirm()


class Redraw(Lasso):
    hint = "Draw around a lesion. Your line replaces its outline."

    def _patch(self, mask: Mask, points: list[Point], label: int) -> Patch:
        return (drawing.redrawn if label else drawing.polygon)(mask, points, label)


class Split(Lasso):
    hint = "Draw a line across two lesions that touch, to part them. J joins them again."

    def confirm(self) -> bool:
        points = self._points
        if not self.cancel():
            return False
        self._context.session.change(lambda document: splitting.split(document, points))
        return True


class Polygon(_Tracing):
    hint = "Click each corner, and drag any to move it. Enter ends. The right button removes."
    _held: int | None = None  # the corner under the pressed button
    _pressed_at: Point = (0, 0)
    _has_moved = _closes = False

    def press(self, point: Point, removes: bool) -> None:
        distances = [self._on_screen(point, corner) for corner in self._points]
        self._pressed_at, self._has_moved = point, False
        if distances and min(distances) < CLOSING_DISTANCE:
            self._held = distances.index(min(distances))
        else:
            self._held = len(self._points)
            super().press(point, removes)
        self._closes = self._held == 0 and len(self._points) > 2

    def drag(self, point: Point) -> None:
        self._has_moved |= self._on_screen(point, self._pressed_at) > CLOSING_DISTANCE / 2
        if self._has_moved and self._held is not None and self._held < len(self._points):
            self._points[self._held] = point
            self._context.canvas.update()

    def release(self, point: Point) -> None:
        self.drag(point)
        self._held = None
        if self._closes and not self._has_moved:
            self.confirm()

    def guide(self, viewport: Viewport, pointer: Point | None) -> QPainterPath:
        path = super().guide(viewport, pointer if self._held is None else None)
        for corner in self._points[1:]:
            path.addEllipse(viewport.to_widget(corner), 2, 2)
        return path

    def _on_screen(self, start: Point, end: Point) -> float:
        return math.dist(start, end) * self._context.canvas.viewport.zoom
