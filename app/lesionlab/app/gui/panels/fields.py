"""The study's fields, for the chosen lesion and for the image. Keys alone can fill them."""

from functools import partial
from typing import cast

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.style.widgets import TextField, add_to_form, named, tab_focused, text_label
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import Field, Scope, Value, as_text, of_scope

DIGIT_KEYS = 9
PLAIN = Qt.KeyboardModifier.KeypadModifier | Qt.KeyboardModifier.ShiftModifier
CHOICE_HINT = "A choice's number or first letters choose it. Enter goes on, Delete empties it."
TYPING_HINT = "Type the value. Enter goes on, and Escape returns to the image."


class _ChoiceBox(QComboBox):
    """While it has the focus, letters and digits are its own and not the window's."""

    chosen = Signal(object)
    finished = Signal()
    escaped = Signal()

    def __init__(self, field: Field) -> None:
        super().__init__()
        tab_focused(named(self, field.name))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMaxVisibleItems(20)
        self._options = self._values = [None, *field.options]
        self._typed = ""
        self.activated.connect(lambda place: self.chosen.emit(self._values[place]))
        self._list()

    def show_value(self, value: Value | None) -> None:
        """One that is no longer among the choices still shows."""
        values = self._options if value in self._options else [*self._options, value]
        if values != self._values:
            self._values = values
            self._list()
        self.setCurrentIndex(values.index(value))

    @property
    def keys(self) -> str:
        numbered = enumerate(self._options[1 : DIGIT_KEYS + 1], 1)
        return "    ".join(f"[{key}] {as_text(value)}" for key, value in numbered)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            self._typed = ""
        if event.type() == QEvent.Type.ShortcutOverride and not (
            cast(QKeyEvent, event).modifiers() & ~PLAIN
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, text = event.key(), event.text()
        if event.isAutoRepeat() and text:
            return
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.finished.emit()
        elif key == Qt.Key.Key_Escape:
            self.escaped.emit()
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._typed = ""
            self.chosen.emit(None)
        elif text.isdecimal() and not self._typed and 0 < int(text) < len(self._options):
            self.chosen.emit(self._options[int(text)])
            self.finished.emit()
        elif text.isprintable() and (text.strip() or (text and self._typed)):
            self._search(self._typed + text.casefold()) or self._search(text.casefold())
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the panel must not change a finding

    def _search(self, typed: str) -> bool:
        texts = [(each, as_text(each).casefold()) for each in self._options[1:]]
        found = [each for each, text in texts if text.startswith(typed)]
        found += [each for each, text in texts if text.endswith(f"-{typed}")]
        found += [each for each, text in texts if typed in text]
        if found:
            self._typed = typed
            self.chosen.emit(found[0])
        return bool(found)

    def _list(self) -> None:
        self.clear()
        self.addItems(list(map(as_text, self._values)))


class _TypedBox(TextField):
    escaped = Signal()

    def __init__(self, field: Field) -> None:
        super().__init__(field.name)
        self.setPlaceholderText(field.unit)

    def show_value(self, value: Value | None) -> None:
        if not self.isModified():
            self.setText(as_text(value))

    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.KeyPress
            and cast(QKeyEvent, event).key() == Qt.Key.Key_Escape
        ):
            self.setModified(False)
            self.escaped.emit()
            return True
        return super().event(event)


