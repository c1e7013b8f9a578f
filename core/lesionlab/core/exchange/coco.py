"""COCO. It is written as run lengths, since polygons cannot hold holes."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as run_lengths

from lesionlab.core.exchange.contracts import (
    MAKER,
    ExportContext,
    ExportedImage,
    ImportedMask,
    named_after,
)
from lesionlab.core.exchange.drawing import BOUNDING_BOX, UNNAMED, ImportTarget, Shape, described
from lesionlab.core.exchange.splitting import split_name
from lesionlab.core.io.masks import stretched
from lesionlab.core.io.stills import SIDEWAYS_ORIENTATIONS
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.study.identity import turned

FILE = "annotations.json"
UNTURNED = (
    "photos have a rotation tag, so their outlines fit the pixels as stored. For a reader that "
    "obeys the tag, add the images to the export"
)

Placing = Callable[[Mask], Mask]


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str | None = None
    segmentation: _Runs | list[list[float] | float] | None = None
    ignore: bool | None = False
    attributes: Any = None  # as CVAT writes them


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None
    no_lesion: bool = False  # these two are our own
    ignores_rotation_tag: bool = False
    attributes: Any = None


class _Category(msgspec.Struct):
    id: int | str
    name: str | int


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


def write(context: ExportContext) -> None:
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for item in context.items:
        with context.writing(item):
            number, (entry, placed) = len(images) + 1, _image_entry(context, item)
            images.append({"id": number} | entry)
            for annotation in _annotations(context, item, placed):
                annotations.append({"id": len(annotations) + 1, "image_id": number} | annotation)
    categories = [{"id": value, "name": name} for value, name in context.labels.items()]
    content = {"info": {"contributor": MAKER}, "licenses": [], "images": images}
    content |= {"annotations": annotations, "categories": categories}
    context.place(FILE).write_text(json.dumps(content))


def _image_entry(context: ExportContext, item: ExportedImage) -> tuple[dict[str, object], Placing]:
    """With what puts a mask on the pixels of the file that the entry names."""
    name, picture = item.record.name, item.picture
    entry: dict[str, object] = {"split": split_name(item.fold), "no_lesion": not item.lesions}
    width, orientation = picture.width, 1
    if context.with_images:
        name = context.write_image(item, "images/")
    elif item.original:  # it names the user's own file, which must be met as it is stored
        width = picture.stored_width or picture.width
        # Pillow, which most readers use, obeys the tag only in a TIFF.
        if picture.orientation != 1 and not name.lower().endswith((".tif", ".tiff")):
            orientation, entry["ignores_rotation_tag"] = picture.orientation, True
            context.notes[UNTURNED] += 1
    if attributes := context.attributes(item.record.fields):
        entry["attributes"] = attributes
    if item.record.clip:
        entry |= {
            "video": item.record.clip,
            "frame_id": item.record.frame,
            "origin": item.record.origin,
        }

    def placed(mask: Mask) -> Mask:
        return turned(stretched(mask, width, picture.height), orientation, 1)

    size = (
        (picture.height, width) if orientation in SIDEWAYS_ORIENTATIONS else (width, picture.height)
    )
    return {"file_name": name, "width": size[0], "height": size[1]} | entry, placed


def _annotations(
    context: ExportContext, item: ExportedImage, placed: Placing
) -> Iterator[dict[str, object]]:
    # Run lengths go down the columns, and an array in that order needs no copying.
    alone = np.zeros(item.mask.shape, np.uint8, order="F")
    for lesion in item.lesions:
        alone[lesion.box.slices] = lesion.region.inside
        runs = run_lengths.encode(np.asfortranarray(placed(alone)))
        alone[lesion.box.slices] = 0
        attributes = context.attributes(lesion.fields)
        yield {
            "category_id": lesion.label,
            "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
            "area": int(run_lengths.area(runs)),
            "bbox": list(map(int, run_lengths.toBbox(runs))),
            "iscrowd": 0,
            "lesion": lesion.number,
            **({"track_id": lesion.number} if item.has_tracks else {}),
            **({"attributes": attributes} if attributes else {}),
        }


def read(content: dict[str, Any]) -> list[ImportedMask]:
    file = msgspec.convert(content, _File, strict=False)
    labels = {str(category.id): str(category.name) for category in file.categories}
    if len({str(image.id) for image in file.images}) < len(file.images):
        raise ValueError("several images have one id, so their outlines cannot be told apart")
    by_image = defaultdict(list)
    for annotation in file.annotations:
        by_image[str(annotation.image_id)].append(annotation)
    return [
        ImportedMask(
            named_after(image.file_name), partial(_draw, image, by_image[str(image.id)], labels)
        )
        for image in file.images
    ]


def _draw(
    image: _Image, annotations: list[_Annotation], labels: dict[str, str], target: ImportTarget
) -> None:
    target.expect(image.width, image.height, unturned=image.ignores_rotation_tag)
    target.may_be_unannotated = not (annotations or image.no_lesion)
    target.describe(image.attributes)
    target.draw_shapes(
        described(shape, each.attributes)
        for each in annotations
        for shape in _shapes(each, labels, target)
    )


def _shapes(annotation: _Annotation, labels: dict[str, str], target: ImportTarget) -> list[Shape]:
    label = "ignore" if annotation.ignore else labels.get(str(annotation.category_id), UNNAMED)
    outline = annotation.segmentation
    if not outline or outline == [[]]:
        return [BOUNDING_BOX]
    if isinstance(outline, list):
        rings = outline if isinstance(outline[0], list) else [outline]
        return [target.polygon(label, ring) for ring in rings]
    target.expect(outline.size[1], outline.size[0])
    runs = {"size": list(outline.size), "counts": outline.counts}
    if isinstance(outline.counts, list):
        runs = run_lengths.frPyObjects(runs, *outline.size)
    return [target.patch(label, run_lengths.decode(runs))]
