"""Masks in NIfTI and NRRD, as ITK-SNAP, 3D Slicer and nnU-Net save them for a 2D image."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.picture import check_size

VOLUME_SUFFIX = re.compile(r"(\.seg)?\.(nii|nii\.gz|nrrd)$", re.IGNORECASE)
VOLUME = ".volume"  # stands for any of those in the name that is paired
MAX_LAYERS = 255


def read_volume(path: Path) -> tuple[NDArray[Any], dict[int, str]]:
    """Its values by row and column, and the names that the file gives them."""
    try:
        return _read_nrrd(path) if path.suffix.lower() == ".nrrd" else (_read_nifti(path), {})
    except (LesionLabError, MemoryError):
        raise
    except Exception as error:  # both libraries raise many unrelated kinds
        raise LesionLabError(f"The file cannot be read ({error}).") from error


def _read_nifti(path: Path) -> NDArray[Any]:
    import nibabel

    image = nibabel.load(path, mmap=False)
    plane = _plane(image.shape)
    return np.asarray(image.dataobj).reshape(plane).T


def _read_nrrd(path: Path) -> tuple[NDArray[Any], dict[int, str]]:
    import nrrd

    with path.open("rb") as file:
        header = nrrd.read_header(file)
        if "data file" in header or "datafile" in header:
            raise LesionLabError("Its pixels are in another file. Save it as one .nrrd file.")
        sizes = tuple(map(int, header["sizes"]))
        # Slicer puts segments that overlap on separate layers.
        has_layers = header.get("kinds", [""])[0] == "list" and sizes[0] <= MAX_LAYERS
        plane = _plane(sizes[1:] if has_layers else sizes)
        layers = nrrd.read_data(header, file).reshape(-1, *plane)
    segments = [
        key.removesuffix("_Name") for key in header if re.fullmatch(r"Segment\d+_Name", key)
    ]
    if not segments:
        return layers.max(axis=0).T, {}
    values = np.zeros(plane, np.uint8)
    for number, segment in enumerate(segments, 1):
        layer = layers[int(header.get(f"{segment}_Layer", min(number, len(layers)) - 1))]
        value = header.get(f"{segment}_LabelValue")
        values[layer == int(value) if value else layer > 0] = number
    return values.T, {number: header[f"{each}_Name"] for number, each in enumerate(segments, 1)}


def _plane(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """Width and height."""
    plane = tuple(size for size in sizes if size > 1)
    if len(plane) != 2:
        shown = " x ".join(map(str, sizes))
        raise LesionLabError(f"It is a volume of {shown}. Only a mask of one 2D image is read.")
    check_size(*plane)
    return plane
