"""Finds each imported mask's image in a study, by the best evidence that there is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, splitext

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ImportedMask, Source
from lesionlab.core.io.images import SIZE_ONLY, load_picture
from lesionlab.core.io.names import comparable, without_suffix
from lesionlab.core.io.pairing import NO_IMAGE, Pairing, pair
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.renaming import ROBOFLOW_ENDING
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import neutral_ids

THUMBNAIL_SIDE = 24
MAX_MEAN_DIFFERENCE = 2.0
MIN_CORRELATION = 0.97


@dataclass(frozen=True)
class Match:
    image: str
    name: str  # the mask's, as it is reported
    mask: ImportedMask
    drawn_on: Path | None  # a copy of the image that may have been mirrored or cropped


def match(study: Study, source: Source) -> tuple[list[Match], dict[str, str]]:
    """Also returns why each other mask has no image."""
    masks: dict[str, ImportedMask] = {}
    for mask in source.masks:
        name = mask.name
        while name in masks:  # named twice: pairing reports both
            name = "./" + name
        masks[name] = mask
    images = study.names()
    pairing = pair(images, masks, study.folder)
    _weigh_stated_names(pairing, masks, images, study.folder)
    if unpaired := [name for name, why in pairing.problems.items() if why == NO_IMAGE]:
        by_id = {each.name: each.image for each in neutral_ids(study) if not each.is_lost}
        anonymous = pair(by_id, unpaired).mask_of
        _add(pairing, {mask: by_id[neutral] for neutral, mask in anonymous.items()})
    matches = [
        Match(image, name, masks[name], _augmented_copy(name, image, source.images))
        for image, name in pairing.mask_of.items()
    ]
    return matches, pairing.problems


def check_drawn_on(copy: Path, picture: Picture) -> None:
    theirs, ours = (
        cv2.resize(each.pixels, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).mean(axis=2)
        for each in (load_picture(copy, 8 * SIZE_ONLY), picture)
    )
    if np.abs(theirs - ours).mean() > MAX_MEAN_DIFFERENCE and not (
        min(theirs.std(), ours.std()) > 0
        and np.corrcoef(theirs.ravel(), ours.ravel())[0, 1] > MIN_CORRELATION
    ):
        raise LesionLabError("It was drawn on a mirrored, turned or cropped copy of the image.")


def _weigh_stated_names(
    pairing: Pairing, masks: Mapping[str, ImportedMask], images: list[str], home: Path
) -> None:
    """A LabelMe file keeps its image's old name inside when both are renamed."""
    stated = {mask.stated_name: name for name, mask in masks.items() if mask.stated_name}
    image_of = {mask: image for image, mask in pairing.mask_of.items()}
    unpaired = {}
    for image, stated_name in (pair(images, stated, home).mask_of if stated else {}).items():
        name = stated[stated_name]
        if masks[name].is_beside_image or image_of.get(name) == image:
            continue
        if name in image_of:
            del pairing.mask_of[image_of[name]]
            pairing.problems[name] = f"It is named after {image_of[name]}, but it names {image}."
        else:
            unpaired[name] = image
    _add(pairing, unpaired)


def _add(pairing: Pairing, image_of: Mapping[str, str]) -> None:
    for mask, image in image_of.items():
        if pairing.mask_of.setdefault(image, mask) == mask:
            del pairing.problems[mask]
        else:
            pairing.problems[mask] = f"Another mask also fits {image}."


def _augmented_copy(mask: str, image: str, copies: Mapping[str, Path]) -> Path | None:
    if not ROBOFLOW_ENDING.search(mask) or ROBOFLOW_ENDING.search(image):
        return None
    stem = comparable(without_suffix(splitext(basename(mask))[0]))
    return copies.get(stem) or copies.get(stem.removesuffix("_mask"))
