"""The current image's saved revisions, to view and restore."""

from datetime import datetime
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QListWidget, QWidget

from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.widgets import button, column, named, tab_focused, text_label
from lesionlab.core.arrays import Mask
from lesionlab.core.editing.document import Patch
from lesionlab.core.study.records import Revision


class HistoryPanel(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._desk = editor, editor.bench.desk
        self._revisions: list[Revision] = []
        self.list = tab_focused(named(QListWidget(), "Saved versions"))
        self.restore_button = button("Restore this version", self._restore, "backup-restore")
        advice = text_label("Choose a version to see it. Escape returns to the present one.")
        self.setLayout(column(advice, self.list, self.restore_button))
        self.list.currentRowChanged.connect(self._choose)
        self._desk.shown.connect(self._read)
        self._desk.saver.entry_read.connect(self._read)
        editor.changed.connect(self._follow_preview)
        self._follow_preview()

    def showEvent(self, event: QShowEvent) -> None:
        self._read()

    def hideEvent(self, event: QHideEvent) -> None:
        self._editor.preview(None)

    def _read(self) -> None:
        if self.isVisible() and (image_id := self._desk.current_id) is not None:
            read = partial(self._desk.study.revisions, image_id)
            self._desk.shelf.worker.submit(read, partial(self._show, image_id), key="revisions")

    def _show(self, image_id: int, revisions: list[Revision]) -> None:
        with_masks = [each for each in reversed(revisions) if each.origin]
        if image_id == self._desk.current_id and with_masks != self._revisions:
            self._revisions = with_masks
            self.list.clear()
            for each in with_masks:
                when = datetime.fromisoformat(each.created).astimezone()
                self.list.addItem(f"{when:%d %b %H:%M}  {each.state}, {each.reviewer}")
            self._follow_preview()

    def _choose(self, place: int) -> None:
        if place >= 0:
            revision = self._revisions[place]
            read = partial(self._desk.study.revision_mask, revision.id)
            self._desk.shelf.worker.submit(
                read, partial(self._preview, revision), self._desk.said.emit
            )

    def _preview(self, revision: Revision, mask: Mask) -> None:
        image = self._desk.image
        if image and image.id == revision.image_id:
            if mask.shape == image.document.mask.shape:
                self._editor.preview(mask)
            else:
                self._desk.said.emit("That version was drawn on an image of another size.")

    def _follow_preview(self) -> None:
        is_previewing = self._editor.bench.canvas.look.instead is not None
        self.restore_button.setEnabled(is_previewing)
        if not is_previewing:
            with QSignalBlocker(self.list):
                self.list.setCurrentRow(-1)

    def _restore(self) -> None:
        if (mask := self._editor.bench.canvas.look.instead) is not None:
            self._editor.reshape(lambda _: Patch.whole(mask))
            self._editor.preview(None)
