"""File > Import masks, and File > Import patient table."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFileDialog, QWidget

from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.desk.labels import Labels
from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.dialogs.paths import PathField
from lesionlab.app.gui.preferences import reviewer
from lesionlab.app.gui.widgets import column, tell, text_label
from lesionlab.core.exchange.importing import Options, import_masks
from lesionlab.core.study.patients import import_patients


class ImportDialog(Dialog):
    def __init__(self, desk: Desk, labels: Labels, parent: QWidget) -> None:
        super().__init__("Import masks", parent)
        self._desk, self._labels, self._owner = desk, labels, parent
        self.source = PathField("Masks to import")
        self.as_accepted = QCheckBox("Count them as reviewed")
        self.replace = QCheckBox("Also where I have worked (my version stays in the history)")
        start = str(desk.study.folder)
        browsers = {
            "Folder…": lambda: QFileDialog.getExistingDirectory(self, "Folder of masks", start),
            "File…": lambda: QFileDialog.getOpenFileName(
                self, "Masks", start, "COCO, CVAT (*.json *.zip)"
            )[0],
        }
        advice = (
            "Mask pictures, COCO, LabelMe, YOLO, CVAT or nnU-Net. They pair with images by name."
        )
        fields = self.source.with_buttons(browsers), self.as_accepted, self.replace
        self.setLayout(column(text_label(advice), *fields, self.buttons("Import")))

    def accept(self) -> None:
        desk, labels, owner = self._desk, self._labels, self._owner
        if not self.source.text().strip():
            tell(self, "Choose the folder or file that holds the masks.")
            return
        options = Options(
            self.source.path, reviewer(), self.as_accepted.isChecked(), self.replace.isChecked()
        )
        desk.saver.flush()
        super().accept()

        def refresh() -> None:
            labels.refresh()
            desk.reload()

        work = partial(import_masks, desk.study, options)
        run_with_progress(
            owner, "Importing", work, lambda result: tell(owner, *result.lines), refresh
        )


def ask_for_patients(desk: Desk, parent: QWidget) -> None:
    title = "A table with the columns image and patient"
    if path := QFileDialog.getOpenFileName(
        parent, title, str(desk.study.folder), "Tables (*.csv *.tsv *.txt)"
    )[0]:
        run_with_progress(
            parent,
            "Reading the table",
            lambda _: import_patients(desk.study, Path(path)),
            lambda lines: tell(parent, *lines),
            desk.reload,
        )
