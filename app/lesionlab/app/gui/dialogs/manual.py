"""Help > Manual. It reads only files that came with the program, and follows no other link."""

import re
from functools import partial
from html import escape

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, QUrl
from PySide6.QtGui import QImage, QTextDocument
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QTextBrowser, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.style.theme import current_theme
from lesionlab.app.gui.style.widgets import button, column, named, row, sized, stretching
from lesionlab.core import manual

ADDRESS = Qt.ItemDataRole.UserRole
FIRST_PAGE = "reviewing.md"
PICTURE_WIDTH = 640
EXCERPT = 160
STYLE = """
a {{ color: {0.link}; text-decoration: none }}
h1 {{ font-size: x-large }}
h2 {{ font-size: large; margin-top: 22px }}
h3 {{ font-size: medium; margin-top: 16px }}
p, li {{ line-height: 125% }}
li {{ margin-bottom: 4px }}
pre {{ background: {0.card}; white-space: pre-wrap }}
table {{ border-collapse: collapse; margin-top: 8px; margin-bottom: 8px }}
th, td {{ border-bottom: 1px solid {0.border}; padding: 5px 8px }}
th {{ text-align: left; color: {0.muted} }}
"""


class ManualDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__("LesionLab manual", parent)
        self.search = named(QLineEdit(placeholderText="Search the manual"), "Search the manual")
        self.pages = named(QListWidget(), "Pages")
        self.text = sized(named(QTextBrowser(openLinks=False), "Page"), 1.08)
        self.text.document().setDocumentMargin(22)
        self.back_button = button("Back", self._go_back, "arrow-left")
        self.visited: list[str] = []
        for part, pages in manual.contents().items():
            heading = QListWidgetItem(part, self.pages)
            heading.setFlags(Qt.ItemFlag.NoItemFlags)
            font = heading.font()
            font.setBold(True)
            heading.setFont(font)
            for page, title in pages.items():
                QListWidgetItem(f"  {title}", self.pages).setData(ADDRESS, page)
        self.pages.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for each in (self.search, self.pages):
            each.setFixedWidth(self.pages.sizeHintForColumn(0) + 24)
        body = stretching(row(column(self.search, self.pages), self.text), 1)
        self.setLayout(column(body, row(self.back_button, None, self.buttons())))
        self.pages.currentItemChanged.connect(lambda item: self.go_to(item.data(ADDRESS)))
        self.text.anchorClicked.connect(self._follow)
        self.search.textChanged.connect(self._search)
        self.resize(1010, min(760, self.screen().availableSize().height() - 80))

    def go_to(self, address: str) -> None:
        page, _, anchor = address.partition("#")
        page = page or self.visited[-1].partition("#")[0]
        self.visited.append(f"{page}#{anchor}")
        self.back_button.setEnabled(len(self.visited) > 1)
        self._show(manual.read_page(page).html)
        self.text.scrollToAnchor(anchor)
        places = (n for n in range(self.pages.count()) if self.pages.item(n).data(ADDRESS) == page)
        with QSignalBlocker(self.pages):
            self.pages.setCurrentRow(next(places, -1))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.isVisible():
            self.go_to(self.visited.pop())
        super().changeEvent(event)

    def _follow(self, link: QUrl) -> None:
        if link.isRelative():
            self.go_to(link.toString())

    def _go_back(self) -> None:
        del self.visited[-1]
        self.go_to(self.visited.pop())

    def _search(self, words: str) -> None:
        if not words.strip():
            self.go_to(self.visited.pop())
            return
        found = [
            f'<p><a href="{each.address}"><b>{escape(each.title)}</b></a><br>'
            f"{escape(_excerpt(each.text, words.split()[0]))}</p>"
            for each in manual.search(words)
        ]
        self._show("".join(found) or "<p>The manual has nothing with those words.</p>")
        with QSignalBlocker(self.pages):
            self.pages.setCurrentRow(-1)

    def _show(self, html: str) -> None:
        document = self.text.document()
        document.clear()
        document.setDefaultStyleSheet(STYLE.format(current_theme()))
        pictures: dict[str, QImage] = {}
        picture = r'<p><img src="([^"]+)"'
        document.setHtml(re.sub(picture, partial(self._fitted, pictures), html))
        for name, each in pictures.items():
            document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), each)
        self.text.verticalScrollBar().setValue(0)

    def _fitted(self, pictures: dict[str, QImage], found: re.Match[str]) -> str:
        """Scaled here, since the text's own scaling is coarse."""
        picture, ratio = QImage(manual.manual_folder() / found[1]), self.devicePixelRatioF()
        width = min(picture.width(), PICTURE_WIDTH)
        smoothly = Qt.TransformationMode.SmoothTransformation
        pictures[found[1]] = scaled = picture.scaledToWidth(round(width * ratio), smoothly)
        scaled.setDevicePixelRatio(ratio)
        height = round(scaled.height() / ratio)
        return (
            f'<p style="line-height: 100%"><img src="{found[1]}" width="{width}" height="{height}"'
        )


def _excerpt(text: str, word: str) -> str:
    start = max(0, text.casefold().find(word.casefold()) - EXCERPT // 3)
    words = text[start : start + EXCERPT].split()
    return ("… " if start else "") + " ".join(words[bool(start) : -1] or words) + " …"


def open_manual(window: QWidget, address: str = FIRST_PAGE) -> None:
    """It blocks nothing, so that its steps can be followed in the window."""
    dialog = next(iter(window.findChildren(ManualDialog)), None)
    if dialog is None:
        dialog = ManualDialog(window)
        dialog.show()
        dialog.go_to(address)
    dialog.raise_()
    dialog.activateWindow()
