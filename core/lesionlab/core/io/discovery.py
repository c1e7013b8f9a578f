"""Finds the pictures under a folder, and tells masks from images by their published namings."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, splitext

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.kinds import KNOWN_SUFFIXES, is_dicom, is_still, read_header
from lesionlab.core.io.names import comparable, natural_order, without_suffix

OUTPUT_MARKER = ".lesionlab-output"  # in a folder that holds only what we wrote
JOURNAL_FOLDER = ".lesionlab-batch"  # in the output folder of a batch
CLUTTER = frozenset(
    ["thumbs.db", "dicomdir", "__macosx", "@eadir", "$recycle.bin", "system volume information"]
)
MASK_FOLDER = re.compile(
    r"masks?(_c\d+|_seq\d+)?|gt|(.*[ _-])?ground[ _-]?truth|labelst[rs]|segmentationclass"
)
MASK_ENDING = re.compile(r"[_-](segmentation|mask|lesion|gt)$")
BY_PRODUCT_FOLDER = re.compile(r"segmentationobject|bbox_images?(_c\d+)?")
BY_PRODUCT_ENDING = re.compile(r"_(superpixels|attribute_\w+)$")
PH2_IMAGE_FOLDER = "_dermoscopic_image"


@dataclass(frozen=True)
class Found:
    """Names relative to the folder, in natural order. `images` includes videos."""

    images: list[str]
    masks: list[str]
    unreadable_folders: list[str]


def scan(folder: Path) -> Found:
    if not folder.is_dir():
        raise LesionLabError(f"There is no folder {folder}.")
    found = Found([], [], [])
    files = list(_walk(folder, "", False, found.unreadable_folders, frozenset()))
    stems = [comparable(without_suffix(basename(name))) for name, _ in files]
    image_stems = {stem for stem, (_, is_mask) in zip(stems, files, strict=True) if not is_mask}
    for stem, (name, in_mask_folder) in zip(stems, files, strict=True):
        if BY_PRODUCT_ENDING.search(stem):
            continue
        # "arm_lesion.jpg" is a mask only if there is an image "arm".
        ending = MASK_ENDING.search(stem)
        is_mask = in_mask_folder or (ending and stem[: ending.start()] in image_stems)
        (found.masks if is_mask else found.images).append(name)
    found.images.sort(key=natural_order)
    found.masks.sort(key=natural_order)
    return found


def mark_as_output(folder: Path) -> None:
    """Keeps later scans from taking what we wrote for new images."""
    (folder / OUTPUT_MARKER).mkdir(parents=True, exist_ok=True)


def _walk(
    folder: Path, prefix: str, holds_masks: bool, unreadable: list[str], above: frozenset[Path]
) -> Iterator[tuple[str, bool]]:
    try:
        real = folder.resolve()
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError:
        unreadable.append(prefix or ".")
        return
    if real in above or (prefix and OUTPUT_MARKER in entries):
        return
    if JOURNAL_FOLDER in entries:  # a batch's output, which may hold the user's images too
        for ours in ("overlays", "probabilities", *["masks"] * bool(prefix)):
            entries.pop(ours, None)
    siblings = {name.casefold() for name in entries}
    for name, entry in entries.items():
        lower = name.casefold()
        if name.startswith(".") or lower in CLUTTER:
            continue
        if not entry.is_dir():
            if _is_picture(entry):
                yield prefix + name, holds_masks
            continue
        owner, _, role = lower.rpartition("_")
        in_ph2 = owner + PH2_IMAGE_FOLDER in siblings
        if not (BY_PRODUCT_FOLDER.fullmatch(lower) or (in_ph2 and role == "roi")):
            masks = (
                holds_masks or bool(MASK_FOLDER.fullmatch(lower)) or (in_ph2 and role == "lesion")
            )
            yield from _walk(folder / name, f"{prefix}{name}/", masks, unreadable, above | {real})


def _is_picture(entry: os.DirEntry[str]) -> bool:
    if splitext(entry.name)[1].lower() in KNOWN_SUFFIXES:
        return entry.is_file() or entry.is_symlink()
    try:
        header = read_header(Path(entry)) if entry.is_file() else b""
    except OSError:
        return False
    return is_dicom(header) or is_still(header)
