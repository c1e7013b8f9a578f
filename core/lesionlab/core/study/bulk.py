"""Accepts drafts that a person has seen as thumbnails, and takes that back."""

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.images import SIZE_ONLY
from lesionlab.core.review import Origin, State, Status
from lesionlab.core.study.records import Entry, Source, Work
from lesionlab.core.study.study import Study


def accept_draft(study: Study, seen: Entry, reviewer: str) -> None:
    """Does nothing if the mask is empty, or is no longer the one that was seen."""
    if (source := _readable(study, seen)) is None:
        return
    stored, now = study.stored(source), study.entry(seen.id)
    mask = stored.shown_mask()
    unchanged = now.mask_version == seen.mask_version and source.content_hash == seen.content_hash
    if unchanged and now.state == State.DRAFT and mask is not None and mask.any():
        status = Status(State.ACCEPTED, now.origin)
        study.save(Work(source, status, mask, stored.draft, reviewer), unless_worked_on=True)


def return_to_draft(study: Study, entry: Entry, reviewer: str) -> None:
    if (source := _readable(study, entry)) is None:
        return
    stored = study.stored(source)
    if stored.status.state == State.ACCEPTED and stored.mask is not None:
        status = Status(State.DRAFT, stored.status.origin or Origin.MODEL)
        study.save(Work(source, status, stored.mask, stored.draft, reviewer))


def _readable(study: Study, entry: Entry) -> Source | None:
    try:
        return study.read_source(entry, SIZE_ONLY)
    except LesionLabError:
        return None  # its state stays as it was, and the grid shows that
