"""A clip from left to right: where the model sees a lesion, what is tracked, what is reviewed."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QPolygonF,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.clip.player import Player
from lesionlab.app.gui.style.appearance import BLUE, GREEN, GREY, ORANGE
from lesionlab.core.review.clip_review import ClipReview
from lesionlab.core.review.clip_scan import LIKELY
from lesionlab.core.study.spans import runs_of
from lesionlab.core.study.timeline import Mark

LANES = ("Model sees", "Tracked", "Reviewed")
MODEL, TRACKED, REVIEWED = range(len(LANES))
PURPLE = "#a070d8"
GAP, PLAYED_HEIGHT, END_MARGIN = 3, 3, 7
MIN_FRAMES_IN_SIGHT, WHEEL_ZOOM_PER_DEGREE = 30, 1.02
HELP = """<p><b>Model sees:</b> the taller the bar, the likelier a lesion.</p>
<p><b>Tracked:</b> a bar where there is an outline, and a line where there is none.
Orange marks above it show where tracking is unsure.</p>
<p><b>Reviewed:</b> a bar for accepted outlines, a line for no lesion, and a diamond for a frame
that was outlined by itself. The strip below shows what you have played.</p>
<p>Drag with Shift to choose a range. The wheel zooms.</p>"""


class TimelineView(QWidget):
    def __init__(self, player: Player) -> None:
        super().__init__()
        self._player = player
        self._clip: ClipReview | None = None
        self._first, self._count = 0.0, 1.0  # the frames in sight
        self._lanes: QPixmap | None = None
        self._range_from: int | None = None
        self.setAccessibleName("Timeline")
        self.setToolTip(HELP)
        self.setFixedHeight(len(LANES) * (self._lane_height + GAP) + PLAYED_HEIGHT + 2 * GAP)
        player.changed.connect(self._redraw)
        player.moved.connect(self._follow)

    def x_of(self, frame: float) -> float:
        """Of a frame's beginning."""
        return self._left + (frame - self._first) * self._width / self._count

    @property
    def _lane_height(self) -> int:
        return self.fontMetrics().height()

    @property
    def _left(self) -> int:
        return max(map(self.fontMetrics().horizontalAdvance, LANES)) + 2 * END_MARGIN

    @property
    def _width(self) -> int:
        return max(1, self.width() - self._left - END_MARGIN)

    def _frame_at(self, x: float) -> int:
        frame = math.floor(self._first + (x - self._left) * self._count / self._width)
        return min(max(frame, 0), self._clip.length - 1) if self._clip else 0

    def _redraw(self) -> None:
        if self._player.clip is not self._clip:
            self._clip = self._player.clip
            self._first, self._count = 0, self._clip.length if self._clip else 1
        self._lanes = None
        self.update()

    def _follow(self) -> None:
        if self._clip and not 0 <= self._player.number - self._first < self._count:
            self._look_at(self._player.number - self._count / 4, self._count)
        self.update()

    def _look_at(self, first: float, count: float) -> None:
        assert self._clip
        self._first, self._count = min(max(first, 0), self._clip.length - count), count
        self._redraw()

    # Qt's events

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._redraw()

    def changeEvent(self, event: QEvent) -> None:
        self._lanes = None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        chooses = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        self._range_from = self._frame_at(event.position().x()) if chooses else None
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        frame = self._frame_at(event.position().x())
        if self._range_from is not None:
            first, last = sorted((self._range_from, frame))
            self._player.mark(range(first, last + 1))
        self._player.go_to(frame)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self._clip:
            count = self._count / WHEEL_ZOOM_PER_DEGREE ** (event.angleDelta().y() / 8)
            count = min(max(count, MIN_FRAMES_IN_SIGHT), self._clip.length)
            share = (event.position().x() - self._left) / self._width
            self._look_at(self._first + share * (self._count - count), count)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._lanes is None:
            self._lanes = self._drawn_lanes()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._lanes)
            if self._clip is None:
                return
            ink, top = self.palette().windowText().color(), self._top(len(LANES))
            painter.setClipRect(QRectF(self._left - 1, 0, self._width + 2, self.height()))
            for left, width in self._bars(self._clip.played()):
                painter.fillRect(QRectF(left, top, width, PLAYED_HEIGHT), QColor(GREY))
            if marked := self._player.marked:
                start, end = self.x_of(marked.start), self.x_of(marked.stop)
                painter.setPen(ink)
                painter.setBrush(QColor(ink.red(), ink.green(), ink.blue(), 40))
                painter.drawRect(QRectF(start, 0, end - start, self.height() - 1))
            x = self.x_of(self._player.number + 0.5)
            painter.fillRect(QRectF(x - 1, 0, 2, self.height()), ink)

    # Drawing

    def _top(self, lane: int) -> int:
        return GAP + lane * (self._lane_height + GAP)

    def _drawn_lanes(self) -> QPixmap:
        ratio = self.devicePixelRatioF()
        lanes = QPixmap(self.size() * ratio)
        lanes.setDevicePixelRatio(ratio)
        lanes.fill(Qt.GlobalColor.transparent)
        with QPainter(lanes) as painter:
            painter.setFont(self.font())
            painter.setPen(self.palette().placeholderText().color())
            for lane, title in enumerate(LANES):
                top, height = self._top(lane), self._lane_height
                painter.drawText(QRectF(END_MARGIN, top, self._left, height), title)
                painter.fillRect(
                    QRectF(self._left, top, self._width, height), self.palette().base()
                )
            if self._clip:
                self._draw_scan(painter)
                self._draw_review(painter, self._clip)
        return lanes

    def _draw_scan(self, painter: QPainter) -> None:
        if not (self._clip and (scan := self._player.scanning.scan)):
            return
        levels = np.nan_to_num(scan.levels, nan=-1).repeat(scan.step)
        levels = np.roll(levels, -(scan.step // 2))[: self._clip.length]  # each is a middle
        levels[-scan.step :] = np.nan_to_num(scan.levels[-1], nan=-1)
        bottom = self._top(MODEL) + self._lane_height
        for column, level in enumerate(self._columns(levels).tolist()):
            if level >= 0:
                height = max(1, level * self._lane_height)
                colour = QColor(PURPLE if level >= LIKELY else GREY)
                painter.fillRect(QRectF(self._left + column, bottom - height, 1, height), colour)

    def _draw_review(self, painter: QPainter, clip: ClipReview) -> None:
        timeline = clip.timeline
        marks = timeline.marks[: clip.length]
        # Each kind has its own height too, as shares of the lane, so none depends on colour.
        for lane, frames, colour, top, bottom in (
            (TRACKED, marks == Mark.TRACKED_EMPTY, GREY, 0.55, 0.75),
            (TRACKED, marks == Mark.TRACKED, BLUE, 0.35, 1),
            (TRACKED, timeline.unsure[: clip.length], ORANGE, 0, 0.35),
            (REVIEWED, marks == Mark.NO_LESION, GREEN, 0.4, 0.6),
            (REVIEWED, marks == Mark.ACCEPTED, GREEN, 0.15, 0.85),
            (REVIEWED, marks == Mark.CONFLICT, ORANGE, 0, 1),
        ):
            y, height = (
                self._top(lane) + top * self._lane_height,
                (bottom - top) * self._lane_height,
            )
            for left, width in self._bars(frames):
                painter.fillRect(QRectF(left, y, width, height), QColor(colour))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(self.palette().windowText().color(), 1))
        y, reach = self._top(REVIEWED) + self._lane_height / 2, 0.42 * self._lane_height
        for mark, fill in (
            (Mark.BEGUN, self.palette().base().color()),
            (Mark.OUTLINED, QColor(GREEN)),
        ):
            painter.setBrush(fill)
            for x in {
                round(self.x_of(each + 0.5)) for each in np.flatnonzero(marks == mark).tolist()
            }:
                if 0 <= x - self._left <= self._width:
                    corners = (x - reach, y), (x, y - reach), (x + reach, y), (x, y + reach)
                    painter.drawPolygon(QPolygonF([QPointF(*each) for each in corners]))

    def _columns(self, values: NDArray[np.generic]) -> NDArray[np.generic]:
        """The highest under each column of pixels, so that a single frame never vanishes."""
        starts = (self._first + np.arange(self._width) * self._count / self._width).astype(int)
        return np.maximum.reduceat(values[: math.ceil(self._first + self._count)], starts)

    def _bars(self, frames: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
        """The left edge and the width of each."""
        for first, end in runs_of(np.flatnonzero(self._columns(frames))):
            yield self._left + first, end - first
