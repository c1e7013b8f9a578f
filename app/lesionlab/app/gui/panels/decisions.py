"""The current image's state, the four decisions, and its note."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QIcon
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.panels.state_words import describe_state, record_on_screen
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.appearance import icon
from lesionlab.app.gui.style.doubt import record_icon
from lesionlab.app.gui.style.widgets import (
    IconLabel,
    TextField,
    action_button,
    column,
    muted_label,
    primary_button,
    row,
    sized,
    stretching,
    title_label,
)


class DecisionsPanel(QWidget):
    compare_wanted = Signal(str)

    def __init__(
        self, session: Session, assistant: Assistant, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._session, self._assistant = session, assistant
        self.state, self.details, self._icon = title_label(), muted_label(), IconLabel(20)
        self.state.setWordWrap(False)
        self.details.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.details.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note = TextField("Note")
        self.note.setPlaceholderText("Note (T)")
        self.note.textEdited.connect(self._save_note)
        self._note_seen = ""
        self.compare_button = primary_button(
            "Compare and choose…", lambda: self.compare_wanted.emit(session.current_name), "compare"
        )
        self.accept_button = sized(
            action_button(actions["accept"], "primary", "Accept (Enter)"), 1.1
        )
        self.accept_button.setIcon(icon("check-bold", "white"))
        for each in (self.accept_button, sized(self.compare_button, 1.1)):
            each.setMinimumHeight(38)
        others = row(*(action_button(actions[name]) for name in ("no_lesion", "flag", "exclude")))
        heading = stretching(row(self._icon, self.state), 1)
        layout = column(
            heading, self.details, self.compare_button, self.accept_button, others, self.note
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
        record = self._session.record
        in_conflict = bool(record and record.conflicts)
        self.compare_button.setVisible(in_conflict)
        self.accept_button.setVisible(not in_conflict)
        title, lines = describe_state(self._session, self._assistant)
        shown = record_on_screen(self._session)
        self._icon.show_icon(record_icon(shown) if shown else QIcon())
        self.state.setText(title)
        self.details.setText("\n".join(lines))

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
