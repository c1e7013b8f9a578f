"""LabelMe and X-AnyLabeling: a JSON file beside each image."""

import base64
import json
from functools import partial
from posixpath import basename, dirname, join
from typing import Any

import msgspec
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ExportContext, ImportedMask, ImportTarget
from lesionlab.core.exchange.drawing import check_size, draw_polygon
from lesionlab.core.io.masks import decode_labels, encode_labels
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import Lesion, lesions_of

FORMAT_VERSION = "5.5.0"  # the oldest in wide use that knows mask shapes
CIRCLE_CORNERS = 256


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    mask: str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: int | None = None
    image_height: int | None = None


def write(context: ExportContext, *, polygons: bool = False) -> None:
    for item in context.items:
        shapes: list[dict[str, Any]] = [
            {
                "label": context.labels[lesion.label],
                "group_id": None,
                "description": "",
                "flags": {},
            }
            | (_as_polygon(context, lesion) if polygons else _as_mask(lesion))
            for lesion in lesions_of(item.mask)
        ]
        content: dict[str, Any] = {
            "version": FORMAT_VERSION,
            "flags": {},
            "shapes": shapes,
            "imagePath": basename(context.write_image(item, "")),
            "imageData": None,
            "imageHeight": item.picture.height,
            "imageWidth": item.picture.width,
        }
        context.place(f"{item.stem}.json").write_text(json.dumps(content))


def _as_polygon(context: ExportContext, lesion: Lesion) -> dict[str, Any]:
    return {"shape_type": "polygon", "points": context.ring_of(lesion).tolist(), "mask": None}


def _as_mask(lesion: Lesion) -> dict[str, Any]:
    left, top, right, bottom = lesion.box
    picture = base64.b64encode(encode_labels(lesion.inside)).decode()
    return {"shape_type": "mask", "points": [[left, top], [right - 1, bottom - 1]], "mask": picture}


def read(name: str, content: dict[str, Any]) -> list[ImportedMask]:
    file = msgspec.convert(content, _File, strict=False)
    image = basename(file.image_path.replace("\\", "/"))
    return [ImportedMask(join(dirname(name), image + ".json"), partial(_draw, file))]


def _draw(file: _File, target: ImportTarget) -> None:
    if file.image_width and file.image_height:
        check_size(target, file.image_width, file.image_height)
    for shape in file.shapes:
        points, kind = np.array(shape.points), shape.shape_type or "polygon"
        if kind == "mask" and shape.mask:
            _paste(target, shape, decode_labels(base64.b64decode(shape.mask)))
            continue
        if kind == "rectangle":
            (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
            points = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        elif kind == "circle":
            angles = np.linspace(0, 2 * np.pi, CIRCLE_CORNERS)
            radius = np.linalg.norm(points[1] - points[0])
            points = points[0] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        elif kind != "polygon":
            raise LesionLabError(f"It has a shape of the kind '{kind}', which is not an area.")
        draw_polygon(target, points, shape.label)


def _paste(target: ImportTarget, shape: _Shape, inside: Any) -> None:
    left, top = (int(value) for value in np.min(shape.points, axis=0))
    box = Box(left, top, left + inside.shape[1], top + inside.shape[0])
    box = box.clipped(*target.mask.shape[::-1])
    covered = inside[box.moved(-left, -top).slices] > 0
    target.mask[box.slices][covered] = target.label_named(shape.label)
