"""A path that can be typed or browsed for."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QBoxLayout, QLineEdit

from lesionlab.app.gui.style.widgets import button, named, row


class PathField(QLineEdit):
    def __init__(self, name: str, path: str = "") -> None:
        super().__init__(path)
        named(self, name)
        self.setMinimumWidth(340)

    @property
    def path(self) -> Path:
        return Path(self.text().strip()).expanduser()

    def with_buttons(self, browsers: dict[str, Callable[[], str]]) -> QBoxLayout:
        def browse(choose: Callable[[], str]) -> Callable[[], None]:
            return lambda: self.setText(choose() or self.text())

        return row(self, *(button(text, browse(choose)) for text, choose in browsers.items()))
