"""A folder's images, with their masks, review states and history."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import as_text
from lesionlab.core.io.images import SIZE_ONLY, content_hash, decode_picture, is_dicom_file
from lesionlab.core.io.names import frame_name, natural_order
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import encode, open_still
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.objects import Lesions, numbered
from lesionlab.core.states import Draft, Origin, Status
from lesionlab.core.study import facts, files, masks, places
from lesionlab.core.study.clips import ClipStudy
from lesionlab.core.study.errors import Conflict, storage_errors
from lesionlab.core.study.journal import login_name
from lesionlab.core.study.records import (
    Annotation,
    Basis,
    Choice,
    ImageRecord,
    SourceImage,
    Stored,
    Version,
)
from lesionlab.core.study.revisions import (
    Change,
    Kind,
    Reading,
    Revision,
    Sighting,
    new_id,
    new_revision,
    reading_of,
    value_of,
)
from lesionlab.core.study.timeline import is_of_span
from lesionlab.core.system.parallel import map_in_order


class Study(ClipStudy):
    """Any thread may use it. Records come from memory; whatever has pixels touches the disk."""

    def __init__(self, folder: Path, author: str | None = None, *, as_reader: bool = False) -> None:
        """Reads the folder's study, and writes nothing. Call `sync` to take in its files."""
        super().__init__(folder, login_name() if author is None else author, as_reader=as_reader)

    # Images

    def names(self) -> list[str]:
        """The pictures, and the frames of clips that have been worked on by themselves."""
        with self.store.lock:
            return _in_order([*self.index.stills, *self.index.frames])

    def listed_names(self) -> list[str]:
        """The pictures, and the frames that have been added to the list."""
        with self.store.lock:
            index = self.index
            return _in_order([*index.stills, *filter(index.is_listed, index.frames)])

    def every_name(self) -> list[str]:
        """With each frame of a clip that has a mask, as far as this viewpoint may know."""
        return _in_order({*self.listed_names(), *self.masked_frames()})

    def item_names(self) -> list[str]:
        """What the list shows, where a clip stands for its frames."""
        return _in_order([*self.listed_names(), *self.clips])

    def records(self, names: Iterable[str] | None = None) -> list[ImageRecord]:
        return [self._record(name) for name in (self.names() if names is None else names)]

    def record(self, name: str) -> ImageRecord:
        if not self.index.has(name):
            raise LesionLabError(f"The study has no image {name}.")
        return self._record(name)

    def missing(self) -> list[str]:
        """The last names of reviewed images whose files have gone or been replaced."""
        with self.store.lock:
            return [
                name
                for name, subjects in self.index.lost.items()
                if name
                and (
                    self.lost_record(name).is_reviewed
                    or self._facts(name, subjects).every(Kind.RANGE)
                )
            ]

    def lost_record(self, name: str) -> ImageRecord:
        """Of an image whose file has gone or been replaced."""
        with self.store.lock:
            return self._facts(name, self.index.lost.get(name, ())).record(name, {})

    def path_of(self, name: str) -> Path:
        name = self.index.item_of(name)
        if frame := self.index.frames.get(name):
            return self.store.frame_path(self.index.current[name].content or "", frame[1].id)
        return self.folder / name

    def read_source(self, name: str, min_side: int | None = None) -> SourceImage:
        if frame := self._frame_source(name):
            return frame
        path = self.path_of(name)
        data, sighting = files.read_with_sighting(path, name)
        picture = decode_picture(path, data, min_side).with_view_from(self.settings.views)
        known = self.index.current.get(name)
        if known and known.content == sighting.content and (known.picture or known.clip):
            return SourceImage(name, picture, known, self.index.showing(name, known))
        sighting = files.with_picture(sighting, data, picture)
        self.notice(sighting)
        return SourceImage(name, picture, sighting, self.index.showing(name, sighting))

    def unscaled(
        self, names: Sequence[str], size: tuple[int, int], advance: Callable[[int, int], None]
    ) -> list[str]:
        def fits(name: str) -> bool:
            record = self._record(name)
            if record.mm_per_pixel or Kind.SCALE in record.conflicts:
                return False
            try:
                picture = self.read_source(name, SIZE_ONLY).picture
            except LesionLabError:
                return False
            return (picture.width, picture.height) == size and not picture.mm_per_pixel

        found = []
        for done, (name, fit) in enumerate(zip(names, map_in_order(fits, names), strict=True), 1):
            if fit:
                found.append(name)
            advance(done, len(names))
        return found

    def add_frame(self, clip: str, index: int, picture: Picture) -> None:
        """Makes it an item of the list. Its pixels are kept, so it opens at once."""
        data = encode(picture.pixels, ".png")
        with self.store.write_lock, storage_errors():
            self.refresh()
            seen = files.sight(self.folder, clip, is_clip=True, decodes=False)
            if seen is None:
                raise LesionLabError(f"{clip} cannot be opened.")
            self.index.clips.add(clip)
            self.notice(seen)
            if self.index.is_listed(frame_name(clip, index)):
                return
            subjects = self.index.showing(clip, seen)
            changes = self._registering(subjects, seen)
            frame = Sighting(
                content=content_hash(data),
                spacing=picture.mm_per_pixel,
                patient=picture.patient,
                clip=subjects[0],
                frame=index,
            )
            file = self.store.writable_folder(places.FRAMES_FOLDER) / f"{frame.content}.png"
            places.write_for_all(file, data, durable=True)
            self._write([*changes, Change(new_revision(new_id(), Kind.FILE, frame, self.author))])

    # Masks

    def stored(self, source: SourceImage) -> Stored:
        image, settings = self._facts_of(source), self.settings
        own = masks.read_stored(self.store, settings.labels, image, source, settings.views)
        return self._as_in_clip(source, own)

    def labels_of(self, record: ImageRecord) -> set[int]:
        """The values in its mask, without reading that. A draft has the first label."""
        if part := self.part_of(record.name):
            return self.settings.labels.values_of(part.span.labels.values())
        reading = reading_of(self._revision(record.mask_id).value) if record.mask_id else None
        if reading is None or reading.origin is None:
            return {1}
        return self.settings.labels.values_of(reading.labels.values())

    def size_of(self, record: ImageRecord) -> tuple[int, int]:
        """Taken from its mask where that is sure, which spares reading its file."""
        if part := self.part_of(record.name):
            return part.span.size
        if record.mask_id and self._revision(record.mask_id).blob:
            with open_still(self.store.read_blob(record.mask_id)) as mask:
                if self.index.current[record.name].orientation == 1:
                    return mask.size
        picture = self.read_source(record.name, SIZE_ONLY).picture
        return picture.width, picture.height

    def basis(self, name: str, *, with_rivals: bool = False) -> Basis:
        """Of someone who sees the image as it is now: with rivals, every side of its conflict."""
        with self.store.lock:
            image = self.facts(name)
            basis = masks.basis_of(image)
            if with_rivals:
                basis.mask_ids = tuple(each.id for each in image.heads(Kind.MASK))
            return basis

    def still_shows(self, source: SourceImage, basis: Basis) -> bool:
        """Whether someone with this basis has the image as it is now, or one side of a conflict."""
        with self.store.lock:
            now, known = (
                self.basis(source.name, with_rivals=True),
                self.index.current.get(source.name),
            )
        if known and known.content not in (None, source.sighting.content):
            return False
        span_id = part.revision.id if (part := self.part_of(source.name)) else None
        if span_id != basis.span_id and (span_id or not basis.mask_ids):
            return False
        if now.fields != basis.fields:
            return False
        if basis.mask_ids:
            return now.aside == basis.aside and not set(now.mask_ids).isdisjoint(basis.mask_ids)
        return (now.aside, now.signature) == (basis.aside, None)

    def save_draft(self, source: SourceImage, draft: Draft) -> None:
        """Does nothing where a person or an import has saved a mask, or in a clip."""
        if source.clip:  # a frame's draft is saved only with a person's work on it
            return
        with self.store.write_lock:
            self.refresh(source.name)
            image = self._facts_of(source)
            if not any(each.blob for each in image.heads(Kind.MASK)):
                changes = self._registering_source(source)
                changes += masks.draft_changes(image, source, draft, self.author, as_latest=True)[1]
                self._write(image.stamped(changes))

    def save(self, annotation: Annotation, *, refuse_conflict: bool = False) -> bool:
        """Replaces only what its basis holds. Returns whether that left a conflict."""
        source, saving = annotation.source, masks.Saving(annotation, self.settings.labels)
        with self.store.write_lock:
            self.refresh(source.name)
            image = self._facts_of(source)
            rivals = saving.rivals(image)
            if rivals and refuse_conflict:
                raise Conflict(
                    f"{source.name} has been changed by {rivals[0].author or 'someone else'}, "
                    "and that work is kept. Look at the image again before you replace it."
                )
            changes = self._registering_source(source)
            with self.store.lock:
                changes += map(Change, self.settings.labels.unrecorded(self.author))
            changes += saving.changes(image, self.author)
            self._write(changes)
            saving.mark_saved(changes)
        return bool(rivals) and Kind.MASK in self._record(source.name).conflicts

    def prepare(self, annotation: Annotation) -> masks.Saving:
        """The slow part of `save_over`, which any thread may do."""
        return masks.Saving(annotation, self.settings.labels)

    def save_over(
        self, savings: Sequence[masks.Saving], is_kept: Callable[[ImageRecord], bool]
    ) -> list[str]:
        """Replaces whatever the images hold, in one write. Returns those that were kept instead."""
        kept, changes = [], []
        with self.store.write_lock:
            self.refresh()
            for saving in savings:
                source = saving.annotation.source
                if is_kept(self._record(source.name)):
                    kept.append(source.name)
                    continue
                basis = self.basis(source.name, with_rivals=True)
                findings = saving.annotation.findings  # an import takes no value away
                findings = findings._replace(fields={**findings.fields, **basis.fields})
                saving.annotation, image = (
                    replace(saving.annotation, basis=basis, findings=findings),
                    self._facts_of(source),
                )
                changes += self._registering_source(source)
                changes += saving.changes(image, self.author)
            if changes:
                with self.store.lock:
                    labels = self.settings.labels.unrecorded(self.author)
                self._write([*map(Change, labels), *changes])
        return kept

    def history(self, name: str, *, with_earlier_files: bool = False) -> list[Version]:
        """Oldest first."""
        with self.store.lock:
            earlier = self._facts(name, self.index.lost.get(name, ()) if with_earlier_files else ())
            own = self.facts(name).history()
            if place := self.index.place_in_clip(name):
                ranges = self.timeline(place[0]).ranges_at(place[1])
                by_time = sorted(ranges, key=lambda each: each.original.time)
                own += [each.version_at(place[1]) for each in by_time]
                own.sort(key=lambda each: each.created)
            return [each._replace(of_earlier_file=True) for each in earlier.history()] + own

    def version_mask(self, version_id: str) -> Mask:
        """Turned as its image is now."""
        if is_of_span(version_id):
            return self._spanned_version(version_id)[0]
        values, reading = self._version_values(version_id)
        return self.settings.labels.translated(values, reading.labels)

    def version_with_lesions(self, version_id: str) -> tuple[Mask, Lesions]:
        if is_of_span(version_id):
            return self._spanned_version(version_id)
        (values, reading), labels = self._version_values(version_id), self.settings.labels
        mask = labels.translated(values, reading.labels)
        return mask, masks.lesions_in(values, reading, labels) or numbered(mask)

    def _version_values(self, version_id: str) -> tuple[Mask, Reading]:
        with self.store.lock:
            revision = self._revision(version_id)
            name = self.index.names.get(revision.subject, "")
            now = self.index.current.get(name) or Sighting()
            image = self.facts(name)
            turn = image.orientation_of(reading_of(revision.value).content, now), now.orientation
        values = masks.read_values(self.store, revision, turn)
        if name in self.index.stills and is_dicom_file(self.folder / name):
            with suppress(LesionLabError):
                values = masks.at_size_of(self.read_source(name).picture, values)
        return values, reading_of(revision.value)

    # Conflicts

    def choices(self, name: str) -> dict[str, list[Choice]]:
        """The sides of each of the image's conflicts, by the kind of fact."""
        with self.store.lock:
            image = self.facts(name)
            distinct = {kind: facts.sides(image.heads(kind)) for kind in image.can_conflict}
            return {
                kind: [self._choice(each) for each in heads]
                for kind, heads in distinct.items()
                if len(heads) > 1
            }

    def settle(self, name: str, chosen: str, among: Sequence[str]) -> None:
        """The others stay in the history. A side that has come up since stays in conflict."""
        revision = self._revision(chosen)
        data = self.store.read_blob(chosen) if revision.blob else None
        with self.store.write_lock:
            self.refresh(name)
            with self.store.lock:
                image = self.facts(name)
                heads = image.heads(revision.kind)
                shown, listed = list(map(self._revision, among)), facts.sides(heads)
            seen = [
                each
                for each in heads
                if any(facts.agree(each, one) for one in shown)
                or not any(facts.agree(each, one) for one in listed)
            ]
            settled = new_revision(
                revision.subject,
                revision.kind,
                revision.value,
                self.author,
                seen,
                late=facts.is_late(heads, seen),
                repeats=revision.repeats or revision.id,
            )
            self._write(image.stamped([Change(settled, data)]))

    def _choice(self, revision: Revision) -> Choice:
        value, of_lesions = value_of(revision), facts.NO_VALUES
        if revision.kind == Kind.MASK:
            reading = reading_of(revision.value)
            value = Status(reading.progress, reading.origin or Origin.MODEL).state
            of_lesions = facts.lesion_fields(reading)
        elif revision.kind.startswith(Kind.VALUE):
            value = as_text(value[0] if value else None)
        original = self.store.ledger.original(revision)
        return Choice(
            revision.id, original.author, original.time, value, bool(revision.blob), of_lesions
        )


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(sorted(names), key=natural_order)
