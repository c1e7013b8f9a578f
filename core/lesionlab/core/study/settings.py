"""What holds for a whole study: its model, labels, fields, protocol, views and rectangles."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from lesionlab.core import fields
from lesionlab.core.fields import Field
from lesionlab.core.masks.geometry import Box, Views
from lesionlab.core.masks.overlay import Colour
from lesionlab.core.study.labels import Labels, label_id
from lesionlab.core.study.lanes import lane_of_reader
from lesionlab.core.study.ledger import Ledger
from lesionlab.core.study.revisions import (
    STUDY,
    Change,
    Kind,
    Protocol,
    Revision,
    new_revision,
    protocol_of,
    size_key,
    value_of,
)
from lesionlab.core.study.store import Store

NO_PROTOCOL = Protocol()


def views_in(ledger: Ledger) -> Views:
    views = {}
    for key in {each.key for each in ledger.of([STUDY], Kind.VIEW)}:
        if box := value_of(ledger.heads([STUDY], Kind.VIEW, key)[0]):
            width, height = map(int, key.split("x"))
            views[width, height] = Box(*box)
    return views


def _fields_in(ledger: Ledger) -> list[Field]:
    """One that someone has changed outweighs its removal by another."""
    found = []
    for key in {each.key for each in ledger.of([STUDY], Kind.FIELD)}:
        values = filter(None, map(value_of, ledger.heads([STUDY], Kind.FIELD, key)))
        found += [msgspec.convert(value, Field) for value in values][:1]
    return sorted(found, key=lambda each: (each.place, each.name))


def _protocols_in(ledger: Ledger) -> list[tuple[str, Protocol]]:
    """With their subfolders, the latest first. Of two made apart, the stricter one counts."""
    every = {(each.key, protocol_of(each.value)) for each in ledger.of([STUDY], Kind.PROTOCOL)}
    return sorted(
        every, key=lambda each: (-each[1].serial, -each[1].readers, each[1].drafts, repr(each))
    )


class StudySettings:
    def __init__(self, store: Store, author: str) -> None:
        self._store, self.author = store, author
        self.labels = Labels(store.ledger)
        self.views: Views = {}
        self.fields: list[Field] = []
        self.protocols: list[tuple[str, Protocol]] = []

    def update(self) -> None:
        """After the store has read or written."""
        with self._store.lock:
            self.labels.update()
            self.views = views_in(self._store.ledger)
            self.fields = _fields_in(self._store.ledger)
            self.protocols = _protocols_in(self._store.ledger)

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
                self._write(lambda: self.labels.adding(name, self.author))
            return self.labels.value_of(name) or 1

    def rename_label(self, value: int, name: str) -> None:
        self._write(lambda: self.labels.renaming(value, name, self.author))

    def recolour_label(self, value: int, colour: Colour) -> None:
        self._write(lambda: self.labels.recolouring(value, colour, self.author))

    def merge_label(self, value: int, into: int) -> None:
        self._write(lambda: self.labels.merging(value, into, self.author))

    def set_fields(self, wanted: Sequence[Field], seen: Sequence[Field]) -> None:
        """Changes only what differs from `seen`. A removed field's values return with it."""
        fields.check(wanted)
        before = {each.id: each for each in seen}
        after: dict[str, Field | None] = dict.fromkeys(before)
        taken = {each.id for each in wanted}
        for place, field in enumerate(wanted):
            key = field.id or label_id(f"{field.scope} {field.type} {field.title}")
            while not field.id and key in taken:  # a field that began so has been renamed
                key = label_id(key)
            after[key] = replace(field, id=key, place=place)
        changed = [(key, field) for key, field in after.items() if field != before.get(key)]
        self._write(lambda: [self._replacing(Kind.FIELD, *each) for each in changed])

    def protocol_for(self, name: str) -> Protocol:
        for subfolder, protocol in self.protocols:
            if name.startswith(subfolder):
                return protocol
        return NO_PROTOCOL

    @property
    def protocol(self) -> Protocol:
        """The folder's own, or else the strictest one of a subfolder."""
        in_force = [self.protocol_for(key) for key in ("", *(key for key, _ in self.protocols))]
        return max(in_force, key=lambda each: (each.is_blinded, not each.drafts))

    def set_protocol(self, protocol: Protocol) -> None:
        serial = max((each.serial for _, each in self.protocols), default=0) + 1
        value = replace(protocol, serial=serial)
        self._write(lambda: [new_revision(STUDY, Kind.PROTOCOL, value, self.author)])

    def experience_of(self, reader: str) -> str:
        return " / ".join(filter(None, self._values(Kind.EXPERIENCE, lane_of_reader(reader))))

    def set_experience(self, reader: str, experience: str) -> None:
        if experience != self.experience_of(reader):
            self._put(Kind.EXPERIENCE, lane_of_reader(reader), experience)

    def unblinded_since(self, reader: str) -> str | None:
        """When they first asked to see everyone's work."""
        with self._store.lock:
            heads = self._store.ledger.heads([STUDY], Kind.UNBLINDED, lane_of_reader(reader))
        return min((each.time for each in heads), default=None)

    def note_unblinded(self) -> None:
        if self.unblinded_since(self.author) is None:
            self._put(Kind.UNBLINDED, lane_of_reader(self.author), True)

    def _values(self, kind: str, key: str) -> list[Any]:
        with self._store.lock:
            return list(map(value_of, self._store.ledger.heads([STUDY], kind, key)))

    def _put(self, kind: str, key: str, value: object) -> None:
        self._write(lambda: [self._replacing(kind, key, value)])

    def _replacing(self, kind: str, key: str, value: object) -> Revision:
        heads = self._store.ledger.heads([STUDY], kind, key)
        return new_revision(STUDY, kind, value, self.author, heads, key=key)

    def _write(self, make: Callable[[], list[Revision]]) -> None:
        with self._store.write_lock:
            with self._store.lock:
                revisions = make()
            self._store.write(list(map(Change, revisions)))
            self.update()
