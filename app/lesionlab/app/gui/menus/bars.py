"""Makes the menus, the toolbar and the shortcut sheet from the table of actions."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSignalBlocker, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from lesionlab.app.gui.editor import MAX_BRUSH, MIN_BRUSH
from lesionlab.app.gui.menus import actions as table
from lesionlab.app.gui.style.appearance import icon
from lesionlab.app.gui.style.widgets import slider
from lesionlab.app.gui.workspace import Workspace
from lesionlab.core.io import html

if TYPE_CHECKING:
    from lesionlab.app.gui.window import Window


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
        self.brush_size.setFixedWidth(90)
        self.brush_size.valueChanged.connect(
            lambda size: self._run(lambda w: w.editor.set_brush_size(size))
        )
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
        def listed(title: str, keys: dict[str, str]) -> str:
            return html.element("h3", title) + html.table(keys.items(), wrap=False)

        sections = [listed("Mouse and held keys", table.OTHER_KEYS)]
        for title, menu in self.menus.items():
            keys = {each.text(): _keys_of(each) for each in menu.actions() if each.shortcuts()}
            sections += [listed(title, keys)] if keys else []
        columns = ["".join(sections[:3]), "".join(sections[3:5]), "".join(sections[5:])]
        return html.page_start("Keys") + html.markup_table([columns]) + html.page_end()

    def _create(self, row: table.Action | table.WindowAction) -> QAction:
        action, name = QAction(row.text, self._window), row.text.removesuffix("…")
        action.setShortcuts([QKeySequence(key) for key in row.keys.split()])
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
        for group in table.TOOLBAR:
            for name, shows_name in group.items():
                bar.addAction(self.actions[name])
                made = bar.widgetForAction(self.actions[name])
                if shows_name and isinstance(made, QToolButton):
                    made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            if "brush" in group:
                bar.addWidget(self.brush_size)
            bar.addSeparator()

    def _refresh(self) -> None:
        workspace = self._workspace
        in_grid = workspace is not None and workspace.shows_grid
        for key, row in self._rows.items():
            if isinstance(row, table.WindowAction):
                self.actions[key].setEnabled(workspace is not None or not row.needs_folder)
            else:
                is_offered = workspace is not None and row.is_offered(workspace.session)
                self.actions[key].setEnabled(is_offered and (row.in_grid or not in_grid))
        self.actions["grid"].setChecked(in_grid)
        if workspace:
            for name, tool in workspace.editor.tools.items():
                self.actions[name].setChecked(tool is workspace.canvas.tool)
            with QSignalBlocker(self.brush_size):
                self.brush_size.setValue(workspace.editor.context.brush_size)


def _keys_of(action: QAction) -> str:
    keys = (key.toString(QKeySequence.SequenceFormat.NativeText) for key in action.shortcuts())
    return " or ".join(key for key in keys if key != "Return")
