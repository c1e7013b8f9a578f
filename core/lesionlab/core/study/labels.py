"""Label names, and the values that stand for them in masks.

A stored mask names its labels by id, so two people can each add a label at the same moment.
"""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from msgspec.structs import replace

from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.outlines import bounds, labels_in
from lesionlab.core.masks.overlay import Colour, colour_of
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
        self._merged: dict[int, str] = {}  # values that only masks in memory still have
        self._gone: set[str] = set()  # the ids of merged labels
        self.names: dict[int, str] = {}
        self.colours: dict[int, Colour] = {}

    def update(self) -> None:
        found, chosen, merged_into = [], {}, {}
        for key in {each.key for each in self._ledger.of([STUDY], Kind.LABEL)}:
            heads = [label_of(each.value) for each in self._heads(key)]
            # Where two people have renamed it, both names show until someone renames it again.
            names = sorted({each.name for each in heads})
            renamed = [name for name in names if label_id(name) != key]
            found.append((min(each.place for each in heads), " / ".join(renamed or names), key))
            chosen[key] = next((each.colour for each in heads if each.colour), None)
            merged_into[key] = max(each.merged_into for each in heads)
        heirs = {key: _heir(key, merged_into) for key in merged_into}
        names_now, colours = dict(self.names), dict(self.colours)
        for _, name, key in sorted(found) or [(1, DEFAULT_NAME, label_id(DEFAULT_NAME))]:
            if heirs.get(key, key) == key:
                if key not in self._values:
                    unused = max([0, *names_now, *self._merged]) + 1
                    self._values[key] = _value_named(names_now, name) or unused
                value = self._values[key]
                names_now[value], colours[value] = name, chosen.get(key) or colour_of(value)
        for key, heir in heirs.items():
            earlier, self._values[key] = self._values.get(key), self._values[heir]
            if earlier and earlier != 1 and earlier not in self._values.values():
                self._merged[earlier] = key
                del names_now[earlier], colours[earlier]
        self._gone = {key for key, heir in heirs.items() if key != heir}
        self.names, self.colours = names_now, colours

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
        if max([*self.names, *self._merged]) >= MAX_LABELS:
            raise LesionLabError(f"A study can have at most {MAX_LABELS} labels.")
        key = label_id(name)
        while key in self._values:  # a label that began under this name has been renamed
            key = label_id(key)
        label = Label(name, max([*self.names, *self._merged]) + 1)
        return [*self.unrecorded(author), new_revision(STUDY, Kind.LABEL, label, author, key=key)]

    def renaming(self, value: int, name: str, author: str) -> list[Revision]:
        if self.value_of(name) not in (None, value):
            raise LesionLabError(f"There is already a label called {name}.")
        return self._revised(value, author, name=name)

    def recolouring(self, value: int, colour: Colour, author: str) -> list[Revision]:
        return self._revised(value, author, colour=colour)

    def merging(self, value: int, into: int, author: str) -> list[Revision]:
        """No mask is rewritten: the label's id now stands for the other one."""
        if value == into or not {value, into} <= self.names.keys():
            raise LesionLabError("Choose another label for its lesions.")
        if value != 1:
            return self._revised(value, author, merged_into=self._standing(into)[0])
        # Drafts have the first label, so that one stays, under the other's name.
        name, colour = self.names[into], self.colours[into]
        return self._revised(1, author, name=name, colour=colour) + self.merging(into, 1, author)

    def ids_in(self, mask: Mask) -> dict[int, str]:
        ids = self._merged | {value: self._standing(value)[0] for value in self.names}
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

    def _standing(self, value: int) -> list[str]:
        """The ids of a value, less those of labels that have been merged into it."""
        keys = sorted(key for key, each in self._values.items() if each == value)
        return [key for key in keys if key not in self._gone] or [label_id(DEFAULT_NAME)]

    def _revised(self, value: int, author: str, **changes: object) -> list[Revision]:
        revisions = []
        for key in self._standing(value):
            heads = self._heads(key)
            earlier = label_of(heads[0].value) if heads else Label(DEFAULT_NAME, 1)
            label = replace(earlier, **{"name": self.names[value]} | changes)
            revisions.append(new_revision(STUDY, Kind.LABEL, label, author, heads, key=key))
        return revisions

    def _heads(self, key: str) -> list[Revision]:
        return self._ledger.heads([STUDY], Kind.LABEL, key)


def _heir(key: str, merged_into: Mapping[str, str]) -> str:
    """Where two people have merged two labels into each other, one of them stays."""
    trail = [key]
    while (following := merged_into[trail[-1]]) in merged_into:
        if following in trail:
            return min(trail[trail.index(following) :])
        trail.append(following)
    return trail[-1]


def _value_named(names: Mapping[int, str], name: str) -> int | None:
    wanted = name.casefold()
    return next((value for value, known in names.items() if known.casefold() == wanted), None)