class FieldsPanel(QWidget):
    wants_sight = Signal(object)  # one of its boxes, which may be on a hidden tab

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._session = editor, editor.context.session
        self.boxes: dict[Field, _ChoiceBox | _TypedBox] = {}
        self._lesion: int | None = None  # the one whose values are shown
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setVerticalSpacing(3)
        self._session.fields_changed.connect(self._build)
        self._session.leaving.connect(self._keep_typing)
        self._session.deciding.connect(self._keep_typing)
        self._session.field_missing.connect(self.start)
        for changed in (self._session.shown, self._session.changed, editor.lesion_chosen):
            changed.connect(self._refresh)
        editor.context.assistant.answered.connect(self._refresh)
        self._build()

    def start(self, field: Field | None = None, lesion: int | None = None) -> None:
        """Gives the keys to that field, or else to the first one."""
        if not self.boxes:
            self._session.message.emit("The study has no fields yet. Study > Fields adds them.")
        elif document := self._editor.context.document:
            pointed = self._editor.pointed_lesion(document)
            if number := lesion or (pointed and pointed.number):
                self._editor.choose_lesion(number)
            usable = [each for each, box in self.boxes.items() if box.isEnabled()]
            if usable:
                self._focus(field if field in usable else usable[0], is_required=field is not None)

    def _build(self) -> None:
        self._keep_typing()
        self.boxes, self._lesion_heading = {}, None
        while self._form.rowCount():
            self._form.removeRow(0)
        for scope in Scope:
            if fields := of_scope(self._session.review.setup.fields, scope):
                heading = text_label(scope.capitalize(), bold=True)
                self._lesion_heading = heading if scope == Scope.LESION else self._lesion_heading
                self._form.addRow(heading)
            for field in fields:
                caption = text_label(field.title + (" *" if field.required else ""))
                caption.setToolTip("Required" if field.required else "")
                add_to_form(self._form, caption, self._box_for(field))
        self.setVisible(bool(self.boxes))
        self._refresh()

    def _box_for(self, field: Field) -> QWidget:
        box = self.boxes[field] = _ChoiceBox(field) if field.options else _TypedBox(field)
        if isinstance(box, _ChoiceBox):
            box.chosen.connect(partial(self._set, field))
        else:
            box.editingFinished.connect(partial(self._keep, field))
        box.finished.connect(partial(self._go_on, field))
        box.escaped.connect(self._leave)
        return box

    def _refresh(self) -> None:
        if not self.boxes:
            return
        document = self._editor.context.document
        wanted = document.lesions if document and self._lesion_heading else ()
        chosen = (each for each in wanted if each.number == self._editor.selected_lesion)
        lesion = next(chosen, next(iter(wanted), None))
        if (lesion and lesion.number) != self._lesion:
            self._keep_typing()
        self._lesion = lesion.number if lesion else None
        if self._lesion_heading:
            self._lesion_heading.setText(
                f"Lesion {self._lesion}" if lesion else "Lesion (none yet)"
            )
        for field, box in self.boxes.items():
            owner = lesion if field.scope == Scope.LESION else document and document.findings
            with QSignalBlocker(box):
                if owner is None and box.hasFocus():
                    self._editor.context.canvas.setFocus()
                box.setEnabled(owner is not None)
                box.show_value(owner.fields.get(field.id) if owner else None)

    def _set(self, field: Field, value: Value | None) -> None:
        lesion = self._lesion
        self._editor.change(lambda document: document.set_value(field, value, lesion))

    def _keep(self, field: Field) -> bool:
        """Returns False if what is typed cannot be read. It is then dropped, with a message."""
        box = self.boxes.get(field)
        if not (isinstance(box, _TypedBox) and box.isModified()):
            return True
        box.setModified(False)
        try:
            value = field.parse(box.text()) if box.text().strip() else None
        except LesionLabError as error:
            self._session.message.emit(str(error))
            self._refresh()
            return False
        self._set(field, value)
        return True

    def _keep_typing(self) -> None:
        for field in list(self.boxes):
            self._keep(field)

    def _go_on(self, field: Field) -> None:
        """Through each lesion's fields, then the image's, then back to the picture."""
        document = self._editor.context.document
        if not self._keep(field) or document is None:
            return
        fields = list(self.boxes)
        following = next(iter(fields[fields.index(field) + 1 :]), None)
        if field.scope == Scope.LESION and not (following and following.scope == Scope.LESION):
            later = (each.number for each in document.lesions if each.number > (self._lesion or 0))
            if number := next(later, None):
                self._editor.choose_lesion(number)
                following = fields[0]
        if following:
            self._focus(following)
        else:
            self._leave()
            self._session.message.emit("That was the last field. Enter accepts the image.")

    def _focus(self, field: Field, *, is_required: bool = False) -> None:
        box = self.boxes[field]
        self.wants_sight.emit(box)
        box.setFocus(Qt.FocusReason.TabFocusReason)
        hint = box.keys if isinstance(box, _ChoiceBox) else TYPING_HINT
        box.setToolTip(CHOICE_HINT if field.options else TYPING_HINT)
        self._session.message.emit(f"{field.title}{' is required' if is_required else ''}:  {hint}")

    def _leave(self) -> None:
        self._editor.context.canvas.setFocus()
        self._refresh()
