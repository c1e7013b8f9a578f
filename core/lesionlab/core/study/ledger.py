"""Every revision that is known, in memory. Merging is adding, in any order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from lesionlab.core.study.revisions import Kind, Revision


class Holder(Protocol):
    """A file that revisions were read from."""

    @property
    def place(self) -> Path: ...

    def read_blob(self, revision: Revision) -> bytes: ...


class Ledger:
    """Not for two threads at once."""

    def __init__(self) -> None:
        self.revisions: dict[str, Revision] = {}
        self.holders: dict[str, Holder] = {}
        self.by_subject: dict[str, list[Revision]] = {}
        self.replaced: set[str] = set()
        self.erased: set[str] = set()
        self.has_met_erased = False  # some file may still hold what has been erased

    def add(self, revision: Revision, holder: Holder) -> bool:
        """Returns whether it is new."""
        subject = revision.subject
        if revision.id in self.revisions:
            return False
        if revision.kind == Kind.ERASED:
            self._forget(subject)
        elif subject in self.erased:
            self.has_met_erased = True
            return False
        self.hold(revision, holder)
        self.by_subject.setdefault(subject, []).append(revision)
        self.replaced.update(revision.parents)
        return True

    def hold(self, revision: Revision, holder: Holder) -> None:
        """Says which copy of the revision to read the blob from."""
        self.revisions[revision.id] = revision
        self.holders[revision.id] = holder

    def of(self, subjects: Iterable[str], kind: str) -> list[Revision]:
        by_subject = self.by_subject
        return [each for one in subjects for each in by_subject.get(one, ()) if each.kind == kind]

    def heads(self, subjects: Iterable[str], kind: str, key: str = "") -> list[Revision]:
        """The revisions of a fact that stand. Several are a conflict, unless they agree."""
        return self.standing([each for each in self.of(subjects, kind) if each.key == key])

    def standing(self, revisions: Sequence[Revision]) -> list[Revision]:
        """In an order that is the same in every copy."""
        heads = [each for each in revisions if each.id not in self.replaced]
        if len(heads) > 1:
            outdated = {each.twin for each in revisions if each.twin and each.id in self.replaced}
            heads = [each for each in heads if each.twin not in outdated] or heads
            heads.sort(key=lambda each: (each.late, each.id))
        return heads

    def facts(self, subjects: Iterable[str]) -> dict[tuple[str, str], list[Revision]]:
        """All their revisions, by kind and key."""
        facts = defaultdict(list)
        for subject in subjects:
            for each in self.by_subject.get(subject, ()):
                facts[each.kind, each.key].append(each)
        return facts

    def original(self, revision: Revision) -> Revision:
        """The revision that first had this value, and whose author has the credit."""
        return self.revisions.get(revision.repeats, revision)

    def _forget(self, subject: str) -> None:
        self.erased.add(subject)
        for each in self.by_subject.pop(subject, ()):
            if each.kind == Kind.ERASED:
                self.by_subject.setdefault(subject, []).append(each)
            else:
                del self.revisions[each.id], self.holders[each.id]
                self.has_met_erased = True


def in_order(revisions: Sequence[Revision]) -> list[Revision]:
    """Oldest first. A parent comes before its child, whatever the writers' clocks said."""
    waiting = {each.id: each for each in revisions}
    ordered: list[Revision] = []
    for start in sorted(revisions, key=lambda each: (each.time, each.id)):
        trail = [start]
        while trail:
            parents = [waiting[each] for each in trail[-1].parents if each in waiting]
            if parents:
                trail.append(parents[0])
            elif waiting.pop((done := trail.pop()).id, None):
                ordered.append(done)
    return ordered
