"""The verdict on the latest fine-tuned model, which goes on growing with the review."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.dialogs.page import PageDialog
from lesionlab.app.gui.jobs.finetuning import FineTuning
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.appearance import GREEN, GREY, ORANGE, quick_icon
from lesionlab.app.gui.style.widgets import (
    IconLabel,
    button,
    card,
    column,
    muted_label,
    primary_button,
    row,
    stretching,
    text_label,
)
from lesionlab.core.finetuning.verdict import (
    Outcome,
    Verdict,
    Votes,
    read_verdict,
    with_votes,
    write_verdict,
)
from lesionlab.core.models.library import Model, list_models

HEADLINES: dict[Outcome, tuple[str, str, str]] = {
    "better": ("The new model is better", "check-circle", GREEN),
    "worse": ("The new model is worse", "alert-circle", ORANGE),
    "no clear difference": ("No clear difference yet", "scale-balance", GREY),
    "too few": ("Too early to tell", "timer-sand", GREY),
    "not learned": ("The new model has not learned", "alert-circle", ORANGE),
}


class VerdictPanel(QWidget):
    def __init__(self, session: Session, assistant: Assistant, other_folders: list[Path]) -> None:
        super().__init__()
        self._session, self._assistant, self._other_folders = session, assistant, other_folders
        self.job = FineTuning(self)
        self._model: Model | None = None
        self._verdict: Verdict | None = None
        self._asked_at = 0  # reviewed images
        self.headline, self._icon = text_label(bold=True), IconLabel(20)
        self.text, self.next_step, self.notes = muted_label(), text_label(), muted_label()
        self.use_button = primary_button("Use the new model", self._use)
        self.blind_button = primary_button("Compare blind…", self._compare_blind)
        self.report_button = button("Details…", self._show_report)
        self.use_anyway_button = button("Use it anyway", self._use)
        parts = column(
            stretching(row(self._icon, self.headline), 1),
            *(self.text, self.next_step, self.use_button, self.blind_button),
            row(self.report_button, self.use_anyway_button),
            self.notes,
        )
        layout = column(card(parts))
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)
        self.job.succeeded.connect(self._judged_again)
        assistant.model_changed.connect(self._refresh)
        session.viewpoint_changed.connect(self._refresh)
        session.saving_changed.connect(self._judge_again_if_due)
        session.worker.submit(self._latest_of_this_study, self._found, priority=9)
        self._refresh()

    def show_model(self, model: Model | None) -> Verdict | None:
        self.job.cancel()
        self._model, self._verdict = model, read_verdict(model.folder) if model else None
        self._refresh()
        return self._verdict

    def _latest_of_this_study(self) -> Model | None:
        own = (each for each in reversed(list_models()) if not each.is_bundled)
        return next(filter(self._session.review.has_report, own), None)

    def _found(self, model: Model | None) -> None:
        if self._model is None:
            self.show_model(model)

    def _refresh(self) -> None:
        model, verdict = self._model, self._verdict
        is_shown = (
            bool(model and verdict and model.folder.exists())
            and not self._session.review.is_blinded
        )
        self.setVisible(is_shown)
        if model and verdict and is_shown:
            is_used = model.manifest.id == self._assistant.model.manifest.id
            headline, *picture = HEADLINES[verdict.outcome]
            self.headline.setText(headline)
            self._icon.show_icon(quick_icon(*picture))
            self.text.setText(f"{model.manifest.name}: {_reason(verdict)}")
            self.next_step.setText("It is in use." if is_used else f"Next: {verdict.next_step}")
            self.notes.setText("\n\n".join(verdict.notes))
            self.notes.setVisible(bool(verdict.notes))
            self.use_button.setVisible(verdict.recommended and not is_used)
            self.use_anyway_button.setVisible(not (verdict.recommended or is_used))
            self.blind_button.setVisible(verdict.is_undecided and verdict.blind is None)

    def _judge_again_if_due(self) -> None:
        model, verdict, session = self._model, self._verdict, self._session
        reviewed = session.listing.tally["reviewed"]
        if not (model and verdict and verdict.is_due(reviewed) and session.review.writes.is_saved):
            return
        if session.review.is_blinded:
            return
        # A check that fails is not tried again at every image.
        if not self.job.is_running and reviewed > 1.2 * self._asked_at:
            self._asked_at = reviewed
            self.job.judge_again([session.review.folder, *self._other_folders], model)

    def _judged_again(self, model: Model) -> None:
        self._asked_at = 0
        if (verdict := self.show_model(model)) and not verdict.is_undecided:
            self._session.message.emit(verdict.sentence)

    def _use(self) -> None:
        if self._model:
            self._assistant.use(self._model)

    def _compare_blind(self) -> None:
        from lesionlab.app.gui.dialogs.blind_comparison import compare_blind

        if self._model:
            compare_blind(self._session, self._model, partial(self._voted, self._model), self)

    def _voted(self, model: Model, votes: Votes) -> None:
        if verdict := self.show_model(model):
            write_verdict(model.folder, with_votes(verdict, votes))
            self.show_model(model)

    def _show_report(self) -> None:
        if self._model:
            self._session.worker.submit(
                partial(self._session.review.read_report, self._model),
                lambda html: PageDialog("Fine-tuning", html, self).open(),
                self._session.message.emit,
            )


def _reason(verdict: Verdict) -> str:
    """The verdict's sentence, less the opening that the headline has said."""
    return verdict.sentence.partition(": ")[2] or verdict.sentence
