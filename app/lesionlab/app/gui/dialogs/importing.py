"""File > Import masks, and File > Import patient table."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFileDialog, QWidget

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.dialogs.paths import PathField
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import column, tell, text_label
from lesionlab.core.exchange.importing import ImportOptions


class ImportDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Import masks", parent)
        self._session, self._owner = session, parent
        self.source = PathField("Masks to import")
        self.as_accepted = QCheckBox("Count them as reviewed")
        self.replace = QCheckBox(
            "Also where someone has worked (that version stays in the history)"
        )
        start = str(session.review.folder)
        browsers = {
            "Folder…": lambda: QFileDialog.getExistingDirectory(self, "Folder of masks", start),
            "File…": lambda: QFileDialog.getOpenFileName(
                self, "Masks", start, "COCO, CVAT (*.json *.zip)"
            )[0],
        }
        advice = (
            "Mask pictures, COCO, LabelMe, YOLO, CVAT or nnU-Net. They pair with images by name. "
            "Another copy of this folder is merged: all its reviews come in, and none is replaced."
        )
        fields = self.source.with_buttons(browsers), self.as_accepted, self.replace
        self.setLayout(column(text_label(advice), *fields, self.buttons("Import")))

    def accept(self) -> None:
        session, owner = self._session, self._owner
        if not self.source.text().strip():
            tell(self, "Choose the folder or file that holds the masks.")
            return
        options = ImportOptions(
            self.source.path, self.as_accepted.isChecked(), self.replace.isChecked()
        )
        session.flush()
        super().accept()
        work = partial(session.review.transfers.import_from, options)
        run_with_progress(
            owner, "Importing", work, lambda result: tell(owner, *result.lines), session.reload
        )


def ask_for_patients(session: Session, parent: QWidget) -> None:
    title = "A table with the columns image and patient"
    if path := QFileDialog.getOpenFileName(
        parent, title, str(session.review.folder), "Tables (*.csv *.tsv *.txt)"
    )[0]:
        run_with_progress(
            parent,
            "Reading the table",
            lambda _: session.review.transfers.import_patients(Path(path)),
            lambda lines: tell(parent, *lines),
            session.reload,
        )
