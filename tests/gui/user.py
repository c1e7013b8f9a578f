import threading

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog, QMessageBox, QTabWidget

from tests.helpers import synced

LEFT, RIGHT, NONE = Qt.LeftButton, Qt.RightButton, Qt.NoButton


def wait_for_upkeep():
    """The last backup is made after a folder has been closed."""
    for thread in threading.enumerate():
        if thread.name in ("lesionlab-upkeep", "lesionlab-watcher"):
            thread.join(60)
            assert not thread.is_alive()


class User:
    """Works a real window with mouse and keys. Points are in the image's pixels."""

    def __init__(self, qtbot, window):
        self.qtbot, self.window = qtbot, window

    @property
    def workspace(self):
        return self.window.workspace

    @property
    def session(self):
        return self.workspace.session

    @property
    def study(self):
        """As it is on the disk."""
        return synced(self.session.review.folder)

    @property
    def mask(self):
        return self.session.image.document.mask

    @property
    def name(self):
        return self.session.record.name

    @property
    def message(self):
        return self.workspace.status.message.text()

    def states(self):
        return [record.state for record in self.session.listing.records()]

    def until(self, condition, seconds=60):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=seconds * 1000)

    def wait_for_image(self):
        self.until(
            lambda: self.workspace and self.session.image and self.session.image.has_been_painted
        )

    def wait_for_draft(self):
        self.wait_for_image()
        self.until(lambda: self.session.image.offered_by and self.session.image.has_been_painted)

    def wait_until_saved(self):
        self.until(lambda: self.workspace.status.saved.text() == "Saved")

    def drop(self, path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        for kind in (QDragEnterEvent, QDropEvent):
            QApplication.sendEvent(
                self.window, kind(QPoint(50, 50), Qt.CopyAction, data, LEFT, Qt.NoModifier)
            )
        self.until(lambda: self.window.welcome.message.text() != "Opening…" or self.workspace)

    def press(self, *keys):
        if not self.window.isActiveWindow():
            self.window.activateWindow()
            self.until(self.window.isActiveWindow)
        for key in keys:
            QTest.keySequence(self.window.focusWidget(), QKeySequence(key))

    def push(self, button):
        assert button.isVisible() and button.isEnabled()
        QTest.mouseClick(button, LEFT)

    def show_tab(self, title):
        bar = self.workspace.findChild(QTabWidget).tabBar()
        place = [bar.tabText(n) for n in range(bar.count())].index(title)
        QTest.mouseClick(bar, LEFT, pos=bar.tabRect(place).center())
        self.workspace.canvas.setFocus()

    def mouse(self, kind, point, button=LEFT, modifiers=Qt.NoModifier):
        canvas = self.workspace.canvas
        place = (
            point
            if isinstance(point, QPointF)
            else canvas.viewport.to_widget((point[0] + 0.5, point[1] + 0.5))
        )
        held = NONE if kind == QEvent.MouseButtonRelease else button
        changed = NONE if kind == QEvent.MouseMove else button
        QApplication.sendEvent(
            canvas, QMouseEvent(kind, place, canvas.mapToGlobal(place), changed, held, modifiers)
        )

    def point_at(self, point):
        self.mouse(QEvent.MouseMove, point, NONE)

    def drag(self, *points, **how):
        self.mouse(QEvent.MouseButtonPress, points[0], **how)
        for point in points[1:]:
            self.mouse(QEvent.MouseMove, point, **how)
        self.mouse(QEvent.MouseButtonRelease, points[-1], **how)

    def smart_click(self, point, **how):
        self.drag(point, **how)
        self.until(lambda: not self.workspace.assistant.prompts.is_busy)

    def dialog(self, kind):
        self.until(lambda: isinstance(QApplication.activeModalWidget(), kind))
        dialog = QApplication.activeModalWidget()
        dialog.activateWindow()
        self.until(dialog.isActiveWindow)
        return dialog

    def choose(self, name):
        actions = self.window.bars.actions.values()
        (action,) = [each for each in actions if each.text().removesuffix("…") == name]
        assert action.isEnabled()
        action.trigger()

    def menu(self, name, kind):
        self.choose(name)
        return self.dialog(kind)

    def answer(self, text):
        dialog = self.dialog(QInputDialog)
        dialog.setTextValue(text)
        dialog.accept()

    def read_message(self):
        box = self.dialog(QMessageBox)
        text = box.text()
        box.accept()
        return text

    def screen(self):
        """The canvas as RGB device pixels."""
        image = self.workspace.canvas.grab().toImage()
        pixels = np.array(image.constBits()).reshape(image.height(), image.width(), 4)
        return pixels[..., 2::-1]
