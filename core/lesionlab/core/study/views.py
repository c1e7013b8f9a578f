"""The views that users draw: where the picture is, in all images of one size."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from lesionlab.core.geometry import Box, Views
from lesionlab.core.io.datasets import Example
from lesionlab.core.study import placement
from lesionlab.core.study.database import Database

PREFIX = "view:"


def read_views(db: sqlite3.Connection) -> Views:
    cursor = db.cursor()
    cursor.row_factory = None
    views = {}
    for key, box in cursor.execute("SELECT key, value FROM settings WHERE key GLOB 'view:*'"):
        width, height = key.removeprefix(PREFIX).split("x")
        views[int(width), int(height)] = Box(*json.loads(box))
    return views


def write_view(db: sqlite3.Connection, size: tuple[int, int], view: Box | None) -> None:
    """Drops the drafts that were made with another view, but for those that a mask came from."""
    if read_views(db).get(size) == view:
        return
    key = f"{PREFIX}{size[0]}x{size[1]}"
    db.execute("DELETE FROM settings WHERE key = ?", (key,))
    if view:
        db.execute("INSERT INTO settings VALUES (?, ?)", (key, json.dumps(view)))
    db.execute(
        "DELETE FROM drafts WHERE image_id IN (SELECT i.id FROM images i "
        "LEFT JOIN revisions r ON r.id = i.revision_id "
        "WHERE width = ? AND height = ? AND mask IS NULL)",
        size,
    )


class ViewFinder:
    """For commands that work on plain files. It only reads, and makes no study."""

    def __init__(self) -> None:
        self._in_folder = lru_cache(maxsize=1024)(self._read)

    def for_file(self, path: Path) -> Views:
        """Those drawn in the study of any folder above it. The nearest study counts most."""
        return self._in_folder(path.absolute().parent)

    def _read(self, folder: Path) -> Views:
        folder = folder.resolve()
        above = {} if folder.parent == folder else self._in_folder(folder.parent)
        place = placement.existing_place(folder)
        if place is None or (database := Database(place / placement.STUDY_FILE)).is_blank():
            return above
        with database.reading() as db:
            return {**above, **read_views(db)}


def with_drawn_views(examples: Sequence[Example]) -> list[Example]:
    finder = ViewFinder()
    return [replace(example, views=finder.for_file(example.image)) for example in examples]
