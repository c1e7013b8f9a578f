"""The main window: the welcome screen, or one open folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from lesionlab.app.gui import commands
from lesionlab.app.gui.appearance import THEMES, apply_theme, follow_palette
from lesionlab.app.gui.bars import Bars
from lesionlab.app.gui.desk.opening import Opened, Unopened, open_study
from lesionlab.app.gui.dialogs.page import PageDialog
from lesionlab.app.gui.jobs.worker import Worker
from lesionlab.app.gui.panels.welcome import Welcome
from lesionlab.app.gui.preferences import remember_folder, reviewer, settings
from lesionlab.app.gui.widgets import ask_text, confirm, message_box, tell
from lesionlab.app.gui.workspace import Workspace
from lesionlab.core.locations import demo_folder
from lesionlab.core.study.backups import Backup, list_backups, restore


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        follow_palette()
        self.workspace: Workspace | None = None
        self.bars, self.welcome, self._worker = Bars(self), Welcome(), Worker(self)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(self._pages)
        self._add_own_actions()
        self.welcome.chosen.connect(self.open_folder)
        self.welcome.demo_wanted.connect(self.open_demo)
        self.setAcceptDrops(True)
        self._show_title()
        geometry = settings().value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize(self.screen().availableSize() * 0.92)

    def open_folder(self, path: Path) -> None:
        self._open(partial(open_study, path))

    def restore_backup(self, folder: Path, cause: str = "") -> None:
        from lesionlab.app.gui.dialogs.backups import BackupsDialog

        def chosen(backup: Backup) -> None:
            def restored() -> Opened | Unopened:
                restore(backup)
                return open_study(folder)

            # One more backup could rotate the chosen one away, and a restore keeps its own.
            if self.close_folder(back_up=False):
                self._open(restored)

        self._worker.submit(
            partial(list_backups, folder),
            lambda backups: BackupsDialog(backups, cause, chosen, self).open(),
            partial(tell, self),
        )

    def open_demo(self) -> None:
        def prepare() -> Opened | Unopened:

            from lesionlab.core.synthetic import write_demo

            write_demo(demo_folder())
            return open_study(demo_folder())

        self._open(prepare)

    def close_folder(self, *, back_up: bool = True) -> bool:
        """Returns False if the user chose to keep it open."""
        workspace = self.workspace
        if workspace is None:
            return True
        workspace.canvas.end_gesture()
        saver = workspace.desk.saver
        unsaved = (
            "Your latest changes are not saved. Cancel, then choose Save elsewhere, to keep them."
        )
        is_saved = saver.flush()
        if not is_saved and not confirm(self, f"{unsaved}\n\n{saver.problem}", "Discard them"):
            return False
        if workspace.model.job.is_running and not confirm(
            self, "Fine-tuning is still running.", "Stop it"
        ):
            return False
        backup_failures: list[str] = []
        if back_up:
            saver.backup_failed.connect(backup_failures.append)
            saver.back_up()
        self.workspace = None
        self.bars.attach(None)
        workspace.shut_down()
        self._pages.removeWidget(workspace)
        workspace.deleteLater()
        self.welcome.refresh()
        self._show_title()
        if backup_failures and is_saved:  # it waits, since the window may be about to go
            message_box(self, f"No backup was made. {backup_failures[-1]}").exec()
        return True

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            follow_palette()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.close_folder())
        if event.isAccepted():
            self._worker.stop()
            settings().setValue("geometry", self.saveGeometry())
            settings().sync()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_folder(Path(event.mimeData().urls()[0].toLocalFile()))

    def _open(self, read: Callable[[], Opened | Unopened]) -> None:
        if self.close_folder():
            self.welcome.refresh("Opening…")
            self._worker.submit(read, self._opened, self.welcome.refresh, key="open")

    def _opened(self, opened: Opened | Unopened) -> None:
        if not self.close_folder():  # two were chosen in quick succession
            return
        if isinstance(opened, Unopened):
            self.welcome.refresh(opened.cause)
            self.restore_backup(opened.folder, opened.cause)
            return
        self.workspace = workspace = Workspace(opened, self.bars.actions)
        self.bars.attach(workspace)
        self._pages.setCurrentIndex(self._pages.addWidget(workspace))
        workspace.canvas.setFocus()
        workspace.view_changed.connect(self._show_title)
        self._show_title()
        remember_folder(opened.study.folder)
        if opened.warnings:
            tell(self, *opened.warnings)
        if opened.clips and not opened.entries:
            commands.add_frames(workspace)
        elif opened.clips:
            workspace.status.say(
                "This folder has video too. File > Add frames from a video opens it."
            )

    def _show_title(self) -> None:
        desk = self.workspace and self.workspace.desk
        self.restore_action.setEnabled(desk is not None)
        parts = [desk.entry.name if desk.entry else "", desk.study.folder.name] if desk else []
        self.setWindowTitle(" - ".join(filter(None, [*parts, "LesionLab"])))

    def _add_own_actions(self) -> None:
        """Those that need no open folder."""
        file, view = self.bars.menus["File"], self.bars.menus["View"]
        file.insertAction(
            file.actions()[0], self._action("Open a folder…", self.welcome.browse, "Ctrl+O")
        )
        self.restore_action = self._action("Restore a backup…", self._restore_here)
        file.addAction(self.restore_action)
        file.addSeparator()
        file.addAction(self._action("Reviewer's name…", self._ask_reviewer))
        file.addAction(self._action("Close the folder", self.close_folder, "Ctrl+W"))
        file.addAction(self._action("Quit", self.close, "Ctrl+Q"))
        view.addSeparator()
        view.addMenu("Theme").addActions(
            [self._action(name, partial(apply_theme, name)) for name in THEMES]
        )
        help_menu = self.menuBar().addMenu("&Help")
        help_menu.addAction(self._action("Keys", self._show_keys, "F1"))
        help_menu.addAction(self._action("Check this computer", partial(commands.doctor, self)))
        help_menu.addAction(self._action("About LesionLab", partial(commands.about, self)))

    def _restore_here(self) -> None:
        if self.workspace:
            self.restore_backup(self.workspace.desk.study.folder)

    def _action(self, text: str, run: Callable[[], object], keys: str = "") -> QAction:
        action = QAction(text, self)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: run())
        return action

    def _ask_reviewer(self) -> None:
        ask_text(
            self,
            "The name to record with your reviews:",
            reviewer(),
            partial(settings().setValue, "reviewer"),
        )

    def _show_keys(self) -> None:
        PageDialog("Keys", self.bars.shortcut_sheet(), self).open()
