"""Choosing the model, and fine-tuning it."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFileDialog, QWidget

from lesionlab.app.gui.jobs.finetuning import FineTuning
from lesionlab.app.gui.panels.curve import Curve
from lesionlab.app.gui.panels.device import DevicePanel
from lesionlab.app.gui.panels.learning import LearningPanel
from lesionlab.app.gui.panels.verdict import VerdictPanel
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import (
    about,
    button,
    choice,
    column,
    muted_label,
    row,
    stretching,
    tab_focused,
    text_label,
)
from lesionlab.core.finetuning.material import how_many_more
from lesionlab.core.models.library import Model, list_models
from lesionlab.core.training.progress import Progress

INVITATION = "Fine-tuning makes a new model from your reviewed masks."


class ModelPanel(QWidget):
    def __init__(self, session: Session, assistant: Assistant) -> None:
        super().__init__()
        self._session, self._assistant, self.job = session, assistant, FineTuning(self)
        self._models: list[Model] = []
        self._last_message = ""  # stays under the progress, since it may say why a card is not used
        self.other_folders: list[Path] = []
        self.model = choice("Model", [])
        self.back_button = button("Go back to the earlier model", self._go_back, "undo")
        self.start_button = button("Fine-tune", self.start, "school")
        self.cancel_button = button("Stop fine-tuning", self.job.cancel)
        self.thorough = tab_focused(QCheckBox("Thorough"))
        self.thorough.setToolTip("Trains more of the model, and takes much longer")
        self.folders_button = button("Also learn from a folder…", self._add_folder)
        self.curve, self.status = (
            Curve(),
            muted_label(INVITATION),
        )
        self.verdict = VerdictPanel(session, assistant, self.other_folders)
        self.device, self.learning = (
            DevicePanel(assistant),
            LearningPanel(session, assistant.drafts),
        )
        self.setLayout(
            column(
                self.verdict,
                stretching(row(text_label("Drafts by", wrap=False), self.model), 1),
                *(self.back_button, self.learning, self.curve, self.status),
                stretching(row(self.start_button, self.cancel_button, self.thorough), 0),
                self.folders_button,
                None,
                self.device,
            )
        )
        self.model.activated.connect(lambda place: assistant.use(self._models[place]))
        assistant.model_changed.connect(self._refresh)
        self.job.progressed.connect(self._progressed)
        self.job.message.connect(self._told)
        self.job.failed.connect(self._ended)
        self.job.succeeded.connect(self._succeeded)
        self._refresh()

    def start(self) -> None:
        if self.job.is_running:
            return
        session = self._session
        if session.review.is_blinded:
            self._ended("Fine-tuning learns from final answers. Choose Study > Adjudicate first.")
            return
        shortfall = None if self.other_folders else how_many_more(session.listing.tally["masks"])
        if shortfall or not session.flush():
            self._ended(
                shortfall or "Your latest changes are not saved yet, so fine-tuning must wait."
            )
            return
        self.curve.points = []
        self.verdict.show_model(None)
        self.status.setText("Getting ready. You can go on reviewing.")
        folders = [session.review.folder, *self.other_folders]
        model, device = self._assistant.model, self._assistant.inference.device
        self.job.start(folders, model, device, thorough=self.thorough.isChecked())
        self._refresh()

    def _refresh(self) -> None:
        self._models, running = list_models(), self.job.is_running
        ids = [model.manifest.id for model in self._models]
        current = self._assistant.model.manifest.id
        self.model.clear()
        self.model.addItems([model.manifest.name for model in self._models])
        self.model.setCurrentIndex(ids.index(current) if current in ids else -1)
        self.back_button.setVisible(self._assistant.earlier_model_id in ids)
        for idle_only in (self.start_button, self.thorough, self.folders_button):
            idle_only.setVisible(not running)
        self.cancel_button.setVisible(running)
        self.curve.setVisible(running)

    def _go_back(self) -> None:
        earlier = self._assistant.earlier_model_id
        self._assistant.use(next(model for model in self._models if model.manifest.id == earlier))

    def _add_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Another reviewed folder"):
            self.other_folders.append(Path(folder))
            names = ", ".join(each.name for each in self.other_folders)
            self.status.setText(f"Fine-tuning will also learn from: {names}.")

    def _told(self, message: str) -> None:
        self._last_message = message
        self.status.setText(message)

    def _progressed(self, progress: Progress) -> None:
        self.curve.add(progress.step / progress.steps, progress.loss)
        done = f"{progress.step / progress.steps:.0%} done"
        left = f"{about(progress.seconds_left)} left"
        self.status.setText(f"{done}, {left}. You can go on reviewing.\n\n{self._last_message}")

    def _succeeded(self, model: Model) -> None:
        if verdict := self.verdict.show_model(model):
            self._ended(verdict.sentence)
            self.status.setText(INVITATION)

    def _ended(self, message: str) -> None:
        self.status.setText(message)
        self._session.message.emit(message)
        self._refresh()
