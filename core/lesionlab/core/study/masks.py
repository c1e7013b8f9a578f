"""Between masks and drafts in memory, and their revisions. A draft is apart from people's work."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from lesionlab.core.fields import Values
from lesionlab.core.io.masks import decode_labels, encode_labels, stretched
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import NOWHERE, Views
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.objects import Findings, LesionObject, Lesions, is_plain, renumbered
from lesionlab.core.masks.outlines import lesions_of
from lesionlab.core.prediction import DEFAULT_THRESHOLD, Prediction
from lesionlab.core.states import Draft, Origin, Status
from lesionlab.core.study import facts
from lesionlab.core.study.facts import ImageFacts
from lesionlab.core.study.identity import turned
from lesionlab.core.study.labels import Labels
from lesionlab.core.study.log import MissingBlobError
from lesionlab.core.study.records import Annotation, Basis, SourceImage, Stored
from lesionlab.core.study.revisions import (
    Change,
    Kind,
    Proposal,
    Reading,
    Revision,
    StoredLesion,
    new_revision,
    proposal_of,
    reading_of,
)
from lesionlab.core.study.store import Store


def read_values(store: Store, revision: Revision, turn: tuple[int, int]) -> Mask:
    """As they are stored, where a value stands for a label or for one lesion."""
    return turned(decode_labels(store.read_blob(revision.id)), *turn)


def lesions_in(values: Mask, reading: Reading, labels: Labels) -> Lesions | None:
    if not reading.lesions:
        return None
    parts = []
    for region in lesions_of(values):
        (label,), own = labels.values_of([reading.labels[region.label]]), None
        if stored := reading.lesions.get(region.label):
            own = LesionObject(
                stored.number, label, NOWHERE, 0, b"", stored.fields, stored.is_distinct
            )
        parts.append((replace(region, label=label), own))
    return renumbered(parts, reading.issued)


def _as_values(
    mask: Mask, lesions: Lesions | None, labels: Labels, *, is_in_clip: bool
) -> tuple[Mask, dict[int, str], dict[int, StoredLesion]]:
    """Each lesion gets a value of its own while any is free, those with fields first."""
    ids = labels.ids_in(mask)
    if lesions is None or (is_plain(lesions, mask) and not is_in_clip):  # a track needs numbers
        return mask, ids, {}
    values, stored = mask.copy(), {}
    free = [value for value in range(1, 256) if value not in ids]
    for value, lesion in zip(free, sorted(lesions, key=lambda e: not e.stays_apart), strict=False):
        values[lesion.box.slices][lesion.region.inside > 0] = value
        ids[value] = ids[lesion.label]
        stored[value] = StoredLesion(lesion.number, dict(lesion.fields), lesion.is_distinct)
    return values, ids, stored


def at_size_of(picture: Picture, mask: Mask) -> Mask:
    """Releases up to 0.4 showed DICOM at its header's size, whatever its pixels' shape."""
    return stretched(mask, picture.width, picture.height)


def basis_of(image: ImageFacts) -> Basis:
    """Of someone who is shown the study's answer. The other sides of a conflict are not in it."""
    heads, aside = image.heads(Kind.MASK), facts.aside_of(image.heads(Kind.ASIDE))
    if not heads:
        return Basis(aside=aside, fields=image.fields())
    hidden = facts.sides(heads)[1:]
    shown = [each.id for each in heads if not any(facts.agree(each, one) for one in hidden)]
    return Basis(tuple(shown), facts.meaning(heads[0]), aside, image.fields())


def read_stored(
    store: Store, labels: Labels, image: ImageFacts, source: SourceImage, views: Views
) -> Stored:
    picture, now = source.picture, source.sighting
    with store.lock:
        heads, basis = image.heads(Kind.MASK), basis_of(image)
        reading = reading_of(heads[0].value) if heads else facts.NO_READING
        drafted = image.draft(reading, now, views)
        turn = image.orientation_of(reading.content, now), now.orientation
    draft = None
    if drafted:
        revision, proposal = drafted
        with suppress(MissingBlobError):  # a draft can be made again
            data = store.read_blob(revision.id)
            prediction = Prediction.from_png(data, proposal.view, picture.width, picture.height)
            draft = Draft(prediction, proposal.model_id, proposal.model_name, proposal.learned_from)
    mask, lesions = None, None
    if reading.origin:
        values = at_size_of(picture, read_values(store, heads[0], turn))
        mask, lesions = (
            labels.translated(values, reading.labels),
            lesions_in(values, reading, labels),
        )
    status = Status(reading.progress, reading.origin, basis.aside)
    findings = Findings(lesions, basis.fields, reading.issued)
    return Stored(status, mask, draft, basis, reading.threshold or DEFAULT_THRESHOLD, findings)


def draft_changes(
    image: ImageFacts, source: SourceImage, draft: Draft, author: str, *, as_latest: bool
) -> tuple[str, list[Change]]:
    """The draft's id, and the change that stores it if it is new."""
    picture, prediction = source.picture, draft.prediction
    proposal = Proposal(
        source.sighting.content or "",
        (picture.width, picture.height),
        draft.model_id,
        draft.model_name,
        prediction.confidence,
        prediction.view,
        picture.drawn_view,
        draft.learned_from,
    )
    for each in image.heads(Kind.DRAFT) if as_latest else image.every(Kind.DRAFT):
        if proposal_of(each.value) == proposal:
            return each.id, []
    subject, heads = source.subjects[0], image.heads(Kind.DRAFT)
    revision = new_revision(subject, Kind.DRAFT, proposal, author, heads)
    return revision.id, [Change(revision, prediction.to_png())]


