"""What an image's revisions add up to. This alone decides what is shown for it."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import replace

from lesionlab.core.fields import Values
from lesionlab.core.masks.geometry import Views
from lesionlab.core.states import Origin, Progress, State, Status
from lesionlab.core.study.file_index import FileIndex, orientation_of
from lesionlab.core.study.lanes import FINAL, OPEN, Lanes, Viewpoint, is_personal
from lesionlab.core.study.ledger import Ledger, in_order
from lesionlab.core.study.records import DICOM, HELD_OUT, RULER, TRAINING, ImageRecord, Version
from lesionlab.core.study.revisions import (
    Change,
    Kind,
    Proposal,
    Reading,
    Revision,
    Sighting,
    new_revision,
    proposal_of,
    reading_of,
    value_of,
)
from lesionlab.core.study.store import is_peoples_work

NOTE_JOINER = " / "
NO_READING = Reading()
NO_VALUES: tuple[Values, ...] = ()
EVERYONE = Viewpoint()


def signature(reading: Reading, checksum: int | None) -> object:
    """Equal for readings that agree. It is None where the draft stands."""
    if reading.origin is None:
        return None
    labels = sorted(reading.labels.items())
    return reading.progress, reading.origin, checksum, labels, reading.lesions


def meaning(revision: Revision) -> Any:
    if revision.kind == Kind.MASK:
        return signature(
            reading_of(revision.value), revision.blob.checksum if revision.blob else None
        )
    return value_of(revision) or None


def sides(heads: Sequence[Revision]) -> list[Revision]:
    """One head for each side of a conflict, so only one if there is none."""
    if len(heads) < 2:
        return list(heads)
    distinct: list[Revision] = []
    for head in heads:
        # Someone who takes back their own late change leaves nothing to choose.
        is_withdrawn = head.late and meaning(head) is None and distinct
        if not is_withdrawn and not any(agree(head, other) for other in distinct):
            distinct.append(head)
    return distinct


def agree(one: Revision, other: Revision) -> bool:
    return bool(one.twin and one.twin == other.twin) or meaning(one) == meaning(other)


def is_undecided(distinct: Sequence[Revision]) -> bool:
    """A late change replaces nothing, so what it came too late for still stands."""
    return len(distinct) > 1 and (distinct[0].late or not distinct[1].late)


def aside_of(heads: Sequence[Revision]) -> State | None:
    values = [value_of(each) for each in heads]
    return next((each for each in (State.EXCLUDED, State.FLAGGED) if each in values), None)


def note_of(heads: Sequence[Revision]) -> str:
    return NOTE_JOINER.join(filter(None, map(value_of, sides(heads))))


def replacing_seen(
    heads: Sequence[Revision],
    subject: str,
    kind: str,
    value: object,
    author: str,
    seen: Collection[Revision],
) -> list[Revision]:
    """A revision that replaces only the heads that its author had seen, if one is needed."""
    if all(meaning(each) == (value or None) for each in heads) and (heads or not value):
        return []
    return [new_revision(subject, kind, value, author, seen, late=is_late(heads, seen))]


def is_late(heads: Sequence[Revision], seen: Collection[Revision]) -> bool:
    return len(seen) < len(heads) and all(each.late for each in seen)


class ImageFacts:
    """One image's revisions, as they were when this was made. Make it under the store's lock.

    It holds only those that may be seen from its viewpoint, so nothing built on it can unblind.
    """

    def __init__(
        self,
        ledger: Ledger,
        index: FileIndex,
        subjects: Sequence[str],
        viewpoint: Viewpoint = EVERYONE,
    ) -> None:
        self._ledger, self._index, self.subjects = ledger, index, subjects
        self._revisions: dict[str, list[Revision]] = {}
        self.lane, self._is_blinded = OPEN, viewpoint.protocol.is_blinded
        self.lanes: Lanes | None = None
        protocol, is_apart = viewpoint.protocol, bool(viewpoint.lane)
        for subject in subjects:
            for each in ledger.by_subject.get(subject, ()):
                if not each.key:
                    self._revisions.setdefault(each.kind, []).append(each)
                elif is_personal(each.kind):
                    is_apart = True
        if is_apart or protocol.is_blinded:
            self._keep_apart(viewpoint)
        if not protocol.drafts:
            self._revisions.pop(Kind.DRAFT, None)

    def _keep_apart(self, viewpoint: Viewpoint) -> None:
        protocol, ledger = viewpoint.protocol, self._ledger
        is_sampled = protocol.share == 1 or any(map(value_of, self.heads(Kind.SAMPLED)))
        every = (each for one in self.subjects for each in ledger.by_subject.get(one, ()))
        personal = (each for each in every if is_personal(each.kind))
        self.lanes = lanes = Lanes(ledger, personal, protocol.readers if is_sampled else 1)
        self.lane = viewpoint.lane or FINAL
        shared = {kind: each for kind, each in self._revisions.items() if not is_personal(kind)}
        if viewpoint.lane:
            self._revisions = shared | lanes.readers.get(viewpoint.lane, {})
        else:
            self._revisions = shared | lanes.answer(is_blinded=protocol.is_blinded)

    def stamped(self, changes: Sequence[Change]) -> list[Change]:
        """Puts them in this viewpoint's lane, where they can replace nothing of another's."""
        if (lanes := self.lanes) is None:
            return list(changes)
        withdrawn = [each for each in lanes.heads(lanes.final, Kind.MASK) if not each.blob]

        def stamp(revision: Revision) -> Revision:
            if not is_personal(revision.kind):
                return revision
            parents = [e for e in self.every(revision.kind) if e.id in revision.parents]
            parents += withdrawn if revision.kind == Kind.MASK else []
            own = dict.fromkeys(each.id for each in parents if lanes.of(each) == self.lane)
            return replace(revision, key=self.lane, parents=tuple(own))

        return [Change(stamp(revision), data) for revision, data in changes]

    @property
    def can_conflict(self) -> list[str]:
        """The kinds of fact that it has, the mask first."""
        kinds = (each for each in self._revisions if is_peoples_work(each) and each != Kind.RANGE)
        return sorted(kinds, key=lambda kind: (kind != Kind.MASK, kind))

    def fields(self) -> Values:
        """A value is stored in a list, so that 0 and no are not taken for nothing."""
        values = {}
        for kind in self._revisions:
            if kind.startswith(Kind.VALUE):
                distinct = sides(self.heads(kind))
                if distinct and not is_undecided(distinct) and (value := value_of(distinct[0])):
                    values[kind.removeprefix(Kind.VALUE)] = value[0]
        return values

    def heads(self, kind: str) -> list[Revision]:
        revisions = self._revisions.get(kind)
        return self._ledger.standing(revisions) if revisions else []

    def every(self, kind: str) -> list[Revision]:
        return self._revisions.get(kind, [])

    def orientation_of(self, content: str, now: Sighting) -> int:
        if content == now.content:
            return now.orientation
        known = self._index.sightings
        sightings = [each for one in self.subjects if one in known for each in known[one].every]
        return orientation_of(content, sightings) or now.orientation

    def draft(
        self, reading: Reading, now: Sighting, views: Views
    ) -> tuple[Revision, Proposal] | None:
        """The one that the mask was made from, or else the latest that fits the image's view."""
        if reading.origin:
            made_from = self._ledger.revisions.get(reading.draft or "")
            revisions = [made_from] if made_from else []
        else:
            revisions = self.heads(Kind.DRAFT)
        for revision in revisions:
            proposal = proposal_of(revision.value)
            fits_view = reading.origin or views.get(proposal.size) == proposal.drawn_view
            if fits_view and self.orientation_of(proposal.content, now) == now.orientation:
                return revision, proposal
        return None

    def record(self, name: str, views: Views) -> ImageRecord:
        index, kinds = self._index, self._revisions
        now = index.current.get(name) or Sighting()
        distinct = {kind: sides(self.heads(kind)) for kind in self.can_conflict}
        masks, asides = distinct.get(Kind.MASK, []), distinct.get(Kind.ASIDE, [])
        reading = reading_of(masks[0].value) if masks else NO_READING
        draft, proposal = self.draft(reading, now, views) or (None, None)
        aside = aside_of(asides) if asides else None
        decision = asides[0] if aside else masks[0] if reading.origin else None
        decision = self._ledger.original(decision) if decision else None
        credited = reading if reading.origin else proposal
        scale, calibration = self._scale(distinct.get(Kind.SCALE, []), now)
        patients, frame = distinct.get(Kind.PATIENT), index.frames.get(name)
        return ImageRecord(
            name,
            Status(reading.progress, reading.origin or (Origin.MODEL if draft else None), aside),
            conflicts=tuple([kind for kind, heads in distinct.items() if len(heads) > 1]),
            rival_ids=tuple([each.id for each in masks[1:]]),
            is_undecided=is_undecided(masks),
            content_hash=now.content,
            mask_id=masks[0].id if reading.origin else None,
            draft_id=draft.id if draft else None,
            draft_model_id=proposal.model_id if proposal else None,
            confidence=proposal.confidence if proposal else None,
            model_name=credited.model_name if credited else None,
            reviewer=decision.author if decision else None,
            saved_at=decision.time_to_the_second if decision else None,
            changed=reading.changed,
            seconds_spent=self._seconds(),
            note=note_of(distinct[Kind.NOTE]) if Kind.NOTE in distinct else "",
            patient=(value_of(patients[0]) if patients else None) or now.patient,
            mm_per_pixel=scale,
            calibration=calibration,
            split=self._split() if Kind.SPLIT in kinds else None,
            clip=frame[0] if frame else None,
            frame=now.frame,
            learned_from=(credited.learned_from or None) if credited else None,
            fields=self.fields(),
            lesion_fields=lesion_fields(reading) if reading.lesions else NO_VALUES,
            readings=len(self.lanes.finished) if self.lanes and self.lane == FINAL else 0,
            is_waiting=bool(self.lanes) and not reading.origin and self._is_waiting(),
        )

    def _is_waiting(self) -> bool:
        assert self.lanes
        if self.lane == FINAL:
            return self._is_blinded and len(self.lanes.finished) < self.lanes.needed
        return not self.lanes.is_wanted_from(self.lane)

    def history(self) -> list[Version]:
        """Oldest first. Stroke after stroke, and the accept that ends them, show as one."""
        masks, asides = self.every(Kind.MASK), self.every(Kind.ASIDE)
        if self.lane == FINAL:  # the answer's history is everyone's
            masks, asides = (self._ledger.of(self.subjects, k) for k in (Kind.MASK, Kind.ASIDE))
        readings = {each.id: reading_of(each.value) for each in masks}
        continued = {
            parent
            for each in masks
            for parent in each.parents
            if parent in readings and _continues(readings[each.id], readings[parent])
        }
        versions: dict[str, Version] = {}
        for each in in_order([*masks, *asides]):
            when = each.time_to_the_second
            if each.kind == Kind.ASIDE:
                if aside := aside_of([each]):
                    versions[f"{each.twin or each.id} aside"] = Version(
                        each.id, when, aside, None, each.author
                    )
            elif each.id not in continued:
                reading = readings[each.id]
                state = Status(reading.progress, reading.origin or Origin.MODEL).state
                versions[each.twin or each.id] = Version(
                    each.id,
                    when,
                    state,
                    reading.origin,
                    each.author,
                    reading.model_name,
                    reading.changed,
                    reading.learned_from,
                )
        return list(versions.values())

    def _seconds(self) -> float:
        total = migrated = 0.0
        for each in self._revisions.get(Kind.SECONDS, ()):
            if each.twin:  # related studies of format 1 each held the whole sum
                migrated = max(migrated, value_of(each))
            else:
                total += value_of(each)
        return round(total + migrated, 3)

    def _split(self) -> str:
        """An image that has ever trained a model can never judge one."""
        return TRAINING if TRAINING in map(value_of, self.every(Kind.SPLIT)) else HELD_OUT

    @staticmethod
    def _scale(
        distinct: Sequence[Revision], now: Sighting
    ) -> tuple[tuple[float, float] | None, str | None]:
        if is_undecided(distinct):
            return None, None
        if distinct and (ruler := value_of(distinct[0])):
            return (ruler, ruler), RULER
        return now.spacing, DICOM if now.spacing else None


def lesion_fields(reading: Reading) -> tuple[Values, ...]:
    values = tuple(each.fields for each in reading.lesions.values())
    return values if any(values) else ()


def _continues(reading: Reading, earlier: Reading) -> bool:
    return (
        bool(reading.visit and reading.labels)
        and (earlier.visit, earlier.progress) == (reading.visit, Progress.EDITED)
        and reading.progress in (Progress.EDITED, Progress.ACCEPTED)
    )
