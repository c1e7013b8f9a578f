"""Pairs masks with images by name, never by order. What is ambiguous is reported, not guessed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from posixpath import basename, dirname, splitext

from lesionlab.core.io.kinds import STILL_SUFFIXES, VIDEO_SUFFIXES
from lesionlab.core.io.layouts import MASK_BEGINNING, MASK_ENDING, MASK_FOLDER
from lesionlab.core.io.names import comparable, without_suffix
from lesionlab.core.io.renaming import has_upload_prefixes, loosely, original_stem
from lesionlab.core.io.volumes import VOLUME

NO_IMAGE = "No image has its name."
_ROLE = re.compile(r"^(images?|masks?)([ _-]|$)")  # images_C1 and masks_C1 are both C1's
_SPLITS = frozenset(["train", "training", "val", "valid", "validation", "test", "testing"])

Folders = tuple[str, ...]
Fit = tuple[int, int]  # how well the folders agree, then the names


@dataclass
class Pairing:
    mask_of: dict[str, str] = field(default_factory=dict)  # by image
    problems: dict[str, str] = field(default_factory=dict)  # by mask


def pair(images: Iterable[str], masks: Iterable[str], home: Path | None = None) -> Pairing:
    """`home` is the images' folder. Its own name, and its neighbours, are evidence too."""
    masks = list(masks)
    index, owners = _ImageIndex(images, masks, home), _Owners(masks, home)
    pairing = Pairing()
    claims = defaultdict(list)
    for mask in masks:
        fit, fitting = index.best_for(mask)
        if len(fitting) > 1:
            pairing.problems[mask] = f"It fits several images: {', '.join(fitting[:3])}."
        elif not fitting:
            pairing.problems[mask] = NO_IMAGE
        elif doubt := owners.doubt_about(mask, fitting[0]):
            pairing.problems[mask] = doubt
        else:
            claims[fitting[0]].append((fit, mask))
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
    def __init__(self, images: Iterable[str], masks: list[str], home: Path | None) -> None:
        self._images, self._masks = list(images), masks
        self._home = _folders_in(home.as_posix()) if home else ()
        self._folders = {folder for image in self._images for folder in _folders_of(image)}
        self._by_name = self._indexed(map(_keys_of, self._images))

    def best_for(self, mask: str) -> tuple[Fit, list[str]]:
        """How well the best-fitting images fit, and which they are."""
        # A folder that the images also have, such as a patient's, must be this image's too.
        folders = [
            folder
            for folder in _folders_of(mask)
            if folder in self._folders or splitext(folder)[1] in VIDEO_SUFFIXES
        ]
        above = sum(folder in self._home for folder in _folders_of(mask))
        for rank, (index, key) in enumerate(self._lookups(mask)):
            listed = min((index.get((key, each), []) for each in ["", *folders]), key=len)
            fits = {
                image: _shared_ending(folders, list(_folders_of(image)))
                for image in listed
                if set(folders) <= set(_folders_of(image))
            }
            if fits:
                best = max(fits.values())
                return (best + above, -rank), [image for image, fit in fits.items() if fit == best]
        return (0, 0), []

    def _lookups(self, mask: str) -> Iterator[tuple[dict[tuple[str, str], list[str]], str]]:
        """From the best evidence to the weakest."""
        stem, suffix = splitext(comparable(basename(mask)))
        bare = without_suffix(stem)
        stems, published = [stem, bare], []
        if suffix in (*STILL_SUFFIXES, VOLUME):  # anything else is named exactly as its image is
            stems += [without_suffix(MASK_ENDING.sub("", bare)), MASK_BEGINNING.sub("", bare)]
            published = [re.sub(r"^p(?=\d+$)", "", stem), stem + "_0000"]  # ColonDB, nnU-Net
        for key in stems + published:
            yield self._by_name, key
        # Only one side's renaming is undone: two renamed copies of a picture may be mirror images.
        for key in stems:
            yield self._by_loose_name, loosely(original_stem(key, self._masks_are_uploads))
            yield self._by_original_name, loosely(key)

    @cached_property
    def _masks_are_uploads(self) -> bool:
        return has_upload_prefixes(self._masks)

    @cached_property
    def _by_loose_name(self) -> dict[tuple[str, str], list[str]]:
        return self._indexed(set(map(loosely, _keys_of(image))) for image in self._images)

    @cached_property
    def _by_original_name(self) -> dict[tuple[str, str], list[str]]:
        are_uploads = has_upload_prefixes(self._images)
        stems = (comparable(without_suffix(basename(image))) for image in self._images)
        originals = (original_stem(stem, are_uploads) for stem in stems)
        return self._indexed({loosely(each), loosely(without_suffix(each))} for each in originals)

    def _indexed(self, keys: Iterable[set[str]]) -> dict[tuple[str, str], list[str]]:
        """By name, and by name with each folder above it: a thousand "1.jpg" stay quick to tell."""
        index = defaultdict(list)
        for image, own in zip(self._images, keys, strict=True):
            for key in own:
                for folder in {"", *_folders_of(image)}:
                    index[key, folder].append(image)
        return index


