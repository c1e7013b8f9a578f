"""CVAT's "Segmentation mask 1.1": a zip of colour masks and a map from colours to labels."""

import io
import zipfile
from functools import partial
from pathlib import Path
from posixpath import splitext

import cv2
import numpy as np
from PIL import Image

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ExportContext, ImportedMask, ImportTarget
from lesionlab.core.exchange.drawing import check_size
from lesionlab.core.io.stills import open_still
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.outlines import lesions_of

FILE = "annotations.zip"
LABEL_MAP, CLASSES, OBJECTS = "labelmap.txt", "SegmentationClass", "SegmentationObject"
MAX_OBJECTS = 255

# Pascal VOC's colours: an index's bits are dealt out to red, green and blue, from the top bit down.
PALETTE = np.array(
    [
        [sum((index >> (3 * k + channel) & 1) << (7 - k) for k in range(3)) for channel in range(3)]
        for index in range(256)
    ],
    np.uint8,
)

Labels = list[tuple[str, tuple[int, ...]]]  # name and colour, by index


def write(context: ExportContext) -> None:
    lines, stems = ["# label:color_rgb:parts:actions"], []
    for value, name in {0: "background", **context.labels}.items():
        if ":" in name:
            context.losses["label names had their colons replaced"] += 1
        lines.append(f"{name.replace(':', ' ')}:{','.join(map(str, PALETTE[value]))}::")
    with zipfile.ZipFile(context.place(FILE), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(LABEL_MAP, "\n".join(lines) + "\n")
        for item in context.items:
            # CVAT matches a mask to its image by the image's name less its suffix.
            name = (
                context.write_image(item, "images/") if context.with_images else item.stem + ".png"
            )
            stems.append(splitext(name)[0])
            objects = np.zeros_like(item.mask)
            for number, lesion in enumerate(lesions_of(item.mask)):
                objects[lesion.box.slices][lesion.inside > 0] = number % MAX_OBJECTS + 1
            archive.writestr(f"{CLASSES}/{stems[-1]}.png", _coloured(item.mask))
            archive.writestr(f"{OBJECTS}/{stems[-1]}.png", _coloured(objects))
        archive.writestr("ImageSets/Segmentation/default.txt", "\n".join(stems) + "\n")


def _coloured(indices: Mask) -> bytes:
    image, data = Image.fromarray(indices), io.BytesIO()
    image.putpalette(PALETTE.tobytes())
    image.convert("RGB").save(data, "PNG", compress_level=1)
    return data.getvalue()


def read(root: Path | zipfile.Path) -> list[ImportedMask]:
    lines = (root / LABEL_MAP).read_text(encoding="utf-8-sig").splitlines()
    fields = [line.strip().split(":") for line in lines if line.strip() and line[0] != "#"]
    labels = [(name, tuple(map(int, colour.split(",")))) for name, colour, *_ in fields]
    offers, folders = [], [(root / CLASSES, "")]
    while folders:
        folder, prefix = folders.pop()
        for child in folder.iterdir():
            if child.is_dir():
                folders.append((child, f"{prefix}{child.name}/"))
            elif child.name.lower().endswith(".png") and not child.name.startswith("."):
                offers.append(ImportedMask(prefix + child.name, partial(_draw, child, labels)))
    return offers


def _draw(file: Path | zipfile.Path, labels: Labels, target: ImportTarget) -> None:
    with open_still(file.read_bytes()) as image:
        check_size(target, *image.size)
        values = np.asarray(image if image.mode == "L" else image.convert("RGB"))
    is_grey = values.ndim == 2  # then a value is a label's index
    known = cv2.inRange(values, *np.zeros((2, 1 if is_grey else 3)))
    for index, (name, colour) in enumerate(labels):
        wanted = np.array([index] if is_grey else colour, float)
        matches = cv2.inRange(values, wanted, wanted)
        known |= matches
        if name != "background" and matches.any():
            target.mask[matches > 0] = target.label_named(name)
    if not known.all():
        raise LesionLabError(f"The mask has a colour that is not in {LABEL_MAP}.")
