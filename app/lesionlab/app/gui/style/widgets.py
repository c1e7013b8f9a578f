"""Small parts that panels and dialogs share. Users' text is always shown as plain text."""

from collections.abc import Callable
from typing import TypeVar, cast

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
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

from lesionlab.app.gui.style.appearance import icon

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


def text_label(text: str = "", *, bold: bool = False, wrap: bool = True) -> QLabel:
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    font = label.font()
    font.setBold(bold)
    label.setFont(font)
    return label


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
    box = message_box(parent, "\n".join(lines[:MAX_SUMMARY_LINES]))
    if len(lines) > MAX_SUMMARY_LINES:
        box.setDetailedText("\n".join(lines))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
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
