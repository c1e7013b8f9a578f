"""The latest decisions in a study, kept up to date without reading all its records again."""

import heapq
import threading
from collections.abc import Iterable
from typing import NamedTuple

from lesionlab.core.states import Origin
from lesionlab.core.study.records import HELD_OUT, ImageRecord
from lesionlab.core.study.study import Study


class Decision(NamedTuple):
    time: str
    name: str
    mask_id: str
    is_accepted_draft: bool


class LatestDecisions:
    """Leaves out the images that are held out for a verdict."""

    def __init__(self, study: Study) -> None:
        self._study, self._lock = study, threading.Lock()
        self._decisions: dict[str, Decision] | None = None
        self._changed: set[str] = set()
        self._latest: dict[int, list[Decision]] = {}

    def note_changed(self, names: Iterable[str]) -> None:
        with self._lock:
            self._changed.update(names)

    def start_from(self, records: Iterable[ImageRecord]) -> None:
        if self._decisions is None:
            decided = filter(None, map(self._decision_of, records))
            self._decisions = {each.name: each for each in decided}

    def latest(self, count: int) -> list[Decision]:
        """Oldest first. Call it from one thread."""
        if self._decisions is None:
            self.start_from(self._study.records())
        assert self._decisions is not None
        with self._lock:
            changed, self._changed = self._changed, set()
        for name in changed:
            before = self._decisions.pop(name, None)
            if self._study.index.has(name) and (now := self._decision_of(self._study.record(name))):
                self._decisions[name] = now
            if before != self._decisions.get(name):
                self._latest.clear()
        if count not in self._latest:
            self._latest[count] = heapq.nlargest(count, self._decisions.values())[::-1]
        return self._latest[count]

    def _decision_of(self, record: ImageRecord) -> Decision | None:
        revision = self._study.store.ledger.revisions.get(record.mask_id or "")
        if revision is None or not record.is_reviewed or record.split == HELD_OUT:
            return None
        return Decision(revision.time, record.name, revision.id, record.origin == Origin.MODEL)
