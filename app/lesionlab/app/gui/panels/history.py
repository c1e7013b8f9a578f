"""The current image's saved versions, to view and restore."""

from datetime import datetime
from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QListWidget, QWidget

from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.style.widgets import button, column, named, tab_focused, text_label
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.objects import Lesions
from lesionlab.core.states import Origin
from lesionlab.core.study.records import Version


class HistoryPanel(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._session = editor, editor.context.session
        self._versions: list[Version] = []
        self._previewed: Version | None = None
        self._lesions: Lesions = ()  # of that version
        self.list = tab_focused(named(QListWidget(), "Saved versions"))
        self.restore_button = button("Restore this version", self._restore, "backup-restore")
        advice = text_label("Choose a version to see it. Escape returns to the present one.")
        self.setLayout(column(advice, self.list, self.restore_button))
        self.list.currentRowChanged.connect(self._choose)
        self._session.shown.connect(self._read)
        self._session.record_changed.connect(self._read)
        self._session.viewpoint_changed.connect(self._forget)
        editor.changed.connect(self._follow_preview)
        self._follow_preview()

    def showEvent(self, event: QShowEvent) -> None:
        self._read()

    def hideEvent(self, event: QHideEvent) -> None:
        self._editor.preview(None)

    def _forget(self) -> None:
        self._versions = []
        self.list.clear()

    def _read(self) -> None:
        name = self._session.current_name
        if not self.isVisible() or name is None:
            return
        versions = [each for each in reversed(self._session.review.history(name)) if each.origin]
        if versions != self._versions:
            self._versions = versions
            self.list.clear()
            for each in versions:
                when = datetime.fromisoformat(each.created).astimezone()
                earlier = " (on the earlier file)" if each.of_earlier_file else ""
                state = f"{each.state} as tracked" if each.origin == Origin.TRACKED else each.state
                self.list.addItem(f"{when:%d %b %H:%M}  {state}, {each.reviewer}{earlier}")
            self._follow_preview()

    def _choose(self, place: int) -> None:
        if place >= 0:
            session, version = self._session, self._versions[place]
            read = partial(session.review.read_version_with_lesions, version.id)
            session.worker.submit(read, partial(self._preview, version), session.message.emit)

    def _preview(self, version: Version, read: tuple[Mask, Lesions]) -> None:
        image, (mask, lesions) = self._session.image, read
        if image and version in self._versions:
            if mask.shape == image.document.mask.shape:
                self._previewed, self._lesions = version, lesions
                self._editor.preview(mask)
            else:
                self._session.message.emit("That version was drawn on an image of another size.")

    def _follow_preview(self) -> None:
        is_previewing = self._editor.context.canvas.look.instead is not None
        self.restore_button.setEnabled(is_previewing)
        if not is_previewing:
            with QSignalBlocker(self.list):
                self.list.setCurrentRow(-1)

    def _restore(self) -> None:
        mask, image = self._editor.context.canvas.look.instead, self._session.image
        if mask is not None and image and self._previewed and (origin := self._previewed.origin):
            self._editor.change(lambda _: image.working.restore(mask, self._lesions, origin))
            self._editor.preview(None)
