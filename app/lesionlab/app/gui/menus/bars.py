"""Makes the menus, the toolbar and the shortcut sheet from the table of actions."""

from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QSizePolicy, QWidget

from lesionlab.app.gui.editor import MAX_BRUSH, MIN_BRUSH
from lesionlab.app.gui.menus import actions as table
from lesionlab.app.gui.style.appearance import icon
from lesionlab.app.gui.style.widgets import column, sized, slider, text_label
from lesionlab.app.gui.workspace import Workspace
from lesionlab.core.io import html

if TYPE_CHECKING:
    from lesionlab.app.gui.window import Window

CAPTION_SCALE = 0.92
CAPTIONS = {  # under a toolbar's icon, where the menu's words are too long
    "previous_image": "Back",
    "next_image": "Next",
    "fit": "Fit",
    "set_scale": "Set scale",
    "compare": "Compare",
    "figure": "Figure",
}


class Bars(QObject):
    def __init__(self, window: "Window") -> None:
        super().__init__(window)
        self._window = window
        self._workspace: Workspace | None = None
        self._rows: dict[str, table.Action | table.WindowAction] = {}
        self.actions: dict[str, QAction] = {}
        self.menus: dict[str, QMenu] = {}
        for title, rows in table.MENUS.items():
            menu = self.menus[title.replace("&", "")] = window.menuBar().addMenu(title)
            for row in rows:
                if isinstance(row, table.Submenu):
                    menu.addMenu(row.title).addActions([self._create(each) for each in row.rows])
                elif row:
                    menu.addAction(self._create(row))
                else:
                    menu.addSeparator()
        window.addActions([self._create(row) for row in table.KEYS_ONLY])
        tools = QActionGroup(self)
        for name in (tool.id for tool in table.TOOLS):
            tools.addAction(self.actions[name]).setCheckable(True)
        self.actions["grid"].setCheckable(True)
        self.brush_size = slider("Brush size", MIN_BRUSH, MAX_BRUSH, MIN_BRUSH)
        self.brush_size.setToolTip("Brush size ([ and ])")
        self.brush_size.setFixedWidth(76)
        self.brush_size.valueChanged.connect(
            lambda size: self._run(lambda w: w.editor.set_brush_size(size))
        )
        on_folder = (row for row in self._rows.values() if isinstance(row, table.Action))
        self._conditions = list({row.is_offered for row in on_folder})
        self._shown: object = None
        self._toolbar = window.addToolBar("Tools")
        self._fill_toolbar()
        self.attach(None)

    def attach(self, workspace: Workspace | None) -> None:
        self._workspace = workspace
        self._toolbar.setVisible(workspace is not None)
        if workspace:
            workspace.view_changed.connect(self._refresh)
            workspace.editor.changed.connect(self._refresh)
        self._refresh()

    def shortcut_sheet(self) -> str:
        """In two columns of about the same length."""
        sections = [_key_lines("Mouse and held keys", table.OTHER_KEYS)]
        for title, menu in self.menus.items():
            keys = {each.text(): _keys_of(each) for each in menu.actions() if each.shortcuts()}
            sections += [_key_lines(title, keys)] if keys else []
        half = sum(map(len, sections)) / 2
        columns: tuple[list[list[str]], ...] = [], []
        for section in sections:
            columns[bool(columns[1]) or len(columns[0]) + len(section) / 2 > half].extend(section)
        body = html.markup_table([[html.markup_table(each) for each in columns]])
        return html.page_start("Keys") + body + html.page_end()

    def _create(self, row: table.Action | table.WindowAction) -> QAction:
        action, name = QAction(row.text, self._window), row.text.removesuffix("…")
        action.setShortcuts([QKeySequence(key) for key in row.keys.split()])
        action.setIconText(name)
        action.setIconVisibleInMenu(False)
        action.setToolTip(f"{name} ({_keys_of(action)})" if row.keys else name)
        action.setAutoRepeat(isinstance(row, table.Action) and row.repeats)
        if isinstance(row, table.WindowAction):
            action.triggered.connect(lambda: row.run(self._window))
        else:
            action.triggered.connect(lambda: self._run(row.run))
            if row.icon:
                action.setIcon(icon(row.icon))
        self.actions[row.id], self._rows[row.id] = action, row
        return action

    def _run(self, command: Callable[[Workspace], object]) -> None:
        if self._workspace:
            command(self._workspace)

    def _fill_toolbar(self) -> None:
        bar = self._toolbar
        bar.setMovable(False)
        bar.toggleViewAction().setVisible(False)
        bar.setIconSize(QSize(22, 22))
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        caption = sized(text_label("Brush size", wrap=False), CAPTION_SCALE)
        caption.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom)
        self._brush_box, gap = QWidget(), QWidget()
        self._brush_box.setLayout(layout := column(self.brush_size, caption))
        self._brush_box.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        layout.setContentsMargins(6, 4, 6, 3)
        layout.setSpacing(0)
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        for place, group in enumerate(table.TOOLBAR):
            if place == len(table.TOOLBAR) - 1:
                bar.addWidget(gap)
            elif place:
                bar.addSeparator()
            for name in group:
                action = self.actions[name]
                action.setIconText(CAPTIONS.get(name, action.iconText()))
                bar.addAction(action)
                sized(bar.widgetForAction(action), CAPTION_SCALE)
            if "brush" in group:
                bar.addWidget(self._brush_box)

    def _refresh(self) -> None:
        workspace = self._workspace
        in_grid = workspace is not None and workspace.shows_grid
        answers = [bool(workspace and each(workspace.session)) for each in self._conditions]
        in_use = workspace and (workspace.canvas.tool, workspace.editor.context.brush_size)
        if (state := (in_grid, answers, in_use)) == self._shown:  # as it is at almost every image
            return
        self._shown, offered = state, dict(zip(self._conditions, answers, strict=True))
        for key, row in self._rows.items():
            if isinstance(row, table.WindowAction):
                self.actions[key].setEnabled(workspace is not None or not row.needs_folder)
            else:
                self.actions[key].setEnabled(
                    offered[row.is_offered] and (row.in_grid or not in_grid)
                )
        self.actions["grid"].setChecked(in_grid)
        self._brush_box.setEnabled(not in_grid)
        if workspace:
            for name, tool in workspace.editor.tools.items():
                self.actions[name].setChecked(tool is workspace.canvas.tool)
            with QSignalBlocker(self.brush_size):
                self.brush_size.setValue(workspace.editor.context.brush_size)


def _key_lines(title: str, keys: dict[str, str]) -> list[list[str]]:
    lines = [[escape(what), html.element("b", key)] for what, key in keys.items()]
    return [["&nbsp;"], [html.element("h3", title)], *lines]


def _keys_of(action: QAction) -> str:
    keys = (key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts())
    return " or ".join(key for key in keys if "Return" not in key)
