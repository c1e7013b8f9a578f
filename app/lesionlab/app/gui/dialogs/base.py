"""What all dialogs share."""

import threading
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLayout, QProgressBar, QPushButton, QWidget

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.style.widgets import button, column, row, styled, tell, text_label
from lesionlab.core.errors import LesionLabError

Result = TypeVar("Result")
Advance = Callable[[int, int], None]
MARGIN, SPACING, MIN_WIDTH = 16, 10, 420


class Dialog(QDialog):
    def __init__(self, title: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def setLayout(self, layout: QLayout) -> None:
        layout.setContentsMargins(MARGIN, MARGIN, MARGIN, MARGIN)
        layout.setSpacing(SPACING)
        super().setLayout(layout)

    def showEvent(self, event: QShowEvent) -> None:
        """Qt's least height leaves out wrapped text, and the parts below it would overlap."""
        if layout := self.layout():
            width = max(self.width(), MIN_WIDTH)
            height = self.height() if width == self.width() else 0
            least = layout.totalMinimumHeightForWidth(width), layout.totalMinimumSize().height()
            self.resize(width, max(height, *least))
        super().showEvent(event)

    def buttons(self, action: str | None = None, role: str = "") -> QDialogButtonBox:
        standard = QDialogButtonBox.StandardButton
        box = QDialogButtonBox(standard.Cancel if action else standard.Close, self)
        box.buttons()[0].setProperty("autoDefault", False)  # else Enter would cancel
        if action:
            box.addButton(made := styled(QPushButton(action), role), box.ButtonRole.AcceptRole)
            made.setDefault(True)
        box.accepted.connect(self.accept)
        box.rejected.connect(self.reject)
        return box


class _Waiting(Dialog):
    advanced = Signal(int, int)

    def __init__(self, title: str, parent: QWidget) -> None:
        super().__init__(title, parent)
        self.worker, self._cancelled = WorkerThread(self), threading.Event()
        self._bar = QProgressBar(maximum=0)
        self._bar.setMinimumWidth(320)
        self.advanced.connect(self._show_progress)
        cancel = button("Cancel", self.reject)
        self.setLayout(column(text_label(f"{title}…"), self._bar, row(None, cancel)))

    def advance(self, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise LesionLabError("Cancelled.")
        self.advanced.emit(done, total)

    def reject(self) -> None:
        self._cancelled.set()  # the dialog stays until the work has really stopped

    def _show_progress(self, done: int, total: int) -> None:
        self._bar.setMaximum(total)
        self._bar.setValue(done)


def run_with_progress(
    parent: QWidget,
    title: str,
    work: Callable[[Advance], Result],
    done: Callable[[Result], object],
    always: Callable[[], object] = lambda: None,
) -> None:
    dialog = _Waiting(title, parent)

    def close() -> None:
        dialog.worker.stop()
        dialog.accept()
        always()

    def succeeded(result: Result) -> None:
        close()
        done(result)

    def failed(cause: str) -> None:
        close()
        tell(parent, cause)

    dialog.worker.submit(lambda: work(dialog.advance), succeeded, failed)
    dialog.open()
