"""CVAT's "Segmentation mask 1.1": a zip of colour masks and a map from colours to labels."""

import io
import zipfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import MAKER, ExportContext, ImportedMask
from lesionlab.core.exchange.drawing import ImportTarget
from lesionlab.core.io.background import VOID_COLOUR
from lesionlab.core.io.flat_colours import WHITE
from lesionlab.core.io.images import read_file
from lesionlab.core.io.stills import open_still
from lesionlab.core.masks.arrays import Mask

FILE = "annotations.zip"
LABEL_MAP, CLASSES, OBJECTS = "labelmap.txt", "SegmentationClass", "SegmentationObject"
MAX_OBJECTS = 255
OUR_COMMENT = f"# Written by {MAKER}"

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
    context.rename_labels(_fit_for_label_map)
    lines, stems = ["# label:color_rgb:parts:actions", OUR_COMMENT], []
    for value, name in {0: "background", **context.labels}.items():
        lines.append(f"{name}:{','.join(map(str, PALETTE[value]))}::")
    with zipfile.ZipFile(context.place(FILE), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = MAKER.encode()
        archive.writestr(LABEL_MAP, "\n".join(lines) + "\n")
        for item in context.items:
            with context.writing(item):
                if context.with_images:
                    context.write_image(item, "images/")
                stems.append(item.stem)
                objects = np.zeros_like(item.mask)
                for number, lesion in enumerate(item.lesions):
                    inside = lesion.region.inside > 0
                    objects[lesion.box.slices][inside] = number % MAX_OBJECTS + 1
                archive.writestr(f"{CLASSES}/{item.stem}.png", _coloured(item.mask))
                archive.writestr(f"{OBJECTS}/{item.stem}.png", _coloured(objects))
        archive.writestr("ImageSets/Segmentation/default.txt", "\n".join(stems) + "\n")


def _fit_for_label_map(name: str) -> str:
    """There, a colon ends a name and a hash sign begins a comment."""
    name = " ".join(name.replace(":", " ").split())
    return f"label {name}".strip() if name[:1] in ("#", "") else name


def _coloured(indices: Mask) -> bytes:
    image, data = Image.fromarray(indices), io.BytesIO()
    image.putpalette(PALETTE.tobytes())
    image.convert("RGB").save(data, "PNG", compress_level=1)
    return data.getvalue()


def read(root: Path) -> list[ImportedMask]:
    lines = (root / LABEL_MAP).read_text(encoding="utf-8-sig").splitlines()
    fields = [line.strip().split(":") for line in lines if line.strip() and line[0] != "#"]
    labels = [
        (name, tuple(map(int, rest[0].split(",") if rest and rest[0] else PALETTE[index])))
        for index, (name, *rest) in enumerate(fields)
    ]
    return [
        ImportedMask(
            file.relative_to(root / CLASSES).as_posix(),
            partial(_draw, file, labels, OUR_COMMENT in lines),
        )
        for file in sorted((root / CLASSES).rglob("[!.]*.[pP][nN][gG]"))
    ]


def _draw(file: Path, labels: Labels, is_ours: bool, target: ImportTarget) -> None:
    target.may_be_unannotated = not is_ours
    with open_still(read_file(file)) as image:
        values = np.asarray(image if image.mode == "L" else image.convert("RGB"))
    names = {index: name for index, (name, _) in enumerate(labels)}
    if values.ndim == 3:  # else a value is a label's index already
        colours, values = values, np.full(values.shape[:2], WHITE, np.uint8)
        known = cv2.inRange(colours, (0, 0, 0), (0, 0, 0))
        for index, (_, colour) in enumerate(labels[:WHITE]):
            matches = cv2.inRange(colours, colour, colour)
            values[matches > 0] = index
            known |= matches
        if not (known.all() or (known | cv2.inRange(colours, VOID_COLOUR, VOID_COLOUR)).all()):
            raise LesionLabError(f"The mask has a colour that is not in {LABEL_MAP}.")
    target.draw_label_map(values, names)
