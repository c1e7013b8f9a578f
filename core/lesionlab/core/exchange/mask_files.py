"""Folders of mask pictures, and of overlays."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ExportContext, ImportedMask
from lesionlab.core.exchange.drawing import UNNAMED, ImportTarget
from lesionlab.core.io.background import Convention, is_no_lesion, survey
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.flat_colours import (
    BLACK,
    MAX_CLASSES,
    WHITE,
    FlatColours,
    Shade,
    is_class_number,
    of_numbers,
)
from lesionlab.core.io.images import read_file
from lesionlab.core.io.masks import decode_labels, encode_binary, encode_labels, read_flat_colours
from lesionlab.core.io.stills import encode
from lesionlab.core.io.tables import read_rows
from lesionlab.core.io.volumes import VOLUME, VOLUME_SUFFIX, read_volume
from lesionlab.core.masks.overlay import overlaid

LABELS_FILE, LABEL_MAPS = "labels.json", "label-maps"
CLASS_LISTS = ("class_names.txt", "label_names.txt")  # LabelMe's converters write these
CONVERTED_LABEL = "_json/label.png"  # and this, for each image
CLASS_TABLE = "_classes.csv"  # Roboflow's
COLOUR_NAMES = {
    (1, 0, 0): "red",
    (0, 1, 0): "green",
    (0, 0, 1): "blue",
    (1, 1, 0): "yellow",
    (1, 0, 1): "magenta",
    (0, 1, 1): "cyan",
}


def write(context: ExportContext) -> None:
    has_labels = context.labels != {1: "lesion"}
    for item in context.items:
        with context.writing(item):
            context.place(f"masks/{item.stem}.png").write_bytes(encode_binary(item.mask))
            if has_labels:
                context.place(f"{LABEL_MAPS}/{item.stem}.png").write_bytes(encode_labels(item.mask))
            if context.with_images:
                context.write_image(item, "images/")
    if has_labels:
        context.place(LABELS_FILE).write_text(json.dumps(context.labels, indent=1))


def write_overlays(context: ExportContext) -> None:
    for item in context.items:
        with context.writing(item):
            overlay = overlaid(item.picture.pixels, item.mask, colours=context.colours)
            context.place(f"{item.stem}.jpg").write_bytes(encode(overlay, ".jpg"))


def read(folder: Path, names: list[str], background: Shade | None) -> list[ImportedMask]:
    """With no `background`, the files themselves must show it."""
    convention = survey([folder / name for name in names], lambda path: _read(path)[0])
    if background is not None:
        convention = replace(convention, background=background, is_certain=True)
    classes = {each: _class_names(each) for each in {(folder / name).parent for name in names}}
    return [
        ImportedMask(
            VOLUME_SUFFIX.sub(VOLUME, name).replace(CONVERTED_LABEL, ".png"),
            partial(_draw, folder / name, convention, classes[(folder / name).parent]),
        )
        for name in names
    ]


def read_labelled(folder: Path) -> list[ImportedMask]:
    """Our own export, in which every label is a lesion's, whatever it is called."""
    labels = msgspec.json.decode(read_file(folder / LABELS_FILE), type=dict[int, str])

    def draw(name: str, target: ImportTarget) -> None:
        values = decode_labels(read_file(folder / LABEL_MAPS / name))
        if int(values.max()) not in (0, *labels):
            raise LesionLabError(f"The mask has a value that is not in {LABELS_FILE}.")
        target.draw_classes(values, labels)

    found = scan(folder / LABEL_MAPS)
    return [ImportedMask(name, partial(draw, name)) for name in found.images + found.masks]


def _read(path: Path) -> tuple[FlatColours, dict[int, str]]:
    if not VOLUME_SUFFIX.search(path.name):
        return read_flat_colours(path), {}
    numbers, names = read_volume(path)
    return of_numbers(numbers), names


def _class_names(folder: Path) -> dict[int, str]:
    for each in (folder, folder.parent):
        if (each / CLASS_TABLE).exists():
            return _read_class_table(each / CLASS_TABLE)
        for file in filter(Path.exists, (each / name for name in CLASS_LISTS)):
            return dict(enumerate(file.read_text("utf-8-sig").splitlines()))
    return {}


def _read_class_table(path: Path) -> dict[int, str]:
    rows = read_rows(path)
    for start, row in enumerate(rows, 1):
        headings = [cell.casefold() for cell in row]
        if "pixel value" in headings and "class" in headings:
            value, name = headings.index("pixel value"), headings.index("class")
            with suppress(ValueError, IndexError, OverflowError):
                return {int(float(each[value])): each[name] for each in rows[start:]}
    raise LesionLabError(f"{path.name} needs a number under Pixel Value for each name under Class.")


def _draw(
    path: Path, convention: Convention, listed: Mapping[int, str], target: ImportTarget
) -> None:
    flat, names = _read(path)
    if VOLUME_SUFFIX.search(path.name):
        convention = replace(convention, background=BLACK, is_certain=True)
        if flat.values.shape == target.size != target.size[::-1]:  # a script saved rows first
            flat = replace(flat, values=flat.values.T.copy())
    named, classes, shades = names or listed, {}, convention.classes(flat)
    if len(flat.shades) > len(shades) + 1:
        if not shades:
            raise LesionLabError("It has no lesion's outline, only: region to ignore.")
        target.notes["masks have a void region, which is no lesion"] += 1
    for value, shade in shades.items():
        number = value if flat.has_palette else shade
        name = named.get(number) if isinstance(number, int) else None
        classes[value] = _name_of(shade, convention) if name is None else name
    if len(classes) > MAX_CLASSES and not named:
        classes = dict.fromkeys(classes, UNNAMED)
        target.notes["masks number each object, and their objects got one label"] += 1
    if convention.background == WHITE:
        target.notes["masks were read as drawn on a white background"] += 1
    target.draw_classes(flat.values, {v: n for v, n in classes.items() if not is_no_lesion(n)})


def _name_of(shade: Shade, convention: Convention) -> str:
    """The same in every file of a set."""
    if shade in (BLACK, 1, WHITE) or (
        shade == convention.only_class and not is_class_number(shade)
    ):
        return UNNAMED
    if isinstance(shade, int):
        return f"class {shade}"
    for channels, name in COLOUR_NAMES.items():
        for level, prefix in ((WHITE, ""), (128, "dark ")):
            if shade == tuple(level * each for each in channels):
                return prefix + name
    return f"colour {bytes(shade).hex()}"
