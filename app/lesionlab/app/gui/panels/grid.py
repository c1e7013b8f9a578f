"""Thumbnails with outlines, where many images are decided at once."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from lesionlab.app.gui.panels.thumbnails import Thumbnails
from lesionlab.app.gui.preferences import remembered_number, settings
from lesionlab.app.gui.session.image_list_model import Index, shown_state
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.doubt import record_icon
from lesionlab.app.gui.style.theme import DARK
from lesionlab.app.gui.style.widgets import (
    button,
    column,
    muted_label,
    named,
    primary_button,
    row,
    slider,
    stretching,
    styled,
    text_label,
)
from lesionlab.core.states import Progress, State
from lesionlab.core.study.records import ImageRecord

SMALLEST, USUAL, LARGEST = 140, 205, 520  # a tile's width
SHAPE, PADDING, ICON = 0.8, 6, 16
MAX_SET_ASIDE = 100  # at once. Each file is read, and other saves wait behind that.
ADVICE = "Select with a drag, Ctrl or Shift. A double click opens one."
TAKING_BACK = "Ctrl+Z takes that back."


class _Tiles(QStyledItemDelegate):
    """Notes each thumbnail that is painted whole, and not as a strip at the view's edge."""

    def __init__(self, view: QListView, thumbnails: Thumbnails, session: Session) -> None:
        super().__init__(view)
        self._view, self._thumbnails, self._session = view, thumbnails, session
        self.seen: dict[object, bool] = {}  # whether it had an outline, by the mask's version
        self.picture = QSize()

    @property
    def cell(self) -> QSize:
        return self.picture + QSize(2 * PADDING, 3 * PADDING + self._view.fontMetrics().height())

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self.cell

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        record, cell = self._session.listing.at(index.row()), option.rect
        room = QRect(cell.left() + PADDING, cell.top() + PADDING, *self.picture.toTuple())
        painter.save()
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        # Always the dark theme's colours, as on the canvas.
        is_selected = option.state & QStyle.StateFlag.State_Selected
        has_focus = option.state & QStyle.StateFlag.State_HasFocus
        edge = DARK.link if is_selected else DARK.border if has_focus else DARK.window
        painter.setPen(QPen(QColor(edge), 2))
        painter.setBrush(QColor(DARK.chosen if is_selected else DARK.window))
        painter.drawRoundedRect(cell.adjusted(3, 3, -3, -3), 5, 5)
        painter.setPen(QColor(DARK.text))
        if record.is_clip:  # one frame would say nothing of the others
            painter.drawText(room, Qt.AlignmentFlag.AlignCenter, "Video\nA double click opens it")
        else:
            self._paint_picture(painter, record, room)
        caption = QRect(
            room.left() + 2, room.bottom() + 3, room.width(), option.fontMetrics.height() + 2
        )
        record_icon(record).paint(painter, caption.left(), caption.top(), ICON, caption.height())
        caption.adjust(ICON + 4, 0, -4, 0)
        name = option.fontMetrics.elidedText(
            record.name, Qt.TextElideMode.ElideMiddle, caption.width()
        )
        painter.drawText(caption, Qt.AlignmentFlag.AlignVCenter, name)
        painter.restore()

    def _paint_picture(self, painter: QPainter, record: ImageRecord, room: QRect) -> None:
        tile = self._thumbnails.tile(record, self.picture * self._view.devicePixelRatioF())
        if tile is not None and tile.isNull():
            painter.drawText(room, Qt.AlignmentFlag.AlignCenter, "Cannot be opened")
        elif tile is not None:
            target = QRect(room)
            target.setSize(tile.size().scaled(self.picture, Qt.AspectRatioMode.KeepAspectRatio))
            target.moveCenter(room.center())
            painter.drawPixmap(target, tile)
            made = self._thumbnails.current(record)
            if made and self._view.viewport().rect().contains(room):
                self.seen[record.mask_version] = made.has_lesion


