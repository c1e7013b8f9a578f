"""Reads CVAT's own XML, for images and for video."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from lesionlab.core.exchange.contracts import ImportedMask, named_after
from lesionlab.core.exchange.drawing import UNNAMED, ImportTarget, Shape
from lesionlab.core.io.names import frame_name
from lesionlab.core.io.picture import check_size

ROOT = "annotations"

Labelled = tuple[str, Element]


def read(root: Element) -> list[ImportedMask]:
    masks = []
    for image in root.findall("image"):
        shapes = [(each.get("label", UNNAMED), each) for each in image if each.tag != "tag"]
        size = int(image.get("width", 0)), int(image.get("height", 0))
        masks.append(ImportedMask(named_after(image.attrib["name"]), partial(_draw, size, shapes)))
    by_frame = defaultdict(list)
    for track in root.findall("track"):
        for shape in track.findall("*[@frame]"):
            if shape.get("outside") != "1":
                by_frame[int(shape.attrib["frame"])].append((track.get("label", UNNAMED), shape))
    clip = root.findtext("meta//source")
    width, height = (int(root.findtext(f"meta//original_size/{s}", 0)) for s in ("width", "height"))
    for frame, shapes in sorted(by_frame.items()):
        name = frame_name(clip, frame) if clip else f"frame_{frame:06d}.png"
        masks.append(ImportedMask(name, partial(_draw, (width, height), shapes)))
    return masks


def _draw(size: tuple[int, int], shapes: Sequence[Labelled], target: ImportTarget) -> None:
    target.expect(*size)
    target.may_be_unannotated = not shapes
    ordered = sorted(shapes, key=lambda each: int(each[1].get("z_order", 0)))
    target.draw_shapes(_shape(label, element, target) for label, element in ordered)


def _shape(label: str, element: Element, target: ImportTarget) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    degrees = float(element.get("rotation", 0))
    if element.tag == "polygon":
        return target.polygon(label, element.attrib["points"].replace(";", ",").split(","))
    if element.tag == "box":
        return target.rectangle(label, [numbers("xtl", "ytl"), numbers("xbr", "ybr")], degrees)
    if element.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return target.ellipse(label, (x, y), (across, down), degrees)
    if element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        check_size(width, height)
        runs = [int(each) for each in element.attrib["rle"].split(",")]
        if sum(runs) != width * height:
            raise ValueError("a mask's runs do not fill its box")
        inside = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
        return target.patch(label, inside, left, top)
    return element.tag
