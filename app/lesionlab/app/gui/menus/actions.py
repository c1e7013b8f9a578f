"""Every command of the window. Menus, toolbar and shortcut sheet are made from this table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lesionlab.app.gui.canvas.rendering import Layer
from lesionlab.app.gui.clip.player import Player
from lesionlab.app.gui.menus import commands, study_commands, viewing_commands
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.theme import THEMES, apply_theme
from lesionlab.app.gui.workspace import Workspace
from lesionlab.core.editing import shaping
from lesionlab.core.editing.document import Document
from lesionlab.core.states import State

if TYPE_CHECKING:
    from lesionlab.app.gui.window import Window

ZOOM_STEP = 1.4
LABEL_KEYS = 9


@dataclass(frozen=True)
class Action:
    """A command on the open folder."""

    id: str
    text: str
    run: Callable[[Workspace], object]
    keys: str = ""  # separated by spaces
    icon: str | None = None
    repeats: bool = False  # while its key is held
    in_grid: bool = False
    is_offered: Callable[[Session], bool] = lambda _: True


@dataclass(frozen=True)
class WindowAction:
    id: str
    text: str
    run: Callable[["Window"], object]
    keys: str = ""
    needs_folder: bool = False


@dataclass(frozen=True)
class Submenu:
    title: str
    rows: list[WindowAction]


def _gets_help(session: Session) -> bool:
    return session.gets_help


def _is_adjudicating(session: Session) -> bool:
    return session.is_adjudicating


def _is_unblinded(session: Session) -> bool:
    return session.is_adjudicating and session.review.setup.protocol.is_blinded


def _in_clip(*actions: Action | None) -> list[Action | WindowAction | Submenu | None]:
    def in_clip(action: Action) -> Action:
        return replace(action, is_offered=lambda s: bool(s.clip) and action.is_offered(s))

    return [each and in_clip(each) for each in actions]


def _for_everyone(action: Action) -> Action:
    """The frames that a blinded reader chose would show the others where to look."""
    return replace(action, is_offered=lambda session: not session.review.is_blinded)


def _jumps(
    name: str, what: str, modifier: str, targets: Callable[[Player], Sequence[int]]
) -> list[Action]:
    def jump(title: str, key: str, direction: int) -> Action:
        return Action(
            f"{title.lower()}_{name}",
            f"{title} {what}",
            lambda w: w.player.jump(targets(w.player), direction, what),
            modifier + key,
        )

    return [jump("Next", "PgDown", 1), jump("Previous", "PgUp", -1)]


def _tool(tool: str, text: str, keys: str, icon: str) -> Action:
    action = Action(tool, text, lambda w: w.editor.use_tool(tool), keys, icon)
    return replace(action, is_offered=_gets_help) if tool == "smart_click" else action


def _setting_aside(name: str, state: State, key: str, icon: str) -> Action:
    def run(workspace: Workspace) -> None:
        (workspace.grid if workspace.shows_grid else workspace.session).set_aside(state)

    return Action(name, name.capitalize(), run, key, icon, in_grid=True)


def _number(key: int) -> Action:
    return Action(f"number_{key}", f"Number {key}", lambda w: w.press_number(key), str(key))


def _theme(name: str) -> WindowAction:
    return WindowAction(f"{name.lower()}_theme", name, lambda _: apply_theme(name))


TOOLS = [
    _tool("smart_click", "Smart click", "S", "cursor-default-click"),
    _tool("brush", "Brush", "B", "brush"),
    _tool("eraser", "Eraser", "E", "eraser"),
    _tool("lasso", "Lasso", "L", "lasso"),
    _tool("redraw", "Redraw", "W", "draw"),
    _tool("polygon", "Polygon", "P", "vector-polygon"),
    _tool("push", "Push", "O", "gesture-swipe-horizontal"),
    _tool("split", "Split", "Shift+J", "content-cut"),
    _tool("calliper", "Calliper", "R", "ruler"),
    _tool("set_scale", "Set the scale", "Shift+S", "ruler-square"),
]

MENUS: dict[str, list[Action | WindowAction | Submenu | None]] = {
    "&File": [
        WindowAction("open", "Open a folder…", lambda window: window.welcome.browse(), "Ctrl+O"),
        Action("import_masks", "Import masks…", commands.import_masks, "Ctrl+I"),
        Action("import_patients", "Import patient table…", commands.import_patients),
        Action("export", "Export…", commands.export, "Ctrl+E", "export", in_grid=True),
        Action("figure", "Make a figure…", viewing_commands.make_figure, "Ctrl+P", "image-outline"),
        WindowAction(
            "restore", "Restore a backup…", lambda window: window.restore_here(), needs_folder=True
        ),
        Action("erase", "Erase from the study…", commands.erase),
        None,
        WindowAction("name", "Your name…", lambda window: window.ask_for_name()),
        WindowAction("close", "Close the folder", lambda window: window.close_folder(), "Ctrl+W"),
        WindowAction("quit", "Quit", lambda window: window.close(), "Ctrl+Q"),
    ],
    "&Edit": [
        Action(
            "undo",
            "Undo",
            lambda w: (w.grid if w.shows_grid else w.editor).undo(),
            "Ctrl+Z",
            "undo",
            in_grid=True,
        ),
        Action(
            "redo", "Redo", lambda w: w.editor.change(Document.redo), "Ctrl+Shift+Z Ctrl+Y", "redo"
        ),
        Action(
            "back_to_draft",
            "Back to the draft",
            lambda w: w.editor.change(Document.back_to_draft),
            "Ctrl+R",
        ),
        Action(
            "take_candidate", "Take the dashed outline", lambda w: w.editor.take_candidate(), "Y"
        ),
        Action("cancel_drawing", "Cancel drawing", Workspace.escape, "Esc"),
        Action("copy_figure", "Copy the view as a figure", viewing_commands.copy_figure, "Ctrl+C"),
        None,
        Action("fill_holes", "Fill holes", lambda w: w.editor.reshape(shaping.fill_holes), "I"),
        Action("smooth", "Smooth", lambda w: w.editor.reshape(shaping.smooth), "M"),
        Action("grow", "Grow", lambda w: w.editor.reshape(shaping.grow), "= +", repeats=True),
        Action("shrink", "Shrink", lambda w: w.editor.reshape(shaping.shrink), "-", repeats=True),
        Action(
            "delete_lesion",
            "Delete this lesion",
            lambda w: w.editor.delete_lesion(),
            "Del Backspace",
        ),
        Action("keep_lesion", "Keep only this lesion", lambda w: w.editor.keep_only_lesion(), "K"),
        Action("join", "Join touching lesions", lambda w: w.editor.join_lesions(), "J"),
        Action(
            "clear_all",
            "Clear all",
            lambda w: w.editor.reshape(shaping.clear),
            "Shift+Del Shift+Backspace",
        ),
    ],
    "&Tools": [
        *TOOLS,
        None,
        Action(
            "larger_brush", "Larger brush", lambda w: w.editor.resize_brush(1), "] .", repeats=True
        ),
        Action(
            "smaller_brush",
            "Smaller brush",
            lambda w: w.editor.resize_brush(-1),
            "[ ,",
            repeats=True,
        ),
        None,
        Action("clear_scale", "Clear the scale", lambda w: w.editor.clear_scale()),
    ],
    "&Review": [
        Action(
            "accept",
            "Accept",
            lambda w: w.grid.accept_selected() if w.shows_grid else w.editor.accept(),
            "Enter Return",
            "check",
            in_grid=True,
        ),
        Action(
            "no_lesion",
            "No lesion",
            lambda w: w.grid.no_lesion() if w.shows_grid else w.editor.no_lesion(),
            "N",
            "minus-circle-outline",
            in_grid=True,
        ),
        _setting_aside("flag", State.FLAGGED, "F", "flag-outline"),
        _setting_aside("exclude", State.EXCLUDED, "X", "cancel"),
        Action("fill_fields", "Fill in the fields", lambda w: w.lesions.fields.start(), "Q"),
        Action("note", "Write a note", lambda w: w.decisions.note.setFocus(), "T"),
        None,
        Action(
            "next_image",
            "Next image",
            lambda w: w.session.step(1),
            "D",
            "chevron-right",
            repeats=True,
        ),
        Action(
            "previous_image",
            "Previous image",
            lambda w: w.session.step(-1),
            "A",
            "chevron-left",
            repeats=True,
        ),
        Action(
            "next_unreviewed",
            "Next unreviewed",
            lambda w: w.session.go_to_next_to_do(),
            "Ctrl+Shift+D",
        ),
        Action("search", "Search", lambda w: w.images.search.setFocus(), "/", in_grid=True),
    ],
    "Vi&deo": _in_clip(
        Action("play", "Play or pause", lambda w: w.player.toggle(), "Shift+Space"),
        Action("next_frame", "Next frame", lambda w: w.player.step(1), icon="step-forward"),
        Action(
            "previous_frame", "Previous frame", lambda w: w.player.step(-1), icon="step-backward"
        ),
        Action("skip_on", "A second on", lambda w: w.player.skip(1), "Shift+Right", repeats=True),
        Action(
            "skip_back", "A second back", lambda w: w.player.skip(-1), "Shift+Left", repeats=True
        ),
        None,
        *_jumps("seen", "lesion that the model sees", "", Player.lesion_frames),
        *_jumps("unsure", "unsure frame", "Shift+", Player.unsure_frames),
        *_jumps("reviewed", "reviewed frame", "Ctrl+", Player.reviewed_frames),
        *_jumps("gap", "unreviewed stretch", "Ctrl+Shift+", Player.unreviewed_frames),
        None,
        Action("track", "Track from this frame", lambda w: w.player.track(), "Shift+T"),
        Action("renumber", "Change this lesion's number…", lambda w: w.editor.renumber_lesion()),
        None,
        Action("range_start", "Start the range here", lambda w: w.player.mark_start(), "Shift+I"),
        Action("range_end", "End the range here", lambda w: w.player.mark_end(), "Shift+O"),
        Action(
            "accept_range",
            "Accept range",
            lambda w: w.player.accept_range(),
            "Shift+Enter Shift+Return",
            "check-all",
        ),
        Action(
            "no_lesion_range",
            "No lesion in range",
            lambda w: w.player.mark_no_lesion(),
            "Shift+N",
            "minus-circle-multiple-outline",
        ),
        Action("reopen_range", "Reopen range", lambda w: w.player.reopen_range(), "Shift+R"),
        None,
        _for_everyone(Action("add_frame", "Add this frame to the list", commands.add_frame)),
        _for_everyone(Action("pick_frames", "Pick frames for the list…", commands.pick_frames)),
    ),
    "&View": [
        Action("grid", "Grid", Workspace.toggle_grid, "G", "view-grid-outline", in_grid=True),
        Action("compare", "Compare two images…", viewing_commands.compare, "Shift+C", "compare"),
        Action("details", "Image details…", viewing_commands.details, "Ctrl+D"),
        None,
        Action("fit", "Fit to window", lambda w: w.canvas.fit(), "Ctrl+F", "fit-to-screen-outline"),
        Action(
            "zoom_in", "Zoom in", lambda w: w.canvas.zoom(ZOOM_STEP), "Ctrl++ Ctrl+=", repeats=True
        ),
        Action(
            "zoom_out", "Zoom out", lambda w: w.canvas.zoom(1 / ZOOM_STEP), "Ctrl+-", repeats=True
        ),
        None,
        Action(
            "uncertainty",
            "Where the model is unsure",
            lambda w: w.display.toggle_layer(Layer.UNCERTAINTY),
            "U",
        ),
        Action(
            "changes",
            "Changes from the draft",
            lambda w: w.display.toggle_layer(Layer.DIFFERENCE),
            "C",
        ),
        Action(
            "second_opinion",
            "Another model's outline",
            lambda w: w.display.toggle_layer(Layer.SECOND_OPINION),
            "V",
        ),
        Action("diameters", "Diameters", lambda w: w.lesions.diameters.toggle(), "Shift+M"),
        None,
        Submenu("Theme", [_theme(name) for name in THEMES]),
    ],
    "&Model": [
        Action(
            "segment_all",
            "Segment all",
            Workspace.segment_all,
            "Ctrl+G",
            "auto-fix",
            in_grid=True,
            is_offered=_gets_help,
        ),
        Action("fine_tune", "Fine-tune", Workspace.fine_tune, "Ctrl+T", "school"),
        Action("draw_view", "Draw the view…", commands.draw_view),
        Action("models", "Models…", commands.manage_models),
    ],
    "&Study": [
        Action("fields", "Fields…", study_commands.fields, in_grid=True),
        Action("field_table", "Fill fields from a table…", study_commands.fill_from_table),
        None,
        Action("protocol", "Protocol…", study_commands.protocol),
        Action("instructions", "Instructions and your experience…", Workspace.show_instructions),
        Action("agreement", "Agreement…", study_commands.agreement, in_grid=True),
        Action("adjudicate", "Adjudicate…", study_commands.adjudicate),
        Action(
            "settle",
            "Settle close readings together…",
            study_commands.settle_together,
            is_offered=_is_adjudicating,
        ),
        Action(
            "unsettle",
            "Take back the settling",
            study_commands.take_back_settling,
            is_offered=_is_adjudicating,
        ),
        Action(
            "read_blinded",
            "Back to your own readings",
            study_commands.read_blinded,
            is_offered=_is_unblinded,
        ),
    ],
    "&Help": [
        WindowAction("manual", "Manual", viewing_commands.manual, "F1"),
        WindowAction("keys", "Keys", lambda window: window.show_keys(), "Shift+F1"),
        WindowAction("doctor", "Check this computer", commands.doctor),
        WindowAction("about", "About LesionLab", commands.about),
    ],
}
KEYS_ONLY = [_number(key) for key in range(LABEL_KEYS + 1)]

TOOLBAR = [  # in groups
    ["previous_image", "next_image"],
    [tool.id for tool in TOOLS if tool.id not in ("calliper", "set_scale")],
    ["calliper", "set_scale"],
    ["undo", "redo", "fit"],
    ["grid", "compare", "segment_all", "fine_tune", "figure", "export"],
]

OTHER_KEYS = {
    "Outline a lesion": "drag a box with smart click",
    "Hide the mask": "hold H",
    "Pan": "Space and drag",
    "Zoom at the pointer": "wheel",
    "Remove instead of add": "right button or Alt",
    "Next or previous image": "arrow keys",
    "In a video: next or previous frame": "right and left arrows",
    "In a video: play or pause": "tap Space",
    "Label this lesion": f"1 to {LABEL_KEYS}",
    "Choose a lesion": "Ctrl and click",
    "Adjudicating: take a reading": f"1 to {LABEL_KEYS}",
    "Adjudicating: take the consensus": "0",
}
