"""Reads the JSON of the VGG Image Annotator, versions 1 and 2."""

import math
from functools import partial
from typing import Any

import numpy as np

from lesionlab.core.exchange.contracts import ImportedMask, named_after
from lesionlab.core.exchange.drawing import UNNAMED, ImportTarget, Shape

LABEL_ATTRIBUTES = ("label", "class", "name", "type", "category")


def is_export(content: Any) -> bool:
    first = next(iter(_entries(content)), None) if isinstance(content, dict) else None
    return isinstance(first, dict) and {"filename", "regions"} <= first.keys()


def read(content: dict[str, Any]) -> list[ImportedMask]:
    return [
        ImportedMask(named_after(entry["filename"]), partial(_draw, entry["regions"]))
        for entry in _entries(content)
    ]


def _entries(content: dict[str, Any]) -> list[Any]:
    return list(content.get("_via_img_metadata", content).values())


def _draw(regions: Any, target: ImportTarget) -> None:
    target.may_be_unannotated = not regions
    target.draw_shapes(
        _shape(_label(each.get("region_attributes", {})), each["shape_attributes"], target)
        for each in (regions.values() if isinstance(regions, dict) else regions)
        if each
    )


def _label(attributes: dict[str, Any]) -> str:
    """Users name their own attributes. A set of check boxes gives those that are ticked."""
    texts = {
        key.casefold(): ", ".join(filter(value.get, value)) if isinstance(value, dict) else value
        for key, value in attributes.items()
    }
    named = [texts.get(key) for key in LABEL_ATTRIBUTES] if len(texts) > 1 else texts.values()
    return str(next(filter(None, named), UNNAMED))


def _shape(label: str, shape: dict[str, Any], target: ImportTarget) -> Shape:
    match shape["name"]:
        case "polygon":
            corners = np.column_stack([shape["all_points_x"], shape["all_points_y"]])
            return target.polygon(label, corners)
        case "rect":
            x, y = shape["x"], shape["y"]
            return target.rectangle(label, [(x, y), (x + shape["width"], y + shape["height"])])
        case "circle" | "ellipse":
            radii = (shape["r"],) * 2 if "r" in shape else (shape["rx"], shape["ry"])
            degrees = math.degrees(shape.get("theta", 0))
            return target.ellipse(label, (shape["cx"], shape["cy"]), radii, degrees)
    return str(shape["name"])
