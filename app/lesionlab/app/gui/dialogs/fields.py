"""Study > Fields, and Study > Fill fields from a table."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QWidget,
)

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.dialogs.paths import PathField
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import (
    button,
    choice,
    column,
    form,
    named,
    row,
    tell,
    text_label,
)
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import MAX_NAME, READY_SETS, Field, FieldType, Scope, with_ready_set

ADVICE = (
    "Fields hold what you record about each lesion or image. People fill them; the model never "
    "does. They are the same for everyone in the study."
)
TABLE_ADVICE = (
    "Choose a CSV table with a column called image, and a column named like each field. For "
    "images with several lesions, a column called lesion gives their numbers."
)


class FieldsDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Fields", parent)
        self._setup = session.review.setup
        self._seen, self._fields = self._setup.fields, list(self._setup.fields)
        self.list = named(QListWidget(), "Fields")
        self.name = named(QLineEdit(maxLength=MAX_NAME), "Name")
        self.scope = choice("For", [f"each {each}" for each in Scope])
        self.type = choice("Kind", list(FieldType))
        self.choices = named(QPlainTextEdit(tabChangesFocus=True), "Choices")
        self.choices.setPlaceholderText("One on each line")
        self.unit = named(QLineEdit(maxLength=20), "Unit")
        self.required = QCheckBox("Required before an image is accepted")
        self.set_buttons = {
            name: button(f"Add the {name} set", partial(self._add_set, name)) for name in READY_SETS
        }
        self.new_button = button("New", self._add, "plus")
        self.remove_button = button("Remove", self._remove)
        self.remove_button.setToolTip("Its values are kept, and return if it is added again")
        self._details = QWidget()
        self._form = form(self.name, self.scope, self.type, self.choices, self.unit)
        self._details.setLayout(self._form)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.addRow(self.required)
        changing = row(self.new_button, self.remove_button, button("Move up", self._move_up))
        self.setLayout(
            column(
                text_label(ADVICE),
                row(*self.set_buttons.values(), None),
                row(column(self.list, changing), self._details),
                self.buttons("Save"),
            )
        )
        self.list.currentRowChanged.connect(self._show)
        for changed in (
            *(self.name.textChanged, self.unit.textChanged, self.choices.textChanged),
            *(self.scope.currentIndexChanged, self.type.currentIndexChanged, self.required.toggled),
        ):
            changed.connect(self._edited)
        self._is_showing = False
        self._list(0)
        self.resize(680, 460)

    def accept(self) -> None:
        try:
            self._setup.set_fields(self._fields, self._seen)
        except LesionLabError as error:
            tell(self, str(error))
        else:
            super().accept()

    def _add_set(self, name: str) -> None:
        count, self._fields = len(self._fields), with_ready_set(self._fields, name)
        self._list(count)

    def _add(self) -> None:
        self._fields.append(Field("", Scope.LESION, FieldType.CHOICE))
        self._list(len(self._fields) - 1)
        self.name.setFocus()

    def _remove(self) -> None:
        if (place := self.list.currentRow()) >= 0:
            del self._fields[place]
            self._list(place)

    def _move_up(self) -> None:
        if (place := self.list.currentRow()) > 0:
            self._fields.insert(place - 1, self._fields.pop(place))
            self._list(place - 1)

    def _list(self, chosen: int) -> None:
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems(list(map(_caption, self._fields)))
            self.list.setCurrentRow(min(chosen, len(self._fields) - 1))
        self._show(self.list.currentRow())

    def _show(self, place: int) -> None:
        self._details.setEnabled(place >= 0)
        field = self._fields[place] if place >= 0 else Field("", Scope.LESION, FieldType.CHOICE)
        self._is_showing = True
        self.name.setText(field.name)
        self.scope.setCurrentIndex(list(Scope).index(field.scope))
        self.type.setCurrentText(field.type)
        self.choices.setPlainText("\n".join(field.choices))
        self.unit.setText(field.unit)
        self.required.setChecked(field.required)
        self._is_showing = False
        # Values that have been given would change their meaning.
        for fixed in (self.scope, self.type, self.unit):
            fixed.setEnabled(not field.id)
        self._show_rows(field)

    def _show_rows(self, field: Field) -> None:
        self._form.setRowVisible(self.choices, field.type == FieldType.CHOICE)
        self._form.setRowVisible(self.unit, field.type == FieldType.NUMBER)

    def _edited(self) -> None:
        if self._is_showing or (place := self.list.currentRow()) < 0:
            return
        kind = FieldType(self.type.currentText())
        lines = (" ".join(each.split()) for each in self.choices.toPlainText().splitlines())
        self._fields[place] = field = replace(
            self._fields[place],
            name=" ".join(self.name.text().split()),
            scope=list(Scope)[self.scope.currentIndex()],
            type=kind,
            choices=tuple(filter(None, lines)) if kind == FieldType.CHOICE else (),
            unit=self.unit.text().strip() if kind == FieldType.NUMBER else "",
            required=self.required.isChecked(),
        )
        self.list.item(place).setText(_caption(field))
        self._show_rows(field)


def _caption(field: Field) -> str:
    return f"{field.title or '(no name)'}{' *' if field.required else ''}, for each {field.scope}"


class FieldTableDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Fill fields from a table", parent)
        self._session, self._owner = session, parent
        self.table = PathField("Table")
        self.replace = QCheckBox("Replace values that differ from the table's")
        own = "You are reading blinded, so it fills your own readings."
        self.setLayout(
            column(
                text_label(f"{TABLE_ADVICE} {own if session.review.is_blinded else ''}"),
                self.table.with_buttons({"Choose…": self._browse}),
                self.replace,
                self.buttons("Fill"),
            )
        )

    def accept(self) -> None:
        if not self.table.text().strip():
            tell(self, "Choose the table first.")
            return
        session, owner = self._session, self._owner
        fill = session.review.transfers.fill_fields
        work = partial(fill, self.table.path, replace=self.replace.isChecked())
        session.flush()
        super().accept()
        run_with_progress(
            owner, "Reading the table", work, lambda done: tell(owner, *done.lines), session.reload
        )

    def _browse(self) -> str:
        start = str(self._session.review.folder)
        return QFileDialog.getOpenFileName(self, "Table", start, "Tables (*.csv *.tsv *.txt)")[0]
