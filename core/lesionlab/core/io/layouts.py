"""Tells masks from images. A name, as in published data sets, only raises the question.

The pixels answer it, for a few files of each kind, and for more where those few differ.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from posixpath import dirname, splitext

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.flat_colours import PROBE_SIDE, PhotographError, flat_colours
from lesionlab.core.io.images import read_file
from lesionlab.core.io.kinds import DICOM_SUFFIXES, VIDEO_SUFFIXES
from lesionlab.core.io.names import comparable, without_suffix
from lesionlab.core.io.stills import open_still

Files = Mapping[str, os.DirEntry[str] | Path]  # by name
Stamp = tuple[int, str, int]  # a file's size, path and time

MASK_FOLDER = re.compile(
    r"(.*[ _-])?(masks?|gts?|ground[ _-]?truths?|labels?|annotations?|segmentations?)([ _-].*)?"
    r"|labelst[rs]|segmentationclass(png)?|label-maps"
)
MASK_ENDING = re.compile(
    r"[ _.-](segmentation|seg|masks?|lesion|gt|labels?|anno|annotation)$", re.IGNORECASE
)
MASK_BEGINNING = re.compile(r"^(mask|seg|gt|label)[ _-]")
BY_PRODUCT_FOLDER = re.compile(r"segmentation(object.*|classvisualization)|bbox_images?(_c\d+)?")
PREVIEW_FOLDER = re.compile(
    r"(.*[ _-])?(overlay|preview|thumb|thumbnail|visuali[sz]ation|viz|vis|bbox|box|edge|scribble"
    r"|polygon|contour)e?s?"
)
BY_PRODUCT_FILE = re.compile(r"(.*)_(superpixels|attribute_\w+|viz)\.png")
MAX_MASK_BYTES_A_PIXEL = 0.02
MAX_CHECKED_ONE_BY_ONE = 32


def masks_and_by_products(files: Files) -> tuple[set[str], set[str]]:
    folders: dict[str, list[str]] = defaultdict(list)
    stems = {}
    for name in files:
        folder, _, base = name.rpartition("/")
        folders[folder].append(name)
        stems[name] = comparable(without_suffix(base))
    uses = Counter(stems.values())
    by_products: set[str] = set()
    doubtful: dict[str, list[str]] = defaultdict(list)  # by what makes them so
    for folder, names in folders.items():
        parts = folder.casefold().split("/")
        if any(map(BY_PRODUCT_FOLDER.fullmatch, parts)):
            by_products.update(names)
            continue
        role = next((each for each in map(MASK_FOLDER.fullmatch, parts[::-1]) if each), None)
        for name in names:
            stem = stems[name]
            if "_" in stem and _is_by_product(stem + splitext(name)[1].lower(), uses):
                by_products.add(name)
            elif role:
                doubtful[f"{role[2]}/"].append(name)
            elif affix := MASK_ENDING.search(stem) or MASK_BEGINNING.match(stem):
                doubtful[affix[0]].append(name)
    masks: set[str] = set()
    for reason, names in doubtful.items():
        drawn = which_are_masks(files, names)
        masks.update(name for name in names if drawn[name])
        # A file that cannot be read is taken at its name's word, unless others give it the lie.
        if False not in drawn.values():
            masks.update(
                n for n in names if reason[-1] == "/" or stems[n].replace(reason, "") in uses
            )
    if masks:
        others = {name: stems[name] for name in stems.keys() - masks - by_products}
        by_products |= _in_side_folders(files, others, masks)
    return masks, by_products


def which_are_masks(files: Files, names: Collection[str]) -> dict[str, bool | None]:
    """None for a file that cannot be read. A photograph among masks is the largest of them."""
    found: dict[str, bool | None] = {}
    by_suffix = defaultdict(list)
    for name in names:
        by_suffix[splitext(name)[1].lower()].append(name)
    for suffix, group in by_suffix.items():
        if suffix in VIDEO_SUFFIXES or suffix in DICOM_SUFFIXES:
            found |= dict.fromkeys(group, False)
            continue
        by_size = sorted((_stamp(files[name]), name) for name in group)
        verdicts = _judged([stamp for stamp, _ in by_size], is_mixed=False)
        found |= zip((name for _, name in by_size), verdicts, strict=True)
    return found


def _judged(stamps: list[Stamp], *, is_mixed: bool) -> list[bool | None]:
    """They are in order of size, so halving soon finds where the masks end."""
    if is_mixed and len(stamps) <= MAX_CHECKED_ONE_BY_ONE:
        return list(map(_is_mask, stamps))
    middle = len(stamps) // 2
    few = {_is_mask(stamps[place]) for place in (0, middle, -1)}
    if few in ({True}, {False}):
        return [few.pop()] * len(stamps)
    return _judged(stamps[:middle], is_mixed=True) + _judged(stamps[middle:], is_mixed=True)


def _is_by_product(file: str, stems: Collection[str]) -> bool:
    named = BY_PRODUCT_FILE.fullmatch(file)
    return bool(named and (named[1] in stems or named[1].startswith("isic_")))


def _in_side_folders(files: Files, others: dict[str, str], masks: set[str]) -> set[str]:
    """Folders beside a folder of masks that repeat the images, as drawings or as previews."""
    parents = set()
    for folder in set(map(dirname, masks)):
        while folder:
            folder, _, last = folder.rpartition("/")
            if MASK_FOLDER.fullmatch(last.casefold()) or last.endswith("_lesion"):  # PH2's
                parents.add(folder)
    sides: dict[str, dict[str, str]] = defaultdict(dict)
    for name, stem in others.items():
        folder = dirname(name)
        while folder and dirname(folder) not in parents:
            folder = dirname(folder)
        if folder:
            sides[folder][name] = stem
    uses = Counter(stem for side in sides.values() for stem in set(side.values()))
    uses.update(stem for name, stem in others.items() if dirname(name) in parents)
    found: set[str] = set()
    for folder, side in sides.items():
        last = folder.rpartition("/")[2].casefold()
        repeats = [name for name, stem in side.items() if uses[stem] > 1]
        if PREVIEW_FOLDER.fullmatch(last):
            found.update(repeats)
        else:
            doubtful = side if last.endswith("_roi") else repeats  # PH2's have names of their own
            found.update(name for name, drawn in which_are_masks(files, doubtful).items() if drawn)
    return found


def _stamp(file: os.DirEntry[str] | Path) -> Stamp:
    try:
        status = file.stat()
    except OSError:
        return 0, os.fspath(file), 0
    return status.st_size, os.fspath(file), status.st_mtime_ns


@lru_cache(maxsize=1 << 14)
def _is_mask(stamp: Stamp) -> bool | None:
    size, path, _ = stamp
    try:
        data = read_file(Path(path))
        with open_still(data) as image:
            is_tiny = size < MAX_MASK_BYTES_A_PIXEL * image.width * image.height
            if image.mode == "1" or (image.format == "PNG" and image.mode == "L" and is_tiny):
                return True
        flat_colours(data, 2 * PROBE_SIDE)
    except PhotographError:
        return False
    except LesionLabError:
        return None
    return True
