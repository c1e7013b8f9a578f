"""A study's clips. Their frames are read from the video, and most of them have no subject.

A frame gets one when a person works on it by itself. The others have what a range or a track says.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from lesionlab.core.io.clips import open_clip
from lesionlab.core.io.frame_identity import frame_fingerprint, very_frame
from lesionlab.core.io.names import frame_name
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.objects import Findings, LesionObject, Lesions, in_order
from lesionlab.core.masks.outlines import lesions_of
from lesionlab.core.masks.shapes import painted
from lesionlab.core.study.clip_files import ClipFiles
from lesionlab.core.study.facts import NO_READING, ImageFacts
from lesionlab.core.study.lanes import DECIDED, FINAL
from lesionlab.core.study.records import ImageRecord, SourceClip, SourceImage, Stored
from lesionlab.core.study.revisions import (
    Change,
    Kind,
    Revision,
    Sighting,
    new_revision,
    reading_of,
)
from lesionlab.core.study.spans import (
    FrameOutlines,
    Scan,
    Span,
    decode_outlines,
    scan_of,
    span_of,
    withdrawal,
)
from lesionlab.core.study.timeline import Mark, OwnFrame, Part, Timeline
from lesionlab.core.study.viewing import StudyView

KEPT_BLOBS = 8


class ClipStudy(StudyView):
    def __init__(self, folder: Path, author: str, *, as_reader: bool) -> None:
        super().__init__(folder, author, as_reader=as_reader)
        self.clip_files = ClipFiles(self.folder)
        self._timelines: dict[str, tuple[object, Timeline]] = {}
        self._clip_records: dict[str, tuple[Timeline, ImageRecord]] = {}
        self.outlines_of = lru_cache(KEPT_BLOBS)(self._read_outlines)

    # Looking

    def timeline(self, clip: str) -> Timeline:
        with self.store.lock:
            ledger, index = self.store.ledger, self.index
            state = len(ledger.revisions), len(ledger.erased), index.version, self._viewpoint(clip)
            if self._timelines.get(clip, (None,))[0] != state:
                self._timelines[clip] = state, self._make_timeline(clip)
            return self._timelines[clip][1]

    def scans(self, clip: str, model_id: str) -> list[Scan]:
        with self.store.lock:
            revisions = self.store.ledger.of(self.index.subjects.get(clip, ()), Kind.SCAN)
        return [each for each in (scan_of(e.value) for e in revisions) if each.model_id == model_id]

    def masked_frames(self) -> list[str]:
        return [
            frame_name(clip, number)
            for clip in self.clips
            for number in np.flatnonzero(self.timeline(clip).marks).tolist()
        ]

    def part_of(self, name: str) -> Part | None:
        """The track or the range that this image shows, if it is such a frame."""
        place = self.index.place_in_clip(name)
        return self.timeline(place[0]).part_at(place[1]) if place else None

    # Writing

    def write_to_clip(
        self, clip: str, seen: Sighting, values: Sequence[tuple[str, Span | Scan, bytes | None]]
    ) -> list[Revision]:
        """Each value with its kind and its blob. `seen` is the file that they are about."""
        with self.store.write_lock:
            self.refresh(clip)
            subjects = self.index.showing(clip, seen)
            changes = self._registering(subjects, seen)
            with self.store.lock:
                changes += map(Change, self.settings.labels.unrecorded(self.author))
            made = self._facts(clip, subjects).stamped(
                [
                    Change(new_revision(subjects[0], kind, value, self.author), data)
                    for kind, value, data in values
                ]
            )
            self._write([*changes, *made])
        return [each.revision for each in made]

    def withdraw(self, ranges: Sequence[Revision]) -> None:
        self._write([Change(withdrawal(each, self.author)) for each in ranges])

    # The parts of a study's methods that concern clips

    def _frame_source(self, name: str) -> SourceImage | None:
        """Of a frame whose pixels are only in its clip. A clip's own name gives its first."""
        if name in self.index.clips:
            with closing(open_clip(self.folder / name)) as opened:
                return self._source(self.clip_files.sighting(name), 0, opened.first_frame(), 0)
        place = self.index.place_in_clip(name)
        return self._read_frame(*place) if place and not self.index.is_listed(name) else None

    def _read_frame(self, clip: str, number: int) -> SourceImage:
        reader, seen = self.clip_files.get(clip)
        self.notice(seen)
        known, part = self.index.current.get(frame_name(clip, number)), None
        fingerprint = bytes.fromhex(known.fingerprint) if known else b""
        if not fingerprint and (part := self.timeline(clip).part_at(number)) and part.revision.blob:
            fingerprint = self.outlines_of(part.revision.id)[number].fingerprint
        return self._source(seen, number, very_frame(reader, number, fingerprint), len(reader))

    def _source(self, clip: Sighting, number: int, picture: Picture, length: int) -> SourceImage:
        name = frame_name(clip.name, number)
        seen = self.index.current.get(name) or Sighting(
            content=f"{clip.content}-{number}",
            spacing=picture.mm_per_pixel,
            patient=picture.patient,
            frame=number,
            fingerprint=frame_fingerprint(picture.pixels).hex(),
            length=length,
        )
        within = SourceClip(clip, self.index.showing(clip.name, clip))
        picture = picture.with_view_from(self.settings.views)
        return SourceImage(name, picture, seen, self.index.showing(name, seen), within)

    def _as_in_clip(self, source: SourceImage, own: Stored) -> Stored:
        """What a frame shows, given what it has by itself."""
        place = self.index.place_in_clip(source.name)
        if place is None:
            return own
        timeline, number = self.timeline(place[0]), place[1]
        lesions, fields = own.findings.lesions, own.findings.fields
        if part := timeline.part_at(number):
            size = source.picture.width, source.picture.height
            mask, lesions = self._spanned_mask(part.revision, number, size)
            own.basis.span_id, fields = part.revision.id, timeline.image_fields(number)
            own = replace(own, status=part.status_at(number)._replace(aside=own.status.aside))
            own = replace(own, mask=mask, draft=None)
        if lesions:
            known = timeline.lesion_fields(number)
            lesions = tuple(
                replace(each, fields={**known.get(each.number, {}), **each.fields})
                for each in lesions
            )
        if source.clip is None and not part:  # a frame of the list is numbered like any image
            return own
        issued = max(own.findings.issued, timeline.highest_number)
        findings = Findings(lesions, fields, issued)
        return replace(own, findings=findings, numbers_near=timeline.numbers_near(number))

    def _spanned_version(self, version_id: str) -> tuple[Mask, Lesions]:
        revision_id, _, number = version_id.partition(":")
        revision = self._revision(revision_id)
        return self._spanned_mask(revision, int(number), span_of(revision.value).size)

    def _spanned_mask(
        self, revision: Revision, number: int, size: tuple[int, int]
    ) -> tuple[Mask, Lesions]:
        if not revision.blob:
            return np.zeros(size[::-1], np.uint8), ()
        outlines = self.outlines_of(revision.id)[number].outlines
        numbers, ids = sorted({each for each, _ in outlines}), span_of(revision.value).labels
        mask = painted(tuple((numbers.index(n) + 1, shape) for n, shape in outlines), *size)
        kept = {}  # a lesion is one region, so of one that is in pieces the largest stands
        for region in sorted(lesions_of(mask), key=lambda each: each.area):
            lesion = numbers[region.label - 1]
            (label,) = self.settings.labels.values_of([ids[lesion]])
            kept[lesion] = LesionObject.of(lesion, replace(region, label=label))
        mask[:] = 0
        for each in kept.values():
            mask[each.box.slices][each.region.inside > 0] = each.label
        return mask, in_order(kept.values())

    def _write_facts(
        self, names: Iterable[str], revisions: Callable[[str, ImageFacts], list[Revision]]
    ) -> None:
        for name in (names := list(names)):
            is_new = name not in self.index.subjects and name not in self.index.clips
            if is_new and (source := self._frame_source(name)):
                with self.store.write_lock:
                    self._facts_of(source)
                    self._write(self._registering_source(source))
        super()._write_facts(names, revisions)

    def _record(self, name: str) -> ImageRecord:
        if name in self.index.clips:
            return self._clip_record(name)
        record, place = super()._record(name), self.index.place_in_clip(name)
        if place is None:
            return record
        with self.store.lock:
            return self._frame_record(record, *place)

    def _clip_record(self, name: str) -> ImageRecord:
        with self.store.lock:
            record, timeline = super()._record(name), self.timeline(name)
        own = [each.record for each in timeline.own.values()]
        decided = [(each.saved_at, each.reviewer) for each in own if each.saved_at]
        decided += [
            (part.original.time_to_the_second, part.original.author)
            for part in timeline.parts
            if part.span.progress in DECIDED
        ]
        saved_at, reviewer = max(decided, default=(None, None))
        is_contested = (timeline.marks == Mark.CONFLICT).any() or any(e.conflicts for e in own)
        return record._replace(
            status=timeline.status._replace(aside=record.status.aside),
            conflicts=record.conflicts or ((Kind.RANGE,) if is_contested else ()),
            reviewer=record.reviewer or reviewer,
            saved_at=record.saved_at or saved_at,
            seconds_spent=record.seconds_spent + sum(each.seconds_spent for each in own),
            patient=record.patient or next((each.patient for each in own if each.patient), None),
            fields=timeline.image_fields(0),
            lesion_fields=tuple(timeline.lesion_fields(0).values()),
            is_waiting=False,
            frames=(timeline.reviewed, timeline.length),
        )

    def _frame_record(self, own: ImageRecord, clip: str, number: int) -> ImageRecord:
        """A frame that is only in its clip has the clip's note, flag and part in fine-tuning."""
        timeline = self.timeline(clip)
        if self._clip_records.get(clip, (None,))[0] is not timeline:
            self._clip_records[clip] = timeline, self._clip_record(clip)
        whole = self._clip_records[clip][1]
        record = own._replace(clip=clip, frame=number, patient=own.patient or whole.patient)
        if part := timeline.part_at(number):
            version = part.version_at(number)
            is_decided = part.revision.kind == Kind.RANGE
            record = record._replace(
                status=part.status_at(number)._replace(aside=own.status.aside),
                is_undecided=timeline.marks[number] == Mark.CONFLICT,
                mask_id=version.id,
                draft_id=None,
                confidence=None,
                model_name=version.model_name,
                reviewer=version.reviewer if is_decided else None,
                saved_at=version.created if is_decided else None,
                fields=timeline.image_fields(number),
            )
        if self.index.is_listed(own.name):
            return record
        scaled = own if own.ruler_scale or not whole.mm_per_pixel else whole
        return record._replace(
            status=record.status._replace(aside=whole.status.aside or own.status.aside),
            content_hash=f"{whole.content_hash}-{number}",
            note=whole.note,
            split=whole.split,
            mm_per_pixel=scaled.mm_per_pixel,
            calibration=scaled.calibration,
            is_waiting=False,
            is_in_clip=True,
        )

    def _make_timeline(self, clip: str) -> Timeline:
        ledger, index = self.store.ledger, self.index
        own, length = {}, 0
        for number in index.frames_of.get(clip, ()):
            name = frame_name(clip, number)
            heads = self.facts(name).heads(Kind.MASK)
            reading = reading_of(heads[0].value) if heads else NO_READING
            own[number] = OwnFrame(super()._record(name), reading)
            length = max(length, index.current[name].length)
        subjects, image = index.subjects.get(clip, ()), self.facts(clip)
        every = ledger.of(subjects, Kind.TRACK) + ledger.standing(ledger.of(subjects, Kind.RANGE))
        if (lanes := image.lanes) and (image.lane != FINAL or lanes.needed > 1):
            every = [each for each in every if lanes.of(each) == image.lane]
        parts = [Part.of(each, ledger.original(each)) for each in every]
        parts.sort(key=lambda each: (each.span.serial, each.original.id))
        return Timeline(length, parts, own)

    def _read_outlines(self, revision_id: str) -> dict[int, FrameOutlines]:
        return decode_outlines(self.store.read_blob(revision_id))
