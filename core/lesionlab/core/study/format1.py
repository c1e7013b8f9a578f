"""Reads a study of format 1, which was one SQLite file, as revisions.

Their ids follow from the rows, so every computer and every copy makes the same ones.
"""

import json
import sqlite3
import threading
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lesionlab.core.io.atomic import replacing
from lesionlab.core.masks.geometry import Box
from lesionlab.core.states import Origin, Progress
from lesionlab.core.study import places
from lesionlab.core.study.errors import DamagedStudyError, NewerStudyError, StorageError
from lesionlab.core.study.labels import label_id
from lesionlab.core.study.revisions import (
    FORMAT,
    STUDY,
    Blob,
    Kind,
    Label,
    Proposal,
    Reading,
    Revision,
    Sighting,
    encoded,
    size_key,
)

BACKUP_TIME = "%Y%m%dT%H%M%S.%fZ"
BUSY_SECONDS = 20
MAX_BYTES_IN_MEMORY = 256 << 20
PROGRESS = {
    "edited": Progress.EDITED,
    "accepted": Progress.ACCEPTED,
    "corrected": Progress.ACCEPTED,
    "no lesion": Progress.NO_LESION,
}
SET_ASIDE = ("flagged", "excluded")
VIEW_PREFIX = "view:"
SETTINGS = ("model", "earlier_model")


def files_in(place: Path) -> list["StudyFile"]:
    """The study file, if it is of format 1, and a sync client's conflicted copies of it."""
    found = []
    for path in sorted(place.glob("study*.sqlite")):
        version = places.version_of(path)
        if version > FORMAT:
            raise NewerStudyError
        if version == 1:
            found.append(StudyFile(path))
    if not found and backups_in(place) and not (place / places.RECORDS_FOLDER).exists():
        raise DamagedStudyError(f"The study file is missing or empty. ({place})")
    return found


def backups_in(place: Path) -> list["StudyFile"]:
    files = (place / places.BACKUPS_FOLDER).glob("[0-9]*Z*.sqlite")
    return [StudyFile(path) for path in sorted(files)]


class StudyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = path.parent.parent if path.parent.name == "backups" else path.parent
        status = path.stat()
        self.key = f"migrated:{status.st_size}:{status.st_mtime_ns}"
        self._rows: dict[str, tuple[str, int]] = {}  # where each blob is
        self._size = status.st_size
        self._in_memory: sqlite3.Connection | None = None
        self._turn = threading.Lock()

    def revisions(self, *, with_images: bool = True) -> list[Revision]:
        if with_images:
            self._read_whole()
        with self._connected() as db, db:
            db.execute("BEGIN")
            return _Conversion(db, self._rows).run(with_images)

    def reviewed_count(self) -> int:
        with self._connected() as db:
            return db.execute(
                "SELECT count(*) FROM images i JOIN revisions r ON r.id = i.revision_id "
                "WHERE state IN ('accepted', 'corrected', 'no lesion')"
            ).fetchone()[0]

    def read_blob(self, revision: Revision) -> bytes:
        query, row = self._rows[revision.id]
        with self._connected() as db:
            found = db.execute(query, (row,)).fetchone()
        if not (found and revision.blob and zlib.crc32(found[0]) == revision.blob.checksum):
            raise StorageError("An earlier LesionLab is changing this study. Open it again.")
        return found[0]

    def back_up(self, folder: Path) -> None:
        target = folder / f"{datetime.now(UTC):{BACKUP_TIME}}-format-1.sqlite"
        with (
            replacing(target, durable=True) as staged,
            self._connected() as db,
            closing(sqlite3.connect(staged)) as copy,
        ):
            db.backup(copy)

    def retire(self) -> None:
        """Once it is backed up and migrated, so that no earlier release goes on writing in it."""
        if StudyFile(self.path).key != self.key:
            return
        if self.path.name == places.VERSION_FILE:
            places.write_version_file(self.place)
        else:
            self.path.unlink()

    def erase(self, subjects: Collection[str], contents: Collection[str]) -> None:
        with self._connected() as db:
            rows = [
                (row["id"],)
                for row in db.execute("SELECT * FROM images")
                if row["content_hash"] in contents or _subject(row, row["content_hash"]) in subjects
            ]
            if rows:
                db.execute("BEGIN")
                db.executemany("DELETE FROM drafts WHERE image_id = ?", rows)
                db.executemany("DELETE FROM revisions WHERE image_id = ?", rows)
                db.executemany("DELETE FROM images WHERE id = ?", rows)
                db.execute("DELETE FROM settings WHERE key LIKE 'shared:%'")  # these hold names
                db.execute("COMMIT")
                db.execute("VACUUM")

    def _read_whole(self) -> None:
        """SQLite reads page by page, which takes many seconds on a share."""
        journal = Path(f"{self.path}-journal")
        if self._size <= MAX_BYTES_IN_MEMORY and not journal.exists():
            data = self.path.read_bytes()
            if not journal.exists() and StudyFile(self.path).key == self.key:  # nobody was writing
                db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                db.deserialize(data)
                self._in_memory = db

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn, ExitStack() as stack:
                db = self._in_memory
                if db is None:
                    if not self.path.is_file():  # connecting would make an empty one in its place
                        raise StorageError(f"The study cannot be reached. ({self.path})")
                    db = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None)
                    stack.callback(db.close)
                db.row_factory = sqlite3.Row
                yield db
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise DamagedStudyError(
                    f"The study file is damaged. It has been left as it is. ({self.path})"
                ) from error
            raise StorageError(f"The study cannot be read: {error}. ({self.path})") from error


