"""YOLO segmentation: one ring a line, in shares of the width and height."""

from functools import partial
from pathlib import Path

import numpy as np
import yaml

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ExportContext, ImportedMask, ImportTarget
from lesionlab.core.exchange.drawing import draw_polygon
from lesionlab.core.masks.outlines import lesions_of

CLASSES_FILE = "classes.txt"


def write(context: ExportContext) -> None:
    for item in context.items:
        context.write_image(item, "images/")
        lines = []
        for lesion in lesions_of(item.mask):
            shares = context.ring_of(lesion).astype(float) / item.mask.shape[::-1]
            lines.append(
                " ".join([str(lesion.label - 1), *(f"{v:.6f}" for v in shares.flat)]) + "\n"
            )
        context.place(f"labels/{item.stem}.txt").write_text("".join(lines))
    names = {value - 1: name for value, name in context.labels.items()}
    settings = {"train": "images", "val": "images", "names": names}
    context.place("data.yaml").write_text(yaml.safe_dump(settings))


def read(folder: Path, names: list[str]) -> list[ImportedMask]:
    classes = _class_names(folder) or _class_names(folder.parent)
    return [
        ImportedMask(name, partial(_draw, folder / name, classes))
        for name in names
        if not name.endswith(CLASSES_FILE)
    ]


def _class_names(folder: Path) -> dict[int, str]:
    for file in sorted(folder.glob("*.y*ml")):
        try:
            settings = yaml.safe_load(file.read_bytes())
        except yaml.YAMLError as error:
            raise LesionLabError(f"{file} cannot be read: {error}") from error
        if isinstance(settings, dict) and (names := settings.get("names")):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(number): str(name) for number, name in pairs}
    if (folder / CLASSES_FILE).exists():
        return dict(enumerate((folder / CLASSES_FILE).read_text("utf-8-sig").splitlines()))
    return {}


def _draw(path: Path, classes: dict[int, str], target: ImportTarget) -> None:
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not (values := [float(word) for word in line.split()]):
            continue
        if len(values) < 7:
            raise LesionLabError(f"Line {number} is a bounding box, not an outline.")
        # A last, odd value is a prediction's confidence.
        shares = np.reshape(values[1 : len(values) - (len(values) + 1) % 2], (-1, 2))
        if np.abs(shares).max() > 1.5:
            raise LesionLabError(f"Line {number} is in pixels, not in shares of the image's size.")
        kind = int(values[0])
        label = classes.get(kind) or (f"class {kind}" if kind else "lesion")
        draw_polygon(target, shares * target.mask.shape[::-1], label)
