"""A data set: images and their masks in one folder. Nothing is ever written into one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.io.background import Convention
from lesionlab.core.io.discovery import is_our_output, scan
from lesionlab.core.io.images import load_picture
from lesionlab.core.io.masks import convention_of, fitted, read_mask
from lesionlab.core.io.pairing import pair
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Views


@dataclass(frozen=True)
class Example:
    """An image with its true mask, to train on or to be judged by."""

    name: str
    version: str  # changes when the image or the mask does
    image: Path
    read_mask: Callable[[], Mask]
    views: Views = field(default_factory=dict)  # those that a user has drawn for its study
    read_frame: Callable[[], Picture] | None = None  # where `image` is a clip

    def load(self, min_side: int | None = None) -> tuple[Picture, Mask]:
        with concerning(self.name):
            picture = self.read_frame() if self.read_frame else load_picture(self.image, min_side)
            mask = fitted(self.read_mask(), picture)
        return picture.with_view_from(self.views), mask


@dataclass(frozen=True)
class Dataset:
    examples: list[Example]
    left_out: dict[str, str]  # why, by file name


def read_dataset(folder: Path) -> Dataset:
    if _has_images_and_masks(folder):
        image_root, mask_root = folder / "images", folder / "masks"
        images, in_masks = scan(image_root).images, scan(mask_root)
        masks = in_masks.images + in_masks.masks
    else:
        image_root = mask_root = folder
        found = scan(folder)
        images, masks = found.images, found.masks
    pairing = pair(images, masks)
    if not pairing.mask_of:
        raise LesionLabError(
            f"No image in {folder} has a mask. A data set has the folders images and masks, "
            "with files of the same name."
        )
    convention = convention_of([mask_root / name for name in pairing.mask_of.values()])
    examples = [
        _example(name, image_root / name, mask_root / pairing.mask_of[name], convention)
        for name in images
        if name in pairing.mask_of
    ]
    unmasked = {name: "It has no mask." for name in images if name not in pairing.mask_of}
    return Dataset(examples, unmasked | pairing.problems)


def refuse_inside_dataset(output: Path) -> None:
    if folder := dataset_around(output):
        raise LesionLabError(f"{folder} is a data set. Choose an output outside it.")


def dataset_around(output: Path) -> Path | None:
    resolved = output.resolve()
    for folder in (resolved, *resolved.parents):
        within = resolved.relative_to(folder).parts[:1]
        # Further up, two folders of those names may be chance, unless the output goes in one.
        close = folder in (resolved, resolved.parent) or within in (("images",), ("masks",))
        if close and _has_images_and_masks(folder) and not is_our_output(folder):
            return folder
    return None


def _has_images_and_masks(folder: Path) -> bool:
    return (folder / "images").is_dir() and (folder / "masks").is_dir()


def _example(name: str, image: Path, mask: Path, convention: Convention) -> Example:
    stamps = [
        (path.stat().st_size, path.stat().st_mtime_ns) for path in (image, mask) if path.exists()
    ]
    return Example(name, str(stamps), image, partial(read_mask, mask, convention))
