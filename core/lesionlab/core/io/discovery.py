"""Finds the pictures under a folder, and says why each other file is passed over."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from posixpath import splitext

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.kinds import KNOWN_SUFFIXES, is_dicom, is_still, is_video, read_header
from lesionlab.core.io.layouts import masks_and_by_products
from lesionlab.core.io.names import natural_order

OUTPUT_MARKER = ".lesionlab-output"  # in a folder that holds only what we wrote
JOURNAL_FOLDER = ".lesionlab-batch"  # in the output folder of a batch
OUR_PREFIX = ".lesionlab"
CLUTTER = frozenset(
    [
        *("thumbs.db", "desktop.ini", "dicomdir", "__macosx", "@eadir"),
        *("$recycle.bin", "system volume information"),
    ]
)
TEXT_SUFFIXES = frozenset([".json", ".txt", ".xml", ".csv", ".yaml"])  # not worth opening
NAMED_EXAMPLES = 3


class Reason(StrEnum):
    MASK = "masks, which Import reads"
    BY_PRODUCT = "previews or other by-products of masks"
    OTHER_KIND = "not a kind of image or video that LesionLab reads"
    HIDDEN = "hidden, or the system's own"
    OUTPUT = "folders of LesionLab's own output"
    LOOP = "links to a folder above them"


@dataclass(frozen=True)
class Found:
    """Names relative to the folder, in natural order. `images` includes videos."""

    images: list[str] = field(default_factory=list)
    unreadable_folders: list[str] = field(default_factory=list)
    passed_over: dict[Reason, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def masks(self) -> list[str]:
        return self.passed_over.get(Reason.MASK, [])

    @property
    def other_files(self) -> list[str]:
        return self.passed_over.get(Reason.OTHER_KIND, [])

    def passed_over_lines(self, reasons: Iterable[Reason] = Reason) -> list[str]:
        return [
            f"Passed over {len(names):,} ({reason}): {', '.join(names[:NAMED_EXAMPLES])}"
            + (", …" if len(names) > NAMED_EXAMPLES else "")
            for reason in reasons
            if (names := self.passed_over.get(reason))
        ]


def scan(folder: Path) -> Found:
    if not folder.is_dir():
        raise LesionLabError(f"There is no folder {folder}.")
    found = Found()
    pictures: dict[str, os.DirEntry[str]] = {}
    _walk(folder, "", frozenset(), pictures, found)
    masks, by_products = masks_and_by_products(pictures)
    found.passed_over.update({Reason.MASK: [*masks], Reason.BY_PRODUCT: [*by_products]})
    found.images.extend(name for name in pictures if name not in masks and name not in by_products)
    for names in (found.images, *found.passed_over.values()):
        names.sort(key=natural_order)
    return found


def mark_as_output(folder: Path) -> None:
    """Keeps later scans from taking what we wrote for new images."""
    (folder / OUTPUT_MARKER).mkdir(parents=True, exist_ok=True)


def is_our_output(folder: Path) -> bool:
    return any((folder / marker).exists() for marker in (OUTPUT_MARKER, JOURNAL_FOLDER))


def _walk(
    folder: Path,
    prefix: str,
    above: frozenset[Path],
    pictures: dict[str, os.DirEntry[str]],
    found: Found,
) -> None:
    try:
        real = folder.resolve()
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError:
        found.unreadable_folders.append(prefix or ".")
        return
    passed_over = found.passed_over
    if real in above or (prefix and OUTPUT_MARKER in entries):
        passed_over[Reason.LOOP if real in above else Reason.OUTPUT].append(prefix)
        return
    if JOURNAL_FOLDER in entries:  # a batch's output, which may hold the user's images too
        for ours in ("overlays", "probabilities", *(["masks"] if prefix else [])):
            if entries.pop(ours, None):
                passed_over[Reason.OUTPUT].append(f"{prefix}{ours}/")
    for name, entry in entries.items():
        if name.startswith(".") or name.casefold() in CLUTTER:
            if not name.startswith(OUR_PREFIX):
                passed_over[Reason.HIDDEN].append(prefix + name)
        elif entry.is_dir():
            _walk(folder / name, f"{prefix}{name}/", above | {real}, pictures, found)
        elif _is_picture(entry):
            pictures[prefix + name] = entry
        else:
            passed_over[Reason.OTHER_KIND].append(prefix + name)


def _is_picture(entry: os.DirEntry[str]) -> bool:
    suffix = splitext(entry.name)[1].lower()
    if suffix in KNOWN_SUFFIXES:
        return entry.is_file() or entry.is_symlink()
    if suffix in TEXT_SUFFIXES:
        return False
    try:
        header = read_header(Path(entry)) if entry.is_file() else b""
    except OSError:
        return not suffix  # it may well be DICOM, and opening it will name the cause
    return is_dicom(header) or is_still(header) or is_video(header)
