"""The study's images as a Qt list: filtered, searched and sorted."""

import html
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal

from lesionlab.app.gui.style.appearance import icon
from lesionlab.app.gui.style.doubt import is_doubtful, record_icon
from lesionlab.core.fields import Field, Value, as_text, summary
from lesionlab.core.review.review import Review
from lesionlab.core.states import REVIEWED, Origin, State
from lesionlab.core.study.records import ImageRecord

Index = QModelIndex | QPersistentModelIndex
Filter = Callable[[ImageRecord], bool]
ROOT = QModelIndex()
PERSON_COLUMN = 1  # a colleague who is on the image, or who has worked on it


def _in_state(state: State) -> Filter:
    return lambda record: record.state == state


FILTERS: dict[str, Filter] = {
    "All images": lambda record: True,
    "To review": lambda record: record.is_to_do,
    "Doubtful drafts": is_doubtful,
    "Reviewed": lambda record: record.is_reviewed,
    "Conflicts": lambda record: bool(record.conflicts),
    **{state.capitalize(): _in_state(state) for state in State if state != State.CONFLICT},
}


def filters_of(review: Review) -> dict[str, Filter]:
    """Those above, and one for each answer to each of the study's fields."""
    setup, filters = review.setup, dict(FILTERS)
    if setup.protocol.is_blinded:
        title = "Read by others" if review.is_blinded else "Awaiting readers"
        filters[title] = lambda record: record.is_waiting
    if any(each.required for each in setup.fields):
        filters["Reviewed, lacking a required field"] = lambda record: (
            record.is_reviewed and setup.lacks_required(record)
        )
    for field in setup.fields:
        for value in (*field.options, None):
            title = f"{field.name}: {'(empty)' if value is None else as_text(value)}"
            filters[title] = partial(_has_value, field, value)
    return filters


def _has_value(field: Field, value: Value | None, record: ImageRecord) -> bool:
    return any(each.get(field.id) == value for each in record.values_of(field.scope))


@dataclass(frozen=True)
class Arrangement:
    filter: str = "All images"
    search: str = ""
    least_confident_first: bool = False
    first: Sequence[str] = ()  # the images to put first, in their order


def shown_state(record: ImageRecord) -> State:
    return State.CONFLICT if record.conflicts else record.state


