"""Keeps the image list in step with the study, without making the window wait."""

from collections.abc import Callable, Collection

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.image_list_model import ImageListModel
from lesionlab.core.review.review import Review
from lesionlab.core.study.records import ImageRecord

MAX_UPDATES = 500  # more records than this are read again on the worker


class ListUpdates(QObject):
    replaced = Signal(object)  # the whole list; with the names of reviewed files that are missing
    failed = Signal(str)

    def __init__(
        self, review: Review, listing: ImageListModel, worker: WorkerThread, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._review, self._listing, self._worker = review, listing, worker
        self._changed_while_reading: list[set[str]] = []  # one for each reading of the list

    def follow(self, names: Collection[str]) -> None:
        """These images have changed."""
        if len(names) > MAX_UPDATES:
            self.read_all()
            return
        for changed in self._changed_while_reading:
            changed.update(names)
        every = {name: self._review.record(name) for name in names}
        records = {name: each for name, each in every.items() if not (each and each.is_in_clip)}
        if any(_file_differs(each, self._listing.get(name)) for name, each in records.items()):
            self.read_all()
        self._listing.update(filter(None, records.values()))

    def read_all(self, done: Callable[[], object] = lambda: None) -> None:
        review, changed = self._review, set[str]()
        self._changed_while_reading.append(changed)

        def show(read: tuple[list[ImageRecord], list[str]]) -> None:
            del self._changed_while_reading[0]
            records, missing = read
            self._listing.replace(records)
            self._listing.update(filter(None, map(review.record, changed)))
            self.replaced.emit(missing)
            done()

        self._worker.submit(lambda: (review.records(), review.missing()), show, self.failed.emit)


def _file_differs(now: ImageRecord | None, listed: ImageRecord | None) -> bool:
    """Whether it has come, gone or been replaced."""
    if now is None or listed is None:
        return now is not listed
    return now.is_replaced and not listed.is_replaced
