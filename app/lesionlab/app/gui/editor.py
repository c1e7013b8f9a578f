"""The editing and deciding commands behind the window's menus, keys and buttons."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.canvas import tools
from lesionlab.app.gui.canvas.calliper import Calliper, SetScale
from lesionlab.app.gui.canvas.smart_click import SmartClick
from lesionlab.app.gui.canvas.tool import Tool
from lesionlab.app.gui.style.widgets import ask_text
from lesionlab.core.editing import shaping, splitting
from lesionlab.core.editing.document import Document, Patch
from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Point
from lesionlab.core.masks.objects import LesionObject
from lesionlab.core.review.review import ScaleChange

MIN_BRUSH, MAX_BRUSH = 1, 200
BRUSH_STEP = 1.25
MAX_LESION_NUMBER = 999


def _lesion_at(document: Document, point: Point | None) -> LesionObject | None:
    return next((each for each in document.lesions if point and each.holds(point)), None)


class Editor(QObject):
    changed = Signal()  # the tool or the brush size
    lesion_chosen = Signal()

    def __init__(self, context: tools.ToolContext) -> None:
        super().__init__(context.session)
        self.context, self._session, self._canvas = context, context.session, context.canvas
        self.tools: dict[str, Tool] = {
            "smart_click": SmartClick(context),
            "brush": tools.Brush(context),
            "eraser": tools.Eraser(context),
            "lasso": tools.Lasso(context),
            "redraw": tools.Redraw(context),
            "polygon": tools.Polygon(context),
            "push": tools.Push(context),
            "split": tools.Split(context),
            "calliper": Calliper(context),
            "set_scale": SetScale(context),
        }
        self.selected_lesion: int | None = None  # by its number
        self._canvas.use_tool(self.tools["smart_click"])
        self._session.leaving.connect(self._canvas.end_gesture)
        self._session.shown.connect(self._arrived)
        self._canvas.picked.connect(self._pick)

    def _arrived(self) -> None:
        self.selected_lesion = None
        if self._canvas.tool is self.tools["smart_click"] and not self._session.gets_help:
            self.use_tool("lasso")

    def use_tool(self, name: str) -> None:
        if self.tools[name] is not self._canvas.tool:
            self.context.assistant.prompts.forget_clicks()
        self._canvas.use_tool(self.tools[name])
        self.changed.emit()

    def set_brush_size(self, size: int) -> None:
        self.context.brush_size = min(max(size, MIN_BRUSH), MAX_BRUSH)
        self._canvas.update()
        self.changed.emit()

    def resize_brush(self, direction: int) -> None:
        self.set_brush_size(round(self.context.brush_size * BRUSH_STEP**direction) + direction)

    def change(self, edit: Callable[[Document], bool]) -> None:
        self._canvas.end_gesture()
        self._session.change(edit)

    def undo(self) -> None:
        if not self._canvas.tool.cancel():
            self._session.undo()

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
        look, document = self._canvas.look, self.context.document
        if document is None or look.hides_mask:
            return
        if self.context.assistant.prompts.is_busy:
            self._session.message.emit(
                "The new outline is on its way. Press Enter once you see it."
            )
        elif look.instead is not None:
            self._session.message.emit("This is an earlier version. Restore it, or press Escape.")
        elif document.status.origin is None:
            self._session.message.emit("There is no mask to accept yet.")
        else:
            self._session.decide(Document.accept)

    def no_lesion(self) -> None:
        self._canvas.tool.cancel()
        self._session.decide(Document.mark_no_lesion)

    # Whole lesions

    def take_candidate(self) -> None:
        self.change(lambda document: document.take_candidate(self.context.labels.active))

    def reshape(self, tool: Callable[[Mask], Patch]) -> None:
        self.change(lambda document: document.apply(tool(document.mask)))

    def choose_lesion(self, number: int | None) -> None:
        if number != self.selected_lesion:
            self.selected_lesion = number
            self.lesion_chosen.emit()

    def delete_lesion(self) -> None:
        if not self._canvas.tool.remove_last_point():
            self.change(lambda d: d.apply(shaping.relabel(d.mask, self._target(d).region, 0)))

    def keep_only_lesion(self) -> None:
        self.change(lambda d: d.apply(shaping.keep_only(d.mask, self._target(d).region)))

    def join_lesions(self) -> None:
        def join(document: Document) -> bool:
            """Of two, it hardly matters which is meant."""
            lesions = document.lesions
            is_plain = len(lesions) == 2 and not self._chosen(document)
            return splitting.join(document, lesions[0] if is_plain else self._target(document))

        self.change(join)

    def label_lesion(self, label: int) -> None:
        """Also makes it the label for what is drawn next."""
        labels, document = self.context.labels, self.context.document
        labels.choose(label)
        if labels.active == label and document:
            self._canvas.end_gesture()
            if lesion := self._chosen(document):
                self.reshape(lambda mask: shaping.relabel(mask, lesion.region, label))

    def renumber_lesion(self) -> None:
        def renumber(old: int, typed: str) -> None:
            if typed.isdecimal() and 0 < int(typed) <= MAX_LESION_NUMBER:
                self.change(lambda document: document.renumber(old, int(typed)))
            else:
                self._session.message.emit(f"Give a number from 1 to {MAX_LESION_NUMBER}.")

        if document := self.context.document:
            try:
                number = self._target(document).number
            except LesionLabError as error:
                self._session.refuse(error)
            else:
                unused = max(document.issued, *(each.number for each in document.lesions)) + 1
                question = f"Which lesion of this video is it? A new one would be {unused}."
                ask_text(self._canvas, question, str(number), partial(renumber, number))

    def pointed_lesion(self, document: Document) -> LesionObject | None:
        return _lesion_at(document, self._canvas.pointer)

    def _pick(self, point: Point) -> None:
        if document := self.context.document:
            lesion = _lesion_at(document, point)
            self.choose_lesion(lesion.number if lesion else None)

    def _chosen(self, document: Document) -> LesionObject | None:
        """The lesion under the pointer, else the one chosen in the table."""
        chosen = (each for each in document.lesions if each.number == self.selected_lesion)
        return self.pointed_lesion(document) or next(chosen, None)

    def _target(self, document: Document) -> LesionObject:
        """The chosen lesion, else the only one."""
        lesions = [chosen] if (chosen := self._chosen(document)) else document.lesions
        if len(lesions) != 1:
            raise LesionLabError("Point at a lesion first, or choose one in the table.")
        return lesions[0]

    # The scale

    def clear_scale(self) -> None:
        if (record := self._session.record) and record.ruler_scale:
            self._session.set_scales([ScaleChange(record.name, record.ruler_scale, None)])
            self._session.message.emit("The scale is cleared. Ctrl+Z brings it back.")
        else:
            self._session.message.emit("This image has no scale that was set by hand.")
