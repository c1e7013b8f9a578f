"""File > Import masks, and File > Import patient table."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QWidget,
)

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.dialogs.paths import PathField
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.appearance import as_image
from lesionlab.app.gui.style.widgets import choice, column, named, row, tell, text_label
from lesionlab.core.exchange.importing import BACKGROUNDS, ImportOptions, Preview
from lesionlab.core.plurals import counted

FILE_KINDS = "Annotations (*.json *.xml *.zip *.txt *.nii *.nii.gz *.nrrd);;All files (*)"
SAMPLE_SIZE = QSize(200, 120)
SAMPLES_ACROSS = 3


class ImportDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Import masks", parent)
        self._session, self._owner = session, parent
        self.source = PathField("Masks to import")
        self.as_accepted = QCheckBox("Count them as reviewed")
        self.replace = QCheckBox(
            "Replace masks that someone has worked on (theirs stay under History)"
        )
        self.unannotated = QCheckBox("Images that are listed with no outline have no lesion")
        self.reader = named(QLineEdit(placeholderText="Optional: a name"), "Reader")
        self.background = choice("Background", ["as the files show it", *BACKGROUNDS])
        self.background.setMinimumContentsLength(18)
        start = str(session.review.folder)
        browsers = {
            "Folder…": lambda: QFileDialog.getExistingDirectory(self, "Folder of masks", start),
            "File…": lambda: QFileDialog.getOpenFileName(self, "Masks", start, FILE_KINDS)[0],
        }
        advice = (
            "Choose mask pictures, or files from COCO, LabelMe, YOLO, CVAT, Label Studio, VIA, "
            "nnU-Net, NIfTI or NRRD. If you choose another copy of this folder, its work is merged."
        )
        buttons = self.buttons("Preview")
        (self.go,) = (each for each in buttons.buttons() if each.text() == "Preview")
        self.preview = _PreviewPanel()
        whose = row(text_label("They are the finished readings of", wrap=False), self.reader)
        self.setLayout(
            column(
                text_label(advice),
                self.source.with_buttons(browsers),
                *(self.as_accepted, self.replace, self.unannotated),
                row(text_label("Background of mask pictures", wrap=False), self.background, None),
                *([whose] if session.is_adjudicating else []),
                self.preview,
                buttons,
            )
        )
        for changed in (
            self.source.textChanged,
            self.reader.textChanged,
            self.replace.toggled,
            self.unannotated.toggled,
            self.background.currentIndexChanged,
        ):
            changed.connect(lambda: self._show(None))
        self._show(None)

    def accept(self) -> None:
        """Shows what would come in, and imports only once that has been shown."""
        if not self.source.text().strip():
            tell(self, "Choose the folder or file that holds the masks.")
        elif self.preview.isEnabled():
            self._import()
        else:
            self._session.flush()
            work = partial(self._session.review.transfers.preview_import, self._options())
            run_with_progress(self, "Reading the masks", work, self._previewed)

    def _previewed(self, preview: Preview | None) -> None:
        if preview is None:  # a merge replaces nothing, so there is nothing to check
            self._import()
        else:
            self._show(preview)

    def _show(self, preview: Preview | None) -> None:
        self.preview.show_preview(preview)
        self.go.setText(f"Import {counted(preview.count, 'mask')}" if preview else "Preview")
        self.go.setEnabled(preview is None or preview.count > 0)

    def _options(self) -> ImportOptions:
        return ImportOptions(
            self.source.path,
            self.as_accepted.isChecked(),
            self.replace.isChecked(),
            self.unannotated.isChecked(),
            self.background.currentText() if self.background.currentIndex() else None,
            self.reader.text().strip() or None,
        )

    def _import(self) -> None:
        session, owner = self._session, self._owner
        work = partial(session.review.transfers.import_from, self._options())
        session.flush()
        super().accept()
        run_with_progress(
            owner, "Importing", work, lambda result: tell(owner, *result.lines), session.reload
        )


class _PreviewPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.samples = named(QListWidget(), "Some of the masks, on their images")
        self.samples.setViewMode(QListWidget.ViewMode.IconMode)
        self.samples.setMovement(QListWidget.Movement.Static)
        self.samples.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.samples.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.samples.setIconSize(SAMPLE_SIZE)
        line = self.fontMetrics().lineSpacing()
        cell = SAMPLE_SIZE + QSize(12, line + 10)
        self.samples.setGridSize(cell)
        self.samples.setMinimumSize(SAMPLES_ACROSS * cell.width() + 24, 2 * cell.height() + 8)
        self.counts = named(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Counts")
        self.counts.setPlaceholderText("Preview shows what would be imported. It changes nothing.")
        self.counts.setFixedHeight(4 * line + 16)
        layout = column(self.samples, self.counts)
        layout.setContentsMargins(0, 0, 0, 0)
        self.setLayout(layout)

    def show_preview(self, preview: Preview | None) -> None:
        self.setEnabled(preview is not None)
        self.samples.clear()
        self.counts.setPlainText("\n".join(preview.lines) if preview else "")
        for name, pixels in preview.samples.items() if preview else ():
            self.samples.addItem(QListWidgetItem(QIcon(QPixmap(as_image(pixels).copy())), name))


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