class Grid(QWidget):
    opened = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.thumbnails = session, Thumbnails(session, self)
        self._take_back: Callable[[], object] | None = None
        self.view = styled(named(QListView(uniformItemSizes=True), "Thumbnails"), "tiles")
        self.view.setViewMode(QListView.ViewMode.IconMode)
        self.view.setMovement(QListView.Movement.Static)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._tiles = _Tiles(self.view, self.thumbnails, session)
        self.view.setItemDelegate(self._tiles)
        self.view.doubleClicked.connect(self._open)
        self.view.verticalScrollBar().valueChanged.connect(self.thumbnails.scrolled)
        width = remembered_number("thumbnail width", at_first=USUAL)
        self.size_slider = slider("Size of the thumbnails", SMALLEST, LARGEST, width)
        self.size_slider.setFixedWidth(110)
        self.size_slider.valueChanged.connect(lambda: self._resize_tiles())
        self.accept_button = primary_button("Accept", self.accept_selected, "check-all")
        self.no_lesion_button = button("No lesion", self.no_lesion, "minus-circle-outline")
        self.flag_button = button("Flag", partial(self.set_aside, State.FLAGGED), "flag-outline")
        self.exclude_button = button("Exclude", partial(self.set_aside, State.EXCLUDED), "cancel")
        buttons = self.accept_button, self.no_lesion_button, self.flag_button, self.exclude_button
        heading = row(*buttons, muted_label(ADVICE), text_label("Size"), self.size_slider)
        heading.setContentsMargins(0, 9, 9, 0)
        self.setLayout(layout := column(stretching(heading, len(buttons)), self.view))
        layout.setContentsMargins(0, 0, 0, 0)
        self._resize_tiles()

    def set_active(self, active: bool) -> None:
        """A view that has the model lays out all its rows, even while it is hidden."""
        self.view.setModel(self.thumbnails if active else None)
        self._tiles.seen.clear()
        self._take_back = None

    def accept_selected(self) -> None:
        """Only drafts whose outline has been on screen whole."""
        self._decide(Progress.ACCEPTED, "Accepted", "are empty, not yet shown whole, or not drafts")

    def no_lesion(self) -> None:
        self._decide(Progress.NO_LESION, "No lesion in", "are not yet shown whole, or not drafts")

    def set_aside(self, state: State) -> None:
        """If all of them are set aside in that way already, it takes that back."""
        if not (selected := self._selected()):
            return
        if len(selected) > MAX_SET_ASIDE:
            self._session.message.emit(
                f"At most {MAX_SET_ASIDE} images can be {state} at once, and {len(selected):,} "
                "are selected. Nothing is changed."
            )
            return
        wanted = [each for each in selected if each.status.aside != state]
        changed = wanted or selected
        self._set_aside(changed, [state if wanted else None] * len(changed))
        self._take_back = partial(self._set_aside, changed, [each.status.aside for each in changed])
        self.view.clearSelection()
        said = state.capitalize() if wanted else f"No longer {state}:"
        self._session.message.emit(f"{said} {len(changed)}. {TAKING_BACK}")

    def undo(self) -> None:
        take_back, self._take_back = self._take_back, None
        if take_back:
            take_back()

    def _selected(self) -> list[ImageRecord]:
        indexes = self.view.selectedIndexes()
        if not indexes:
            self._session.message.emit(f"No image is selected. {ADVICE}")
        return [self._session.listing.at(index.row()) for index in indexes]

    def _decide(self, progress: Progress, said: str, why_left: str) -> None:
        session, selected, seen = self._session, self._selected(), self._tiles.seen
        if not selected:
            return
        good = [
            record
            for record in selected
            if shown_state(record) in (State.DRAFT, State.UNSEEN)
            and record.mask_version in seen
            and (seen[record.mask_version] or progress == Progress.NO_LESION)
        ]
        complete = [
            record
            for record in good
            if not session.review.setup.lacks_required(
                record._replace(status=record.status._replace(progress=progress))
            )
        ]
        names = [record.name for record in complete]

        def take_back() -> None:
            session.review.take_back_many()
            session.show_at_once(names)

        if complete:
            session.review.accept_many(complete, as_empty=progress == Progress.NO_LESION)
            session.show_at_once(names)
            self._take_back = take_back
        self.view.clearSelection()
        lacking, skipped = len(good) - len(complete), len(selected) - len(good)
        session.message.emit(
            f"{said} {len(complete)}."
            + (f" {TAKING_BACK}" if complete else "")  # or it would take back the one before
            + (f" Left {lacking} that lack a required field." if lacking else "")
            + (f" Left {skipped} that {why_left}." if skipped else "")
        )

    def _set_aside(self, records: Sequence[ImageRecord], states: Sequence[State | None]) -> None:
        session = self._session
        for record, state in zip(records, states, strict=True):
            now = session.listing.get(record.name)
            if now and now.status.aside != state and (toggled := state or now.status.aside):
                session.review.toggle_aside_unread(now, toggled)
        session.show_at_once([each.name for each in records])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._resize_tiles()

    def _resize_tiles(self) -> None:
        """Near the chosen size, so that whole columns fill the width."""
        wanted = self.size_slider.value()
        settings().setValue("thumbnail width", wanted)
        room = self.width() - self.view.verticalScrollBar().sizeHint().width() - 4
        columns = max(1, round(room / (wanted + 2 * PADDING)))
        width = room // columns - 2 * PADDING
        if width != self._tiles.picture.width():
            self._tiles.picture = QSize(width, round(SHAPE * width))
            self.view.setGridSize(self._tiles.cell)

    def _open(self, index: QModelIndex) -> None:
        self._session.go_to(self._session.listing.at(index.row()))
        self.opened.emit()
