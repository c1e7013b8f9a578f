"""The studies of a folder's parents and subfolders, which cover some of the same images."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname

from lesionlab.core.study import placement
from lesionlab.core.study.database import Database


@dataclass(frozen=True)
class Relative:
    """An image that both studies hold is called `our_prefix + NAME` and `their_prefix + NAME`."""

    database: Database
    our_prefix: str
    their_prefix: str

    @property
    def key(self) -> str:
        """Under which our settings record what was last taken from it."""
        return f"shared:{self.our_prefix}:{'../' * self.their_prefix.count('/')}"

    @property
    def our_key(self) -> str:
        """Under which its settings record what it last took from us."""
        return Relative(self.database, self.their_prefix, self.our_prefix).key

    def has_work(self) -> bool:
        with self.database.reading() as db:
            query = "SELECT 1 FROM images WHERE revision_id AND instr(name, ?) = 1"
            return bool(db.execute(query, (self.their_prefix,)).fetchone())


def related_folders(folder: Path, images: Iterable[str]) -> Iterator[Path]:
    yield from folder.parents
    below = set()
    for name in set(map(dirname, images)):
        while name:
            below.add(name)
            name = dirname(name)
    yield from (folder / name for name in sorted(below))


def relative_in(other: Path, folder: Path) -> Relative | None:
    """The study of `other`, as that of `folder` sees it."""
    place = placement.existing_place(other)
    if place is None:
        return None
    database = Database(place / placement.STUDY_FILE)
    if database.is_blank():
        return None
    database.check()
    if other.is_relative_to(folder):
        return Relative(database, f"{other.relative_to(folder).as_posix()}/", "")
    return Relative(database, "", f"{folder.relative_to(other).as_posix()}/")
