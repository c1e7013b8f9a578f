"""The current image's state, the four decisions, and its note."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import TextField, button, column, row, text_label
from lesionlab.core.states import Origin, State
from lesionlab.core.study.records import ImageRecord

UNSURE_BELOW = 0.9


class DecisionsPanel(QWidget):
    compare_wanted = Signal(str)

    def __init__(
        self, session: Session, assistant: Assistant, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._session, self._assistant = session, assistant
        self.state, self.details = text_label(bold=True, wrap=False), text_label()
        self.details.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.details.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note = TextField("Note")
        self.note.textEdited.connect(self._save_note)
        self._note_seen = ""
        self.compare_button = button(
            "Compare and choose…", lambda: self.compare_wanted.emit(session.current_name), "compare"
        )
        accept, *others = (
            _button(actions[name]) for name in ("accept", "no_lesion", "flag", "exclude")
        )
        actions["accept"].setIconText("Accept (Enter)")
        layout = column(
            self.state, self.details, self.compare_button, accept, row(*others), self.note
        )
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        for changed in (session.shown, session.changed, assistant.answered):
            changed.connect(self._refresh)
        session.shown.connect(self._show_note)
        session.record_changed.connect(self._refresh)
        session.record_changed.connect(self._follow_note)
        session.colleagues_changed.connect(self._refresh)

    def _refresh(self) -> None:
        image, record = self._session.image, self._session.record
        self.compare_button.setVisible(bool(record and record.conflicts))
        if image is None or record is None:
            self.state.setText("Cannot be opened" if self._session.problem else "")
            self.details.clear()
            return
        status, draft = image.document.status, image.document.draft
        title, lines = status.state.capitalize(), []
        if record.conflicts:
            title, lines = (
                "In conflict",
                ["People changed this image without seeing each other's work."],
            )
        elif record.is_replaced and status.is_open_to_drafts:
            title = "The file has changed"
            lines = ["It is another picture now. The earlier one's mask is under History."]
        elif status.origin is None and not self._assistant.drafts.is_allowed(record.name):
            title, advice = self._undrafted(record)
            title, lines = (
                title if status.state == State.UNSEEN else status.state.capitalize(),
                [advice],
            )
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
                if confidence < UNSURE_BELOW:
                    title += ": look closely"
                learned = " and recent decisions" if draft.learned_from else ""
                lines.append(f"By {draft.model_name}{learned}, confidence {confidence:.0%}.")
            else:
                title, lines = "Draft: nothing found", ["Click a missed lesion, or press N."]
        elif draft and record.model_name:
            changed = f", changed by {record.changed:.1%}" if record.changed else ""
            lines.append(f"Drafted by {draft.model_name}{changed}.")
        if record.is_waiting and self._session.review.is_blinded:
            lines.append("It needs no reading from you.")
        if status.aside == State.EXCLUDED and not record.note:
            lines.append("Its note (T) is the reason in the tables.")
        if record.reviewer and status.state not in (State.DRAFT, State.UNSEEN):
            spent = f", {record.seconds_spent:.0f} s" if record.seconds_spent >= 1 else ""
            lines.append(f"Reviewer {record.reviewer}{spent}.")
        colleagues = self._session.review.colleagues
        lines += [
            f"{each.name} is on this image too." for each in colleagues if each.image == record.name
        ]
        self.state.setText(title)
        self.details.setText("\n".join(lines))

    def _undrafted(self, record: ImageRecord) -> tuple[str, str]:
        if self._session.review.is_blinded or not (record.readings or record.is_waiting):
            return "Not read yet", "Outline each lesion, or press N if there is none."
        if record.is_waiting:
            return "Awaiting readers", "It does not have all its readings yet."
        return "To adjudicate", "Take a reading or the consensus by its key. You can then edit it."

    def _show_note(self) -> None:
        record = self._session.record
        self.note.setEnabled(record is not None)
        self._note_seen = record.note if record else ""
        if self.note.text() != self._note_seen:
            self.note.setText(self._note_seen)

    def _follow_note(self) -> None:
        """A colleague's note never appears under the cursor."""
        if not self.note.hasFocus():
            self._show_note()

    def _save_note(self, note: str) -> None:
        if name := self._session.current_name:
            self._session.review.set_note(name, note, self._note_seen)
            self._session.show_at_once([name])


def _button(action: QAction) -> QToolButton:
    made = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    made.setDefaultAction(action)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    made.setMinimumHeight(30)
    return made
