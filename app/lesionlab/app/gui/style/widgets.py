"""Small parts that panels and dialogs share. Users' text is always shown as plain text."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, cast

from PySide6.QtCore import QEvent, QRectF, Qt, QUrl, Signal
from PySide6.QtGui import QAction, QColor, QDesktopServices, QIcon, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QInputDialog,
    QLabel,
    QLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from lesionlab.app.gui.style.appearance import GREEN, icon

Widget = TypeVar("Widget", bound=QWidget)
Part = QWidget | QLayout | None  # None stretches
MAX_SUMMARY_LINES = 8


def about(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    minutes = round(seconds / 60)
    return f"about {minutes} min" if minutes < 90 else f"about {minutes / 60:.1f} h"


def named(widget: Widget, name: str) -> Widget:
    """For screen readers."""
    widget.setAccessibleName(name)
    return widget


def styled(widget: Widget, role: str) -> Widget:
    """The roles are those of resources/style/window.qss."""
    widget.setProperty("role", role)
    return widget


def sized(widget: Widget, scale: float) -> Widget:
    """Its text, against the system's size, which a user may have raised."""
    font = widget.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    widget.setFont(font)
    return widget


def text_label(text: str = "", *, bold: bool = False, wrap: bool = True) -> QLabel:
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    font = label.font()
    font.setBold(bold)
    label.setFont(font)
    return label


def muted_label(text: str = "", *, wrap: bool = True) -> QLabel:
    return styled(text_label(text, wrap=wrap), "muted")


def title_label(text: str = "", scale: float = 1.15) -> QLabel:
    return sized(text_label(text, bold=True), scale)


def card(layout: QLayout, role: str = "card") -> QFrame:
    frame = styled(QFrame(), role)
    layout.setContentsMargins(12, 10, 12, 12)
    frame.setLayout(layout)
    return frame


class IconLabel(QWidget):
    def __init__(self, side: int, shown: QIcon | None = None) -> None:
        super().__init__()
        self._icon = shown or QIcon()
        self.setFixedSize(side, side)

    def show_icon(self, shown: QIcon) -> None:
        if shown is not self._icon:
            self._icon = shown
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._icon.paint(painter, self.rect())


class ThinProgress(QWidget):
    """Qt's own bar paints the window at once at each change, which would delay the next image."""

    def __init__(self) -> None:
        super().__init__()
        self.share = 0.0
        self.setFixedHeight(6)

    def show_share(self, share: float) -> None:
        if share != self.share:
            self.share = share
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_progress(painter, QRectF(self.rect()), self.share)


def draw_progress(painter: QPainter, bar: QRectF, share: float) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    for colour, part in ((QApplication.palette().mid().color(), 1), (QColor(GREEN), share)):
        painter.setBrush(colour)
        painter.drawRoundedRect(bar.adjusted(0, 0, (part - 1) * bar.width(), 0), 3, 3)


def tab_focused(widget: Widget) -> Widget:
    """Tab reaches it, but a click on it leaves the keys with the canvas."""
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


def button(text: str, clicked: Callable[[], object], icon_name: str | None = None) -> QPushButton:
    made = tab_focused(QPushButton(text, autoDefault=False))
    made.clicked.connect(lambda: clicked())
    if icon_name:
        made.setIcon(icon(icon_name))
    return made


def primary_button(
    text: str, clicked: Callable[[], object], icon_name: str | None = None
) -> QPushButton:
    made = styled(button(text, clicked), "primary")
    if icon_name:
        made.setIcon(icon(icon_name, "white"))
    return made


def action_button(action: QAction, role: str = "compact", text: str = "") -> QPushButton:
    """A button for one of the menus' actions, which is usable whenever that is."""
    made = styled(button(text or action.text(), action.trigger), role)
    made.setToolTip(action.toolTip())
    made.setEnabled(action.isEnabled())
    action.enabledChanged.connect(made.setEnabled)
    if role != "primary":
        made.setIcon(action.icon())
    return made


def tick_box(text: str, *, ticked: bool) -> QCheckBox:
    made = tab_focused(QCheckBox(text))
    made.setChecked(ticked)
    return made


def slider(name: str, low: int, high: int, value: int) -> QSlider:
    made = named(QSlider(Qt.Orientation.Horizontal), name)
    made.setRange(low, high)
    made.setValue(value)
    return tab_focused(made)


def choice(name: str, items: list[str]) -> QComboBox:
    made = tab_focused(named(QComboBox(), name))
    made.addItems(items)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return made


def row(*parts: Part) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts)


def column(*parts: Part) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts)


def form(*fields: QWidget) -> QFormLayout:
    """Each beside its accessible name."""
    layout = QFormLayout()
    for each in fields:
        add_to_form(layout, text_label(each.accessibleName(), wrap=False), each)
    return layout


def add_to_form(layout: QFormLayout, caption: QLabel, field: QWidget) -> None:
    """The caption is level with the field's first line, where Qt would put it higher."""
    field.ensurePolished()
    line = caption.fontMetrics().height()
    caption.setContentsMargins(0, (min(field.sizeHint().height(), line + 12) - line) // 2, 0, 0)
    caption.setIndent(0)
    caption.setAlignment(Qt.AlignmentFlag.AlignTop)
    layout.addRow(caption, field)


def stretching(layout: QBoxLayout, place: int) -> QBoxLayout:
    """The part at that place takes all the room that is left."""
    layout.setStretch(place, 1)
    return layout


def _filled(layout: QBoxLayout, parts: tuple[Part, ...]) -> QBoxLayout:
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout


class TextField(QLineEdit):
    """Enter and Escape end the typing. They do not reach the window, where Enter accepts."""

    finished = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(placeholderText=name)
        named(self, name)

    def event(self, event: QEvent) -> bool:
        ending = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)
        is_key = event.type() in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress)
        if is_key and cast(QKeyEvent, event).key() in ending:
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self.finished.emit()
            return True
        return super().event(event)


def message_box(parent: QWidget | None, text: str) -> QMessageBox:
    box = QMessageBox(parent)
    box.setWindowTitle("LesionLab")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    return box


def tell(parent: QWidget | None, *lines: str) -> None:
    _told(parent, lines).open()


def _told(parent: QWidget | None, lines: Sequence[str]) -> QMessageBox:
    box = message_box(parent, "\n\n".join(lines[:MAX_SUMMARY_LINES]))
    if len(lines) > MAX_SUMMARY_LINES:
        box.setDetailedText("\n".join(lines))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def tell_and_offer_folder(parent: QWidget | None, folder: Path, *lines: str) -> None:
    box = _told(parent, lines)
    close = box.addButton(QMessageBox.StandardButton.Close)
    opener = box.addButton("Open the folder", QMessageBox.ButtonRole.AcceptRole)
    opener.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(folder.absolute())))
    box.setDefaultButton(opener)
    box.setEscapeButton(close)
    box.open()


def confirm(parent: QWidget, question: str, action: str) -> bool:
    box = message_box(parent, question)
    yes = box.addButton(action, QMessageBox.ButtonRole.DestructiveRole)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    return box.clickedButton() is yes


def ask_text(parent: QWidget, question: str, text: str, answered: Callable[[str], object]) -> None:
    dialog = QInputDialog(parent)
    dialog.setWindowTitle("LesionLab")
    dialog.setLabelText(question)
    dialog.setTextValue(text)
    dialog.textValueSelected.connect(lambda typed: typed.strip() and answered(typed.strip()))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()
