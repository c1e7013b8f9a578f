"""Takes in the work done in a related study. That study is only read, and nothing is lost here.

Each study ends up whole by itself, so a folder can be moved away from its parent.
"""

import json
import shutil
import sqlite3
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from lesionlab.core.arrays import Mask
from lesionlab.core.geometry import Box
from lesionlab.core.io.atomic import replacing
from lesionlab.core.io.masks import decode_labels, encode_labels
from lesionlab.core.study.database import Database
from lesionlab.core.study.labels import label_value
from lesionlab.core.study.placement import FRAMES_FOLDER
from lesionlab.core.study.relatives import Relative
from lesionlab.core.study.views import read_views, write_view

Row = dict[str, Any]
Facts = dict[str, list[Any]]

FILE_COLUMNS = ("clip", "frame", "content_hash", "file_size", "modified_ns", "width", "height")
# What a person can set and later change, with the value that means "not set".
FACTS: dict[tuple[str, ...], list[Any]] = {
    ("note",): [""],
    ("patient",): [None],
    ("mm_across", "mm_down", "calibration"): [None] * 3,
}


def take_work(database: Database, relative: Relative) -> None:
    stamp = relative.database.stamp()
    with database.reading() as db:
        if _record(db, relative.key).get("stamp") == stamp:
            return
    # A private copy, so that two studies that take from each other cannot lock each other out.
    with relative.database.snapshot() as theirs, database.writing() as ours:
        theirs.row_factory = ours.row_factory = _as_dictionary
        merge = _Merge(ours, theirs, relative)
        for image, own in merge.matched_images():
            merge.take_image(image, own)
            if image["clip"]:
                _copy_frame(f"{image['content_hash']}.png", relative.database, database)
        merge.take_redactions()
        merge.take_views()
        record = json.dumps({"stamp": stamp, "facts": merge.facts})
        ours.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (relative.key, record))


