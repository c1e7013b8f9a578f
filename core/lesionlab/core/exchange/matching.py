"""Finds each imported mask's image in a study, by the best evidence that there is."""

import filecmp
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ImportedMask, Source
from lesionlab.core.io.images import load_picture
from lesionlab.core.io.pairing import NO_IMAGE, Pairing, pair
from lesionlab.core.io.perceptual_hash import DECODE_SIDE, distances, fingerprint
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.renaming import ROBOFLOW_ENDING
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import neutral_ids

THUMBNAIL_SIDE = 24
MAX_MEAN_DIFFERENCE = 2.0
MIN_CORRELATION = 0.97
UNRELATED_BITS = 96


@dataclass(frozen=True)
class Match:
    image: str
    name: str  # the mask's, as it is reported
    mask: ImportedMask
    drawn_on: Path | None  # the image that came with it, unless that is the very same file


def match(study: Study, source: Source) -> tuple[list[Match], dict[str, str]]:
    """Also returns why each other mask has no image."""
    masks: dict[str, ImportedMask] = {}
    for mask in source.masks:
        name = mask.name
        while name in masks:  # named twice: pairing reports both
            name = "./" + name
        masks[name] = mask
    images = study.every_name()
    pairing = pair(images, masks, study.folder)
    _weigh_stated_names(pairing, masks, images, study.folder)
    if unpaired := [name for name, why in pairing.problems.items() if why == NO_IMAGE]:
        by_id = {each.name: each.image for each in neutral_ids(study) if not each.is_lost}
        anonymous = pair(by_id, unpaired).mask_of
        _add(pairing, {mask: by_id[neutral] for neutral, mask in anonymous.items()})
    copies = pair(source.images, masks).mask_of if source.images else {}
    copy_of = {mask: source.images[copy] for copy, mask in copies.items()}
    matches = [
        Match(image, name, masks[name], _unless_same(copy_of.get(name), study.path_of(image)))
        for image, name in pairing.mask_of.items()
    ]
    return matches, pairing.problems


def check_drawn_on(copy: Path, picture: Picture) -> None:
    """A name that fits is not enough where the picture that came with the mask is another."""
    try:
        both = load_picture(copy, DECODE_SIDE).pixels, picture.pixels
    except LesionLabError:
        return  # it is no evidence either way
    theirs, ours = (
        cv2.resize(each, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).mean(axis=2).ravel()
        for each in both
    )
    if np.abs(theirs - ours).mean() <= MAX_MEAN_DIFFERENCE:
        return
    if distances(*map(fingerprint, both))[0] > UNRELATED_BITS:
        raise LesionLabError(f"It was drawn on another picture: the {copy.name} that came with it.")
    if ROBOFLOW_ENDING.search(copy.name) and np.corrcoef(theirs, ours)[0, 1] < MIN_CORRELATION:
        raise LesionLabError("It was drawn on a mirrored, turned or cropped copy of the image.")


def _weigh_stated_names(
    pairing: Pairing, masks: Mapping[str, ImportedMask], images: list[str], home: Path
) -> None:
    """A LabelMe file keeps its image's old name inside when both are renamed."""
    stating = defaultdict(list)
    for name, mask in masks.items():
        if mask.stated_name and not mask.is_beside_image:
            stating[mask.stated_name].append(name)
    image_of = {mask: image for image, mask in pairing.mask_of.items()}
    for image, stated in (pair(images, stating, home).mask_of if stating else {}).items():
        for name in stating[stated]:
            if name not in image_of and len(stating[stated]) == 1:
                _add(pairing, {name: image})
            elif image_of.get(name, image) != image:
                del pairing.mask_of[image_of[name]]
                pairing.problems[name] = (
                    f"It is named after {image_of[name]}, but it names {image}."
                )


def _add(pairing: Pairing, image_of: Mapping[str, str]) -> None:
    for mask, image in image_of.items():
        if pairing.mask_of.setdefault(image, mask) == mask:
            del pairing.problems[mask]
        else:
            pairing.problems[mask] = f"Another mask also fits {image}."


def _unless_same(copy: Path | None, own: Path) -> Path | None:
    with suppress(OSError):
        if copy and (copy.samefile(own) or filecmp.cmp(copy, own, shallow=False)):
            return None
    return copy
