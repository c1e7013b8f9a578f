"""Which of the study's subjects each file in the folder shows.

A file is matched by its name and picture, or else by its bytes, and never by a used name alone.
People who first touch an image apart each make a subject for it, so a file can have several.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from posixpath import dirname
from typing import NamedTuple

from msgspec.structs import replace

from lesionlab.core.io.names import clip_and_frame, frame_name
from lesionlab.core.study import files
from lesionlab.core.study.files import Stamp
from lesionlab.core.study.revisions import (
    Change,
    Kind,
    Revision,
    Sighting,
    new_revision,
    sighting_of,
)
from lesionlab.core.study.store import Store


class Sightings(NamedTuple):
    """One subject's."""

    heads: list[Revision]
    latest: list[Sighting]
    every: list[Sighting]

    @classmethod
    def of(cls, store: Store, subjects: Iterable[str]) -> dict[str, "Sightings"]:
        found, ledger = {}, store.ledger
        for subject in list(subjects):
            with store.lock:
                revisions = ledger.of((subject,), Kind.FILE)
                heads = ledger.standing(revisions)
            if heads:
                every = [sighting_of(each.value) for each in revisions]
                latest = every if len(every) == 1 else [sighting_of(each.value) for each in heads]
                found[subject] = cls(heads, latest, every)
        return found

    @property
    def is_unread(self) -> bool:
        return not any(each.content for each in self.every)

    def showing(self, seen: Sighting) -> Sighting | None:
        """An earlier sighting of the same picture: of the same bytes, if there is one."""
        same = [each for each in self.every if each.content == seen.content]
        same = same or [each for each in self.every if each.picture == (seen.picture or "none")]
        return max(same, key=lambda each: each.picture is not None, default=None)


