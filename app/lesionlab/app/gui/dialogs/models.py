"""The model manager."""

from collections.abc import Callable
from html import escape
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QListWidget, QTextBrowser, QWidget

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.style.widgets import (
    ask_text,
    button,
    column,
    confirm,
    named,
    primary_button,
    row,
    tell,
)
from lesionlab.core.finetuning.cards import card_of
from lesionlab.core.models import library
from lesionlab.core.models.library import ARCHIVE_SUFFIX, Model

FILTER = f"LesionLab model (*{ARCHIVE_SUFFIX})"


class ModelsDialog(Dialog):
    def __init__(self, assistant: Assistant, parent: QWidget) -> None:
        super().__init__("Models", parent)
        self._assistant = assistant
        self._models: list[Model] = []
        self.list = named(QListWidget(), "Models")
        self.list.setMaximumWidth(220)
        self.card = named(QTextBrowser(openLinks=False), "Model card")
        self.card.document().setDocumentMargin(12)
        self.rename_button = button("Rename…", self._rename)
        self.delete_button = button("Delete", self._delete)
        self.export_button = button("Export…", self._export)
        self.import_button = button("Import…", self._import)
        self.use_button = primary_button("Use this model", self._use)
        buttons = (
            self.use_button,
            self.rename_button,
            self.delete_button,
            self.export_button,
            self.import_button,
        )
        self.setLayout(column(row(self.list, self.card), row(*buttons, None, self.buttons())))
        self.resize(860, 560)
        self.list.currentRowChanged.connect(self._show_card)
        self._refresh()

    @property
    def _chosen(self) -> Model:
        return self._models[max(0, self.list.currentRow())]

    def _refresh(self) -> None:
        place = max(0, self.list.currentRow())
        self.list.clear()
        self._models = library.list_models()
        self.list.addItems([model.manifest.name for model in self._models])
        self.list.setCurrentRow(min(place, len(self._models) - 1))
        inference = self._assistant.inference
        same = (each for each in self._models if each.manifest.id == inference.model.manifest.id)
        inference.model = next(same, inference.model)  # it may have a new name
        self._assistant.model_changed.emit()

    def _show_card(self, place: int) -> None:
        if place >= 0:
            model = self._models[place]
            self.card.setHtml(
                "".join(
                    f'<p style="white-space: pre-wrap"><b>{escape(key)}:</b> {escape(text)}</p>'
                    for key, text in card_of(model).items()
                )
            )
            is_used = model.manifest.id == self._assistant.model.manifest.id
            self.use_button.setEnabled(not is_used)
            self.use_button.setText("In use" if is_used else "Use this model")
            for each in (self.rename_button, self.delete_button):
                each.setEnabled(not model.is_bundled)

    def _use(self) -> None:
        self._assistant.use(self._chosen)
        self._show_card(self.list.currentRow())

    def _do(self, title: str, work: Callable[[], object]) -> None:
        run_with_progress(self, title, lambda _: work(), lambda _: self._refresh())

    def _rename(self) -> None:
        model = self._chosen

        def rename(name: str) -> None:
            self._do("Renaming", lambda: library.rename_model(model, name))

        ask_text(self, "The model's new name:", model.manifest.name, rename)

    def _delete(self) -> None:
        model = self._chosen
        if model.manifest.id == self._assistant.model.manifest.id:
            tell(self, "This model is in use. Choose another one first.")
        elif confirm(self, f"Delete {model.manifest.name} for good? Your masks stay.", "Delete"):
            self._do("Deleting", lambda: library.delete_model(model))

    def _export(self) -> None:
        model = self._chosen
        if path := QFileDialog.getSaveFileName(
            self, "Export", model.manifest.name + ARCHIVE_SUFFIX, FILTER
        )[0]:
            self._do("Exporting", lambda: library.export_model(model, Path(path)))

    def _import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import", "", FILTER)[0]:
            self._do("Importing", lambda: library.import_model(Path(path)))
