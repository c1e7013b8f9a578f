"""Icons and the light or dark theme."""

from functools import cache

import qtawesome
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QImage, QPixmap

from lesionlab.app.gui.preferences import settings
from lesionlab.core.arrays import Pixels
from lesionlab.core.overlay import colour_of
from lesionlab.core.review import State

THEMES = {
    "System": Qt.ColorScheme.Unknown,
    "Light": Qt.ColorScheme.Light,
    "Dark": Qt.ColorScheme.Dark,
}
GREY, BLUE, GREEN, ORANGE = "#8a8a8a", "#3d8fe0", "#1fa578", "#e08a00"
# Each state has its own shape, so none depends on colour.
STATE_ICONS = {
    State.UNSEEN: ("circle-small", GREY),
    State.DRAFT: ("circle-outline", GREY),
    State.EDITED: ("pencil", BLUE),
    State.ACCEPTED: ("check-circle", GREEN),
    State.CORRECTED: ("checkbox-marked-circle-plus-outline", GREEN),
    State.NO_LESION: ("minus-circle", GREEN),
    State.FLAGGED: ("flag", ORANGE),
    State.EXCLUDED: ("cancel", GREY),
}


def icon(name: str, colour: str | None = None) -> QIcon:
    made: QIcon = qtawesome.icon(f"mdi6.{name}", **({"color": colour} if colour else {}))
    return made


@cache
def state_icon(state: State) -> QIcon:
    return QIcon(icon(*STATE_ICONS[state]).pixmap(32))


def label_icon(value: int) -> QIcon:
    swatch = QPixmap(12, 12)
    swatch.fill(QColor(*colour_of(value)))
    return QIcon(swatch)


def as_image(pixels: Pixels) -> QImage:
    """Shares the array's memory, so the array must outlive it."""
    height, width = pixels.shape[:2]
    return QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)


def apply_theme(name: str | None = None) -> None:
    if name:
        settings().setValue("theme", name)
    scheme = THEMES.get(str(settings().value("theme")), Qt.ColorScheme.Unknown)
    QGuiApplication.styleHints().setColorScheme(scheme)
