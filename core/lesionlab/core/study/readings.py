"""The readers' side of a study: its protocol, and the readings that it keeps apart."""

import random
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.states import State
from lesionlab.core.study.facts import NOTE_JOINER
from lesionlab.core.study.lanes import READER, lane_of_reader
from lesionlab.core.study.records import MAX_READERS, ImageRecord, Protocol, ReaderWork
from lesionlab.core.study.revisions import Kind, Revision, reading_of, value_of
from lesionlab.core.study.study import Study

MAX_INSTRUCTIONS = 20_000


class Coverage(NamedTuple):
    images: int
    sampled: int  # that need every reader
    complete: int  # of those, with all their readings
    by_reader: dict[str, int]


def set_protocol(study: Study, protocol: Protocol) -> None:
    """Images that were in the random share stay in it, as far as its size allows."""
    if not 1 <= protocol.readers <= MAX_READERS:
        raise LesionLabError(f"The number of readers must be from 1 to {MAX_READERS}.")
    if not 0 < protocol.share <= 1:
        raise LesionLabError("The share must be above 0 and at most 1, such as 0.2 for a fifth.")
    if protocol.share < 1 and not protocol.is_blinded:
        raise LesionLabError("A share needs at least 2 readers.")
    if len(protocol.instructions) > MAX_INSTRUCTIONS:
        raise LesionLabError(f"Instructions hold at most {MAX_INSTRUCTIONS:,} characters.")
    study = study.answers()
    if protocol.share < 1:
        listed = study.records(study.listed_names())
        records = [each for each in listed if each.state != State.EXCLUDED]
        before = {each.name for each in records if _is_sampled(study, each.name)}
        random.SystemRandom().shuffle(records)
        records.sort(
            key=lambda each: (each.name in before, each.name in before and each.readings > 1)
        )
        count = max(1, round(protocol.share * len(records)))
        after = {each.name for each in records[-count:]}
        study.set_sampled({name: name in after for name in sorted(before ^ after)})
    study.settings.set_protocol(protocol)
    study.take_in()


def coverage(study: Study) -> Coverage:
    study, names = study.answers(), reader_names(study)
    sampled = complete = 0
    by_reader: dict[str, int] = {}
    for name in (images := study.listed_names()):
        if lanes := study.facts(name).lanes:
            sampled += lanes.needed > 1
            complete += 1 < lanes.needed <= len(lanes.finished)
            for reader in (names.get(lane, lane) for lane in lanes.finished):
                by_reader[reader] = by_reader.get(reader, 0) + 1
    return Coverage(len(images), sampled, complete, dict(sorted(by_reader.items())))


def reader_names(study: Study) -> dict[str, str]:
    """By lane, each in one spelling."""
    with study.store.lock:
        revisions = study.store.ledger.revisions.values()
        authors = {each.author for each in revisions if each.kind in (Kind.MASK, Kind.ASIDE)}
    return {lane_of_reader(each): each for each in sorted(authors, reverse=True)}


def finished_records(study: Study, name: str) -> dict[str, ImageRecord]:
    """By lane. Empty where readers are not kept apart."""
    lanes = study.answers().facts(name).lanes
    finished = lanes.finished if lanes else []
    return {
        lane: study.readings_of(lane.removeprefix(READER) or " ").record(name) for lane in finished
    }


def read_work(study: Study, record: ImageRecord, reader: str) -> ReaderWork:
    has_mask = record.state != State.EXCLUDED
    with study.store.lock:
        image = study.readings_of(record.reviewer or " ").facts(record.name)
        heads = image.heads(Kind.MASK if has_mask else Kind.ASIDE)
    is_blinded = bool(heads) and _was_blinded(study, heads[0])
    if not (has_mask and record.mask_id):
        return ReaderWork(reader, record, None, (), is_blinded)
    return ReaderWork(reader, record, *study.version_with_lesions(record.mask_id), is_blinded)


def exclusion_reason(study: Study, record: ImageRecord) -> str:
    """Its note, or else those of the readers who excluded it."""
    if record.note or not record.readings:
        return record.note
    own = finished_records(study, record.name).values()
    notes = (each.note for each in own if each.state == State.EXCLUDED and each.note)
    return NOTE_JOINER.join(dict.fromkeys(notes))


def was_settled_in_bulk(study: Study, record: ImageRecord) -> bool:
    with study.store.lock:
        revision = study.store.ledger.revisions.get(record.mask_id or "")
        return bool(revision and reading_of(study.store.ledger.original(revision).value).in_bulk)


def _was_blinded(study: Study, revision: Revision) -> bool:
    decided = study.store.ledger.original(revision)
    if revision.kind == Kind.MASK and reading_of(revision.value).from_import:
        return False
    # Someone else may have restored it since, or added a field.
    changed = revision if revision.author == decided.author else decided
    unblinded = study.settings.unblinded_since(decided.author)
    return decided.key.startswith(READER) and (unblinded is None or changed.time < unblinded)


def _is_sampled(study: Study, name: str) -> bool:
    return any(map(value_of, study.facts(name).heads(Kind.SAMPLED)))
