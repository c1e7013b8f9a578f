"""Keeps readers' work apart. A revision's key says whose it is, and this says who sees it.

Work done without a protocol has no key. Once readers are kept apart, it is its author's reading.
"""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from lesionlab.core.states import Progress, State
from lesionlab.core.study.ledger import Ledger
from lesionlab.core.study.revisions import Kind, Protocol, Revision, reading_of, value_of

OPEN, FINAL, READER = "", "final", "reader "
PERSONAL = frozenset(
    [Kind.MASK, Kind.ASIDE, Kind.NOTE, Kind.DRAFT, Kind.SECONDS, Kind.TRACK, Kind.RANGE]
)
DECIDED = (Progress.ACCEPTED, Progress.NO_LESION)

ByKind = dict[str, list[Revision]]


def is_personal(kind: str) -> bool:
    return kind in PERSONAL or kind.startswith(Kind.VALUE)


def lane_of_reader(name: str) -> str:
    """The same however the name is spaced and capitalised."""
    return READER + " ".join(unicodedata.normalize("NFC", name).casefold().split())


class Viewpoint(NamedTuple):
    protocol: Protocol = Protocol()
    lane: str | None = None  # a reader's; None for the study's answer


class Lanes:
    """One image's personal revisions, by whose they are."""

    def __init__(self, ledger: Ledger, revisions: Iterable[Revision], needed: int) -> None:
        self._ledger, self.needed = ledger, needed
        self.readers: dict[str, ByKind] = {}
        self.final: ByKind = {}
        self._open: ByKind = {}
        for each in revisions:
            if each.key == OPEN:
                self._open.setdefault(each.kind, []).append(each)
            # An open draft may have learned from anyone, so it is no reader's.
            if each.key == FINAL:
                self.final.setdefault(each.kind, []).append(each)
            elif each.key or each.kind != Kind.DRAFT:
                self.readers.setdefault(self.of(each), {}).setdefault(each.kind, []).append(each)
        self.finished = sorted(key for key, own in self.readers.items() if self._is_finished(own))

    def of(self, revision: Revision) -> str:
        return revision.key or lane_of_reader(self._ledger.original(revision).author)

    @property
    def is_settled(self) -> bool:
        """Whether an adjudicator has decided, or the image is out of the study."""
        aside = {Kind.ASIDE: self.final.get(Kind.ASIDE) or self._open.get(Kind.ASIDE, [])}
        return self._is_finished(self.final | aside)

    def is_wanted_from(self, lane: str) -> bool:
        is_begun = self._has_mask(self.readers.get(lane, {}))
        return is_begun or not (self.is_settled or len(self.finished) >= self.needed)

    def answer(self, *, is_blinded: bool) -> ByKind:
        """The adjudicator's, or else the only reading of an image that needs no second one."""
        candidates = self.finished
        if not (candidates or is_blinded):
            candidates = [key for key, own in self.readers.items() if self._has_mask(own)]
        sole = self.readers[candidates[0]] if self.needed == 1 == len(candidates) else {}
        shared = {kind: each for kind, each in self._open.items() if kind != Kind.MASK}
        answer = shared | sole | self.final
        if not self._has_mask(self.final) and Kind.MASK in sole:
            answer[Kind.MASK] = sole[Kind.MASK]
        if is_blinded or self.finished:
            answer.pop(Kind.DRAFT, None)
        lanes = (*self.readers.values(), self.final)
        answer[Kind.SECONDS] = [each for own in lanes for each in own.get(Kind.SECONDS, ())]
        return answer

    def heads(self, own: ByKind, kind: str) -> list[Revision]:
        return self._ledger.standing(own.get(kind, []))

    def _has_mask(self, own: ByKind) -> bool:
        return any(each.blob for each in self.heads(own, Kind.MASK))

    def _is_finished(self, own: ByKind) -> bool:
        asides, masks = set(map(value_of, self.heads(own, Kind.ASIDE))), self.heads(own, Kind.MASK)
        if State.EXCLUDED in asides or State.FLAGGED in asides:
            return State.EXCLUDED in asides
        return bool(masks) and reading_of(masks[0].value).progress in DECIDED