class _Merge:
    def __init__(
        self, ours: sqlite3.Connection, theirs: sqlite3.Connection, relative: Relative
    ) -> None:
        self._ours, self._theirs, self._relative = ours, theirs, relative
        self._we_saw: Facts = _record(ours, relative.key).get("facts", {})
        self._they_saw: Facts = _record(theirs, relative.our_key).get("facts", {})
        self.facts: Facts = {}

    def matched_images(self) -> list[tuple[Row, Row]]:
        """Their rows with ours: by name and content, else by content, else by name, else new."""
        own_rows = _images(self._ours, self._relative.our_prefix)
        rows = [row for row in _images(self._theirs, self._relative.their_prefix) if row["present"]]
        by_name = {row["shared_name"]: row for row in own_rows if row["present"]}
        theirs = {(row["shared_name"], row["content_hash"]) for row in rows}
        renamed = {
            row["content_hash"]: row
            for row in own_rows
            if row["content_hash"]
            and not (row["present"] and (row["shared_name"], row["content_hash"]) in theirs)
        }
        elsewhere = {row["content_hash"] for row in rows} & renamed.keys()
        pairs = []
        for row in rows:
            name, digest = row["shared_name"], row["content_hash"]
            if digest or row["revision_id"] or row["patient"] or row["note"]:
                own = by_name.get(name)
                if own is None or own["content_hash"] != digest:
                    is_taken = own and own["content_hash"] in elsewhere
                    own = renamed.pop(digest, None if is_taken else own)
                if own or digest or name not in by_name:
                    pairs.append((row, own or self._new_image(name, present=name not in by_name)))
        return pairs

    def take_image(self, image: Row, own: Row) -> None:
        relative, changes = self._relative, {}
        if own["content_hash"] is None:
            changes = {column: image[column] for column in FILE_COLUMNS}
            if image["clip"]:
                clip = image["clip"].removeprefix(relative.their_prefix)
                changes["clip"] = relative.our_prefix + clip
        for columns, unset in FACTS.items():
            values = ([row[column] for column in columns] for row in (own, image))
            settled = self._settle(f"{image['shared_name']}:{columns[0]}", unset, *values)
            if settled is None and columns == ("note",):
                settled = [f"{own['note']} / {image['note']}"]
            changes |= dict(zip(columns, settled or (), strict=False))
        changes["seconds_spent"] = max(own["seconds_spent"], image["seconds_spent"])
        changes["split"] = (
            "training" if image["split"] == "training" else own["split"] or image["split"]
        )
        changes["revision_id"] = self._take_revisions(image, own)
        assignments = ", ".join(f"{column} = ?" for column in changes)
        self._ours.execute(
            f"UPDATE images SET {assignments} WHERE id = ?", (*changes.values(), own["id"])
        )
        # A draft that we lack, or that a revision just taken was made from.
        conflict = "IGNORE" if changes["revision_id"] == own["revision_id"] else "REPLACE"
        for draft in self._theirs.execute(
            "SELECT * FROM drafts WHERE image_id = ?", (image["id"],)
        ):
            _insert(self._ours, f"OR {conflict} INTO drafts", draft | {"image_id": own["id"]})

    def take_redactions(self) -> None:
        """Only ever adds: a rectangle too many shows less of a patient, not more."""
        own = self._ours.execute("SELECT * FROM redactions").fetchall()
        for row in self._theirs.execute("SELECT * FROM redactions"):
            key = json.dumps(row)
            self.facts[key] = []
            if row not in own and key not in self._we_saw:
                _insert(self._ours, "INTO redactions", row)

    def take_views(self) -> None:
        own = read_views(self._ours)
        for size, view in read_views(self._theirs).items():
            if settled := self._settle(f"view:{size}", [], [*own.get(size, ())], [*view]):
                write_view(self._ours, size, Box(*settled))

    def _new_image(self, shared_name: str, *, present: bool) -> Row:
        name = self._relative.our_prefix + shared_name
        made = _insert(self._ours, "INTO images", {"name": name, "present": present})
        return self._ours.execute("SELECT * FROM images WHERE id = ?", (made,)).fetchone()

    def _settle(
        self, key: str, unset: list[Any], ours: list[Any], theirs: list[Any]
    ) -> list[Any] | None:
        """The value of whichever side changed it; None where both did."""
        if theirs != unset:
            self.facts[key] = theirs
        seen = self._we_saw.get(key, unset)
        if theirs in (ours, seen):
            return ours
        return theirs if ours in (unset, seen, self._they_saw.get(key)) else None

    def _take_revisions(self, image: Row, own: Row) -> int | None:
        """Adds those that we lack, and returns the id of the one that is current."""
        query = "SELECT * FROM revisions WHERE image_id = ? ORDER BY id"
        known = {_identity(row): row["id"] for row in self._ours.execute(query, (own["id"],))}
        current = self._ours.execute(
            "SELECT * FROM revisions WHERE id = ?", (own["revision_id"],)
        ).fetchone()
        they_know, newest = set(), None
        for row in self._theirs.execute(query, (image["id"],)):
            row["mask"] = self._in_our_labels(row["mask"])
            they_know.add(identity := _identity(row))
            if identity not in known:
                values = row | {"id": None, "image_id": own["id"]}
                known[identity] = _insert(self._ours, "INTO revisions", values)
            if row["id"] == image["revision_id"]:
                newest = row
        # Clocks decide only where neither study had seen the other's work.
        if newest and (
            current is None
            or _identity(current) in they_know
            or (
                known[_identity(newest)] > own["last_revision"]
                and newest["created"] >= current["created"]
            )
        ):
            return known[_identity(newest)]
        return own["revision_id"]

    @cached_property
    def _label_table(self) -> Mask | None:
        """Our value for each of theirs, by name; None where they agree."""
        labels = self._theirs.execute("SELECT * FROM labels ORDER BY value").fetchall()
        if not self._ours.execute("SELECT 1 FROM revisions").fetchone():
            self._ours.execute("DELETE FROM labels WHERE (SELECT count(*) FROM labels) = 1")
        table = np.arange(256, dtype=np.uint8)
        for label in labels:
            table[label["value"]] = label_value(self._ours, label["name"])
        return None if (table == np.arange(256)).all() else table

    def _in_our_labels(self, data: bytes | None) -> bytes | None:
        if self._label_table is None or data is None:
            return data
        return encode_labels(cv2.LUT(decode_labels(data), self._label_table))


def _as_dictionary(cursor: sqlite3.Cursor, values: tuple[Any, ...]) -> Row:
    return {column[0]: value for column, value in zip(cursor.description, values, strict=True)}


def _record(db: sqlite3.Connection, key: str) -> dict[str, Any]:
    cursor = db.cursor()
    cursor.row_factory = None
    row = cursor.execute("SELECT value FROM settings WHERE key = ?", (key,)).fetchone()
    return json.loads(row[0]) if row else {}


def _images(db: sqlite3.Connection, prefix: str) -> list[Row]:
    return db.execute(
        "SELECT *, substr(name, length(:prefix) + 1) AS shared_name, "
        "(SELECT max(id) FROM revisions) AS last_revision "
        "FROM images WHERE instr(name, :prefix) = 1",
        {"prefix": prefix},
    ).fetchall()


def _identity(revision: Row) -> tuple[Any, ...]:
    return tuple(
        revision[key] for key in ("created", "visit", "state", "reviewer", "content_hash", "mask")
    )


def _insert(db: sqlite3.Connection, into: str, row: Row) -> int:
    marks = ", ".join("?" * len(row))
    return (
        db.execute(f"INSERT {into} ({', '.join(row)}) VALUES ({marks})", [*row.values()]).lastrowid
        or 0
    )


def _copy_frame(name: str, source: Database, target: Database) -> None:
    there, here = (each.path.parent / FRAMES_FOLDER / name for each in (source, target))
    if there.exists() and not here.exists():
        with replacing(here, durable=True) as staged:
            shutil.copyfile(there, staged)
