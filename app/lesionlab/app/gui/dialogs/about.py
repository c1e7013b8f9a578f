"""The version, the models' terms, and the licences of what LesionLab is built on."""

from importlib.metadata import version

from PySide6.QtWidgets import QListWidget, QPlainTextEdit, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.widgets import column, named, row, text_label
from lesionlab.core.notices import notices
from lesionlab.core.pages import DISCLAIMER


class AboutDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__("About LesionLab", parent)
        texts = notices()
        self.list = named(QListWidget(), "Models and libraries")
        self.list.setMaximumWidth(260)
        self.text = named(QPlainTextEdit(readOnly=True), "Terms")
        self.list.addItems(list(texts))
        self.list.currentTextChanged.connect(lambda name: self.text.setPlainText(texts[name]()))
        self.list.setCurrentRow(0)
        title = text_label(f"LesionLab {version('lesionlab')}", bold=True)
        self.setLayout(
            column(title, text_label(DISCLAIMER), row(self.list, self.text), self.buttons())
        )
        self.resize(900, 560)