class ImageListModel(QAbstractTableModel):
    """Rows move only when it is arranged anew, never under the reviewer's hands."""

    tallied = Signal()

    def __init__(self, review: Review, records: list[ImageRecord]) -> None:
        super().__init__()
        self._review, self._arrangement = review, Arrangement()
        self.replace(records)

    def replace(self, records: list[ImageRecord]) -> None:
        self._records = {record.name: record for record in records}
        self._to_do: set[str] = set()
        self._reader = self._review.reader
        self.tally: Counter[str] = Counter()
        for record in records:
            self._count(record, 1)
        self.arrange(self._arrangement)
        self.tallied.emit()

    def arrange(self, arrangement: Arrangement) -> None:
        self.beginResetModel()
        self._arrangement, search = arrangement, arrangement.search.strip().casefold()
        shown = list(
            filter(filters_of(self._review).get(arrangement.filter), self._records.values())
        )
        if search:
            shown = [record for record in shown if search in self._searched(record).casefold()]
        if places := {name: place for place, name in enumerate(arrangement.first)}:
            shown.sort(key=lambda record: places.get(record.name, len(places)))
        if arrangement.least_confident_first:
            shown.sort(key=lambda record: 2 if record.confidence is None else record.confidence)
        self._shown = [record.name for record in shown]
        self._rows = {name: row for row, name in enumerate(self._shown)}
        self.endResetModel()

    def update(self, records: Iterable[ImageRecord]) -> None:
        for record in records:
            if (earlier := self._records.get(record.name)) and earlier != record:
                self._count(earlier, -1)
                self._count(record, 1)
                self._records[record.name] = record
                self.repaint(record.name)
        self.tallied.emit()

    def repaint(self, name: str | None) -> None:
        if (row := self.row_of(name)) is not None:
            self.dataChanged.emit(self.index(row, 0), self.index(row, PERSON_COLUMN))

    def records(self) -> Iterable[ImageRecord]:
        return self._records.values()

    def listed_names(self) -> list[str]:
        return list(self._shown)

    def get(self, name: str | None) -> ImageRecord | None:
        return None if name is None else self._records.get(name)

    def at(self, row: int) -> ImageRecord:
        return self._records[self._shown[row]]

    def row_of(self, name: str | None) -> int | None:
        return None if name is None else self._rows.get(name)

    def beside(self, name: str | None, offset: int) -> ImageRecord | None:
        row = self.row_of(name)
        row = 0 if row is None else row + offset
        return self.at(row) if 0 <= row < len(self._shown) else None

    def to_do_after(self, name: str | None) -> Iterator[ImageRecord]:
        """On to the end of the list, then from its start."""
        row, shown = self.row_of(name), self._shown
        names = shown if row is None else chain(islice(shown, row + 1, None), islice(shown, row))
        return map(self._records.__getitem__, filter(self._to_do.__contains__, names))

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self._shown)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else PERSON_COLUMN + 1

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        record = self.at(index.row())
        if index.column() == PERSON_COLUMN:
            return self._person_data(record, role)
        if role == Qt.ItemDataRole.DisplayRole:
            return record.name + _progress(record)
        if role == Qt.ItemDataRole.DecorationRole:
            return record_icon(record)
        if role == Qt.ItemDataRole.AccessibleDescriptionRole:
            return _describe(record)
        if role == Qt.ItemDataRole.ToolTipRole:
            return f"<p>{html.escape(_describe(record))}</p>"
        return None

    def _searched(self, record: ImageRecord) -> str:
        described = filter(None, (record.fields, *record.lesion_fields))
        values = (summary(self._review.setup.fields, each) for each in described)
        return "\n".join([record.name, record.note, record.reviewer or "", *values])

    def _person_data(self, record: ImageRecord, role: int) -> Any:
        here = [each.name for each in self._review.colleagues if each.image == record.name]
        if role == Qt.ItemDataRole.DisplayRole:
            other = None if record.reviewer == self._review.reader else record.reviewer
            readings = (
                f"{record.readings} read" if record.readings and not record.reviewer else None
            )
            return here[0] if here else other or readings
        if here and role == Qt.ItemDataRole.DecorationRole:
            return icon("eye")
        if here and role == Qt.ItemDataRole.ToolTipRole:
            return f"<p>{html.escape(', '.join(here))} is on this image</p>"
        return None

    def _count(self, record: ImageRecord, sign: int) -> None:
        state, aside = record.state, record.status.aside
        undone = "waiting" if record.is_waiting else "to do"
        self.tally[aside or ("reviewed" if state in REVIEWED else undone)] += sign
        if not aside:
            self.tally["masks"] += sign * (record.frames[0] if record.frames else state in REVIEWED)
        if record.is_clip:
            self.tally["videos"] += sign
        if record.readings > 1:
            self.tally["read twice"] += sign
        if sign > 0 and record.is_to_do:
            self._to_do.add(record.name)
        else:
            self._to_do.discard(record.name)
        if record.reviewer and record.reviewer != self._reader:
            self.tally["by others"] += sign
        if record.conflicts:
            self.tally["conflicts"] += sign
        if record.seconds_spent and state in REVIEWED and not record.is_clip:
            self.tally["timed"] += sign
            self.tally["milliseconds"] += sign * round(1000 * record.seconds_spent)


def _progress(record: ImageRecord) -> str:
    reviewed, length = record.frames or (0, 0)
    return f"  ({max(1, 100 * reviewed // length)}%)" if 0 < reviewed < length else ""


def _describe(record: ImageRecord) -> str:
    if record.is_waiting:
        return "nothing for you to do at present"
    if is_doubtful(record):
        return "draft, and the model is unsure of its outline"
    is_import = (record.state, record.origin) == (State.DRAFT, Origin.IMPORTED)
    state = "imported" if is_import and not record.conflicts else shown_state(record)
    if record.frames and record.frames[0]:
        state += f": {record.frames[0]:,} of {record.frames[1]:,} frames reviewed"
    return f"{state}, {record.reviewer}" if record.reviewer else state
