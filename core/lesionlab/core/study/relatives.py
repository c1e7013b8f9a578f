"""The studies of a folder's parents and subfolders, which cover some of the same images.

They are only read. What they hold on our images is copied, so a folder can be moved away whole.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from posixpath import dirname

from msgspec.structs import replace

from lesionlab.core.study import places
from lesionlab.core.study.file_index import Sightings
from lesionlab.core.study.files import for_each
from lesionlab.core.study.ledger import Holder
from lesionlab.core.study.revisions import STUDY, Kind, Revision, encoded, sighting_of
from lesionlab.core.study.store import Store

Held = tuple[Revision, Holder]
SHARED_KINDS = (Kind.LABEL, Kind.VIEW, Kind.FIELD, Kind.EXPERIENCE, Kind.UNBLINDED)


def related_folders(folder: Path, images: Iterable[str]) -> list[Path]:
    """Those that have a study."""
    below = set()
    for name in set(map(dirname, images)):
        while name:
            below.add(name)
            name = dirname(name)
    near = [*folder.parents, *(folder / name for name in sorted(below))]
    has_study = for_each(places.has_study, near)
    return [each for each in near if has_study[each]]


class Relative:
    """An image that both studies hold is called `our_prefix + NAME` and `their_prefix + NAME`."""

    def __init__(self, other: Path, folder: Path) -> None:
        self.store = Store(other)
        self.store.load()
        is_below = other.is_relative_to(folder)
        self.our_prefix = f"{other.relative_to(folder).as_posix()}/" if is_below else ""
        self.their_prefix = "" if is_below else f"{folder.relative_to(other).as_posix()}/"
        self._shared: set[str] = set()

    def our_name(self, name: str) -> str:
        """Empty for a file outside our folder, whose name is none of our business."""
        if name and name.startswith(self.their_prefix):
            return self.our_prefix + name.removeprefix(self.their_prefix)
        return ""

    def news(self) -> list[Held]:
        """Its revisions for each shared subject that has changed since the last call."""
        store = self.store
        store.read_on()
        touched = store.take_touched()
        found = Sightings.of(store, touched)
        for subject, one in found.items():
            if any(self.our_name(each.name) for each in one.latest):
                self._shared.add(subject)
        self._shared.update(frames_of(found, self._shared))
        subjects = touched & (self._shared | store.ledger.erased)
        news = list(revisions_of(store, subjects, self.our_name))
        return [*study_wide(store), *self._protocols(), *news] if STUDY in touched else news

    def _protocols(self) -> Iterator[Held]:
        """A protocol's key is the subfolder that it holds for, as each study would name it."""
        ledger = self.store.ledger
        for each in ledger.of([STUDY], Kind.PROTOCOL):
            covers_all = self.their_prefix.startswith(each.key)
            if covers_all or self.our_name(each.key):
                key = self.our_prefix if covers_all else self.our_name(each.key)
                origin = each.repeats or each.id
                copy = replace(each, id=places.digest(origin + key)[:20], key=key, repeats=origin)
                yield copy, ledger.holders[each.id]


def frames_of(found: dict[str, Sightings], clips: set[str]) -> list[str]:
    return [subject for subject, one in found.items() if one.latest[0].clip in clips]


def revisions_of(
    store: Store, subjects: Iterable[str], rename: Callable[[str], str]
) -> Iterator[Held]:
    """Numbers from format 1 stay behind, since each study gave out its own."""
    ledger = store.ledger
    for subject in subjects:
        for each in ledger.by_subject.get(subject, ()):
            holder = ledger.holders[each.id]
            if each.kind == Kind.FILE:
                sighting = sighting_of(each.value)
                renamed = replace(sighting, name=rename(sighting.name))
                yield replace(each, value=encoded(renamed)), holder
            elif each.kind != Kind.NEUTRAL_NUMBER:
                yield each, holder


def study_wide(store: Store) -> Iterator[Held]:
    """Black rectangles come without their parents, so that clearing them there bares none here."""
    ledger = store.ledger
    for each in ledger.by_subject.get(STUDY, ()):
        if each.kind in SHARED_KINDS:
            yield each, ledger.holders[each.id]
        elif each.kind == Kind.RECTANGLES and not (each.repeats or each.id in ledger.replaced):
            copy = replace(each, id=places.digest(each.id)[:20], parents=(), repeats=each.id)
            yield copy, ledger.holders[each.id]
