"""View > Compare: two images with linked zoom, and how a lesion's size differs between them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QStringListModel, Qt, Signal
from PySide6.QtWidgets import QComboBox, QCompleter, QGridLayout, QListView, QWidget

from lesionlab.app.gui.canvas.badges import Badge, badges_of
from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import (
    button,
    card,
    choice,
    column,
    muted_label,
    row,
    stretching,
    text_label,
    tick_box,
)
from lesionlab.core.masks.geometry import Point, Scale
from lesionlab.core.masks.measurements import Measured, Measurement, measure_with_diameters
from lesionlab.core.masks.objects import LesionObject
from lesionlab.core.review.review import Review
from lesionlab.core.study.records import ImageRecord

MAX_LESIONS = 50
ROOM = 1.7  # the first view's size, against the larger lesion's
SIZES = {
    "Longest diameter": ("longest_diameter_mm", "longest_diameter_px", "mm"),
    "Width": ("perpendicular_diameter_mm", "perpendicular_diameter_px", "mm"),
    "Area": ("area_mm2", "area_px", "mm²"),
}
NO_SCALE = (
    "A change in size needs a scale on both images, since pixels depend on the camera's distance. "
    "Give each one with the Set scale tool."
)
SAME_SCALE = "Both are shown at the same magnification. Drag to move, and scroll to zoom."


class _Read(NamedTuple):
    image: OpenImage
    scale: Scale | None
    lesions: Sequence[LesionObject]  # largest first
    measured: Sequence[Measured]
    badges: list[Badge]


def _read(review: Review, record: ImageRecord) -> _Read:
    """Through the review, so a blinded reader gets only their own masks."""
    image = OpenImage.of(review.open_image(record.name))
    scale = record.mm_per_pixel or image.source.picture.mm_per_pixel
    lesions = sorted(image.document.lesions, key=lambda each: -each.area)[:MAX_LESIONS]
    measured = [measure_with_diameters(each.number, each.region, scale) for each in lesions]
    return _Read(image, scale, lesions, measured, badges_of(lesions, image.document.mask))


def _change(before: float | None, after: float | None, unit: str) -> str:
    """Between the figures as they are shown, so that the row adds up."""
    if not (before and after):
        return ""
    return f"{round(after, 1) - round(before, 1):+.1f} {unit} ({after / before - 1:+.0%})"


class _Pane(QWidget):
    changed = Signal()

    def __init__(
        self, side: str, session: Session, names: QStringListModel, worker: WorkerThread
    ) -> None:
        super().__init__()
        self._session, self._worker = session, worker
        self.read: _Read | None = None
        self._place, self._name = 0, ""
        self.chooser = choice(f"The {side} image", [])
        self.chooser.setView(QListView(uniformItemSizes=True))
        self.chooser.setEditable(True)
        self.chooser.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.chooser.setModel(names)
        if completer := self.chooser.completer():
            completer.setFilterMode(Qt.MatchFlag.MatchContains)
            completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        self.chooser.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.canvas, self.caption = Canvas(only_views=True), muted_label(wrap=False)
        self.canvas.look.colours = session.review.setup.colours
        self.canvas.look.shows_diameters = True
        self.setLayout(layout := stretching(column(self.chooser, self.canvas, self.caption), 1))
        layout.setContentsMargins(0, 0, 0, 0)
        self.chooser.textActivated.connect(self.open)
        self.canvas.picked.connect(self._pick)

    @property
    def size_of_lesion(self) -> Measurement | None:
        return self.read.measured[self._place].size if self.read and self.read.lesions else None

    def anchor(self) -> Point:
        """The point that stays level with the other pane's: the middle of the lesion."""
        assert self.read
        width, height = self.read.image.size
        left, top, right, bottom = (
            self.read.lesions[self._place].box if self.read.lesions else (0, 0, width, height)
        )
        return (left + right) / 2, (top + bottom) / 2

    def open(self, name: str) -> None:
        if (record := self._session.record_of(name)) is None:
            return
        self._name, self.read = name, None
        self.chooser.setCurrentIndex(self.chooser.findText(name))
        self.canvas.show_image(None, "Opening…")
        self.caption.clear()
        self.changed.emit()
        read = partial(_read, self._session.review, record)
        self._worker.submit(read, self._show, partial(self.canvas.show_image, None), key=id(self))

    def _show(self, read: _Read) -> None:
        if read.image.name == self._name:
            self.read = read
            self.canvas.show_image(read.image, None)
            self.canvas.look.scale = read.scale
            self._choose(0)

    def _pick(self, point: Point) -> None:
        lesions = self.read.lesions if self.read else ()
        place = next((n for n, each in enumerate(lesions) if each.holds(point)), self._place)
        if place != self._place:
            self._choose(place)

    def _choose(self, place: int) -> None:
        assert self.read
        self._place, read = place, self.read
        record = self._session.record_of(self._name)
        words = "It has no outline."
        if read.lesions:
            number = read.lesions[place].number
            self.canvas.show_badges(read.badges if len(read.lesions) > 1 else [], number)
            self.canvas.look.diameters = (read.measured[place].diameters,)
            words = "Reviewed." if record and record.is_reviewed else "The outline is not reviewed."
            words += f" Lesion {number}; click another to choose it." * (len(read.lesions) > 1)
        self.caption.setText(
            f"Patient {record.patient}. {words}" if record and record.patient else words
        )
        self.changed.emit()


