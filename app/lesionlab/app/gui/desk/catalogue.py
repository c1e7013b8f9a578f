"""The study's images as a Qt list: filtered, searched and sorted."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, Qt, Signal

from lesionlab.app.gui.appearance import state_icon
from lesionlab.core.review import Origin, State
from lesionlab.core.study.records import Entry

Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()


def _in_state(state: State) -> Callable[[Entry], bool]:
    return lambda entry: entry.state == state


FILTERS: dict[str, Callable[[Entry], bool]] = {
    "All images": lambda entry: True,
    "To review": lambda entry: entry.is_to_do,
    "Reviewed": lambda entry: entry.is_reviewed,
    **{state.capitalize(): _in_state(state) for state in State},
}


@dataclass(frozen=True)
class Arrangement:
    filter: str = "All images"
    search: str = ""
    least_confident_first: bool = False


def describe(entry: Entry) -> str:
    if entry.stale:
        return "changed since its review"
    return "imported" if entry.status == (State.DRAFT, Origin.IMPORTED) else entry.state


class Catalogue(QAbstractListModel):
    """Rows move only when it is arranged anew, never under the reviewer's hands."""

    tallied = Signal()

    def __init__(self, entries: list[Entry]) -> None:
        super().__init__()
        self._arrangement = Arrangement()
        self.replace(entries)

    def replace(self, entries: list[Entry]) -> None:
        self._entries = {entry.id: entry for entry in entries}
        self.tally: Counter[str] = Counter()
        for entry in entries:
            self._count(entry, 1)
        self.arrange(self._arrangement)
        self.tallied.emit()

    def arrange(self, arrangement: Arrangement) -> None:
        self.beginResetModel()
        self._arrangement, search = arrangement, arrangement.search.strip().casefold()
        shown = list(filter(FILTERS[arrangement.filter], self._entries.values()))
        if search:
            shown = [e for e in shown if search in e.name.casefold() or search in e.note.casefold()]
        if arrangement.least_confident_first:
            shown.sort(key=lambda entry: 2 if entry.confidence is None else entry.confidence)
        self._shown = [entry.id for entry in shown]
        self._rows = {image_id: row for row, image_id in enumerate(self._shown)}
        self.endResetModel()

    def update(self, entry: Entry) -> None:
        if earlier := self._entries.get(entry.id):
            self._count(earlier, -1)
            self._count(entry, 1)
            self._entries[entry.id] = entry
            if (row := self.row_of(entry.id)) is not None:
                self.dataChanged.emit(self.index(row), self.index(row))
            self.tallied.emit()

    def entries(self) -> Iterable[Entry]:
        return self._entries.values()

    def get(self, image_id: int | None) -> Entry | None:
        return None if image_id is None else self._entries.get(image_id)

    def at(self, row: int) -> Entry:
        return self._entries[self._shown[row]]

    def row_of(self, image_id: int | None) -> int | None:
        return None if image_id is None else self._rows.get(image_id)

    def beside(self, image_id: int | None, offset: int) -> Entry | None:
        row = self.row_of(image_id)
        row = 0 if row is None else row + offset
        return self.at(row) if 0 <= row < len(self._shown) else None

    def next_to_do(self, image_id: int | None) -> Entry | None:
        row, count = self.row_of(image_id), len(self._shown)
        rows = range(count) if row is None else range(row + 1, row + count)
        return next((entry for each in rows if (entry := self.at(each % count)).is_to_do), None)

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self._shown)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        entry = self.at(index.row())
        if role == Qt.ItemDataRole.DisplayRole:
            return entry.name
        if role == Qt.ItemDataRole.DecorationRole:
            return state_icon(State.EDITED if entry.stale else entry.state)
        if role in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleDescriptionRole):
            return describe(entry)
        return None

    def _count(self, entry: Entry, sign: int) -> None:
        self.tally[
            "reviewed" if entry.is_reviewed else "to do" if entry.is_to_do else entry.state
        ] += sign
        if entry.is_reviewed and entry.seconds_spent:
            self.tally["timed"] += sign
            self.tally["milliseconds"] += sign * round(1000 * entry.seconds_spent)