def value_changes(image: ImageFacts, before: Values, after: Values, author: str) -> list[Revision]:
    """Of the image's own fields. Each replaces only the value that its author had seen."""
    revisions = []
    for key in sorted({*before, *after}):
        old, new = ([values[key]] if key in values else None for values in (before, after))
        if old != new:
            kind = Kind.VALUE + key
            heads = image.heads(kind)
            seen = [each for each in heads if facts.meaning(each) == old]
            revisions += facts.replacing_seen(heads, image.subjects[0], kind, new, author, seen)
    return revisions


class Saving:
    """One annotation on its way to the study. The slow part is done before any lock is taken."""

    def __init__(self, annotation: Annotation, labels: Labels) -> None:
        self.annotation = annotation
        status, mask, draft = annotation.status, annotation.mask, annotation.draft
        self._data, self._changed = None, None
        self._labels: dict[int, str] = {}
        self._lesions: dict[int, StoredLesion] = {}
        if not status.is_open_to_drafts:
            values, self._labels, self._lesions = _as_values(
                mask, annotation.findings.lesions, labels, is_in_clip=bool(annotation.source.clip)
            )
            self._data = encode_labels(values)
            if draft and (status.origin == Origin.PERSON or draft.prediction.is_unlikely):
                self._changed = 1 - dice(mask, draft.mask())
            elif draft:
                self._changed = 0.0
        origin = None if self._data is None else status.origin
        reading = Reading(status.progress, origin, labels=self._labels, lesions=self._lesions)
        self._signature = facts.signature(reading, zlib.crc32(self._data or b""))

    def rivals(self, image: ImageFacts) -> list[Revision]:
        """The masks that its author has not seen, and that differ from it."""
        if self._signature == self.annotation.basis.signature:
            return []
        heads = image.heads(Kind.MASK)
        seen = self._seen(heads)
        return [
            each for each in heads if each not in seen and facts.meaning(each) != self._signature
        ]

    def changes(self, image: ImageFacts, author: str) -> list[Change]:
        annotation = self.annotation
        changes: list[Change] = []
        basis, subject = annotation.basis, annotation.source.subjects[0]
        heads = image.heads(Kind.MASK)
        seen = self._seen(heads)
        if self._signature != basis.signature or len(facts.sides(seen)) > 1:
            draft_id = None
            if annotation.draft:
                draft_id, changes = draft_changes(
                    image, annotation.source, annotation.draft, author, as_latest=not self._data
                )
            earlier = [each for each in image.every(Kind.MASK) if each.id in basis.mask_ids]
            parents = {each.id: each for each in (*earlier, *seen)}.values()
            reading, late = self._reading(draft_id, earlier), facts.is_late(heads, seen)
            credited = earlier[0] if annotation.keeps_credit and len(earlier) == 1 else None
            repeats = (credited.repeats or credited.id) if credited else ""
            revision = new_revision(
                subject, Kind.MASK, reading, author, parents, late=late, repeats=repeats
            )
            changes.append(Change(revision, self._data))
        if annotation.status.aside != basis.aside:
            heads, aside = image.heads(Kind.ASIDE), annotation.status.aside
            seen = [each for each in heads if facts.meaning(each) == basis.aside]
            changes += map(
                Change, facts.replacing_seen(heads, subject, Kind.ASIDE, aside, author, seen)
            )
        changes += map(
            Change, value_changes(image, basis.fields, annotation.findings.fields, author)
        )
        return image.stamped(changes)

    def mark_saved(self, changes: Sequence[Change]) -> None:
        basis = self.annotation.basis
        basis.signature, basis.aside = self._signature, self.annotation.status.aside
        basis.fields = self.annotation.findings.fields
        if masks := [each.revision.id for each in changes if each.revision.kind == Kind.MASK]:
            basis.mask_ids = tuple(masks)

    def _seen(self, heads: Sequence[Revision]) -> list[Revision]:
        basis = self.annotation.basis
        return [
            each
            for each in heads
            if each.id in basis.mask_ids or (basis.signature is None and not each.blob)
        ]

    def _reading(self, draft_id: str | None, earlier: Sequence[Revision]) -> Reading:
        annotation, status = self.annotation, self.annotation.status
        if self._data is None:
            return Reading()
        from_import = status.origin == Origin.IMPORTED or (
            status.origin == Origin.PERSON
            and any(reading_of(each.value).from_import for each in earlier)
        )
        drafted = None if from_import else annotation.draft
        return Reading(
            status.progress,
            status.origin,
            annotation.source.sighting.content or "",
            self._labels,
            draft_id,
            drafted.model_id if drafted else None,
            drafted.model_name if drafted else None,
            self._changed if drafted else None,
            None if annotation.threshold == DEFAULT_THRESHOLD else annotation.threshold,
            from_import,
            annotation.visit,
            (drafted.learned_from or None) if drafted else None,
            self._lesions,
            annotation.findings.issued,
            annotation.in_bulk,
        )
