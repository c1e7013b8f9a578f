"""What holds for a whole study: its model, labels, views and black rectangles."""

from collections.abc import Sequence
from typing import Any

from lesionlab.core.masks.geometry import Box, Views
from lesionlab.core.study.labels import Labels
from lesionlab.core.study.ledger import Ledger
from lesionlab.core.study.revisions import STUDY, Change, Kind, new_revision, size_key, value_of
from lesionlab.core.study.store import Store


def views_in(ledger: Ledger) -> Views:
    views = {}
    for key in {each.key for each in ledger.of([STUDY], Kind.VIEW)}:
        if box := value_of(ledger.heads([STUDY], Kind.VIEW, key)[0]):
            width, height = map(int, key.split("x"))
            views[width, height] = Box(*box)
    return views


class StudySettings:
    def __init__(self, store: Store, author: str) -> None:
        self._store, self.author = store, author
        self.labels = Labels(store.ledger)
        self.views: Views = {}

    def update(self) -> None:
        """After the store has read or written."""
        with self._store.lock:
            self.labels.update()
            self.views = views_in(self._store.ledger)

    def get(self, key: str) -> str | None:
        return next(iter(self._values(Kind.SETTING, key)), None)

    def set(self, key: str, value: str) -> None:
        self._put(Kind.SETTING, key, value)

    def set_view(self, size: tuple[int, int], view: Box | None) -> None:
        """With None, the model finds the picture by itself again."""
        self._put(Kind.VIEW, size_key(*size), view)

    def rectangles(self, width: int, height: int) -> list[Box]:
        """Where people differ, all of theirs: one too many shows less of a patient, not more."""
        values = self._values(Kind.RECTANGLES, size_key(width, height))
        return list(dict.fromkeys(Box(*box) for boxes in values for box in boxes))

    def has_rectangles(self) -> bool:
        with self._store.lock:
            return bool(self._store.ledger.of([STUDY], Kind.RECTANGLES))

    def set_rectangles(
        self, width: int, height: int, boxes: Sequence[Box], seen: Sequence[Box] | None = None
    ) -> None:
        """Keeps any that a colleague has added since `seen` was read."""
        with self._store.write_lock:
            self._store.read_on()
            now = [] if seen is None else self.rectangles(width, height)
            unseen = [box for box in now if box not in (*(seen or ()), *boxes)]
            self._put(Kind.RECTANGLES, size_key(width, height), [*boxes, *unseen])

    def label_named(self, name: str) -> int:
        """The label's value, adding the label if it is new."""
        with self._store.write_lock:
            if self.labels.value_of(name) is None:
                with self._store.lock:
                    revisions = self.labels.adding(name, self.author)
                self._store.write(list(map(Change, revisions)))
                self.update()
            return self.labels.value_of(name) or 1

    def rename_label(self, value: int, name: str) -> None:
        with self._store.write_lock:
            with self._store.lock:
                revisions = self.labels.renaming(value, name, self.author)
            self._store.write(list(map(Change, revisions)))
            self.update()

    def _values(self, kind: str, key: str) -> list[Any]:
        with self._store.lock:
            return list(map(value_of, self._store.ledger.heads([STUDY], kind, key)))

    def _put(self, kind: str, key: str, value: object) -> None:
        with self._store.write_lock:
            with self._store.lock:
                heads = self._store.ledger.heads([STUDY], kind, key)
            self._store.write(
                [Change(new_revision(STUDY, kind, value, self.author, heads, key=key))]
            )
            self.update()
