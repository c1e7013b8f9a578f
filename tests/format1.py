"""Studies as releases 0.1.0 to 0.3.0 wrote them, made from the sample in `tests/data`."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

from lesionlab.core.io.images import content_hash
from lesionlab.core.io.masks import encode_labels
from tests.forms import FIXTURES
from tests.helpers import SIZE


@contextmanager
def editing(place):
    with closing(sqlite3.connect(place / "study.sqlite")) as db, db:
        yield db


def make_study(folder, names):
    """Returns the folder that holds it."""
    place = folder / ".lesionlab"
    place.mkdir()
    shutil.copy(FIXTURES / "study-v1/.lesionlab/study.sqlite", place)
    with editing(place) as db:
        for table in ("images", "drafts", "revisions", "redactions", "settings"):
            db.execute(f"DELETE FROM {table}")
        for name in names:
            file = folder / name
            stamp = content_hash(file.read_bytes()), file.stat().st_size, file.stat().st_mtime_ns
            db.execute(
                "INSERT INTO images (name, content_hash, file_size, modified_ns, width, height) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (name, *stamp, *SIZE),
            )
    return place


def add_revision(place, name, mask, second, state="corrected", reviewer="Ann"):
    with editing(place) as db:
        made = db.execute(
            "INSERT INTO revisions (image_id, content_hash, created, visit, state, origin, "
            "reviewer, mask) SELECT id, content_hash, ?, '', ?, 'person', ?, ? FROM images "
            "WHERE name = ?",
            (f"2026-03-01T10:00:{second:02d}+00:00", state, reviewer, encode_labels(mask), name),
        )
        db.execute("UPDATE images SET revision_id = ? WHERE name = ?", (made.lastrowid, name))