class _Owners:
    """Masks are often sorted into folders by patient, and patients share file names."""

    def __init__(self, masks: list[str], home: Path | None) -> None:
        self._home, self._above = home, _folders_in(home.as_posix()) if home else ()
        self._children: dict[Folders, set[str]] = defaultdict(set)
        self._reused: set[Folders] = set()  # folders that share a file's name with a neighbour
        first_with: dict[tuple[Folders, Folders, str], str] = {}
        for mask in masks:
            folders = _folders_of(mask)
            for depth, folder in enumerate(folders):
                parent = folders[:depth]
                self._children[parent].add(folder)
                other = first_with.setdefault(
                    (parent, folders[depth + 1 :], basename(mask)), folder
                )
                if other != folder:
                    self._reused |= {(*parent, folder), (*parent, other)}

    def doubt_about(self, mask: str, image: str) -> str | None:
        folders, ours = _folders_of(mask), {*self._above, *_folders_of(image)}
        for depth, folder in enumerate(folders):
            if folder in ours or MASK_FOLDER.fullmatch(folder):
                continue
            if not ours.isdisjoint(self._children[folders[:depth]]):
                return f"It is in another folder than the masks for {image}."
            if folders[: depth + 1] in self._reused and folder not in _SPLITS:
                return f"Its neighbouring folders use the same names. Import only {image}'s own."
            if self._has_namesake(folder, image):
                return f"It is named after another folder, which has its own {basename(image)}."
        return None

    def _has_namesake(self, folder: str, image: str) -> bool:
        if self._home is None or folder not in self._neighbours:
            return False
        theirs, ours = self._neighbours[folder] / image, self._home / image
        try:
            return theirs.read_bytes() != ours.read_bytes()
        except OSError:
            return False

    @cached_property
    def _neighbours(self) -> dict[str, Path]:
        folders = self._home.parent.glob("*/") if self._home else ()
        return {comparable(each.name): each for each in folders}


def _keys_of(image: str) -> set[str]:
    name, flattened = comparable(basename(image)), comparable(image).replace("/", "_")  # nnU-Net's
    return {name, without_suffix(name), flattened, without_suffix(flattened)}


def _folders_of(name: str) -> Folders:
    return _folders_in(dirname(name))


@lru_cache(maxsize=4096)
def _folders_in(path: str) -> Folders:
    parts = (_ROLE.sub("", part) for part in comparable(path).split("/"))
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _shared_ending(mask_folders: list[str], image_folders: list[str]) -> int:
    """Higher the more of the two paths agree; highest when they are the same."""
    pairs = zip(reversed(mask_folders), reversed(image_folders), strict=False)
    return 2 * sum(ours == theirs for ours, theirs in pairs) + (mask_folders == image_folders)
