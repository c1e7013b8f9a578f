"""Brings a study's rows in line with the folder: new, missing, renamed and changed files."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.clips import is_clip
from lesionlab.core.io.discovery import Found
from lesionlab.core.io.images import content_hash, read_file
from lesionlab.core.io.kinds import STILL_SUFFIXES
from lesionlab.core.study.database import Database


@dataclass(frozen=True)
class Synced:
    clips: list[str]
    warnings: list[str]


class _Row(NamedTuple):
    id: int
    name: str
    present: bool
    content_hash: str | None  # that of the saved work, if there is any
    file_size: int | None
    modified_ns: int | None
    seen_hash: str | None


class _Files:
    """Reads as little as it can: sizes only when asked, contents only when sizes match."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.hashes: dict[str, str | None] = {}

    def stamp(self, name: str) -> tuple[int | None, int | None]:
        try:
            status = (self._folder / name).stat()
        except OSError:
            return None, None
        return status.st_size, status.st_mtime_ns

    def hash(self, name: str) -> str | None:
        if name not in self.hashes:
            try:
                self.hashes[name] = content_hash(read_file(self._folder / name))
            except LesionLabError:
                self.hashes[name] = None
        return self.hashes[name]

    def still_holds(self, row: _Row) -> bool:
        if self.stamp(row.name) == (row.file_size, row.modified_ns):
            return row.seen_hash == row.content_hash
        return self.hash(row.name) == row.content_hash


def sync(database: Database, folder: Path, found: Found) -> Synced:
    with database.reading() as db:
        rows = list(map(_Row._make, db.execute(_ROWS)))
    warnings = [f"The folder {name} cannot be opened." for name in found.unreadable_folders]
    known, stills = {row.name for row in rows}, tuple(STILL_SUFFIXES)
    names, clips = [], []
    for name in found.images:
        if not name.isascii() and (shown := name.encode(errors="replace").decode()) != name:
            warnings.append(f"{shown} is left out: its name is not valid text. Rename it.")
        elif name in known or name.lower().endswith(stills) or not is_clip(folder / name):
            names.append(name)
        else:
            clips.append(name)
    files = _Files(folder)
    owners = _assign(rows, names, files)
    before = {row.name: row.id for row in rows if row.present}
    if owners != before or len(owners) < len(names) or files.hashes:
        with database.writing() as db:
            _store(db, before, owners, names, files)
    return Synced(clips, warnings)


_ROWS = """
SELECT i.id, name, present, IIF(r.mask IS NULL, i.content_hash, r.content_hash), file_size,
    modified_ns, i.content_hash
FROM images i LEFT JOIN revisions r ON r.id = i.revision_id
WHERE clip IS NULL ORDER BY r.id IS NULL, present DESC
"""


def _assign(rows: list[_Row], names: list[str], files: _Files) -> dict[str, int]:
    """The row for each file: by name and content, else by content, else by name."""
    existing = set(names)
    owners: dict[str, int] = {}
    lost: dict[str, list[_Row]] = defaultdict(list)
    for row in rows:
        if row.content_hash is None:
            continue
        if row.name in existing and row.name not in owners and files.still_holds(row):
            owners[row.name] = row.id
        else:
            lost[row.content_hash].append(row)
    sizes = {row.file_size for group in lost.values() for row in group}
    for name in names if lost else ():
        wanted = name not in owners and files.stamp(name)[0] in sizes
        if wanted and (group := lost.get(files.hash(name) or "")):
            owners[name] = group.pop(0).id
    placed = set(owners.values())
    for row in rows:
        if row.id not in placed and row.name in existing:
            owners.setdefault(row.name, row.id)
    return owners


def _store(
    db: sqlite3.Connection,
    before: dict[str, int],
    owners: dict[str, int],
    names: list[str],
    files: _Files,
) -> None:
    db.executemany(
        "UPDATE images SET present = 0 WHERE id = ?",
        [(row,) for name, row in before.items() if owners.get(name) != row],
    )
    db.executemany(
        "UPDATE OR IGNORE images SET present = 1, name = ? WHERE id = ?",
        [(name, row) for name, row in owners.items() if before.get(name) != row],
    )
    db.executemany(
        "INSERT OR IGNORE INTO images (name) VALUES (?)",
        [(name,) for name in names if name not in owners],
    )
    db.executemany(
        "UPDATE images SET content_hash = ?, file_size = ?, modified_ns = ? WHERE id = ?",
        [
            (digest, *files.stamp(name), owners[name])
            for name, digest in files.hashes.items()
            if digest and name in owners
        ],
    )
