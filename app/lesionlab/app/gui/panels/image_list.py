"""The list of images, with its filter, search, counts and time left."""

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QHeaderView, QProgressBar, QTableView, QWidget

from lesionlab.app.gui.desk.catalogue import FILTERS, Arrangement
from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.widgets import (
    TextField,
    about,
    choice,
    column,
    named,
    tab_focused,
    text_label,
)
from lesionlab.core.review import SET_ASIDE

MIN_TIMED_IMAGES = 3


class ImageList(QWidget):
    picked = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._catalogue = desk, desk.catalogue
        self.search, self.filter = (
            TextField("Search names and notes"),
            choice("Show", list(FILTERS)),
        )
        self.doubtful_first = tab_focused(QCheckBox("Least confident first"))
        self.doubtful_first.setToolTip(
            "Sorts the images that have a draft. Segment all drafts the rest."
        )
        # A list view would lay out every row; a table with fixed rows asks only for those in sight.
        self.view = named(QTableView(showGrid=False, wordWrap=False), "Images")
        self.view.setTabKeyNavigation(False)
        self.view.setModel(self._catalogue)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.view.horizontalHeader().setStretchLastSection(True)
        self.view.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.view.horizontalHeader().hide()
        self.view.verticalHeader().hide()
        self.bar, self.counts = named(QProgressBar(textVisible=False), "Reviewed"), text_label()
        self.bar.setMaximumHeight(8)
        self.setLayout(
            column(self.search, self.filter, self.doubtful_first, self.view, self.bar, self.counts)
        )
        for changed in (
            self.search.textChanged,
            self.filter.currentIndexChanged,
            self.doubtful_first.toggled,
        ):
            changed.connect(self.arrange)
        self.view.selectionModel().currentRowChanged.connect(self._row_chosen)
        self.view.clicked.connect(self.picked)
        self.search.finished.connect(self.picked)
        desk.shown.connect(self._follow)
        self._catalogue.tallied.connect(self._show_counts)
        self._show_counts()

    def arrange(self) -> None:
        doubtful_first = self.doubtful_first.isChecked()
        self._catalogue.arrange(
            Arrangement(self.filter.currentText(), self.search.text(), doubtful_first)
        )
        if (
            self._catalogue.row_of(self._desk.current_id) is None
            or self.sender() is self.doubtful_first
        ):
            self._desk.go_to(self._catalogue.beside(None, 0))
        self._follow()

    def _row_chosen(self, index: QModelIndex) -> None:
        if index.isValid():
            self._desk.go_to(self._catalogue.at(index.row()))

    def _follow(self) -> None:
        if (row := self._catalogue.row_of(self._desk.current_id)) is not None:
            self.view.setCurrentIndex(self._catalogue.index(row))

    def _show_counts(self) -> None:
        tally = self._catalogue.tally
        total = tally["reviewed"] + tally["to do"] + tally["flagged"]
        self.bar.setMaximum(max(total, 1))
        self.bar.setValue(tally["reviewed"])
        parts = [f"{tally['reviewed']:,} of {total:,} reviewed"]
        parts += [f"{tally[state]:,} {state}" for state in sorted(SET_ASIDE) if tally[state]]
        if tally["timed"] >= MIN_TIMED_IMAGES and tally["to do"]:
            parts.append(
                f"{about(tally['to do'] * tally['milliseconds'] / tally['timed'] / 1000)} left"
            )
        self.counts.setText(", ".join(parts))
