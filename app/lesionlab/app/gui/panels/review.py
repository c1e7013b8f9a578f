"""The current image's state, the four decisions, and its note."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from lesionlab.app.gui.desk.assistant import Assistant
from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.widgets import TextField, column, row, text_label
from lesionlab.core.review import Origin, State

UNSURE_BELOW = 0.9


class ReviewPanel(QWidget):
    def __init__(self, desk: Desk, assistant: Assistant, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._desk, self._assistant = desk, assistant
        self.state, self.details = text_label(bold=True, wrap=False), text_label()
        self.details.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.details.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note = TextField("Note")
        self.note.textEdited.connect(self._save_note)
        accept, *others = (
            _button(actions[name]) for name in ("Accept", "No lesion", "Flag", "Exclude")
        )
        actions["Accept"].setIconText("Accept (Enter)")
        layout = column(self.state, self.details, accept, row(*others), self.note)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        for changed in (desk.shown, desk.changed, assistant.answered):
            changed.connect(self._refresh)
        desk.shown.connect(self._show_note)
        desk.saver.entry_read.connect(self._refresh)

    def _refresh(self) -> None:
        image, entry = self._desk.image, self._desk.entry
        if image is None or entry is None:
            self.state.setText("Cannot be opened" if self._desk.problem else "")
            self.details.clear()
            return
        status, draft = image.document.status, image.document.draft
        title, lines = status.state.capitalize(), []
        if image.stale:
            title, lines = "The file has changed", ["Check that the mask still fits, then accept."]
        elif status.origin is None:
            problem = self._assistant.problem
            title, lines = ("No draft", [problem]) if problem else ("Drafting…", [])
        elif status.origin == Origin.IMPORTED:
            lines.append("The mask was imported.")
        elif draft and status.state == State.DRAFT:
            confidence = draft.prediction.confidence
            if draft.prediction.is_unlikely:
                title = "Draft: a lesion is unlikely"
                lines.append("Press N if there is none, or Y to take the dashed outline.")
            elif (draft.prediction.logits > 0).any():
                title += ": look closely" * (confidence < UNSURE_BELOW)
                lines.append(f"By {draft.model_name}, confidence {confidence:.0%}.")
            else:
                title, lines = "Draft: nothing found", ["Click a missed lesion, or press N."]
        elif draft:
            changed = f", changed by {entry.changed:.1%}" if entry.changed else ""
            lines.append(f"Drafted by {draft.model_name}{changed}.")
        if entry.reviewer and status.state not in (State.DRAFT, State.UNSEEN):
            spent = f", {entry.seconds_spent:.0f} s" if entry.seconds_spent >= 1 else ""
            lines.append(f"Reviewer {entry.reviewer}{spent}.")
        self.state.setText(title)
        self.details.setText("\n".join(lines))

    def _show_note(self) -> None:
        entry = self._desk.entry
        self.note.setEnabled(entry is not None)
        if self.note.text() != (note := entry.note if entry else ""):
            self.note.setText(note)

    def _save_note(self, note: str) -> None:
        if entry := self._desk.entry:
            self._desk.catalogue.update(entry._replace(note=note))
            write = partial(self._desk.study.set_note, entry.id, note)
            self._desk.saver.write(write, entry.id, key=("note", entry.id))


def _button(action: QAction) -> QToolButton:
    made = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setDefaultAction(action)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    made.setMinimumHeight(30)
    return made
