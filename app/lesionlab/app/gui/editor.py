"""The editing and deciding commands behind the window's menus, keys and buttons."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.canvas import tools
from lesionlab.app.gui.canvas.tool import Tool
from lesionlab.app.gui.dialogs.calibration import CalibrationDialog
from lesionlab.core.arrays import Mask
from lesionlab.core.editing import shaping
from lesionlab.core.editing.document import Document, Patch
from lesionlab.core.errors import LesionLabError
from lesionlab.core.geometry import Point
from lesionlab.core.outlines import Lesion, largest_first

MIN_BRUSH, MAX_BRUSH = 1, 200
BRUSH_STEP = 1.25


class Editor(QObject):
    changed = Signal()  # the tool or the brush size

    def __init__(self, bench: tools.Bench) -> None:
        super().__init__(bench.desk)
        self.bench, self._desk, self._canvas = bench, bench.desk, bench.canvas
        self.tools: dict[str, Tool] = {
            "Smart click": tools.SmartClick(bench),
            "Brush": tools.Brush(bench),
            "Eraser": tools.Eraser(bench),
            "Lasso": tools.Lasso(bench),
            "Polygon": tools.Polygon(bench),
            "Push": tools.Push(bench),
            "Ruler": tools.Ruler(bench, self._calibrate),
        }
        self.selected_lesion: int | None = None  # by its place in the table, largest first
        self._canvas.use_tool(self.tools["Smart click"])
        self._desk.leaving.connect(self._canvas.end_gesture)

    def use_tool(self, name: str) -> None:
        self._canvas.use_tool(self.tools[name])
        self.changed.emit()

    def set_brush_size(self, size: int) -> None:
        self.bench.brush_size = min(max(size, MIN_BRUSH), MAX_BRUSH)
        self._canvas.update()
        self.changed.emit()

    def resize_brush(self, direction: int) -> None:
        self.set_brush_size(round(self.bench.brush_size * BRUSH_STEP**direction) + direction)

    def change(self, edit: Callable[[Document], bool]) -> None:
        self._canvas.end_gesture()
        self._desk.change(edit)

    def undo(self) -> None:
        if not self._canvas.tool.cancel():
            self._desk.undo()

    def escape(self) -> None:
        if not self._canvas.tool.cancel():
            self.preview(None)
        self._canvas.setFocus()

    def preview(self, revision: Mask | None) -> None:
        self._canvas.look.instead = revision
        self._canvas.update()
        self.changed.emit()

    # Decisions

    def accept(self) -> None:
        if self._canvas.tool.confirm():
            return
        look, document = self._canvas.look, self.bench.document
        if document is None or look.hides_mask or self.bench.assistant.is_answering_clicks:
            return
        if look.instead is not None:
            self._desk.said.emit("This is an earlier version. Restore it, or press Escape.")
        elif document.status.origin is None:
            self._desk.said.emit("There is no mask to accept yet.")
        else:
            self._desk.decide(Document.accept)

    def no_lesion(self) -> None:
        self._canvas.tool.cancel()
        self._desk.decide(Document.mark_no_lesion)

    # Whole lesions

    def take_candidate(self) -> None:
        self.change(lambda document: document.take_candidate(self.bench.labels.active))

    def reshape(self, tool: Callable[[Mask], Patch]) -> None:
        self.change(lambda document: document.apply(tool(document.mask)))

    def delete_lesion(self) -> None:
        self.reshape(lambda mask: shaping.relabel(mask, self._target(mask), 0))

    def keep_only_lesion(self) -> None:
        self.reshape(lambda mask: shaping.keep_only(mask, self._target(mask)))

    def label_lesion(self, label: int) -> None:
        """Also makes it the label for what is drawn next."""
        labels, document = self.bench.labels, self.bench.document
        labels.choose(label)
        if labels.active == label and document and document.mask.any():
            self.reshape(lambda mask: shaping.relabel(mask, self._target(mask), label))

    def _target(self, mask: Mask) -> Lesion:
        """The lesion under the pointer, else the one chosen in the table, else the only one."""
        pointer: Point | None = self._canvas.pointer
        if pointer and (lesion := shaping.lesion_at(mask, pointer)):
            return lesion
        lesions = largest_first(mask)
        place = 0 if len(lesions) == 1 else self.selected_lesion
        if place is None or place >= len(lesions):
            raise LesionLabError("Point at a lesion first, or choose one in the table.")
        return lesions[place]

    def _calibrate(self, pixels: float) -> None:
        CalibrationDialog(self._desk, pixels, self._canvas).open()
