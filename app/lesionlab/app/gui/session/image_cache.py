"""Keeps the image on screen and its neighbours decoded, and every image's undo history."""

from collections.abc import Collection, Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.core.editing.history import History
from lesionlab.core.review.review import Review

MAX_HISTORIES = 2000


class ImageCache(QObject):
    loaded = Signal(object)
    failed = Signal(str, str)

    def __init__(self, review: Review, worker: WorkerThread, parent: QObject) -> None:
        super().__init__(parent)
        self._review, self._worker = review, worker
        self._images: dict[str, OpenImage] = {}
        self._loading: dict[str, object] = {}  # a token for each request that is still wanted
        self._changed_meanwhile: set[str] = set()
        self._histories: dict[str, History] = {}

    def get(self, name: str | None) -> OpenImage | None:
        return None if name is None else self._images.get(name)

    def keep(self, names: Sequence[str]) -> None:
        """Loads these, the first one first, and lets go of the rest."""
        for name in list(self._loading):
            if self._worker.drop(("image", name)) or name not in names:
                del self._loading[name]
        for name in list(self._images):
            if name not in names and not self._review.writes.unsaved(name):
                self._put_away(name)
        for priority, name in enumerate(names):
            if name not in self._images and name not in self._loading:
                self._load(name, priority)

    def forget_histories(self) -> None:
        """Undo must not bring back what another viewpoint showed."""
        self._histories.clear()

    def drop_outdated(self, changed: Collection[str]) -> list[str]:
        """But never under a stroke, which is saved beside the colleague's work when it ends."""
        self._changed_meanwhile.update(name for name in self._loading if name in changed)
        outdated = [
            name
            for name, image in self._images.items()
            if name in changed
            and not image.document.in_gesture
            and self._review.is_outdated(image.working)
        ]
        for name in outdated:
            self._put_away(name)
        return outdated

    def _load(self, name: str, priority: int) -> None:
        token = self._loading[name] = object()
        self._changed_meanwhile.discard(name)
        self._worker.submit(
            partial(self._read, name, self._histories.get(name)),
            partial(self._arrived, token),
            partial(self._did_not_arrive, token, name),
            key=("image", name),
            priority=priority,
        )

    def _put_away(self, name: str) -> None:
        image = self._images.pop(name)
        self._histories.pop(name, None)
        # Checksumming and freeing a large image would delay the next one's first frame.
        self._worker.submit(lambda: image.document.detach_history(), priority=-1)
        if history := image.document.history:
            self._histories[name] = history
            if len(self._histories) > MAX_HISTORIES:
                del self._histories[next(iter(self._histories))]

    def _read(self, name: str, history: History | None) -> OpenImage:
        image = OpenImage.of(self._review.open_image(name))
        if history:
            image.document.attach_history(history)
        return image

    def _arrived(self, token: object, image: OpenImage) -> None:
        name = image.name
        if self._loading.get(name) is not token:
            return
        if name in self._changed_meanwhile and self._review.is_outdated(image.working):
            self._load(name, 0)
        else:
            del self._loading[name]
            self._images[name] = image
            self.loaded.emit(image)

    def _did_not_arrive(self, token: object, name: str, cause: str) -> None:
        if self._loading.get(name) is token:
            del self._loading[name]
            self.failed.emit(name, cause)
