"""Drafts and revisions in the database. A draft is kept apart from anything a person did."""

import json
import sqlite3
from datetime import UTC, datetime

from lesionlab.core.geometry import Box
from lesionlab.core.io.masks import decode_labels, encode_labels
from lesionlab.core.metrics import dice
from lesionlab.core.prediction import Prediction
from lesionlab.core.review import Draft, Origin, State, Status
from lesionlab.core.study.database import Database
from lesionlab.core.study.records import Source, Stored, Work
from lesionlab.core.study.views import read_views


def read_stored(database: Database, source: Source) -> Stored:
    with database.reading() as db:
        drafted = db.execute(
            "SELECT logits, view, model_id, model_name FROM drafts "
            "WHERE image_id = ? AND content_hash = ?",
            (source.image_id, source.content_hash),
        ).fetchone()
        revision = _current_revision(db, source.image_id)
    picture, draft = source.picture, None
    if drafted:
        view = Box(*json.loads(drafted[1]))
        prediction = Prediction.from_png(drafted[0], view, picture.width, picture.height)
        draft = Draft(prediction, *drafted[2:])
    if revision is None or revision["mask"] is None:
        state = State(revision["state"]) if revision else State.UNSEEN
        return Stored(
            Status(State.UNSEEN if state == State.DRAFT else state, None), None, draft, False
        )
    status = Status(State(revision["state"]), Origin(revision["origin"]))
    mask = decode_labels(revision["mask"])
    if revision["content_hash"] == source.content_hash:
        return Stored(status, mask, draft, False)
    if mask.shape == (picture.height, picture.width):
        return Stored(Status(State.EDITED, status.origin), mask, draft, True)
    return Stored(Status(State.UNSEEN, None), None, draft, True)


def write_draft(database: Database, source: Source, draft: Draft) -> None:
    """Does nothing where a person or an import has saved a mask, or the view has changed."""
    picture = source.picture
    with database.writing() as db:
        if read_views(db).get((picture.width, picture.height)) != picture.drawn_view:
            return
        revision = _current_revision(db, source.image_id)
        if revision is None or revision["mask"] is None:
            _note_source(db, source)
            _put_draft(db, source, draft)


def write_work(database: Database, work: Work, *, unless_worked_on: bool = False) -> bool:
    """Returns whether it was written."""
    source, draft = work.source, work.draft
    mask = None if work.status.is_open_to_drafts else encode_labels(work.mask)
    changed = None
    if draft and mask:
        is_draft = work.status.origin == Origin.MODEL
        changed = 0.0 if is_draft else 1 - dice(work.mask, draft.prediction.mask())
    with database.writing() as db:
        current = _current_revision(db, source.image_id)
        if unless_worked_on and current and _is_persons_work(current):
            return False
        _note_source(db, source)
        if draft:
            _put_draft(db, source, draft)
        replaced = current["id"] if current and _continues(work, current) else None
        revision = db.execute(
            "INSERT OR REPLACE INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                replaced,
                source.image_id,
                source.content_hash,
                _now(),
                work.visit,
                work.status.state,
                work.status.origin if mask else None,
                work.reviewer,
                *(draft[1:] if draft else (None, None)),
                changed,
                mask,
            ),
        ).lastrowid
        db.execute("UPDATE images SET revision_id = ? WHERE id = ?", (revision, source.image_id))
    return True


def write_state(database: Database, image_id: int, state: State | None, reviewer: str) -> None:
    """Flags or excludes an image whose file cannot be read, or undoes that. Its mask is kept."""
    with database.writing() as db:
        current = _current_revision(db, image_id)
        kept = ("content_hash", "origin", "model_id", "model_name", "changed", "mask")
        values = [current[key] for key in kept] if current else ["", *[None] * 5]
        state = state or (State.UNSEEN if values[-1] is None else State.EDITED)
        revision = db.execute(
            f"INSERT INTO revisions (image_id, created, visit, state, reviewer, {', '.join(kept)}) "
            "VALUES (?, ?, '', ?, ?, ?, ?, ?, ?, ?, ?)",
            (image_id, _now(), state, reviewer, *values),
        ).lastrowid
        db.execute("UPDATE images SET revision_id = ? WHERE id = ?", (revision, image_id))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _is_persons_work(revision: sqlite3.Row) -> bool:
    return revision["state"] not in (State.DRAFT, State.UNSEEN)


def _continues(work: Work, current: sqlite3.Row) -> bool:
    """Stroke after stroke, and the accept that ends them, are one revision."""
    return (
        bool(work.visit)
        and (current["visit"], current["state"]) == (work.visit, State.EDITED)
        and work.status.state in (State.EDITED, State.CORRECTED)
        and bool(work.mask.any())
    )


def _current_revision(db: sqlite3.Connection, image_id: int) -> sqlite3.Row | None:
    cursor = db.execute(
        "SELECT r.* FROM revisions r JOIN images i ON i.revision_id = r.id WHERE i.id = ?",
        (image_id,),
    )
    values = cursor.fetchone()
    return sqlite3.Row(cursor, values) if values else None


def _note_source(db: sqlite3.Connection, source: Source) -> None:
    picture = source.picture
    db.execute(
        "UPDATE images SET content_hash = ?, file_size = ?, modified_ns = ?, width = ?, height = ?,"
        " patient = COALESCE(patient, ?) WHERE id = ?",
        (
            *(source.content_hash, source.file_size, source.modified_ns),
            *(picture.width, picture.height, picture.patient, source.image_id),
        ),
    )
    if picture.mm_per_pixel:
        db.execute(
            "UPDATE images SET mm_across = ?, mm_down = ?, calibration = 'dicom' "
            "WHERE id = ? AND calibration IS NOT 'ruler'",
            (*picture.mm_per_pixel, source.image_id),
        )


def _put_draft(db: sqlite3.Connection, source: Source, draft: Draft) -> None:
    prediction = draft.prediction
    db.execute(
        "INSERT OR REPLACE INTO drafts VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            *(source.image_id, source.content_hash, draft.model_id, draft.model_name),
            *(prediction.confidence, json.dumps(prediction.view), prediction.to_png()),
        ),
    )
