"""Takes in work from another copy of the folder, or from a study that images have left."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from lesionlab.core.errors import LesionLabError
from lesionlab.core.study import places
from lesionlab.core.study.file_index import FileIndex, Sightings
from lesionlab.core.study.files import for_each, stamps_of
from lesionlab.core.study.log import logs_in
from lesionlab.core.study.relatives import Held, frames_of, revisions_of, study_wide
from lesionlab.core.study.revisions import STUDY, Change, Kind, Sighting, new_revision
from lesionlab.core.study.store import Store, is_peoples_work


def holds_study(path: Path) -> bool:
    return _is_place(path) or any(map(_is_place, places.own_places(path)))


def holds_work(store: Store) -> bool:
    return any(is_peoples_work(each.kind) for each in store.ledger.revisions.values())


def read_other(path: Path) -> Store:
    """`path` is a folder of images, or a folder in which work was saved elsewhere."""
    other = Store(path.resolve(), [path] if _is_place(path) else None)
    other.load()
    return other


def merge_copy(store: Store, index: FileIndex, other: Store) -> tuple[set[str], int]:
    """Returns the subjects that gained work, and how many worked-on images have no file here."""
    theirs = other.ledger
    found = Sightings.of(other, theirs.by_subject)
    strangers = {key: one for key, one in found.items() if key not in store.ledger.by_subject}
    located = _locate(store, index, strangers)
    taken = (found.keys() - strangers.keys()) | located.keys()
    taken.update(frames_of(found, taken))
    held: list[Held] = [
        (each, theirs.holders[each.id])
        for subject in (STUDY, *theirs.erased, *sorted(taken))
        for each in theirs.by_subject.get(subject, ())
    ]
    gained = {
        each.subject
        for each, _ in held
        if is_peoples_work(each.kind) and each.id not in store.ledger.revisions
    }
    # Written, not borrowed: the other copy may be on a stick that is about to be pulled.
    store.copy_in(held)
    store.write(_renamings(found, located, every=False))
    return gained, sum(_has_work(other, subject) for subject in found.keys() - taken)


def take_moved(store: Store, index: FileIndex, other: Store) -> int:
    """Only for files that have left that folder: a copy of an image may be reviewed afresh."""
    subjects = other.ledger.by_subject.keys() - store.ledger.by_subject.keys()
    found = Sightings.of(other, subjects)
    worked_on = {subject for subject in found if _has_work(other, subject)}
    worked_on |= {clip for subject in worked_on if (clip := found[subject].latest[0].clip)}
    named = {key: found[key].latest[0].name for key in worked_on if key in found}
    there = stamps_of(other.folder, filter(None, named.values()))
    gone = {
        subject: found[subject]
        for subject, name in named.items()
        if name and there[name] is None and not found[subject].is_unread
    }
    located = _locate(store, index, gone)
    if located:
        taken = {*located, *frames_of(found, set(located))}
        store.copy_in([*study_wide(other), *revisions_of(other, taken, lambda _: "")])
        store.write(_renamings(found, located, every=True))
    return len({each.name for each in located.values()})


def studies_nearby(folder: Path) -> Iterator[Path]:
    """Where images may have come from: the folders beside and above, and those used lately."""
    try:
        beside = [each for each in folder.parent.iterdir() if not each.name.startswith(".")]
    except OSError:
        beside = []
    candidates = [*beside, *folder.parents, *places.known_folders()]
    for each, has_study in for_each(places.has_study, candidates).items():
        if has_study and not each.is_relative_to(folder):
            yield each


def extent_of(folder: Path) -> str:
    """Changes whenever that folder's study does."""
    files = [
        file
        for place in places.own_places(folder)
        for file in (*logs_in(place / places.RECORDS_FOLDER), *place.glob(places.VERSION_FILE))
    ]
    return repr([(str(file), file.stat().st_size) for file in files])


def _is_place(path: Path) -> bool:
    try:
        return (path / places.VERSION_FILE).is_file()
    except OSError as error:
        raise LesionLabError(f"{path} cannot be opened ({error.strerror}).") from error


def _has_work(store: Store, subject: str) -> bool:
    return any(is_peoples_work(each.kind) for each in store.ledger.by_subject[subject])


def _locate(store: Store, index: FileIndex, found: dict[str, Sightings]) -> dict[str, Sighting]:
    """Our file for each of these subjects: one of the same name if there is a choice."""
    ours, located, sought = index.stills | index.clips, {}, {}
    for subject, one in found.items():
        last = one.latest[0]
        known = index.current.get(last.name)
        if last.name in ours and (one.is_unread or (known and one.showing(known))):
            located[subject] = known or last
        elif last.content and not last.clip:
            sought[subject] = one
    if not sought:
        return located
    stamps = stamps_of(store.folder, ours)
    sizes = {each.size for one in sought.values() for each in one.every}
    alike = [name for name, stamp in stamps.items() if stamp and stamp[0] in sizes]
    by_content = defaultdict(list)
    for _, seen in sorted(index.look(alike, stamps).items()):
        by_content[seen.content].append(seen)
    for subject, one in sought.items():
        name = one.latest[0].name
        files = [seen for each in one.every for seen in by_content.get(each.content, ())]
        if not files and name in ours and (seen_now := index.sight(name)):
            files = [seen_now] if one.showing(seen_now) else []
        if files:
            located[subject] = min(files, key=lambda seen: not name.endswith(seen.name))
    return located


def _renamings(
    found: dict[str, Sightings], located: dict[str, Sighting], *, every: bool
) -> list[Change]:
    changes = []
    for subject, file in located.items():
        one = found[subject]
        if every or file.name != one.latest[0].name:
            earlier = one.showing(file)
            if earlier and earlier.content == file.content:
                file = replace(earlier, name=file.name, size=file.size, modified=file.modified)
            changes.append(Change(new_revision(subject, Kind.FILE, file, "", one.heads)))
    return changes
