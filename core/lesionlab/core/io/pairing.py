"""Pairs masks with images by name, never by order. What is ambiguous is reported, not guessed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from posixpath import basename, splitext

from lesionlab.core.io.discovery import MASK_ENDING
from lesionlab.core.io.names import comparable, without_suffix


@dataclass
class Pairing:
    mask_of: dict[str, str] = field(default_factory=dict)  # by image
    problems: dict[str, str] = field(default_factory=dict)  # by mask


def pair(images: Iterable[str], masks: Iterable[str]) -> Pairing:
    index = _ImageIndex(images)
    pairing = Pairing()
    claims = defaultdict(list)
    for mask in masks:
        fit, fitting = index.best_for(mask)
        if len(fitting) == 1:
            claims[fitting[0]].append((fit, mask))
        elif fitting:
            pairing.problems[mask] = f"It fits several images: {', '.join(fitting[:3])}."
        else:
            pairing.problems[mask] = "No image has its name."
    for image, rivals in claims.items():
        best = max(fit for fit, _ in rivals)
        winners = [mask for fit, mask in rivals if fit == best]
        if len(winners) == 1:
            pairing.mask_of[image] = winners[0]
        for _, mask in rivals:
            if pairing.mask_of.get(image) != mask:
                pairing.problems[mask] = f"Another mask also fits {image}."
    return pairing


class _ImageIndex:
    def __init__(self, images: Iterable[str]) -> None:
        # By name, and by name with each folder above it: a thousand "1.jpg" stay quick to tell.
        self._by_name: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for image in images:
            folders, name = _folders_of(image), comparable(basename(image))
            self._folders.update(folders)
            flattened = comparable(image).replace("/", "_")  # as in nnU-Net's folders
            for key in {name, without_suffix(name), flattened, without_suffix(flattened)}:
                for folder in {"", *folders}:
                    self._by_name[key, folder].append(image)

    def best_for(self, mask: str) -> tuple[tuple[int, int], list[str]]:
        """How well the best-fitting images fit, and which they are."""
        # A folder that the images also have, such as a patient's, must be this image's too.
        folders = [folder for folder in _folders_of(mask) if folder in self._folders]
        for rank, key in enumerate(_image_names_for(mask)):
            listed = min((self._by_name.get((key, each), []) for each in ["", *folders]), key=len)
            fits = {
                image: _shared_ending(folders, _folders_of(image))
                for image in listed
                if set(folders) <= set(_folders_of(image))
            }
            if fits:
                best = max(fits.values())
                return (best, -rank), [image for image, fit in fits.items() if fit == best]
        return (0, 0), []


def _image_names_for(mask: str) -> Iterator[str]:
    stem = comparable(splitext(basename(mask))[0])
    yield stem
    yield without_suffix(stem)
    yield MASK_ENDING.sub("", stem)
    yield re.sub(r"^p(?=\d+$)", "", stem)  # CVC-ColonDB
    yield stem + "_0000"  # nnU-Net


def _folders_of(name: str) -> list[str]:
    return [
        part for part in comparable(name).split("/")[:-1] if part not in ("", ".", "..", "images")
    ]


def _shared_ending(mask_folders: list[str], image_folders: list[str]) -> int:
    """Higher the more of the two paths agree; highest when they are the same."""
    pairs = zip(reversed(mask_folders), reversed(image_folders), strict=False)
    return 2 * sum(ours == theirs for ours, theirs in pairs) + (mask_folders == image_folders)
