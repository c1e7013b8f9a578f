"""Label names, and the values that stand for them in masks.

A stored mask names its labels by id, so two people can each add a label at the same moment.
"""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.outlines import bounds, labels_in
from lesionlab.core.study.ledger import Ledger
from lesionlab.core.study.places import digest
from lesionlab.core.study.revisions import STUDY, Kind, Label, Revision, label_of, new_revision

MAX_LABELS = 255
DEFAULT_NAME = "lesion"


def label_id(first_name: str) -> str:
    """People who add the same label apart get the same id."""
    return digest(first_name.casefold())[:8]


class Labels:
    """A value never changes its meaning while the study is open, since masks in memory use it."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._values: dict[str, int] = {}
        self.names: dict[int, str] = {}

    def update(self) -> None:
        found = []
        for key in {each.key for each in self._ledger.of([STUDY], Kind.LABEL)}:
            heads = [label_of(each.value) for each in self._heads(key)]
            # Where two people have renamed it, both names show until someone renames it again.
            names = sorted({each.name for each in heads})
            renamed = [name for name in names if label_id(name) != key]
            found.append((min(each.place for each in heads), " / ".join(renamed or names), key))
        names_now = dict(self.names)
        for _, name, key in sorted(found) or [(1, DEFAULT_NAME, label_id(DEFAULT_NAME))]:
            if key not in self._values:
                self._values[key] = _value_named(names_now, name) or len(names_now) + 1
            names_now[self._values[key]] = name
        self.names = names_now

    def value_of(self, name: str) -> int | None:
        return _value_named(self.names, name)

    def values_of(self, ids: Iterable[str]) -> set[int]:
        return {self._values.get(key, 1) for key in ids}

    def unrecorded(self, author: str) -> list[Revision]:
        """The default label exists only in memory until something needs it."""
        key = label_id(DEFAULT_NAME)
        if key not in self._values or self._heads(key):
            return []
        return [new_revision(STUDY, Kind.LABEL, Label(DEFAULT_NAME, 1), author, key=key)]

    def adding(self, name: str, author: str) -> list[Revision]:
        if len(self.names) >= MAX_LABELS:
            raise LesionLabError(f"A study can have at most {MAX_LABELS} labels.")
        key = label_id(name)
        while key in self._values:  # a label that began under this name has been renamed
            key = label_id(key)
        label = Label(name, len(self.names) + 1)
        return [*self.unrecorded(author), new_revision(STUDY, Kind.LABEL, label, author, key=key)]

    def renaming(self, value: int, name: str, author: str) -> list[Revision]:
        if self.value_of(name) not in (None, value):
            raise LesionLabError(f"There is already a label called {name}.")
        return [
            new_revision(STUDY, Kind.LABEL, Label(name, value), author, self._heads(key), key=key)
            for key, each in self._values.items()
            if each == value
        ]

    def ids_in(self, mask: Mask) -> dict[int, str]:
        ids = {value: key for key, value in sorted(self._values.items(), reverse=True)}
        extent = bounds(mask)
        used = [] if extent.is_empty else labels_in(mask[extent.slices])
        if unknown := [value for value in used if value not in ids]:
            raise LesionLabError(f"The mask has the value {unknown[0]}, which is no label's.")
        return {value: ids[value] for value in used}

    def translated(self, mask: Mask, ids: Mapping[int, str]) -> Mask:
        """From the values that a mask was stored with, to those in use."""
        table = np.arange(256, dtype=np.uint8)
        for value, key in ids.items():
            table[value] = min(self._values.get(key, 1), MAX_LABELS)
        return mask if all(table[value] == value for value in ids) else cv2.LUT(mask, table)

    def _heads(self, key: str) -> list[Revision]:
        return self._ledger.heads([STUDY], Kind.LABEL, key)


def _value_named(names: Mapping[int, str], name: str) -> int | None:
    wanted = name.casefold()
    return next((value for value, known in names.items() if known.casefold() == wanted), None)
