"""Keeps the image on screen and its neighbours decoded, and every image's undo history."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.desk.open_image import OpenImage
from lesionlab.app.gui.jobs.worker import Worker
from lesionlab.core.editing.history import History
from lesionlab.core.study.records import Entry
from lesionlab.core.study.study import Study

MAX_HISTORIES = 2000


class Shelf(QObject):
    loaded = Signal(object)
    failed = Signal(int, str)

    def __init__(self, study: Study, has_unsaved: Callable[[int], bool], parent: QObject) -> None:
        super().__init__(parent)
        self._study, self._has_unsaved = study, has_unsaved
        self.worker = Worker(self)
        self._images: dict[int, OpenImage] = {}
        self._loading: dict[int, object] = {}  # a token for each request that is still wanted
        self._histories: dict[int, History] = {}

    def get(self, image_id: int | None) -> OpenImage | None:
        return None if image_id is None else self._images.get(image_id)

    def keep(self, entries: Sequence[Entry]) -> None:
        """Loads these, the first one first, and lets go of the rest."""
        wanted = {entry.id for entry in entries}
        for image_id in [
            each for each in self._loading if self.worker.drop(each) or each not in wanted
        ]:
            del self._loading[image_id]
        for image_id in [each for each in self._images if each not in wanted]:
            if not self._has_unsaved(image_id):
                self._put_away(self._images.pop(image_id))
        for priority, entry in enumerate(entries):
            if entry.id not in self._images and entry.id not in self._loading:
                token = self._loading[entry.id] = object()
                self.worker.submit(
                    partial(self._read, entry, self._histories.get(entry.id)),
                    partial(self._arrived, token),
                    partial(self._did_not_arrive, token, entry.id),
                    key=entry.id,
                    priority=priority,
                )

    def _put_away(self, image: OpenImage) -> None:
        self._histories.pop(image.id, None)
        # Checksumming and freeing a large image would delay the next one's first frame.
        self.worker.submit(lambda: image.document.detach_history(), priority=-1)
        if history := image.document.history:
            self._histories[image.id] = history
            if len(self._histories) > MAX_HISTORIES:
                del self._histories[next(iter(self._histories))]

    def _read(self, entry: Entry, history: History | None) -> OpenImage:
        image = OpenImage.read(self._study, entry)
        if history:
            image.document.attach_history(history)
        return image

    def _arrived(self, token: object, image: OpenImage) -> None:
        if self._loading.get(image.id) is token:
            del self._loading[image.id]
            self._images[image.id] = image
            self.loaded.emit(image)

    def _did_not_arrive(self, token: object, image_id: int, cause: str) -> None:
        if self._loading.get(image_id) is token:
            del self._loading[image_id]
            self.failed.emit(image_id, cause)
