"""The version, the models' terms, and the licences of what LesionLab is built on."""

from collections.abc import Callable
from importlib.metadata import version

from PySide6.QtWidgets import QListWidget, QPlainTextEdit, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.style.widgets import column, named, row, text_label
from lesionlab.core.io.html import DISCLAIMER
from lesionlab.core.notices import notices


class AboutDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__("About LesionLab", parent)
        self._texts: dict[str, Callable[[], str]] = {}
        self._worker = WorkerThread(self)
        self.list = named(QListWidget(), "Models and libraries")
        self.list.setMaximumWidth(260)
        self.text = named(QPlainTextEdit(readOnly=True), "Terms")
        self.list.currentTextChanged.connect(self._show)
        self._worker.submit(notices, self._fill, self.text.setPlainText)
        title = text_label(f"LesionLab {version('lesionlab')}", bold=True)
        self.setLayout(
            column(title, text_label(DISCLAIMER), row(self.list, self.text), self.buttons())
        )
        self.resize(900, 560)

    def done(self, result: int) -> None:
        self._worker.stop()
        super().done(result)

    def _fill(self, texts: dict[str, Callable[[], str]]) -> None:
        self._texts = texts
        self.list.addItems(list(texts))
        self.list.setCurrentRow(0)

    def _show(self, title: str) -> None:
        show = self.text.setPlainText
        self._worker.submit(self._texts[title], show, show, key="text")