class SideBySideDialog(Dialog):
    def __init__(self, session: Session, names: tuple[str, str], parent: QWidget) -> None:
        super().__init__("Compare two images", parent)
        self._session, self._worker = session, WorkerThread(self)
        every = QStringListModel([each.name for each in _comparable(session)], self)
        self.panes = left, right = [
            _Pane(side, session, every, self._worker) for side in ("left", "right")
        ]
        self.cells = {(name, n): text_label(wrap=False) for name in SIZES for n in range(3)}
        self.remark, self.outlines = muted_label(), tick_box("Outlines", ticked=True)
        self.swap_button = button("Swap", self._swap, "swap-horizontal")
        controls = column(self.remark, None, row(self.outlines, self.swap_button, self.buttons()))
        foot = stretching(row(card(self._table()), controls), 1)
        foot.setSpacing(14)
        panes = row(left, right)
        for place, (pane, other) in enumerate(((left, right), (right, left))):
            panes.setStretch(place, 1)
            pane.changed.connect(self._refresh)
            pane.canvas.moved.connect(partial(self._follow, pane, other))
        self.setLayout(stretching(column(panes, foot), 0))
        self.outlines.toggled.connect(self._show_outlines)
        self.resize(parent.window().size() * 0.94)
        for pane, name in zip(self.panes, names, strict=True):
            pane.open(name)
        right.canvas.setFocus()

    def done(self, result: int) -> None:
        self._worker.stop()
        super().done(result)

    def _table(self) -> QGridLayout:
        grid, to_right = QGridLayout(), Qt.AlignmentFlag.AlignRight
        grid.setHorizontalSpacing(22)
        grid.setVerticalSpacing(3)
        for place, heading in enumerate(("Left", "Right", "Change"), 1):
            grid.addWidget(muted_label(heading, wrap=False), 0, place, to_right)
            grid.setColumnMinimumWidth(place, 140 if heading == "Change" else 80)
        for line, name in enumerate(SIZES, 1):
            grid.addWidget(muted_label(name, wrap=False), line, 0)
            for place in range(3):
                grid.addWidget(self.cells[name, place], line, place + 1, to_right)
        return grid

    def _swap(self) -> None:
        names = [pane.chooser.itemText(pane.chooser.currentIndex()) for pane in self.panes]
        for pane, name in zip(self.panes, reversed(names), strict=True):
            pane.open(name)

    def _show_outlines(self, shown: bool) -> None:
        for pane in self.panes:
            pane.canvas.look.hides_mask = not shown
            pane.canvas.update()

    def _refresh(self) -> None:
        sizes = [pane.size_of_lesion for pane in self.panes]
        for name, (in_mm, in_pixels, unit) in SIZES.items():
            values = [getattr(size, in_mm) if size else None for size in sizes]
            for place, (size, value) in enumerate(zip(sizes, values, strict=True)):
                pixels = f"{getattr(size, in_pixels):,.0f} px" if size else ""
                self.cells[name, place].setText(f"{value:.1f} {unit}" if value else pixels)
            self.cells[name, 2].setText(_change(values[0], values[1], unit))
        if not all(pane.read for pane in self.panes):
            self.remark.clear()
            return
        records = [self._session.record_of(p.read.image.name) for p in self.panes if p.read]
        patients = {record.patient for record in records if record and record.patient}
        warning = "These are different patients. " if len(patients) > 1 else ""
        self.remark.setText(warning + (SAME_SCALE if self._has_scales else NO_SCALE))
        self._frame()

    @property
    def _has_scales(self) -> bool:
        return all(pane.read and pane.read.scale for pane in self.panes)

    def _unit(self, pane: _Pane) -> float:
        """What a pixel stands for: millimetres, or without them a share of the image's size."""
        assert pane.read
        scale = pane.read.scale
        return scale[0] if scale and self._has_scales else 1 / max(pane.read.image.size)

    def _frame(self) -> None:
        def extent(pane: _Pane) -> float:
            assert pane.read
            size = pane.size_of_lesion
            pixels = ROOM * size.longest_diameter_px if size else max(pane.read.image.size)
            return min(pixels, max(pane.read.image.size)) * self._unit(pane)

        room = min(self.panes[0].canvas.width(), self.panes[0].canvas.height())
        for pane in self.panes:
            self._place(pane, room / max(map(extent, self.panes)), QPointF())

    def _follow(self, leader: _Pane, follower: _Pane) -> None:
        if leader.read and follower.read:
            viewport = leader.canvas.viewport
            offset = viewport.to_widget(leader.anchor()) - QRectF(leader.canvas.rect()).center()
            self._place(follower, viewport.zoom / self._unit(leader), offset)

    def _place(self, pane: _Pane, magnification: float, offset: QPointF) -> None:
        position = QRectF(pane.canvas.rect()).center() + offset
        pane.canvas.viewport.put(pane.anchor(), position, magnification * self._unit(pane))
        pane.canvas.update()


def _comparable(session: Session) -> list[ImageRecord]:
    """The images, and of the videos only the frame that is on screen."""
    records = [each for each in session.listing.records() if not each.is_clip]
    frame = session.record
    return [*records, frame] if frame and not session.listing.get(frame.name) else records


def compare_images(session: Session, parent: QWidget) -> None:
    """With the same patient's image before it, where there is one."""
    record, records = session.record, _comparable(session)
    if record is None or len(records) < 2:
        session.message.emit(
            "Comparing needs two images. Video > Add this frame to the list makes one of a frame."
            if session.clip
            else "Comparing needs two images."
        )
        return
    session.leaving.emit()
    session.flush()
    related = [each for each in records if record.patient and each.patient == record.patient]
    names = [each.name for each in (related if len(related) > 1 else records)]
    place = max(names.index(record.name), 1)
    SideBySideDialog(session, (names[place - 1], names[place]), parent).open()
