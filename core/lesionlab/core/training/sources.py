"""A recipe's data sets, each split into training and validation by video or patient."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.datasets import Example, read_dataset
from lesionlab.core.io.tables import read_rows
from lesionlab.core.training.batches import Pool
from lesionlab.core.training.recipe import Source


def read_pool(source: Source, root: Path) -> Pool:
    examples = read_dataset(root / source.path).examples
    if source.validation_path:
        training, validation = examples, read_dataset(root / source.validation_path).examples
    else:
        training, validation = split_by_group(examples, source.validation, _grouping(source, root))
    if not training:
        raise LesionLabError(f"{source.path} has no images left to train on after validation.")
    return Pool(source.path, training, validation, source.weight, source.donors)


def split_by_group(
    examples: Sequence[Example], share: float, group_of: Callable[[Example], str]
) -> tuple[list[Example], list[Example]]:
    """Holds out whole groups, up to `share` of the examples, in an order fixed by their names."""
    groups = defaultdict(list)
    for example in examples:
        groups[group_of(example)].append(example)
    training: list[Example] = []
    held_out: list[Example] = []
    for name in sorted(groups, key=lambda name: hashlib.sha256(name.encode()).digest()):
        fits = len(held_out) + len(groups[name]) <= share * len(examples)
        (held_out if fits else training).extend(groups[name])
    return training, held_out


def _grouping(source: Source, root: Path) -> Callable[[Example], str]:
    rows = read_rows(root / source.group_table) if source.group_table else []
    table = {row[0]: row[1] for row in rows if len(row) >= 2}

    def group_of(example: Example) -> str:
        stem = PurePosixPath(example.name).stem
        match = re.search(source.group_pattern, example.name) if source.group_pattern else None
        return table.get(stem) or (match[0] if match else example.name)

    return group_of
