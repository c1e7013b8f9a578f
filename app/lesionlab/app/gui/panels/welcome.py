"""What is shown while no folder is open."""

from pathlib import Path

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QIcon, QPainter
from PySide6.QtWidgets import (
    QFileDialog,
    QLabel,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from lesionlab.app.gui.preferences import recent_folders, remembered_progress
from lesionlab.app.gui.session.image_list_model import Index
from lesionlab.app.gui.style.appearance import GREY, icon
from lesionlab.app.gui.style.theme import current_theme
from lesionlab.app.gui.style.widgets import (
    IconLabel,
    button,
    card,
    column,
    draw_progress,
    muted_label,
    named,
    primary_button,
    row,
    stretching,
    text_label,
    title_label,
)
from lesionlab.core.io.html import DISCLAIMER
from lesionlab.core.system.locations import resource

INVITATION = "Endoscopy or dermoscopy, as images or video. Nothing leaves this computer."
PURPOSE = "A model outlines each lesion. You check it, and the model learns."
WIDTH = 620
ROWS_IN_SIGHT = 4
PROGRESS = Qt.ItemDataRole.UserRole


class _RecentRow(QStyledItemDelegate):
    """A folder's name over its place, and on the right how far its review has come."""

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, 2 * option.fontMetrics.height() + 18)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, folder, metrics = current_theme(), Path(index.data()), option.fontMetrics
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if option.state & (QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_HasFocus):
            painter.setBrush(QColor(theme.hover))
            painter.drawRoundedRect(option.rect.adjusted(2, 2, -2, -2), 5, 5)
        inside = option.rect.adjusted(12, 8, -12, -8)
        count_width = metrics.horizontalAdvance("00,000 of 00,000 reviewed")
        if progress := index.data(PROGRESS):
            done, total = progress
            bar = QRectF(inside.right() - count_width, inside.bottom() - 10, count_width, 6)
            draw_progress(painter, bar, done / max(total, 1))
            painter.setPen(QColor(theme.muted))
            painter.drawText(inside, Qt.AlignmentFlag.AlignRight, f"{done:,} of {total:,} reviewed")
        room = inside.width() - count_width - 16
        painter.setPen(QColor(theme.muted))
        place = metrics.elidedText(str(folder.parent), Qt.TextElideMode.ElideLeft, room)
        painter.drawText(inside, Qt.AlignmentFlag.AlignBottom, place)
        bold = QFont(option.font)
        bold.setBold(True)
        painter.setFont(bold)
        painter.setPen(QColor(theme.text))
        name = painter.fontMetrics().elidedText(folder.name, Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(inside, Qt.AlignmentFlag.AlignTop, name)
        painter.restore()


class Welcome(QWidget):
    chosen = Signal(object)
    demo_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.message, self.recent_heading = muted_label(), text_label("Recent studies", bold=True)
        self.recent = named(QListWidget(), "Recent studies")
        self.recent.setMouseTracking(True)
        self.recent.setItemDelegate(_RecentRow(self.recent))
        self.recent.setCursor(Qt.CursorShape.PointingHandCursor)
        for signal in (self.recent.itemClicked, self.recent.itemActivated):
            signal.connect(lambda item: self.chosen.emit(Path(item.text())))
        self.open_button = primary_button("Open a folder…", self.browse, "folder-open")
        self.demo_button = button(
            "Try it on synthetic images", self.demo_wanted.emit, "flask-outline"
        )
        logo = IconLabel(68, QIcon(str(resource("icon.png"))))
        words = column(None, title_label("LesionLab", 2.2), muted_label(PURPOSE), None)
        words.setSpacing(0)
        layout = column(
            None,
            stretching(row(logo, words), 1),
            self._drop_zone(),
            column(self.recent_heading, self.recent),
            None,
            _centred(muted_label(f"{DISCLAIMER} F1 opens the manual.")),
        )
        layout.setSpacing(14)
        middle = QWidget(minimumWidth=WIDTH, maximumWidth=WIDTH)
        middle.setLayout(layout)
        self.setLayout(row(None, middle, None))
        self.refresh()

    def browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open a folder of images"):
            self.chosen.emit(Path(folder))

    def refresh(self, message: str = INVITATION) -> None:
        self.message.setText(message)
        self.message.setStyleSheet("" if message == INVITATION else "color: palette(text)")
        self.recent.clear()
        for folder in recent_folders():
            QListWidgetItem(folder, self.recent).setData(PROGRESS, remembered_progress(folder))
        rows = min(self.recent.count(), ROWS_IN_SIGHT)
        self.recent.setMaximumHeight(rows * self.recent.sizeHintForRow(0) + 4 if rows else 0)
        for widget in (self.recent, self.recent_heading):
            widget.setVisible(rows > 0)

    def _drop_zone(self) -> QWidget:
        layout = column(
            row(IconLabel(44, icon("tray-arrow-down", GREY))),
            _centred(title_label("Drop a folder of images here", 1.25)),
            _centred(self.message),
            row(None, self.open_button, self.demo_button, None),
        )
        zone = card(layout, "drop zone")
        layout.setSpacing(10)
        layout.setContentsMargins(16, 20, 16, 26)
        return zone


def _centred(label: QLabel) -> QLabel:
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label
