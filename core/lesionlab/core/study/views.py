"""The views that users have drawn, for commands that work on plain files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from lesionlab.core.io.datasets import Example
from lesionlab.core.masks.geometry import Views
from lesionlab.core.study import places
from lesionlab.core.study.revisions import Kind
from lesionlab.core.study.settings import views_in
from lesionlab.core.study.store import Store


class ViewFinder:
    """It only reads, and makes no study."""

    def __init__(self) -> None:
        self._in_folder = lru_cache(maxsize=1024)(self._read)

    def for_file(self, path: Path) -> Views:
        """Those drawn in the study of any folder above it. The nearest study counts most."""
        return self._in_folder(path.absolute().parent)

    def _read(self, folder: Path) -> Views:
        folder = folder.resolve()
        above = {} if folder.parent == folder else self._in_folder(folder.parent)
        if not places.has_study(folder):
            return above
        return {**above, **views_in(Store(folder).read_only(Kind.VIEW))}


def with_drawn_views(examples: Sequence[Example]) -> list[Example]:
    finder = ViewFinder()
    return [replace(example, views=finder.for_file(example.image)) for example in examples]
