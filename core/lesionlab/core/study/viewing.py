"""A study from one person's viewpoint, and the facts about its images that are not masks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import Values
from lesionlab.core.states import Progress, State
from lesionlab.core.study import facts, files, masks
from lesionlab.core.study.facts import ImageFacts
from lesionlab.core.study.folder import StudyFolder
from lesionlab.core.study.lanes import Viewpoint, lane_of_reader
from lesionlab.core.study.records import (
    TRAINING,
    ImageRecord,
    SourceImage,
)
from lesionlab.core.study.revisions import (
    Change,
    Kind,
    Revision,
    Sighting,
    new_id,
    new_revision,
    value_of,
)

WRITE_BATCH = 200


class StudyView(StudyFolder):
    """It shows the study's answer, unless it is a reader's and a protocol keeps readers apart."""

    def __init__(self, folder: Path, author: str, *, as_reader: bool) -> None:
        super().__init__(folder, author)
        self._written: set[str] = set()
        self.as_reader = as_reader
        self._named_reader: str | None = None

    # Viewpoints

    @property
    def author(self) -> str:
        return self._named_reader or self.settings.author

    @property
    def is_blinded(self) -> bool:
        return self.as_reader and self.settings.protocol.is_blinded

    def look_as(self, author: str, *, as_reader: bool) -> None:
        self.settings.author, self.as_reader = author, as_reader
        self._written = set()
        if self.settings.protocols:
            with self.store.lock:
                self._changed.update(self.index.subjects, self.index.stills, self.index.clips)

    def answers(self) -> Self:
        """The same open study, showing its final answers."""
        view = copy(self)
        view.as_reader, view._named_reader = False, None
        return view

    def readings_of(self, reader: str) -> Self:
        """The same open study, showing and taking only that reader's work."""
        view = copy(self)
        view._named_reader = reader
        return view

    def facts(self, name: str) -> ImageFacts:
        with self.store.lock:
            return self._facts(name, self.index.subjects.get(name, ()))

    def _viewpoint(self, name: str) -> Viewpoint:
        protocol = self.settings.protocol_for(name)
        is_apart = self._named_reader or (self.as_reader and protocol.is_blinded)
        return Viewpoint(protocol, lane_of_reader(self.author) if is_apart else None)

    # Facts about images

    def set_note(self, name: str, note: str, seen: str = "") -> None:
        self._set_fact(self.index.item_of(name), Kind.NOTE, note, seen)

    def set_scale(self, name: str, mm_per_pixel: float | None, seen: float | None = None) -> None:
        self._set_fact(name, Kind.SCALE, mm_per_pixel, seen)

    def set_aside(self, name: str, aside: State | None, seen: State | None = None) -> None:
        self._set_fact(self.index.item_of(name), Kind.ASIDE, aside, seen)

    def add_time(self, source: SourceImage, seconds: float) -> None:
        """The time on a frame that nobody has worked on by itself is its clip's."""
        if (clip := source.clip) and source.name not in self.index.subjects:
            source = SourceImage(clip.sighting.name, source.picture, *clip)
        with self.store.write_lock:
            if self.store.ledger.erased.intersection(source.subjects):
                return
            image = self._facts_of(source)
            changes = self._registering_source(source)
            revision = new_revision(
                source.subjects[0], Kind.SECONDS, round(seconds, 3), self.author
            )
            self._write([*changes, *image.stamped([Change(revision)])])

    def set_patients(self, by_image: Mapping[str, str]) -> None:
        self._replace_facts(Kind.PATIENT, by_image)

    def set_sampled(self, by_image: Mapping[str, bool]) -> None:
        self._replace_facts(Kind.SAMPLED, by_image)

    def set_values(self, by_image: Mapping[str, tuple[Values, Values]]) -> None:
        """The images' own fields: as they were seen, and as they are to be."""
        self._write_facts(
            by_image, lambda name, image: masks.value_changes(image, *by_image[name], self.author)
        )

    def set_splits(self, by_image: Mapping[str, str]) -> None:
        by_image = {self.index.item_of(name): split for name, split in by_image.items()}

        def revisions(name: str, image: ImageFacts) -> list[Revision]:
            if {TRAINING, by_image[name]} & set(map(value_of, image.every(Kind.SPLIT))):
                return []
            return [new_revision(image.subjects[0], Kind.SPLIT, by_image[name], self.author)]

        self._write_facts(by_image, revisions)

    def _replace_facts(self, kind: str, by_image: Mapping[str, object]) -> None:
        def revisions(name: str, image: ImageFacts) -> list[Revision]:
            heads, subject = image.heads(kind), image.subjects[0]
            return facts.replacing_seen(heads, subject, kind, by_image[name], self.author, heads)

        self._write_facts(by_image, revisions)

    def _set_fact(self, name: str, kind: str, value: object, shown: object) -> None:
        def revisions(_: str, image: ImageFacts) -> list[Revision]:
            heads = image.heads(kind)
            shows_all = kind == Kind.NOTE and facts.note_of(heads) == shown
            seen = [
                each
                for each in heads
                if shows_all or each.id in self._written or facts.meaning(each) == (shown or None)
            ]
            made = facts.replacing_seen(heads, image.subjects[0], kind, value, self.author, seen)
            self._written.update(each.id for each in made)
            return made

        self._write_facts([name], revisions)

    def _write_facts(
        self, names: Iterable[str], revisions: Callable[[str, ImageFacts], list[Revision]]
    ) -> None:
        """A fact belongs to a picture, so a file that the study has never read is read first."""
        index, waiting = self.index, list(names)
        for start in range(0, len(waiting), WRITE_BATCH):
            batch = waiting[start : start + WRITE_BATCH]
            unread = [name for name in batch if not index.current.get(name, Sighting()).content]
            sighted = files.for_each(index.sight, unread, files.READING_THREADS)
            with self.store.write_lock:
                self.refresh(batch[0] if len(batch) == 1 else None)
                changes = []
                for name in batch:
                    subjects = list(index.subjects.get(name, ()))
                    if sighted.get(name) or not subjects:
                        changes += self._registering(subjects, sighted.get(name) or Sighting(name))
                    image = self._facts(name, subjects)
                    changes += image.stamped(list(map(Change, revisions(name, image))))
                self._write(changes)

    # The parts that these share

    def _record(self, name: str) -> ImageRecord:
        index = self.index
        if not (name in index.subjects or name in index.lost or self.settings.protocols):
            return ImageRecord(name)
        with self.store.lock:
            record = self.facts(name).record(name, self.settings.views)
            if name in index.lost and record.status.progress == Progress.UNTOUCHED:
                earlier = self._facts(name, index.lost[name]).every(Kind.MASK)
                return record._replace(is_replaced=any(each.blob for each in earlier))
        return record

    def _facts(self, name: str, subjects: Sequence[str]) -> ImageFacts:
        with self.store.lock:
            return ImageFacts(self.store.ledger, self.index, subjects, self._viewpoint(name))

    def _facts_of(self, source: SourceImage) -> ImageFacts:
        """With any subject that a colleague has made for it since it was read."""
        with self.store.lock:
            subjects = {*source.subjects, *self.index.showing(source.name, source.sighting)}
            source.subjects[:] = sorted(subjects - self.store.ledger.erased)
            return self._facts(source.name, source.subjects)

    def _registering_source(self, source: SourceImage) -> list[Change]:
        seen = source.sighting
        if seen.frame is not None and source.subjects:
            return []
        if source.clip is None:
            return self._registering(source.subjects, seen)
        clip, subjects = source.clip
        subjects[:] = self.index.showing(clip.name, clip)
        changes = self._registering(subjects, clip)
        return changes + self._registering(source.subjects, replace(seen, clip=subjects[0]))

    def _registering(self, subjects: list[str], seen: Sighting) -> list[Change]:
        """Makes sure that there is a subject, and that it knows these very bytes."""
        if not subjects:
            subjects.append(new_id())
        known = self.index.sightings.get(subjects[0])
        earlier = known and known.showing(seen)
        if earlier and earlier.content == seen.content and (earlier.picture or not seen.picture):
            return []
        heads = known.heads if known else ()
        return [Change(new_revision(subjects[0], Kind.FILE, seen, self.author, heads))]

    def _revision(self, revision_id: str) -> Revision:
        if revision := self.store.ledger.revisions.get(revision_id):
            return revision
        raise LesionLabError("The image has been erased from the study.")

    def _write(self, changes: Sequence[Change]) -> None:
        self.store.write(changes)
        self.take_in()
