"""The calliper, which only measures, and the tool that sets an image's scale."""

from collections.abc import Callable

from PySide6.QtGui import QPainterPath, QPolygonF

from lesionlab.app.gui.canvas.tool import Tool
from lesionlab.app.gui.canvas.tools import CLOSING_DISTANCE, ToolContext
from lesionlab.app.gui.canvas.viewport import Viewport
from lesionlab.app.gui.dialogs.calibration import CalibrationDialog
from lesionlab.core.masks.geometry import Line, Point, length_of


class _LineTool(Tool):
    def __init__(self, context: ToolContext, drawn: Callable[[Line], None]) -> None:
        self._context, self._canvas, self._drawn = context, context.canvas, drawn
        self._start: Point | None = None

    def press(self, point: Point, removes: bool) -> None:
        self._start = point

    def release(self, point: Point) -> None:
        start = self._start
        self.finish()
        if start and length_of((start, point)) * self._canvas.viewport.zoom > CLOSING_DISTANCE:
            self._drawn((start, point))

    def finish(self) -> None:
        self._start = None
        self._canvas.update()


class Calliper(_LineTool):
    hint = "Drag to measure. Delete removes the last line, and Escape all of them."

    def __init__(self, context: ToolContext) -> None:
        super().__init__(context, self._keep)

    def drag(self, point: Point) -> None:
        if self._start:
            self._canvas.look.growing_line = self._start, point
            self._canvas.update()

    def finish(self) -> None:
        self._canvas.look.growing_line = None
        super().finish()

    def cancel(self) -> bool:
        had_lines = bool(self._start or self._canvas.look.lines)
        if not self._start:
            self._canvas.look.lines = ()
        self.finish()
        return had_lines

    def remove_last_point(self) -> bool:
        """Even with no line left, so that one press too many never deletes a lesion."""
        self._canvas.look.lines = self._canvas.look.lines[:-1]
        self._canvas.update()
        return True

    def _keep(self, line: Line) -> None:
        self._canvas.look.lines = (*self._canvas.look.lines, line)
        if self._context.session.mm_per_pixel is None:
            self._context.session.message.emit(
                "This image has no scale, so lengths are in pixels. Set scale gives millimetres."
            )


class SetScale(_LineTool):
    hint = "Drag along something of known length, such as a ruler in the picture."

    def __init__(self, context: ToolContext) -> None:
        super().__init__(context, self._ask)

    def cancel(self) -> bool:
        was_drawing = self._start is not None
        self.finish()
        return was_drawing

    def guide(self, viewport: Viewport, pointer: Point | None) -> QPainterPath:
        path = QPainterPath()
        if self._start and pointer:
            path.addPolygon(QPolygonF([viewport.to_widget(e) for e in (self._start, pointer)]))
            path.addEllipse(viewport.to_widget(self._start), 3, 3)
        return path

    def _ask(self, line: Line) -> None:
        CalibrationDialog(self._context.session, length_of(line), self._canvas).open()
