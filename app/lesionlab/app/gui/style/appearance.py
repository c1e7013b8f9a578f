"""Icons, swatches, and arrays as Qt's images."""

from functools import cache

from PySide6.QtGui import QColor, QIcon, QImage, QPainter, QPixmap

from lesionlab.app.gui.style.glyphs import Glyph
from lesionlab.app.gui.style.theme import INK
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.overlay import Colour
from lesionlab.core.states import State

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
    State.CONFLICT: ("account-multiple-remove", ORANGE),
}


def icon(name: str, colour: str | None = None) -> QIcon:
    return QIcon(Glyph(name, QColor(colour) if colour else INK, QColor(GREY)))


def state_icon(state: State) -> QIcon:
    return quick_icon(*STATE_ICONS[state])


@cache
def quick_icon(name: str, colour: str) -> QIcon:
    """Drawn once, for what is painted at every image."""
    made = QIcon()
    for side in (16, 20, 32, 40):
        for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
            made.addPixmap(icon(name, colour).pixmap(side), mode)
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
