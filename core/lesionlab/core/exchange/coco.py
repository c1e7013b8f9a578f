"""COCO. It is written as run lengths, since polygons cannot hold holes."""

import json
from collections import defaultdict
from functools import partial
from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as run_lengths

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ExportContext, ImportedMask, ImportTarget
from lesionlab.core.exchange.drawing import check_size, draw_polygon
from lesionlab.core.masks.outlines import lesions_of

FILE = "annotations.json"


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    segmentation: _Runs | list[list[float]] | None = None


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: int
    height: int


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def write(context: ExportContext) -> None:
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for number, item in enumerate(context.items, 1):
        height, width = item.mask.shape
        name = context.write_image(item, "images/") if context.with_images else item.record.name
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        alone = np.zeros((height, width), np.uint8, order="F")
        for lesion in lesions_of(item.mask):
            alone[lesion.box.slices] = lesion.inside
            counts = run_lengths.encode(alone)["counts"].decode()
            alone[lesion.box.slices] = 0
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": lesion.label,
                    "segmentation": {"size": [height, width], "counts": counts},
                    "area": lesion.area,
                    "bbox": [*lesion.box[:2], lesion.box.width, lesion.box.height],
                    "iscrowd": 0,
                }
            )
    categories = [{"id": value, "name": name} for value, name in context.labels.items()]
    content = {"info": {}, "licenses": [], "images": images, "annotations": annotations}
    context.place(FILE).write_text(json.dumps(content | {"categories": categories}))


def read(content: dict[str, Any]) -> list[ImportedMask]:
    file = msgspec.convert(content, _File, strict=False)
    labels = {str(category.id): category.name for category in file.categories}
    by_image = defaultdict(list)
    for annotation in file.annotations:
        by_image[str(annotation.image_id)].append(annotation)
    return [
        ImportedMask(
            image.file_name.replace("\\", "/") + ".coco",
            partial(_draw, image, by_image[str(image.id)], labels),
        )
        for image in file.images
    ]


def _draw(
    image: _Image, annotations: list[_Annotation], labels: dict[str, str], target: ImportTarget
) -> None:
    check_size(target, image.width, image.height)
    for annotation in annotations:
        shape, label = annotation.segmentation, labels.get(str(annotation.category_id), "lesion")
        if not shape:
            raise LesionLabError("It has a bounding box with no outline.")
        if isinstance(shape, list):
            for ring in shape:
                draw_polygon(target, np.reshape(ring, (-1, 2)), label)
            continue
        check_size(target, shape.size[1], shape.size[0])
        runs = {"size": list(shape.size), "counts": shape.counts}
        if isinstance(shape.counts, list):
            runs = run_lengths.frPyObjects(runs, *shape.size)
        target.mask[run_lengths.decode(runs) > 0] = target.label_named(label)
