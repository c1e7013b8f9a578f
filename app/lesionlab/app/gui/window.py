"""The main window: the welcome screen, or one open folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from lesionlab.app.gui.dialogs.page import PageDialog
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.menus.bars import Bars
from lesionlab.app.gui.panels.welcome import Welcome
from lesionlab.app.gui.preferences import remember_folder, settings
from lesionlab.app.gui.session.opening import Opened, Unopened, open_study
from lesionlab.app.gui.style.widgets import ask_text, confirm, tell
from lesionlab.app.gui.workspace import Workspace
from lesionlab.core.review.reader import given_name, reader_name, remember_name
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.records import Backup
from lesionlab.core.study.upkeep import restore
from lesionlab.core.system.locations import demo_folder


class Window(QMainWindow):
    _last_release = 0, 0  # its key and time

    def __init__(self) -> None:
        super().__init__()
        self.workspace: Workspace | None = None
        self.welcome: Welcome = Welcome()
        self.bars, self._worker = Bars(self), WorkerThread(self)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(self._pages)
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
                restore(folder, backup, reader_name())
                return open_study(folder)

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

    def close_folder(self) -> bool:
        """Returns False if the user chose to keep it open."""
        workspace = self.workspace
        if workspace is None:
            return True
        workspace.canvas.end_gesture()
        session = workspace.session
        unsaved = (
            "Your latest changes are not saved. Cancel, then choose Save elsewhere, to keep them."
        )
        if not session.flush() and not confirm(
            self, f"{unsaved}\n\n{session.review.writes.problem}", "Discard them"
        ):
            return False
        if workspace.model.job.is_running and not confirm(
            self, "Fine-tuning is still running.", "Stop it"
        ):
            return False
        self.workspace = None
        self.bars.attach(None)
        workspace.shut_down()
        self._pages.removeWidget(workspace)
        workspace.deleteLater()
        self.welcome.refresh()
        self._show_title()
        return True

    def restore_here(self) -> None:
        if self.workspace:
            self.restore_backup(self.workspace.session.review.folder)

    def ask_for_name(self) -> None:
        """It is not asked again, whatever the answer. Earlier releases kept it in the settings."""
        name = given_name() or str(settings().value("reviewer", "")) or reader_name()
        self._use_name(name)
        question = "Your name, which is recorded with your reviews and shown to colleagues:"
        ask_text(self, question, name, self._answer_name)

    def show_keys(self) -> None:
        PageDialog("Keys", self.bars.shortcut_sheet(), self).open()

    def event(self, event: QEvent) -> bool:
        """X11 repeats a held key as a release and a press at one instant, and Qt misses some."""
        if isinstance(event, QKeyEvent) and event.timestamp() and not event.isAutoRepeat():
            stroke = event.key(), event.timestamp()
            if event.type() == QEvent.Type.KeyRelease:
                self._last_release = stroke
            elif event.type() == QEvent.Type.ShortcutOverride and stroke == self._last_release:
                event.accept()
                return True
        return super().event(event)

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
        remember_folder(opened.review.folder)
        if given_name() is None:
            self.ask_for_name()
        else:
            workspace.greet_reader()
        if opened.warnings:
            tell(self, *opened.warnings)

    def _show_title(self) -> None:
        session = self.workspace and self.workspace.session
        parts = [session.item_name or "", session.review.folder.name] if session else []
        self.setWindowTitle(" - ".join(filter(None, [*parts, "LesionLab"])))

    def _use_name(self, name: str) -> None:
        if self.workspace is None or self.workspace.session.set_reader(name):
            remember_name(name)

    def _answer_name(self, name: str) -> None:
        self._use_name(name)
        if self.workspace:
            self.workspace.greet_reader()
