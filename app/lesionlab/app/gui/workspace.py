"""One open folder: builds its parts and lays them out. Closing it ends all their work."""

from collections.abc import Mapping
from copy import copy

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QScrollArea, QSplitter, QStackedWidget, QTabWidget, QWidget

from lesionlab.app.gui.canvas.ahead import RenderAhead
from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.canvas.tools import ToolContext
from lesionlab.app.gui.clip.panel import ClipPanel
from lesionlab.app.gui.clip.player import Player
from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.jobs.second_opinion_sign import SecondOpinionSign
from lesionlab.app.gui.panels.decisions import DecisionsPanel
from lesionlab.app.gui.panels.display import DisplayPanel
from lesionlab.app.gui.panels.first_hint import FirstHint
from lesionlab.app.gui.panels.grid import Grid
from lesionlab.app.gui.panels.history import HistoryPanel
from lesionlab.app.gui.panels.image_list import ImageList
from lesionlab.app.gui.panels.lesions import LesionsPanel
from lesionlab.app.gui.panels.model import ModelPanel
from lesionlab.app.gui.panels.readers import ReadersPanel
from lesionlab.app.gui.panels.status import StatusPanel
from lesionlab.app.gui.preferences import is_first_time, remember_progress
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.labels import LabelChoice
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.opening import Opened
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import column, tell

NO_IMAGES = "There are no images yet."


