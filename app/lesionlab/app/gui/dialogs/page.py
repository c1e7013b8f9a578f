"""Shows a page that LesionLab made: the shortcut sheet, or a fine-tuning report."""

from PySide6.QtWidgets import QTextBrowser, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.style.widgets import column, named


class PageDialog(Dialog):
    def __init__(self, title: str, html: str, parent: QWidget) -> None:
        super().__init__(title, parent)
        self.page = named(QTextBrowser(openLinks=False), title)
        self.page.setHtml(html)
        self.page.document().setDocumentMargin(14)
        self.setLayout(column(self.page, self.buttons()))
        self.resize(960, 640)
