"""Icons and the light or dark theme."""

from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QImage, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.preferences import settings
from lesionlab.app.gui.style.glyphs import Glyph
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.overlay import Colour
from lesionlab.core.states import State

THEMES = {
    "System": Qt.ColorScheme.Unknown,
    "Light": Qt.ColorScheme.Light,
    "Dark": Qt.ColorScheme.Dark,
}
GREY, BLUE, GREEN, ORANGE = "#8a8a8a", "#3d8fe0", "#1fa578", "#e08a00"
BACKDROP = QColor(32, 32, 34)  # the same in both themes, so that colours are judged alike
_INK = QColor("black")  # shared by all plain icons, so that changing it repaints them all
DARK_COLOURS = {
    QPalette.ColorRole.Base: "#1e1e20",
    QPalette.ColorRole.PlaceholderText: "#a0a0a0",
    QPalette.ColorRole.Highlight: "#2f74b5",
    QPalette.ColorRole.HighlightedText: "white",
}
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
    State.CONFLICT: ("account-multiple-remove", ORANGE),
}


def icon(name: str, colour: str | None = None) -> QIcon:
    return QIcon(Glyph(name, QColor(colour) if colour else _INK, QColor(GREY)))


def follow_palette() -> None:
    _INK.setRgba(QApplication.palette().windowText().color().rgba())


@cache
def state_icon(state: State) -> QIcon:
    name, colour = STATE_ICONS[state]
    made = QIcon(icon(name, colour).pixmap(32))
    made.addPixmap(icon(name, "white").pixmap(32), QIcon.Mode.Selected)
    return made


def swatch(colour: Colour) -> QIcon:
    """With an edge, or white would not show."""
    square = QPixmap(12, 12)
    square.fill(QColor(GREY))
    with QPainter(square) as painter:
        painter.fillRect(1, 1, 10, 10, QColor(*colour))
    return QIcon(square)


def as_image(pixels: Pixels) -> QImage:
    """Shares the array's memory, so the array must outlive it."""
    height, width = pixels.shape[:2]
    return QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)


def apply_theme(name: str | None = None) -> None:
    if name:
        settings().setValue("theme", name)
    scheme = THEMES.get(str(settings().value("theme")), Qt.ColorScheme.Unknown)
    QGuiApplication.styleHints().setColorScheme(scheme)
    # Plain X11 desktops ignore that request, so a chosen dark theme brings its own palette.
    palette = QPalette()
    if scheme == Qt.ColorScheme.Dark:
        palette = QPalette(QColor(58, 58, 60), QColor(45, 45, 47))
        for role, colour in DARK_COLOURS.items():
            palette.setColor(role, QColor(colour))
    QApplication.setPalette(palette)
