"""Reads Label Studio's JSON and JSON-MIN. Its coordinates are percentages of the image's size."""

import io
from collections import defaultdict
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ImportedMask, named_after
from lesionlab.core.exchange.drawing import UNNAMED, ImportTarget, Shape, rotated
from lesionlab.core.io.names import without_suffix
from lesionlab.core.masks.arrays import Mask

Region = dict[str, Any]  # a result's value, with the size that it was drawn at
BRUSH_CHANNELS = 4


def is_export(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and bool({"annotations", "completions", "annotator"} & {*first})


def read(tasks: list[dict[str, Any]]) -> list[ImportedMask]:
    return [
        ImportedMask(named_after(_image_of(task)), partial(_draw, _annotations_of(task)))
        for task in tasks
    ]


def _image_of(task: dict[str, Any]) -> str:
    data = task.get("data", task)
    for address in (data.get("image"), *data.values()):
        # A file on the server's own disk is named in the query. Any other query is a signature.
        path = unquote(str(address).rpartition("?d=")[2].partition("?")[0])
        if without_suffix(path) != path:
            return path
    return f"task {task.get('id')}"


def _annotations_of(task: dict[str, Any]) -> list[list[Region]]:
    if "data" not in task:
        lists = (value for value in task.values() if isinstance(value, list))
        return [[each for one in lists for each in one if isinstance(each, dict)]]
    made = task.get("annotations") or task.get("completions") or []
    made = [each for each in made if not each.get("was_cancelled")]
    return [_regions(each["result"]) for each in [e for e in made if e.get("ground_truth")] or made]


def _regions(results: list[dict[str, Any]]) -> list[Region]:
    """A shape and its label may be two results with one id."""
    merged: dict[object, Region] = defaultdict(dict)
    for number, result in enumerate(results):
        merged[result.get("id", number)] |= result | result.get("value", {})
    return list(merged.values())


def _draw(annotations: list[list[Region]], target: ImportTarget) -> None:
    drawn = [[each for each in one if {"points", "rle", "x"} & {*each}] for one in annotations]
    if len(drawn) > 1:
        raise LesionLabError(f"It has {len(drawn)} annotations. Mark one as the ground truth.")
    regions = drawn[0] if drawn else []
    target.may_be_unannotated = not regions
    for region in regions:
        target.expect(region.get("original_width"), region.get("original_height"))
    target.draw_shapes(_shape(region, target) for region in regions)


def _shape(region: Region, target: ImportTarget) -> Shape:
    names = (str(value[0]) for key, value in region.items() if key.endswith("labels") and value)
    label, scale = next(names, UNNAMED), np.array(target.size) / 100
    if "rle" in region:
        return target.patch(label, _brush(bytes(region["rle"]), *target.size))
    if "points" in region:
        return target.polygon(label, np.reshape(region["points"], (-1, 2)) * scale)
    place, degrees = scale * (region["x"], region["y"]), region.get("rotation") or 0
    if "radiusX" in region:
        radii = scale * (region["radiusX"], region["radiusY"])
        return target.ellipse(label, tuple(place), tuple(radii), degrees)
    if "height" not in region:
        return "point"
    half = scale * (region["width"], region["height"]) / 2
    centre = place + rotated(half, degrees)  # it turns about its corner
    return target.rectangle(label, [centre - half, centre + half], degrees)


def _brush(data: bytes, width: int, height: int) -> Mask:
    """RGBA values, in runs that either repeat one value or list each."""
    bits = io.StringIO(f"{int.from_bytes(data):0{8 * len(data)}b}")

    def take(count: int) -> int:
        return int(bits.read(count), 2)

    total, word = take(32), take(5) + 1
    if total != width * height * BRUSH_CHANNELS:
        raise ValueError("a brush stroke was drawn at another size")
    length_bits = [take(4) + 1 for _ in range(4)]
    values, start = np.zeros(total, np.uint8), 0
    while start < total:
        repeats = take(1)
        length = 1 + take(length_bits[take(2)])
        values[start : start + length] = (
            take(word) if repeats else [take(word) for _ in range(length)]
        )
        start += length
    return values.reshape(height, width, BRUSH_CHANNELS)[..., -1] > 127
