"""Thumbnails with outlines, where many good drafts are accepted at once."""

from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QIdentityProxyModel, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtWidgets import QListView, QWidget

from lesionlab.app.gui.appearance import BACKDROP, as_image, state_icon
from lesionlab.app.gui.desk.catalogue import Index
from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.jobs.worker import Worker
from lesionlab.app.gui.preferences import reviewer
from lesionlab.app.gui.widgets import button, column, named, row, text_label
from lesionlab.core.arrays import Pixels
from lesionlab.core.overlay import overlaid
from lesionlab.core.review import State
from lesionlab.core.study import bulk
from lesionlab.core.study.records import Entry
from lesionlab.core.study.study import Study

TILE = QSize(196, 156)
MAX_THUMBNAILS = 400
MAX_WAITING = 80


class _Thumbnail(NamedTuple):
    entry: Entry
    tile: QPixmap
    has_lesion: bool


class _Thumbnails(QIdentityProxyModel):
    """Draws each when it is first asked for, the latest request first."""

    def __init__(self, desk: Desk, parent: QWidget) -> None:
        super().__init__(parent)
        self._desk, self.worker = desk, Worker(self)
        self._made: dict[int, _Thumbnail] = {}
        self._waiting: dict[object, None] = {}
        self._requests = 0
        self._blank = QPixmap(TILE)
        self._blank.fill(BACKDROP)
        self.setSourceModel(desk.catalogue)

    def current(self, entry: Entry) -> _Thumbnail | None:
        made = self._made.get(entry.id)
        return made if made and made.entry.mask_version == entry.mask_version else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DecorationRole:
            return super().data(index, role)
        entry = self._desk.catalogue.at(index.row())
        if not self.current(entry) and entry.mask_version not in self._waiting:
            self._request(entry)
        return self._made[entry.id].tile if entry.id in self._made else self._blank

    def _request(self, entry: Entry) -> None:
        self._requests += 1
        self._waiting[entry.mask_version] = None
        if len(self._waiting) > MAX_WAITING:  # scrolled past long ago
            self.worker.drop(oldest := next(iter(self._waiting)))
            del self._waiting[oldest]
        self.worker.submit(
            partial(_draw, self._desk.study, entry),
            partial(self._drawn, entry),
            lambda _: self._drawn(entry, None),
            key=entry.mask_version,
            priority=-(self._requests // MAX_WAITING),
        )

    def _drawn(self, entry: Entry, drawn: tuple[Pixels, bool] | None) -> None:
        self._waiting.pop(entry.mask_version, None)
        tile = self._blank.copy()
        with QPainter(tile) as painter:
            if drawn:
                image = as_image(drawn[0])
                painter.drawImage(
                    (TILE.width() - image.width()) // 2,
                    (TILE.height() - image.height()) // 2,
                    image,
                )
            painter.fillRect(0, 0, 24, 24, BACKDROP)
            state_icon(State.EDITED if entry.stale else entry.state).paint(painter, 2, 2, 20, 20)
        self._made.pop(entry.id, None)
        self._made[entry.id] = _Thumbnail(entry, tile, bool(drawn and drawn[1]))
        if len(self._made) > MAX_THUMBNAILS:
            del self._made[next(iter(self._made))]
        if (place := self._desk.catalogue.row_of(entry.id)) is not None:
            self.dataChanged.emit(self.index(place, 0), self.index(place, 0))


def _draw(study: Study, entry: Entry) -> tuple[Pixels, bool]:
    source = study.read_source(entry, TILE.width())
    picture, mask = source.picture, study.stored(source).shown_mask()
    scale = min(TILE.width() / picture.width, TILE.height() / picture.height)
    side = round(scale * max(picture.width, picture.height))
    return overlaid(picture.pixels, mask, side), mask is not None and bool(mask.any())


class Grid(QWidget):
    opened = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self.thumbnails = desk, _Thumbnails(desk, self)
        self._accepted: list[Entry] = []
        self.view = named(QListView(uniformItemSizes=True), "Thumbnails")
        self.view.setViewMode(QListView.ViewMode.IconMode)
        self.view.setMovement(QListView.Movement.Static)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setGridSize(TILE + QSize(10, 28))
        self.view.doubleClicked.connect(self._open)
        advice = text_label(
            "Select the good drafts: drag, or hold Ctrl or Shift. Double-click opens one."
        )
        self.accept_button = button("Accept selected", self.accept_selected, "check-all")
        heading = row(advice, self.accept_button)
        heading.setStretch(0, 1)
        self.setLayout(column(heading, self.view))

    def set_active(self, active: bool) -> None:
        """A view that has the model lays out all its rows, even while it is hidden."""
        self.view.setModel(self.thumbnails if active else None)
        self._accepted = []

    def accept_selected(self) -> None:
        """Only drafts whose outline has been on screen."""
        desk = self._desk
        selected = [desk.catalogue.at(index.row()) for index in self.view.selectedIndexes()]
        good = [
            entry
            for entry in selected
            if entry.state == State.DRAFT
            and (seen := self.thumbnails.current(entry))
            and seen.has_lesion
        ]
        for entry in good:
            desk.saver.write(partial(bulk.accept_draft, desk.study, entry, reviewer()), entry.id)
        self._accepted = good or self._accepted
        self.view.clearSelection()
        skipped = len(selected) - len(good)
        desk.said.emit(
            f"Accepted {len(good)}. Ctrl+Z takes that back."
            + (f" Left {skipped} that are empty, not yet shown, or not drafts." if skipped else "")
        )

    def undo(self) -> None:
        for entry in self._accepted:
            self._desk.saver.write(
                partial(bulk.return_to_draft, self._desk.study, entry, reviewer()), entry.id
            )
        self._accepted = []

    def _open(self, index: QModelIndex) -> None:
        self._desk.go_to(self._desk.catalogue.at(index.row()))
        self.opened.emit()
