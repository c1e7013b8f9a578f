"""One open folder: builds its parts and lays them out. Closing it ends all their work."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QScrollArea, QSplitter, QStackedWidget, QTabWidget, QWidget

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.canvas.tools import Bench
from lesionlab.app.gui.desk.assistant import Assistant
from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.desk.labels import Labels
from lesionlab.app.gui.desk.opening import Opened
from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.panels.display import DisplayPanel
from lesionlab.app.gui.panels.grid import Grid
from lesionlab.app.gui.panels.history import HistoryPanel
from lesionlab.app.gui.panels.image_list import ImageList
from lesionlab.app.gui.panels.lesions import LesionsPanel
from lesionlab.app.gui.panels.model import ModelPanel
from lesionlab.app.gui.panels.review import ReviewPanel
from lesionlab.app.gui.panels.status import StatusPanel
from lesionlab.app.gui.widgets import column

NO_IMAGES = "There are no images yet. For a video, choose File > Add frames from a video."


class Workspace(QWidget):
    view_changed = Signal()

    def __init__(self, opened: Opened, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.clips = opened.clips
        self.desk = desk = Desk(opened.study, opened.entries, self)
        self.assistant = Assistant(desk, opened.model, opened.earlier_model_id)
        self.labels, self.canvas = Labels(desk, opened.labels), Canvas()
        self.editor = Editor(Bench(desk, self.assistant, self.labels, self.canvas))
        self.images, self.grid = ImageList(desk), Grid(desk)
        self.review = ReviewPanel(desk, self.assistant, actions)
        self.lesions, self.history = LesionsPanel(self.editor), HistoryPanel(self.editor)
        self.display = DisplayPanel(self.canvas, self.assistant)
        self.model, self.status = ModelPanel(desk, self.assistant), StatusPanel(self.editor)
        self._lay_out()
        desk.shown.connect(self._show_image)
        desk.changed.connect(lambda: self.editor.preview(None))
        self.assistant.answered.connect(self.canvas.update)
        self.canvas.stepped.connect(desk.step)
        self.canvas.used.connect(desk.note_activity)
        for finished in (self.images.picked, self.review.note.finished):
            finished.connect(
                lambda: (self.grid.view if self.shows_grid else self.canvas).setFocus()
            )
        self.grid.opened.connect(self.toggle_grid)
        desk.go_to(opened.first)
        self._show_image()

    @property
    def shows_grid(self) -> bool:
        return self._centre.currentWidget() is self.grid

    def toggle_grid(self) -> None:
        to_grid = not self.shows_grid
        self.grid.set_active(to_grid)
        self._centre.setCurrentWidget(self.grid if to_grid else self.canvas)
        self._side.setVisible(not to_grid)
        if to_grid:
            self.desk.forget_images()  # the grid writes to the study behind their backs
            self.segment_all()
            self.grid.view.setFocus()
        else:
            self.desk.saver.flush()
            self.desk.reload()
            self.canvas.setFocus()
        self.view_changed.emit()

    def segment_all(self) -> None:
        if not self.assistant.segment_all.is_running:
            self.assistant.segment_all.start(self.desk.catalogue.entries())

    def fine_tune(self) -> None:
        self._tabs.setCurrentIndex(self._tabs.count() - 1)
        self.model.start()

    def shut_down(self) -> None:
        self.model.job.cancel()
        self.grid.thumbnails.worker.stop()
        self.assistant.drafter.stop()
        self.desk.close()

    def _show_image(self) -> None:
        self.canvas.show_image(self.desk.image, self.desk.problem if self.desk.entry else NO_IMAGES)
        self.view_changed.emit()

    def _lay_out(self) -> None:
        self._centre, self._tabs, self._side = QStackedWidget(), QTabWidget(), QWidget()
        self._centre.addWidget(self.canvas)
        self._centre.addWidget(self.grid)
        pages = {
            "Lesions": self.lesions,
            "View": self.display,
            "History": self.history,
            "Model": self.model,
        }
        for title, page in pages.items():
            scroller = QScrollArea(widgetResizable=True)
            scroller.setFrameShape(QFrame.Shape.NoFrame)
            scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            scroller.setWidget(page)
            self._tabs.addTab(scroller, title)
        self._side.setLayout(column(self.review, self._tabs))
        splitter = QSplitter(childrenCollapsible=False)
        for part in (self.images, self._centre, self._side):
            splitter.addWidget(part)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([220, 800, 300])
        layout = column(splitter, self.status)
        layout.setStretch(0, 1)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        self.setLayout(layout)