class FileIndex:
    """Changed only under the store's write lock, and read under its `lock`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.stills: set[str] = set()
        self.clips: set[str] = set()
        self.frames: dict[str, tuple[str, Revision]] = {}  # each one's clip and sighting
        self.frames_of: dict[str, list[int]] = {}  # those frames' numbers, by their clip
        self.version = 0  # goes up whenever a name may have other subjects
        self.sightings: dict[str, Sightings] = {}
        self.subjects: dict[str, tuple[str, ...]] = {}
        self.names: dict[str, str] = {}  # by subject
        self.current: dict[str, Sighting] = {}  # by name
        self.lost: dict[str, tuple[str, ...]] = {}  # subjects with no file, by their last name
        self._seen: dict[str, Sighting] = {}  # files that have been read

    def has(self, name: str) -> bool:
        return self.is_listed(name) or bool(self.place_in_clip(name))

    def is_listed(self, name: str) -> bool:
        """Whether it is an item of its own: a picture, a clip, or a frame kept as a picture."""
        if name in self.stills or name in self.clips:
            return True
        return name in self.frames and not self.current.get(name, Sighting()).fingerprint

    def place_in_clip(self, name: str) -> tuple[str, int] | None:
        place = clip_and_frame(name) if self.clips else None
        return place if place and place[0] in self.clips else None

    def item_of(self, name: str) -> str:
        """What stands for the image in the list."""
        place = self.place_in_clip(name)
        return place[0] if place and not self.is_listed(name) else name

    def match(
        self, subjects: Collection[str], stamps: dict[str, Stamp | None] | None = None
    ) -> tuple[set[str], list[Change]]:
        """Returns the names whose subjects changed, and sightings that are worth recording.

        With `stamps`, after a look at the whole folder, it also searches for renamed files.
        """
        found = Sightings.of(self._store, subjects)
        is_thorough, stamps = stamps is not None, stamps or {}
        named = {each.name for one in found.values() for each in one.latest}
        listed = (named & self.stills) | (named & self.clips)
        stamps |= files.stamps_of(self._store.folder, listed - stamps.keys())
        matched = self._match_by_name(found, stamps, listed)
        if is_thorough:
            matched |= self._match_by_content(found, matched, stamps)
        news = [
            Change(new_revision(subject, Kind.FILE, seen, "", found[subject].heads))
            for subject, seen in matched.items()
            if seen not in found[subject].every
            or all(seen.name != each.name for each in found[subject].latest)
        ]
        with self._store.lock:
            return self._assign(subjects, found, matched), news

    def reread(self, subjects: Iterable[str]) -> None:
        """After sightings that `match` itself proposed have been recorded."""
        with self._store.lock:
            self.sightings |= Sightings.of(self._store, subjects)

    def names_of_pictures(self) -> set[str]:
        """Files that were single pictures when last seen, so their headers need no reading."""
        found = Sightings.of(self._store, self._store.ledger.by_subject)
        return {each.name for one in found.values() for each in one.latest if each.picture}

    def look(self, names: Iterable[str], stamps: dict[str, Stamp | None]) -> dict[str, Sighting]:
        """Reads those files that have changed since they were last read."""
        wanted = set(names)
        unread = [name for name in wanted if not self._has_read(name, stamps.get(name))]
        for name, seen in files.for_each(self._sight_bytes, unread).items():
            self.note(name, seen)
        return {name: self._seen[name] for name in wanted if name in self._seen}

    def note(self, name: str, seen: Sighting | None) -> None:
        if seen:
            self._seen[name] = seen
        else:
            self._seen.pop(name, None)

    def sight(self, name: str) -> Sighting | None:
        return files.sight(self._store.folder, name, is_clip=name in self.clips, decodes=True)

    def showing(self, name: str, seen: Sighting) -> list[str]:
        with self._store.lock:
            return [
                subject
                for subject in self.subjects.get(name, ())
                if seen.frame is not None  # whether or not its pixels are kept
                or self.sightings[subject].is_unread
                or self.sightings[subject].showing(seen)
            ]

    def _sight_bytes(self, name: str) -> Sighting | None:
        return files.sight(self._store.folder, name, is_clip=name in self.clips, decodes=False)

    def _has_read(self, name: str, stamp: Stamp | None) -> bool:
        seen = self._seen.get(name)
        return seen is not None and (seen.size, seen.modified) == stamp

    def _match_by_name(
        self, found: dict[str, Sightings], stamps: dict[str, Stamp | None], listed: set[str]
    ) -> dict[str, Sighting]:
        matched, doubtful = {}, []
        for subject, one in found.items():
            for last in one.latest:
                name = last.name
                if name not in listed:
                    continue
                stamp = stamps[name]
                known = [each for each in one.every if (each.size, each.modified) == stamp]
                if known and self._has_read(name, stamp):
                    known = [each for each in known if each.content == self._seen[name].content]
                if known or one.is_unread or stamp is None:
                    best = last if last in known or not known else known[-1]
                    matched[subject] = best if best.name == name else replace(best, name=name)
                    break
                doubtful.append((subject, name))
        doubtful = [(subject, name) for subject, name in doubtful if subject not in matched]
        seen = self.look((name for _, name in doubtful), stamps)
        retagged = [
            name
            for subject, name in doubtful
            if name in seen
            and not (seen[name].picture or found[subject].showing(seen[name]))
            and any(each.picture for each in found[subject].every)
        ]
        for name, decoded in files.for_each(self.sight, retagged, files.READING_THREADS).items():
            seen[name] = self._seen[name] = decoded or seen[name]
        for subject, name in doubtful:
            if name in seen and (earlier := found[subject].showing(seen[name])):
                matched.setdefault(subject, _completed(seen[name], earlier))
        return matched

    def _match_by_content(
        self,
        found: dict[str, Sightings],
        matched: dict[str, Sighting],
        stamps: dict[str, Stamp | None],
    ) -> dict[str, Sighting]:
        lost: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for subject, one in found.items():
            last = one.latest[0]
            if subject not in matched and last.content and not last.clip:
                lost[last.content, last.name].append(subject)
        if not lost:
            return {}
        # A file that was renamed in one copy of the folder, and reviewed in both.
        renamed = {
            (each.content, each.name): seen
            for subject, seen in matched.items()
            for each in found[subject].every
        }
        free = (self.stills | self.clips) - {each.name for each in matched.values()}
        stamps |= files.stamps_of(self._store.folder, free - stamps.keys())
        sizes = {found[group[0]].latest[0].size for group in lost.values()}
        alike = [name for name in free if (stamp := stamps[name]) and stamp[0] in sizes]
        by_content = defaultdict(list)
        for _, seen in sorted(self.look(alike, stamps).items()):
            by_content[seen.content].append(seen)
        again = {}
        for (content, name), group in sorted(lost.items()):
            candidates = by_content[content]
            if file := renamed.get((content, name)) or (candidates.pop(0) if candidates else None):
                for subject in group:
                    again[subject] = _completed(file, found[subject].showing(file) or file)
        return again

    def _assign(
        self, subjects: Collection[str], found: dict[str, Sightings], matched: dict[str, Sighting]
    ) -> set[str]:
        changed: set[str] = set()
        self.version += 1
        # Most calls only add a subject for a picture, and must not cost a pass over all the others.
        is_simple = all(
            subject in matched
            and matched[subject].name in self.stills
            and (subject in self.names or subject not in self.sightings)
            for subject in subjects
        )
        for subject in subjects:
            if subject not in found:
                self.sightings.pop(subject, None)
            elif found[subject].latest[0].clip:
                continue
            seen = matched.get(subject)
            self._place(subject, seen.name if seen else None, changed)
            if seen and (seen.picture or len(self.subjects[seen.name]) == 1):
                if self.current.get(seen.name) != seen:
                    changed.add(seen.name)
                self.current[seen.name] = seen
        self.sightings |= found
        if not is_simple:
            self._assign_frames(changed)
            self._list_lost(changed)
        return changed

    def _assign_frames(self, changed: set[str]) -> None:
        frames: dict[str, tuple[str, Revision]] = {}
        for subject, one in self.sightings.items():
            last = one.latest[0]
            if last.clip and last.frame is not None:
                clip, name = self._name_of_clip(last.clip), None
                if clip:
                    name = frame_name(clip, last.frame)
                    if name not in frames or not last.fingerprint:  # kept pixels come first
                        frames[name], self.current[name] = (clip, one.heads[0]), last
                self._place(subject, name, changed)
        self.frames, self.frames_of = frames, {}
        for name, (clip, _) in frames.items():
            self.frames_of.setdefault(clip, []).append(self.current[name].frame or 0)

    def _name_of_clip(self, subject: str) -> str | None:
        one = self.sightings.get(subject)
        if subject in self.names or one is None:
            return self.names.get(subject)
        # Format 1 needed no clip once its frames were added, so users may have put it away.
        name = one.latest[0].name
        return name if one.is_unread and (self._store.folder / dirname(name)).is_dir() else None

    def _list_lost(self, changed: set[str]) -> None:
        lost: dict[str, tuple[str, ...]] = {}
        for subject in sorted(self.sightings.keys() - self.names.keys()):
            last = self.sightings[subject].latest[0]
            clip = self.sightings.get(last.clip or "")
            name = frame_name(clip.latest[0].name, last.frame or 0) if clip else last.name
            lost[name] = (*lost.get(name, ()), subject)
        changed |= {name for name in {*lost, *self.lost} if lost.get(name) != self.lost.get(name)}
        self.lost = lost

    def _place(self, subject: str, name: str | None, changed: set[str]) -> None:
        before = self.names.get(subject)
        if before == name:
            return
        if before:
            del self.names[subject]
            changed.add(before)
            self.subjects[before] = tuple(each for each in self.subjects[before] if each != subject)
            if not self.subjects[before]:
                del self.subjects[before]
                self.current.pop(before, None)
        if name:
            self.names[subject] = name
            changed.add(name)
            self.subjects[name] = tuple(sorted((*self.subjects.get(name, ()), subject)))


def orientation_of(content: str, sightings: Sequence[Sighting]) -> int | None:
    """None for bytes that have not been decoded since format 1 knew them."""
    return next((s.orientation for s in sightings if s.content == content and s.picture), None)


def _completed(seen: Sighting, earlier: Sighting) -> Sighting:
    if seen.picture or seen.content != earlier.content:
        return seen
    return replace(earlier, name=seen.name, size=seen.size, modified=seen.modified)
