"""The grid's pictures: each image cropped to its view, with its outline."""

from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QIdentityProxyModel, QSize
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.appearance import as_image
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.outlines import bounds
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.models.view import find_layout
from lesionlab.core.review.review import Review
from lesionlab.core.study.records import ImageRecord

MAX_PIXELS = 40_000_000  # of all that are kept, which is several screens full
MAX_WAITING = 200
OUTLINE_SHARE = 1 / 170


class Thumbnail(NamedTuple):
    record: ImageRecord
    size: QSize  # that it was asked for in
    tile: QPixmap  # null if the image cannot be read
    has_lesion: bool


class Thumbnails(QIdentityProxyModel):
    """Draws each when it is first asked for, the latest screenful first."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self.worker = session, WorkerThread(self)
        self._made: dict[str, Thumbnail] = {}
        self._waiting: dict[object, None] = {}
        self._size, self._screenful = QSize(), 0
        self.setSourceModel(session.listing)
        session.viewpoint_changed.connect(self._forget)
        session.labels_changed.connect(self._forget)

    def current(self, record: ImageRecord) -> Thumbnail | None:
        made = self._made.get(record.name)
        is_current = made and made.record.mask_version == record.mask_version
        return made if made and is_current and made.size == self._size else None

    def tile(self, record: ImageRecord, size: QSize) -> QPixmap | None:
        """In device pixels. An outdated one stands in until the new one is drawn."""
        if size != self._size:
            self._size = size
            self._drop_waiting()
        if not self.current(record) and record.mask_version not in self._waiting:
            self._request(record)
        return self._made[record.name].tile if record.name in self._made else None

    def scrolled(self) -> None:
        self._screenful += 1

    def _drop_waiting(self) -> None:
        for key in self._waiting:
            self.worker.drop(key)
        self._waiting.clear()

    def _forget(self) -> None:
        self._made.clear()
        self._drop_waiting()
        if count := self.rowCount():
            self.dataChanged.emit(self.index(0, 0), self.index(count - 1, 0))

    def _request(self, record: ImageRecord) -> None:
        self._waiting[record.mask_version] = None
        if len(self._waiting) > MAX_WAITING:  # scrolled past long ago
            self.worker.drop(oldest := next(iter(self._waiting)))
            del self._waiting[oldest]
        review, size = self._session.review, self._size
        drawn = partial(self._drawn, record, size, review.viewpoint)
        self.worker.submit(
            partial(_draw, review, record, size.width(), size.height()),
            drawn,
            lambda _: drawn(None),
            key=record.mask_version,
            priority=-self._screenful,
        )

    def _drawn(
        self, record: ImageRecord, size: QSize, viewpoint: object, drawn: tuple[Pixels, bool] | None
    ) -> None:
        is_wanted = (size, viewpoint) == (self._size, self._session.review.viewpoint)
        if not is_wanted or record.mask_version not in self._waiting:
            return
        del self._waiting[record.mask_version]
        tile = QPixmap.fromImage(as_image(drawn[0])) if drawn else QPixmap()
        self._made.pop(record.name, None)
        self._made[record.name] = Thumbnail(record, size, tile, bool(drawn and drawn[1]))
        while len(self._made) * size.width() * size.height() > MAX_PIXELS:
            del self._made[next(iter(self._made))]
        if (place := self._session.listing.row_of(record.name)) is not None:
            self.dataChanged.emit(self.index(place, 0), self.index(place, 0))


def _draw(review: Review, record: ImageRecord, width: int, height: int) -> tuple[Pixels, bool]:
    """The crop takes in the whole mask, or part of it could be accepted unseen."""
    image = review.open_image(record.name, width)
    picture, mask, draft = image.source.picture, image.document.mask, image.document.draft
    view = picture.drawn_view or (draft and draft.prediction.view)
    outlined = bounds(mask)
    view = (view or picture.at_full_size(find_layout(picture.pixels).view)).joined(outlined)
    side = min(width / view.width, height / view.height) * max(view.width, view.height)
    pixels = picture.pixels[picture.at_decoded_size(view).slices]
    colours = review.setup.colours
    drawn = overlaid(pixels, mask[view.slices], round(side), 0, colours, OUTLINE_SHARE)
    return drawn, not outlined.is_empty
