"""The list of images, with its filter, search, counts and time left."""

from html import escape

from PySide6.QtCore import QModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QHeaderView, QTableView, QWidget

from lesionlab.app.gui.session.image_list_model import PERSON_COLUMN, Arrangement, filters_of
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import (
    TextField,
    ThinProgress,
    about,
    button,
    choice,
    column,
    muted_label,
    named,
    tab_focused,
    tell,
)
from lesionlab.core.states import SET_ASIDE

MIN_TIMED_IMAGES = 3
MAX_NAMED = 12


class ImageList(QWidget):
    picked = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._listing = session, session.listing
        self._is_following = False
        self._first: list[str] = []
        self.search, self.filter = (
            TextField("Search names, notes and fields"),
            choice("Show", list(filters_of(session.review))),
        )
        self.doubtful_first = tab_focused(QCheckBox("Doubtful drafts first"))
        self.doubtful_first.setToolTip(
            "Sorts the images that have a draft. Segment all drafts the rest."
        )
        # A list view would lay out every row; a table with fixed rows asks only for those in sight.
        self.view = named(QTableView(showGrid=False, wordWrap=False), "Images")
        self.view.setTabKeyNavigation(False)
        self.view.setModel(self._listing)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.view.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.view.setColumnWidth(PERSON_COLUMN, 11 * self.fontMetrics().averageCharWidth())
        self.view.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.view.horizontalHeader().hide()
        self.view.verticalHeader().hide()
        self.bar, self.counts = named(ThinProgress(), "Reviewed"), muted_label()
        self.passed_over = button("", lambda: tell(self, *session.review.found.passed_over_lines()))
        controls = self.search, self.filter, self.doubtful_first
        self.setLayout(column(*controls, self.view, self.bar, self.counts, self.passed_over))
        for changed in (
            self.search.textChanged,
            self.filter.currentIndexChanged,
            self.doubtful_first.toggled,
        ):
            changed.connect(self.arrange)
        self.view.selectionModel().currentRowChanged.connect(self._row_chosen)
        self.view.clicked.connect(self.picked)
        self.search.finished.connect(self.picked)
        session.shown.connect(self._follow)
        self._listing.modelReset.connect(self._follow)
        session.colleagues_changed.connect(self._show_counts)
        self._listing.tallied.connect(self._show_counts)
        session.passed_over_changed.connect(self._show_passed_over)
        session.fields_changed.connect(self._list_filters)
        session.viewpoint_changed.connect(self._start_afresh)
        self.filter.setMaxVisibleItems(24)
        self._show_counts()
        self._show_passed_over()

    def put_first(self, names: list[str]) -> None:
        """Goes to the first that is to do, unless the image on screen is being worked on."""
        self._first, image = names, self._session.image
        self.arrange()
        if not (image and image.document.history):
            self._session.go_to(next(self._listing.to_do_after(None), None))

    def _start_afresh(self) -> None:
        self._first = []
        self._list_filters()
        self.arrange()

    def _list_filters(self) -> None:
        chosen = self.filter.currentText()
        with QSignalBlocker(self.filter):
            self.filter.clear()
            self.filter.addItems(list(filters_of(self._session.review)))
            self.filter.setCurrentText(chosen)
        if self.filter.currentText() != chosen:
            self.arrange()

    def arrange(self) -> None:
        doubtful_first = self.doubtful_first.isChecked()
        self._listing.arrange(
            Arrangement(self.filter.currentText(), self.search.text(), doubtful_first, self._first)
        )
        if (
            self._listing.row_of(self._session.item_name) is None
            or self.sender() is self.doubtful_first
        ):
            self._session.go_to(self._listing.beside(None, 0))
        self._follow()

    def _row_chosen(self, index: QModelIndex) -> None:
        if index.isValid() and not self._is_following:
            self._session.go_to(self._listing.at(index.row()))

    def _follow(self) -> None:
        if (row := self._listing.row_of(self._session.item_name)) is not None:
            self._is_following = True
            self.view.setCurrentIndex(self._listing.index(row, 0))
            self._is_following = False

    def _show_passed_over(self) -> None:
        count = sum(map(len, self._session.review.found.passed_over.values()))
        self.passed_over.setText(f"{count:,} passed over. Why?")
        self.passed_over.setVisible(count > 0)

    def _show_counts(self) -> None:
        tally = self._listing.tally
        is_alone = not (
            tally["by others"] or self._session.is_adjudicating or self._session.review.colleagues
        )
        self.view.setColumnHidden(PERSON_COLUMN, is_alone)
        total = tally["reviewed"] + tally["to do"] + tally["flagged"]
        self.bar.show_share(tally["reviewed"] / max(total, 1))
        parts = [f"{tally['reviewed']:,} of {total:,} reviewed" if total else "Nothing to review"]
        parts += [f"{tally[state]:,} {state}" for state in sorted(SET_ASIDE) if tally[state]]
        if tally["waiting"]:
            whose = (
                "need no reading from you" if self._session.review.is_blinded else "await readers"
            )
            parts.append(f"{tally['waiting']:,} {'more ' if total else ''}{whose}")
        if tally["conflicts"]:
            parts.append(f"{tally['conflicts']:,} in conflict")
        if missing := self._session.missing:
            parts.append(f"{len(missing):,} more reviewed but missing")
        self.counts.setToolTip("".join(f"<p>{escape(name)}</p>" for name in missing[:MAX_NAMED]))
        if tally["timed"] >= MIN_TIMED_IMAGES and tally["to do"]:
            parts.append(
                f"{about(tally['to do'] * tally['milliseconds'] / tally['timed'] / 1000)} left"
            )
        self.counts.setText(", ".join(parts))
