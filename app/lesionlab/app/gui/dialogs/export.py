"""File > Export."""

import os
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFileDialog, QLabel, QWidget

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.dialogs.paths import PathField
from lesionlab.app.gui.dialogs.redaction import open_redaction
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import (
    button,
    choice,
    column,
    muted_label,
    row,
    tell,
    tell_and_offer_folder,
    text_label,
)
from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.exporting import Exported, ExportOptions
from lesionlab.core.exchange.formats import FORMATS
from lesionlab.core.io.datasets import dataset_around
from lesionlab.core.system.locations import home


class ExportDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Export", parent)
        self._session, self._owner = session, parent
        self._worker, self._is_done = WorkerThread(self), False
        self._uncovered: int | None = None  # until it is counted
        self.format = choice("Format", [each.title for each in FORMATS.values()])
        self.whose = choice("Whose masks", ["The study's final answers"])
        self.unreviewed = QCheckBox("Also export masks that are not reviewed")
        self.with_images = QCheckBox("Add the images")
        self.anonymous = QCheckBox(
            "Replace file names with neutral ids, and drop free text and dates"
        )
        self.output = PathField("New folder", _new_folder_in(_usual_parent(session.review.folder)))
        self.risks = text_label()
        self.risks.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.risks.setMinimumHeight(6 * self.fontMetrics().lineSpacing())
        tally = session.listing.tally
        reviewed, rest = f"Reviewed images: {tally['reviewed']:,}", "Not reviewed"
        if tally["videos"]:
            reviewed = f"Reviewed images and video frames: {tally['masks']:,}"
            rest = "Unfinished images and videos"
        self.setLayout(
            column(
                text_label("What to export", bold=True),
                *(self.format, self.whose, self.unreviewed, self.with_images),
                muted_label(f"{reviewed}. {rest}: {tally['to do']:,}."),
                _heading("Patients' privacy"),
                self.anonymous,
                row(button("Black out patient text…", self._black_out), None),
                text_label("What can still identify a patient:"),
                self.risks,
                _heading("Export to a new folder"),
                self.output.with_buttons({"Choose…": self._browse}),
                self.buttons("Export"),
            )
        )
        self.setMinimumWidth(560)
        for changed in (
            self.format.currentIndexChanged,
            self.with_images.toggled,
            self.anonymous.toggled,
        ):
            changed.connect(self._refresh)
        self.unreviewed.toggled.connect(self._count)
        self.whose.setVisible(session.review.is_blinded or session.is_adjudicating)
        if session.review.is_blinded:
            self.whose.setItemText(0, "Your own readings, since you are reading blinded")
        elif session.is_adjudicating:
            self._worker.submit(session.review.transfers.readers, self._list_readers)
        self.whose.currentIndexChanged.connect(self._count)
        self._count()

    def _list_readers(self, readers: list[str]) -> None:
        for each in readers:
            self.whose.addItem(f"The readings by {each}", each)

    def done(self, result: int) -> None:
        self._is_done = True
        self._worker.stop()
        super().done(result)

    def accept(self) -> None:
        if not self._session.flush():
            tell(
                self, "Your latest changes are not saved, so they would be missing from the export."
            )
            return
        options, owner = self._options(), self._owner

        def done(result: Exported) -> None:
            folder = options.output if options.output.is_dir() else options.output.parent
            tell_and_offer_folder(owner, folder, *result.lines)

        work = partial(self._session.review.transfers.export, options)
        super().accept()
        run_with_progress(owner, "Exporting", work, done)

    def _options(self) -> ExportOptions:
        name = list(FORMATS)[self.format.currentIndex()]
        with_images = self.with_images.isChecked() and self.with_images.isEnabled()
        return ExportOptions(
            name,
            self.output.path,
            self.unreviewed.isChecked(),
            with_images,
            self.anonymous.isChecked(),
            reader=self.whose.currentData(),
        )

    def _refresh(self) -> None:
        name = list(FORMATS)[self.format.currentIndex()]
        self.with_images.setEnabled(not FORMATS[name].shows_pixels and name != "csv")
        risks = self._options().risks(self._uncovered, self._session.review.setup.fields)
        self.risks.setText("\n".join(f"• {risk}" for risk in risks))

    def _black_out(self) -> None:
        open_redaction(self._session, self, self._count)

    def _count(self) -> None:
        def go_on(*_: int) -> None:
            if self._is_done:
                raise LesionLabError("Cancelled.")

        def show(count: int | None) -> None:
            self._uncovered = count
            self._refresh()

        show(None)
        self._session.flush()
        count = partial(self._session.review.transfers.count_uncovered, self._options(), go_on)
        self._worker.submit(count, show, key="count")

    def _browse(self) -> str:
        parent = QFileDialog.getExistingDirectory(self, "Make the export's folder in")
        return parent and _new_folder_in(Path(parent))


def _heading(text: str) -> QLabel:
    label = text_label(text, bold=True)
    label.setContentsMargins(0, 8, 0, 0)
    return label


def _usual_parent(folder: Path) -> Path:
    """With the study, since a home folder may be copied to a cloud; but never in a data set."""
    if not os.access(folder, os.W_OK):
        return home()
    return next(
        (each for each in (folder, *folder.parents) if not dataset_around(each / "new")), folder
    )


def _new_folder_in(parent: Path) -> str:
    return str(parent / f"Export {datetime.now():%Y-%m-%d %H.%M.%S}")
