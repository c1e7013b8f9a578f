"""Icons from the Material Design font that QtAwesome installs.

QtAwesome itself is not imported: it loads all of Qt's classes, a quarter of our start-up time.
"""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QIconEngine, QPainter, QPixmap

FONT = "materialdesignicons6-webfont"


@cache
def _font() -> tuple[str, dict[str, str]]:
    """Its family, and the code of each glyph by name."""
    package = find_spec("qtawesome")
    assert package and package.submodule_search_locations
    folder = Path(next(iter(package.submodule_search_locations)), "fonts")
    loaded = QFontDatabase.addApplicationFont(str(next(folder.glob(f"{FONT}*.ttf"))))
    codes = json.loads(next(folder.glob(f"{FONT}*.json")).read_bytes())
    return QFontDatabase.applicationFontFamilies(loaded)[0], codes


class Glyph(QIconEngine):
    """Drawn at each use, so it is sharp at any scale and follows changes to `ink`."""

    def __init__(self, name: str, ink: QColor, disabled_ink: QColor) -> None:
        super().__init__()
        self._name, self._inks = name, (ink, disabled_ink)

    def clone(self) -> "Glyph":
        return Glyph(self._name, *self._inks)

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        family, codes = _font()
        font = QFont(family)
        font.setPixelSize(max(1, round(0.875 * rect.height())))
        font.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
        painter.save()
        painter.setFont(font)
        painter.setPen(self._inks[mode == QIcon.Mode.Disabled])
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, chr(int(codes[self._name], 16)))
        painter.restore()

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        made = QPixmap(size)
        made.fill(Qt.GlobalColor.transparent)
        with QPainter(made) as painter:
            self.paint(painter, made.rect(), mode, state)
        return made
