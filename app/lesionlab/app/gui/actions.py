"""Every command on an open folder. Menus, toolbar and shortcut sheet are made from this table."""

from collections.abc import Callable
from dataclasses import dataclass

from lesionlab.app.gui import commands
from lesionlab.app.gui.canvas.rendering import Layer
from lesionlab.app.gui.workspace import Workspace
from lesionlab.core.editing import shaping
from lesionlab.core.editing.document import Document
from lesionlab.core.review import State

ZOOM_STEP = 1.4
LABEL_KEYS = 9


@dataclass(frozen=True)
class Action:
    text: str
    run: Callable[[Workspace], object]
    keys: str = ""  # separated by spaces
    icon: str | None = None
    repeats: bool = False  # while its key is held
    in_grid: bool = False

    @property
    def name(self) -> str:
        return self.text.removesuffix("…")


def _tool(name: str, keys: str, icon: str) -> Action:
    return Action(name, lambda w: w.editor.use_tool(name), keys, icon)


def _label(value: int) -> Action:
    return Action(f"Label {value}", lambda w: w.editor.label_lesion(value), str(value))


TOOLS = [
    _tool("Smart click", "S", "cursor-default-click"),
    _tool("Brush", "B", "brush"),
    _tool("Eraser", "E", "eraser"),
    _tool("Lasso", "L", "lasso"),
    _tool("Polygon", "P", "vector-polygon"),
    _tool("Push", "O", "gesture-swipe-horizontal"),
    _tool("Ruler", "R", "ruler"),
]

MENUS: dict[str, list[Action | None]] = {
    "&File": [
        Action("Import masks…", commands.import_masks, "Ctrl+I"),
        Action("Import patient table…", commands.import_patients),
        Action("Add frames from a video…", commands.add_frames),
        Action("Export…", commands.export, "Ctrl+E", "export", in_grid=True),
    ],
    "&Edit": [
        Action(
            "Undo",
            lambda w: (w.grid if w.shows_grid else w.editor).undo(),
            "Ctrl+Z",
            "undo",
            in_grid=True,
        ),
        Action("Redo", lambda w: w.editor.change(Document.redo), "Ctrl+Shift+Z Ctrl+Y", "redo"),
        Action("Back to the draft", lambda w: w.editor.change(Document.back_to_draft), "Ctrl+R"),
        Action("Take the dashed outline", lambda w: w.editor.take_candidate(), "Y"),
        Action("Cancel drawing", lambda w: w.editor.escape(), "Esc"),
        None,
        Action("Fill holes", lambda w: w.editor.reshape(shaping.fill_holes), "I"),
        Action("Smooth", lambda w: w.editor.reshape(shaping.smooth), "M"),
        Action("Grow", lambda w: w.editor.reshape(shaping.grow), "= +", repeats=True),
        Action("Shrink", lambda w: w.editor.reshape(shaping.shrink), "-", repeats=True),
        Action("Delete this lesion", lambda w: w.editor.delete_lesion(), "Del Backspace"),
        Action("Keep only this lesion", lambda w: w.editor.keep_only_lesion(), "K"),
    ],
    "&Tools": [
        *TOOLS,
        None,
        Action("Larger brush", lambda w: w.editor.resize_brush(1), "] .", repeats=True),
        Action("Smaller brush", lambda w: w.editor.resize_brush(-1), "[ ,", repeats=True),
    ],
    "&Review": [
        Action(
            "Accept",
            lambda w: w.grid.accept_selected() if w.shows_grid else w.editor.accept(),
            "Return Enter",
            "check",
            in_grid=True,
        ),
        Action("No lesion", lambda w: w.editor.no_lesion(), "N", "minus-circle-outline"),
        Action("Flag", lambda w: w.desk.set_aside(State.FLAGGED), "F", "flag-outline"),
        Action("Exclude", lambda w: w.desk.set_aside(State.EXCLUDED), "X", "cancel"),
        Action("Write a note", lambda w: w.review.note.setFocus(), "T"),
        None,
        Action("Next image", lambda w: w.desk.step(1), "D", "chevron-right", repeats=True),
        Action("Previous image", lambda w: w.desk.step(-1), "A", "chevron-left", repeats=True),
        Action("Next unreviewed", lambda w: w.desk.go_to_next_to_do(), "Ctrl+Shift+D"),
        Action("Search", lambda w: w.images.search.setFocus(), "/", in_grid=True),
    ],
    "&View": [
        Action("Grid", Workspace.toggle_grid, "G", "view-grid-outline", in_grid=True),
        Action("Fit to window", lambda w: w.canvas.fit(), "Ctrl+F", "fit-to-screen-outline"),
        Action("Zoom in", lambda w: w.canvas.zoom(ZOOM_STEP), "Ctrl++ Ctrl+=", repeats=True),
        Action("Zoom out", lambda w: w.canvas.zoom(1 / ZOOM_STEP), "Ctrl+-", repeats=True),
        None,
        Action("Uncertainty", lambda w: w.display.toggle_layer(Layer.UNCERTAINTY), "U"),
        Action("Changes from the draft", lambda w: w.display.toggle_layer(Layer.DIFFERENCE), "C"),
        Action("Second opinion", lambda w: w.display.toggle_layer(Layer.SECOND_OPINION), "V"),
    ],
    "&Model": [
        Action("Segment all", Workspace.segment_all, "Ctrl+G", "auto-fix", in_grid=True),
        Action("Fine-tune", Workspace.fine_tune, "Ctrl+T", "school"),
        Action("Draw the view…", commands.draw_view),
        Action("Models…", commands.manage_models),
    ],
}
KEYS_ONLY = [_label(value) for value in range(1, LABEL_KEYS + 1)]

# The toolbar's groups. True where the name is shown beside the icon.
TOOLBAR: list[dict[str, bool]] = [
    {"Previous image": False, "Next image": False},
    {tool.name: tool.name in ("Smart click", "Brush", "Eraser") for tool in TOOLS},
    {"Undo": False, "Redo": False, "Fit to window": False},
    {"Grid": True, "Segment all": True, "Fine-tune": True, "Export": True},
]

OTHER_KEYS = {
    "Hide the mask": "hold H",
    "Pan": "Space and drag",
    "Zoom at the pointer": "wheel",
    "Remove instead of add": "right button or Alt",
    "Next or previous image": "arrow keys",
    "Label this lesion": f"1 to {LABEL_KEYS}",
}
