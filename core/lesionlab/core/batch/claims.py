"""Which input an output folder belongs to, so that two inputs' results are never mixed."""

import os
from collections.abc import Callable
from pathlib import Path

from lesionlab.core.batch.journal import Journal, Record
from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.discovery import JOURNAL_FOLDER
from lesionlab.core.io.images import content_hash

PREFIX = "input-"


def claim(output: Path, root: Path, journal: Journal, is_here: Callable[[Record], bool]) -> None:
    """A folder that has only moved, or is mounted elsewhere, still has the recorded files."""
    folder = output / JOURNAL_FOLDER
    own = folder / f"{PREFIX}{content_hash(os.fsencode(root.resolve()))}"
    if own.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    own.touch()  # first, so that of two runs that start together neither misses the other
    is_claimed = any(each != own for each in folder.glob(f"{PREFIX}*"))
    earlier = [is_here(each) for each in journal.one_for_each_file()]
    if (is_claimed or earlier) and 2 * sum(earlier) <= len(earlier):
        own.unlink(missing_ok=True)
        raise LesionLabError(
            f"{output} holds the results for another folder of images. Choose another output."
        )