def _id(*parts: object) -> str:
    return places.digest(json.dumps(parts))[:20]


def _subject(image: sqlite3.Row, content: str | None) -> str:
    """The same in a copy of the study in which the file has another name."""
    return _id(image["id"], content or image["name"])


class _Conversion:
    def __init__(self, db: sqlite3.Connection, blob_rows: dict[str, tuple[str, int]]) -> None:
        self._db, self._blob_rows = db, blob_rows
        self._made: dict[str, Revision] = {}
        self._settings = dict(map(tuple, db.execute("SELECT key, value FROM settings")))
        self._labels = {row[0]: row[1] for row in db.execute("SELECT value, name FROM labels")}
        self._label_ids = {value: label_id(name) for value, name in self._labels.items()}
        # What this study last took from its relatives tells which of two notes is the later.
        self._taken: dict[str, list[Any]] = defaultdict(list)
        for key, record in self._settings.items():
            if key.startswith("shared:"):
                prefix = key.removeprefix("shared:").rpartition(":")[0]
                for fact, values in json.loads(record)["facts"].items():
                    self._taken[prefix + fact] += values[:1]

    def run(self, with_images: bool) -> list[Revision]:
        for value, name in self._labels.items():
            self._add(STUDY, Kind.LABEL, Label(name, value), key=label_id(name))
        rectangles = defaultdict(list)
        for width, height, box in self._db.execute("SELECT width, height, box FROM redactions"):
            rectangles[size_key(width, height)].append(json.loads(box))
        for size, boxes in rectangles.items():
            self._add(STUDY, Kind.RECTANGLES, boxes, key=size)
        for key in SETTINGS:
            if key in self._settings:
                self._add(STUDY, Kind.SETTING, self._settings[key], key=key)
        for key, box in self._settings.items():
            if key.startswith(VIEW_PREFIX):
                self._add(STUDY, Kind.VIEW, json.loads(box), key=key.removeprefix(VIEW_PREFIX))
        if with_images:
            for image in self._db.execute("SELECT * FROM images ORDER BY id"):
                self._convert_image(image)
        return list(self._made.values())

    def _convert_image(self, image: sqlite3.Row) -> None:
        """One row may have stood for several pictures, if its file was replaced."""
        rows = self._db.execute(
            "SELECT * FROM revisions WHERE image_id = ? ORDER BY id = ?, created, id",
            (image["id"], image["revision_id"]),
        ).fetchall()
        present = image["content_hash"]
        by_content: dict[str | None, list[sqlite3.Row]] = {present: []}
        for row in rows:
            by_content.setdefault(row["content_hash"] or present, []).append(row)
        for content, revisions in by_content.items():
            subject = _subject(image, content)
            self._add(subject, Kind.FILE, self._sighting(image, content))
            self._convert_revisions(subject, revisions, self._convert_draft(image, content))
        reviewed = rows[-1]["content_hash"] if rows and rows[-1]["mask"] else present
        self._convert_facts(_subject(image, reviewed), image)

    def _sighting(self, image: sqlite3.Row, content: str | None) -> Sighting:
        if image["clip"]:
            clip = _id("clip", image["clip"])
            self._add(clip, Kind.FILE, Sighting(image["clip"]))
            return Sighting(content=content, clip=clip, frame=image["frame"])
        if content != image["content_hash"]:
            return Sighting(image["name"], content, image["file_size"] or 0)
        is_dicom = image["calibration"] == "dicom"
        return Sighting(
            image["name"],
            content,
            image["file_size"] or 0,
            image["modified_ns"] or 0,
            spacing=(image["mm_across"], image["mm_down"]) if is_dicom else None,
        )

    def _convert_draft(self, image: sqlite3.Row, content: str | None) -> Revision | None:
        row = self._db.execute(
            "SELECT * FROM drafts WHERE image_id = ? AND content_hash = ?", (image["id"], content)
        ).fetchone()
        if row is None:
            return None
        size = image["width"] or 0, image["height"] or 0
        drawn = self._settings.get(VIEW_PREFIX + size_key(*size))
        proposal = Proposal(
            row["content_hash"],
            size,
            row["model_id"],
            row["model_name"],
            row["confidence"],
            Box(*json.loads(row["view"])),
            Box(*json.loads(drawn)) if drawn else None,
        )
        draft = self._add(_subject(image, content), Kind.DRAFT, proposal, data=row["logits"])
        self._blob_rows[draft.id] = "SELECT logits FROM drafts WHERE image_id = ?", image["id"]
        return draft

    def _convert_revisions(
        self, subject: str, rows: list[sqlite3.Row], draft: Revision | None
    ) -> None:
        """A flag used to take the place of the progress, which the row before it still has."""
        mask = aside = earlier = None
        progress, repeats = Progress.UNTOUCHED, Counter[str]()
        for row in rows:
            twin = _id(*(row[key] for key in ("created", "visit", "state", "reviewer")))
            repeats[twin] += 1
            twin = _id(twin, repeats[twin])
            flag = row["state"] if row["state"] in SET_ASIDE else None
            was_aside = bool(earlier and earlier["state"] in SET_ASIDE)
            is_same_mask = row["mask"] == (earlier["mask"] if earlier else None)
            earlier = row
            if flag or was_aside:
                aside = self._add(subject, Kind.ASIDE, flag, aside, twin=twin, row=row)
            if flag and is_same_mask:
                continue
            if flag:
                progress = Progress.EDITED if row["origin"] == "person" else Progress.UNTOUCHED
            else:
                progress = PROGRESS.get(row["state"], Progress.UNTOUCHED)
            reading = Reading() if row["mask"] is None else self._reading(row, progress, draft)
            mask = self._add(
                subject, Kind.MASK, reading, mask, twin=twin, row=row, data=row["mask"]
            )
            self._blob_rows[mask.id] = "SELECT mask FROM revisions WHERE id = ?", row["id"]

    def _reading(self, row: sqlite3.Row, progress: Progress, draft: Revision | None) -> Reading:
        origin = Origin(row["origin"] or Origin.PERSON)
        is_import = origin == Origin.IMPORTED
        return Reading(
            progress,
            origin,
            row["content_hash"],
            self._label_ids,
            draft.id if draft else None,
            model_id=None if is_import else row["model_id"],
            model_name=None if is_import else row["model_name"],
            changed=None if is_import else row["changed"],
            from_import=is_import,
        )

    def _convert_facts(self, subject: str, image: sqlite3.Row) -> None:
        ruler = image["mm_across"] if image["calibration"] == "ruler" else None
        for kind, column, value in (
            (Kind.NOTE, "note", image["note"]),
            (Kind.PATIENT, "patient", image["patient"]),
            (Kind.SCALE, "mm_across", ruler),
        ):
            parent = None
            for taken in self._taken.get(f"{image['name']}:{column}", ()):
                if taken and taken != value and (value or kind == Kind.NOTE):
                    parent = self._add(subject, kind, taken, parent)
            if value or parent:
                self._add(subject, kind, value, parent)
        if image["split"]:
            self._add(subject, Kind.SPLIT, image["split"])
        if image["seconds_spent"]:
            self._add(subject, Kind.SECONDS, image["seconds_spent"])
        self._add(subject, Kind.NEUTRAL_NUMBER, image["id"])

    def _add(
        self,
        subject: str,
        kind: str,
        value: object,
        parent: Revision | None = None,
        *,
        key: str = "",
        twin: str = "",
        row: sqlite3.Row | None = None,
        data: bytes | None = None,
    ) -> Revision:
        raw, parents = encoded(value), (parent.id,) if parent else ()
        blob = Blob(0, len(data), zlib.crc32(data)) if data else None
        twin = twin or _id(bytes(raw).decode())
        revision = Revision(
            _id(subject, kind, key, twin, parents, blob and blob.checksum),
            subject,
            kind,
            raw,
            key,
            parents,
            row["reviewer"] if row else "",
            row["created"] if row else "",
            blob,
            twin=twin,
        )
        return self._made.setdefault(revision.id, revision)
