"""CVAT's own XML. It is read for images and for video, and written for images."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from lesionlab.core.exchange.contracts import MAKER, ExportContext, ImportedMask, named_after
from lesionlab.core.exchange.drawing import UNNAMED, ImportTarget, Shape, described
from lesionlab.core.fields import Field, FieldType, Scope, Values, as_text, of_scope
from lesionlab.core.io.names import frame_name
from lesionlab.core.io.picture import check_size
from lesionlab.core.masks.outlines import Lesion

ROOT, FILE = "annotations", "annotations.xml"
IMAGE_TAG = "image fields"  # CVAT has attributes only on labels, so the image's go on a tag
UNDEFINED = "__undefined__"  # CVAT's own word for no choice
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Labelled = tuple[str, Element]


def write(context: ExportContext) -> None:
    root = Element(ROOT, generator=MAKER)
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for value, name in context.labels.items():
        colour = f"#{bytes(context.colours[value]).hex()}"
        _add_label(labels, name, "any", colour, of_scope(context.fields, Scope.LESION))
    if own := of_scope(context.fields, Scope.IMAGE):
        _add_label(labels, IMAGE_TAG, "tag", "#808080", own)
    for number, item in enumerate(context.items):
        with context.writing(item):
            name = context.write_image(item, "images/") if context.with_images else item.record.name
            width, height = str(item.picture.width), str(item.picture.height)
            image = SubElement(root, "image", id=str(number), name=name, width=width, height=height)
            for lesion in item.lesions:
                about = {"label": context.labels[lesion.label], "group_id": str(lesion.number)}
                shape = SubElement(image, "mask", about | _as_mask(lesion.region))
                _add_attributes(context, shape, lesion.fields)
            if context.attributes(item.record.fields):
                tag = SubElement(image, "tag", label=IMAGE_TAG, source="manual")
                _add_attributes(context, tag, item.record.fields)
    text = NOT_IN_XML.sub(" ", tostring(root, "unicode"))
    context.place(FILE).write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', "utf-8")


def _add_label(labels: Element, name: str, kind: str, colour: str, fields: Sequence[Field]) -> None:
    """A list begins with an empty choice, since CVAT fills in the first where none is given."""
    label = _with_texts(labels, "label", name=name, color=colour, type=kind)
    attributes = SubElement(label, "attributes")
    for field in fields:
        _with_texts(
            attributes,
            "attribute",
            name=field.name,
            mutable="False",
            input_type="text" if field.type in (FieldType.TEXT, FieldType.NUMBER) else "select",
            default_value=UNDEFINED if field.options else "",
            values="\n".join([UNDEFINED, *map(as_text, field.options)]) if field.options else "",
        )


def _with_texts(parent: Element, tag: str, /, **texts: str) -> Element:
    element = SubElement(parent, tag)
    for name, text in texts.items():
        SubElement(element, name).text = text
    return element


def _add_attributes(context: ExportContext, element: Element, values: Values) -> None:
    for name, value in context.attributes(values).items():
        SubElement(element, "attribute", name=name).text = as_text(value)


def _as_mask(region: Lesion) -> dict[str, str]:
    """Its runs go along the rows of its box, and begin with background."""
    box, flat = region.box, region.inside.ravel()
    ends = np.flatnonzero(np.diff(flat, prepend=0, append=2))
    place = {"left": box.left, "top": box.top, "width": box.width, "height": box.height}
    runs = ", ".join(map(str, np.diff(ends, prepend=0)))
    fixed = {"source": "manual", "occluded": "0", "z_order": "0", "rle": runs}
    return fixed | {name: str(value) for name, value in place.items()}


def _attributes_of(element: Element) -> dict[str, str]:
    found = ((each.get("name", ""), each.text) for each in element.findall("attribute"))
    return {name: text for name, text in found if text and text != UNDEFINED}


def read(root: Element) -> list[ImportedMask]:
    masks, is_ours = [], root.get("generator") == MAKER
    for image in root.findall("image"):
        shapes = [(each.get("label", UNNAMED), each) for each in image]
        size = int(image.get("width", 0)), int(image.get("height", 0))
        masks.append(
            ImportedMask(named_after(image.attrib["name"]), partial(_draw, size, shapes, is_ours))
        )
    by_frame = defaultdict(list)
    for track in root.findall("track"):
        for shape in track.findall("*[@frame]"):
            if shape.get("outside") != "1":
                by_frame[int(shape.attrib["frame"])].append((track.get("label", UNNAMED), shape))
    clip = root.findtext("meta//source")
    width, height = (int(root.findtext(f"meta//original_size/{s}", 0)) for s in ("width", "height"))
    for frame, shapes in sorted(by_frame.items()):
        name = frame_name(clip, frame) if clip else f"frame_{frame:06d}.png"
        masks.append(ImportedMask(name, partial(_draw, (width, height), shapes, is_ours)))
    return masks


def _draw(
    size: tuple[int, int], shapes: Sequence[Labelled], is_ours: bool, target: ImportTarget
) -> None:
    target.expect(*size)
    target.describe(*(_attributes_of(each) for _, each in shapes if each.tag == "tag"))
    shapes = [each for each in shapes if each[1].tag != "tag"]
    target.may_be_unannotated = not (shapes or is_ours)
    ordered = sorted(shapes, key=lambda each: int(each[1].get("z_order", 0)))
    target.draw_shapes(
        described(_shape(label, each, target), _attributes_of(each)) for label, each in ordered
    )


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