class Workspace(QWidget):
    view_changed = Signal()

    def __init__(self, opened: Opened, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.session = session = Session(opened.review, opened.records, opened.missing, self)
        self.assistant = Assistant(session, opened.model, opened.earlier_model_id)
        self.labels, self.canvas = LabelChoice(session), Canvas()
        self.editor = Editor(ToolContext(session, self.assistant, self.labels, self.canvas))
        self.images, self.grid = ImageList(session), Grid(session)
        self.decisions = DecisionsPanel(session, self.assistant, actions)
        self.lesions, self.history = LesionsPanel(self.editor), HistoryPanel(self.editor)
        self.display = DisplayPanel(self.canvas, self.assistant)
        self.model, self.status = ModelPanel(session, self.assistant), StatusPanel(self.editor)
        self.readers = ReadersPanel(self.editor)
        self.player = Player(session, self.assistant, self.canvas)
        self.clip_panel = ClipPanel(session, self.player, self.canvas, actions)
        self._clip_on_canvas: str | None = None
        self.first_hint = FirstHint(session, self.canvas)
        RenderAhead(session, self.canvas)
        self._lay_out()
        self.player.wants_shown.connect(self._put_on_canvas)
        session.shown.connect(self._show_image)
        session.changed.connect(lambda: self.editor.preview(None))
        self.assistant.answered.connect(self.canvas.update)
        self.canvas.stepped.connect(session.step)
        self.canvas.used.connect(session.note_activity)
        for finished in (self.images.picked, self.decisions.note.finished):
            finished.connect(
                lambda: (self.grid.view if self.shows_grid else self.canvas).setFocus()
            )
        session.conflict_found.connect(self.show_conflict)
        session.warning.connect(lambda text: tell(self, text))
        self.decisions.compare_wanted.connect(self.show_conflict)
        self.grid.opened.connect(self.toggle_grid)
        sign = SecondOpinionSign(session, self.assistant)
        self.display.layer.currentIndexChanged.connect(sign.show)
        self.assistant.segment_all.changed.connect(self._fit_progress_text)
        self.lesions.fields.wants_sight.connect(self._show_field)
        self.readers.sorted.connect(self.images.put_first)
        self.readers.instructions_wanted.connect(self.show_instructions)
        session.viewpoint_changed.connect(self._viewpoint_changed)
        session.go_to(opened.first)
        self._show_image()

    @property
    def shows_grid(self) -> bool:
        return self._centre.currentWidget() is self.grid

    def toggle_grid(self) -> None:
        to_grid = not self.shows_grid
        self.player.pause()
        self.assistant.drafts.all_on_screen = to_grid
        self.grid.set_active(to_grid)
        self._centre.setCurrentIndex(1 if to_grid else 0)
        self._side.setVisible(not to_grid)
        if to_grid:
            self.session.forget_images()  # none of them is on screen now
            self._draft_all(again=False)
            self.grid.view.setFocus()
        else:
            self.session.flush()
            self.session.reload()
            self.canvas.setFocus()
        self.view_changed.emit()

    def escape(self) -> None:
        self.player.pause()
        self.player.mark(None)
        self.editor.escape()

    def press_number(self, number: int) -> None:
        """It takes a reading where there are some to choose from, and otherwise gives a label."""
        if self.session.is_adjudicating and self.session.record and self.session.record.readings:
            self.readers.take(number)
        elif 0 < number <= len(self.labels.names):
            self.editor.label_lesion(list(self.labels.names)[number - 1])

    def show_instructions(self) -> None:
        from lesionlab.app.gui.dialogs.readers import InstructionsDialog

        InstructionsDialog(self.session, self).open()

    def greet_reader(self) -> None:
        """Once for each reader, and again when the instructions change."""
        review = self.session.review
        instructions = review.setup.protocol.instructions
        is_reader = review.is_blinded or (instructions and not self.session.is_adjudicating)
        if is_reader and is_first_time(review.folder, review.reader, instructions):
            self.show_instructions()

    def show_conflict(self, name: str) -> None:
        from lesionlab.app.gui.dialogs.conflict import open_conflict

        open_conflict(self.session, name, self)

    def segment_all(self) -> None:
        if self.session.listing.tally["videos"]:
            self.status.say("Segment all leaves videos out. The model looks through the open one.")
        self._draft_all(again=self.assistant.drafts.learner.is_ahead)

    def _draft_all(self, *, again: bool) -> None:
        if not self.assistant.segment_all.is_running:
            self.assistant.segment_all.start(self.session.listing.records(), again=again)

    def fine_tune(self) -> None:
        self.show_tab(self.model)
        self.model.start()

    def show_tab(self, page: QWidget) -> None:
        tabs = map(self._tabs.widget, range(self._tabs.count()))
        self._tabs.setCurrentWidget(next(each for each in tabs if each and each.isAncestorOf(page)))

    def shut_down(self) -> None:
        review, tally = self.session.review, self.session.listing.tally
        total = tally["reviewed"] + tally["to do"] + tally["flagged"]
        remember_progress(review.folder, review.reader, tally["reviewed"], total)
        self.model.job.cancel()
        self.model.verdict.job.cancel()
        self.grid.thumbnails.worker.stop()
        self.lesions.worker.stop()
        self.readers.stop()
        self.player.stop()
        self.assistant.stop()
        self.player.save()
        self.session.close()

    def _show_image(self) -> None:
        session = self.session
        if not session.is_held:
            self._put_on_canvas(session.image, session.problem if session.item else NO_IMAGES)
        self.view_changed.emit()

    def _put_on_canvas(self, image: OpenImage | None, message: str | None) -> None:
        """From one frame of a clip to the next, the zoom stays."""
        canvas, viewport = self.canvas, copy(self.canvas.viewport)
        stays = canvas.image and self.session.clip and self.session.clip == self._clip_on_canvas
        canvas.show_image(image, message)
        if image:
            self._clip_on_canvas = self.session.clip
            if stays and not viewport.is_fitted:
                canvas.viewport = viewport

    def _viewpoint_changed(self) -> None:
        self.canvas.show_image(None, "Opening…")  # the last image would linger, with its mask
        self.greet_reader()

    def _show_field(self, box: QWidget) -> None:
        self._tabs.setCurrentIndex(0)
        if isinstance(scroller := self._tabs.widget(0), QScrollArea):
            scroller.ensureWidgetVisible(box)

    def _fit_progress_text(self) -> None:
        bar, total = self.status.bar, str(self.assistant.segment_all.total)
        longest = bar.format().replace("%v", total).replace("%m", total)
        bar.setFixedWidth(bar.fontMetrics().horizontalAdvance(f"MM{longest}MM"))

    def _lay_out(self) -> None:
        self._centre, self._tabs, self._side = QStackedWidget(), QTabWidget(), QWidget()
        stage, layout = QWidget(), column(self.canvas, self.clip_panel)
        layout.setStretch(0, 1)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        stage.setLayout(layout)
        self._centre.addWidget(stage)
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
            if inside := page.layout():
                inside.setContentsMargins(0, 9, 0, 0)
            self._tabs.addTab(scroller, title)
        self._side.setLayout(column(self.decisions, self.readers, self._tabs))
        splitter = QSplitter(childrenCollapsible=False)
        for part in (self.images, self._centre, self._side):
            splitter.addWidget(part)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([230, 800, 320])
        layout = column(splitter, self.status)
        layout.setStretch(0, 1)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        self.setLayout(layout)
