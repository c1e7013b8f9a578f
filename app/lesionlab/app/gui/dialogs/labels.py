"""Recolouring, merging and deleting a label."""

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.session.labels import LabelChoice
from lesionlab.app.gui.style.appearance import swatch
from lesionlab.app.gui.style.widgets import choice, column, text_label


class MergeLabelDialog(Dialog):
    """Deleting a label is merging it, so that no outline is lost with it."""

    def __init__(self, labels: LabelChoice, parent: QWidget) -> None:
        super().__init__("Delete or merge the label", parent)
        self._labels, self._value = labels, labels.active
        self.into = choice("The label that takes its place", [])
        for value, name in labels.names.items():
            if value != self._value:
                self.into.addItem(swatch(labels.colours[value]), name, value)
        advice = text_label(
            f"The label {labels.names[self._value]} will be removed from the study, for everyone. "
            "This cannot be undone. No outline is lost. Its lesions will get this label:"
        )
        self.setLayout(column(advice, self.into, self.buttons("Remove the label", "danger")))
        self.setMinimumWidth(420)

    def accept(self) -> None:
        self._labels.merge(self._value, self.into.currentData())
        super().accept()


def ask_for_colour(labels: LabelChoice, parent: QWidget) -> None:
    value = labels.active
    dialog = QColorDialog(QColor(*labels.colours[value]), parent)
    dialog.colorSelected.connect(lambda c: labels.recolour(value, (c.red(), c.green(), c.blue())))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
