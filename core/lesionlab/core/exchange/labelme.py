"""LabelMe and X-AnyLabeling: a JSON file beside each image."""

import base64
import json
import math
from functools import partial
from pathlib import Path
from posixpath import basename, dirname, join, splitext
from typing import Any

import msgspec
import numpy as np

from lesionlab.core.exchange.contracts import ExportContext, ExportedImage, ImportedMask
from lesionlab.core.exchange.drawing import UNNAMED, ImportTarget, Shape, described
from lesionlab.core.fields import Values
from lesionlab.core.io.kinds import STILL_SUFFIXES
from lesionlab.core.io.masks import decode_labels, encode_labels
from lesionlab.core.io.names import comparable, without_suffix
from lesionlab.core.masks.outlines import Lesion

FORMAT_VERSION = "5.5.0"  # the oldest in wide use that knows mask shapes


class _Shape(msgspec.Struct):
    points: list[tuple[float, float]]
    label: str | int | None = None
    shape_type: str | None = None
    mask: str | None = None
    attributes: Any = None
    flags: Any = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: int | None = None
    image_height: int | None = None
    attributes: Any = None
    flags: Any = None


def write(context: ExportContext, *, polygons: bool = False) -> None:
    for item in context.items:
        with context.writing(item):
            _write_one(context, item, polygons)


def _write_one(context: ExportContext, item: ExportedImage, polygons: bool) -> None:
    shapes = [
        {"label": context.labels[lesion.label], "group_id": lesion.number, "description": ""}
        | _described(context, lesion.fields)
        | (_as_polygon(context, lesion.region) if polygons else _as_mask(lesion.region))
        for lesion in item.lesions
    ]
    content: dict[str, Any] = {
        "version": FORMAT_VERSION,
        **_described(context, item.record.fields),
        "shapes": shapes,
        "imagePath": basename(context.write_image(item, "")),
        "imageData": None,
        "imageHeight": item.picture.height,
        "imageWidth": item.picture.width,
    }
    context.place(f"{item.stem}.json").write_text(json.dumps(content))


def _described(context: ExportContext, values: Values) -> dict[str, Any]:
    """LabelMe shows only flags, which are yes or no. X-AnyLabeling keeps `attributes` too."""
    attributes = context.attributes(values)
    flags = {name: value for name, value in attributes.items() if isinstance(value, bool)}
    return {"flags": flags} | ({"attributes": attributes} if attributes else {})


def _as_polygon(context: ExportContext, lesion: Lesion) -> dict[str, Any]:
    return {"shape_type": "polygon", "points": context.ring_of(lesion).tolist(), "mask": None}


def _as_mask(lesion: Lesion) -> dict[str, Any]:
    left, top, right, bottom = lesion.box
    picture = base64.b64encode(encode_labels(lesion.inside)).decode()
    return {"shape_type": "mask", "points": [[left, top], [right - 1, bottom - 1]], "mask": picture}


def read(folder: Path, name: str, content: dict[str, Any]) -> ImportedMask:
    file = msgspec.convert(content, _File, strict=False)
    stem, draw = splitext(name)[0], partial(_draw, file)
    image = basename((file.image_path or stem).replace("\\", "/"))
    stated = join(dirname(name), image + ".json")
    if comparable(without_suffix(image)) == comparable(basename(stem)):
        return ImportedMask(stated, draw)  # its suffix tells 1.jpg from 1.png
    suffixes = (case for each in STILL_SUFFIXES for case in (each, each.upper()))
    is_beside_image = any((folder / f"{stem}{suffix}").exists() for suffix in suffixes)
    return ImportedMask(name, draw, stated, is_beside_image)


def _draw(file: _File, target: ImportTarget) -> None:
    target.expect(file.image_width, file.image_height)
    target.describe(file.attributes, file.flags)
    target.draw_shapes(described(_shape(e, target), e.attributes, e.flags) for e in file.shapes)


def _shape(shape: _Shape, target: ImportTarget) -> Shape:
    label = UNNAMED if shape.label is None else str(shape.label)
    points, kind = shape.points, shape.shape_type or "polygon"
    if kind == "mask" and shape.mask:
        left, top = map(int, np.min(points, axis=0))
        return target.patch(label, decode_labels(base64.b64decode(shape.mask)), left, top)
    if kind == "rectangle":
        return target.rectangle(label, points)
    if kind == "circle":
        return target.ellipse(label, points[0], (math.dist(*points[:2]),) * 2)
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        return target.polygon(label, points)
    return kind
