"""Thumbnails with outlines, where many good drafts are accepted at once."""

from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QIdentityProxyModel, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.image_list_model import Index, shown_state
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.appearance import BACKDROP, as_image, state_icon
from lesionlab.app.gui.style.widgets import button, column, named, row, text_label
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.review.review import Review
from lesionlab.core.states import State
from lesionlab.core.study.records import ImageRecord

TILE = QSize(196, 156)
MAX_THUMBNAILS = 400
MAX_WAITING = 80


class _Thumbnail(NamedTuple):
    record: ImageRecord
    tile: QPixmap
    has_lesion: bool


class _Thumbnails(QIdentityProxyModel):
    """Draws each when it is first asked for, the latest request first."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self.worker = session, WorkerThread(self)
        self._made: dict[str, _Thumbnail] = {}
        self._waiting: dict[object, None] = {}
        self._requests = 0
        self._blank = QPixmap(TILE)
        self._blank.fill(BACKDROP)
        self.setSourceModel(session.listing)
        session.viewpoint_changed.connect(self._forget)
        session.labels_changed.connect(self._forget)

    def current(self, record: ImageRecord) -> _Thumbnail | None:
        made = self._made.get(record.name)
        return made if made and made.record.mask_version == record.mask_version else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DecorationRole:
            return super().data(index, role)
        record = self._session.listing.at(index.row())
        if not self.current(record) and record.mask_version not in self._waiting:
            self._request(record)
        return self._made[record.name].tile if record.name in self._made else self._blank

    def _forget(self) -> None:
        self._made.clear()
        self._waiting.clear()
        if count := self.rowCount():
            self.dataChanged.emit(self.index(0, 0), self.index(count - 1, 0))

    def _request(self, record: ImageRecord) -> None:
        self._requests += 1
        self._waiting[record.mask_version] = None
        if len(self._waiting) > MAX_WAITING:  # scrolled past long ago
            self.worker.drop(oldest := next(iter(self._waiting)))
            del self._waiting[oldest]
        self.worker.submit(
            partial(_draw, self._session.review, record),
            partial(self._drawn, record),
            lambda _: self._drawn(record, None),
            key=record.mask_version,
            priority=-(self._requests // MAX_WAITING),
        )

    def _drawn(self, record: ImageRecord, drawn: tuple[Pixels, bool] | None) -> None:
        if record.mask_version not in self._waiting:  # forgotten since it was asked for
            return
        del self._waiting[record.mask_version]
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
            state_icon(shown_state(record)).paint(painter, 2, 2, 20, 20)
        self._made.pop(record.name, None)
        self._made[record.name] = _Thumbnail(record, tile, bool(drawn and drawn[1]))
        if len(self._made) > MAX_THUMBNAILS:
            del self._made[next(iter(self._made))]
        if (place := self._session.listing.row_of(record.name)) is not None:
            self.dataChanged.emit(self.index(place, 0), self.index(place, 0))


def _draw(review: Review, record: ImageRecord) -> tuple[Pixels, bool]:
    image = review.open_image(record.name, TILE.width())
    picture, mask = image.source.picture, image.document.mask
    scale = min(TILE.width() / picture.width, TILE.height() / picture.height)
    side = round(scale * max(picture.width, picture.height))
    return overlaid(picture.pixels, mask, side, colours=review.setup.colours), bool(mask.any())


class _Witness(QStyledItemDelegate):
    """Notes each thumbnail that is painted whole, and not as a strip at the view's edge."""

    def __init__(self, view: QListView, thumbnails: _Thumbnails, session: Session) -> None:
        super().__init__(view)
        self._view, self._thumbnails, self._session = view, thumbnails, session
        self.seen: set[object] = set()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        record, tile = self._session.listing.at(index.row()), self._view.visualRect(index)
        tile.setHeight(TILE.height())
        made = self._thumbnails.current(record)
        if made and made.has_lesion and self._view.viewport().rect().contains(tile):
            self.seen.add(record.mask_version)


class Grid(QWidget):
    opened = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.thumbnails = session, _Thumbnails(session, self)
        self._accepted: list[str] = []
        self.view = named(QListView(uniformItemSizes=True), "Thumbnails")
        self.view.setViewMode(QListView.ViewMode.IconMode)
        self.view.setMovement(QListView.Movement.Static)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setGridSize(TILE + QSize(10, 28))
        self._witness = _Witness(self.view, self.thumbnails, session)
        self.view.setItemDelegate(self._witness)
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
        self._witness.seen.clear()
        self._accepted = []

    def accept_selected(self) -> None:
        """Only drafts whose outline has been on screen whole."""
        session = self._session
        selected = [session.listing.at(index.row()) for index in self.view.selectedIndexes()]
        good = [
            record
            for record in selected
            if shown_state(record) == State.DRAFT and record.mask_version in self._witness.seen
        ]
        complete = [record for record in good if not session.review.setup.lacks_required(record)]
        good, lacking = complete, len(good) - len(complete)
        if good:
            self._accepted = [record.name for record in good]
            session.review.accept_many(good)
            session.show_at_once(self._accepted)
        self.view.clearSelection()
        skipped = len(selected) - len(good) - lacking
        session.message.emit(
            f"Accepted {len(good)}. Ctrl+Z takes that back."
            + (f" Left {lacking} that lack a required field." if lacking else "")
            + (
                f" Left {skipped} that are empty, not yet shown whole, or not drafts."
                if skipped
                else ""
            )
        )

    def undo(self) -> None:
        if self._accepted:
            self._session.review.take_back_many()
            self._session.show_at_once(self._accepted)
            self._accepted = []

    def _open(self, index: QModelIndex) -> None:
        self._session.go_to(self._session.listing.at(index.row()))
        self.opened.emit()
