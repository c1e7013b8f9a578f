"""A study as tables for Excel and statistics programs, with their data dictionary."""

from collections.abc import Iterator
from contextlib import ExitStack

import cv2

from lesionlab.core.agreement.comparing import Compared
from lesionlab.core.exchange.columns import DICTIONARY, FieldColumns
from lesionlab.core.exchange.contracts import ExportContext, ExportedImage
from lesionlab.core.fields import Scope, as_text
from lesionlab.core.io.tables import Row, write_table, writing_table
from lesionlab.core.masks import measurements
from lesionlab.core.masks.geometry import Box
from lesionlab.core.study.records import ImageRecord

FILE = "images.csv"
EXCEL = "utf-8-sig"
IMAGE_COLUMNS = (
    *("image", "state", "origin", "reviewer", "saved_at", "seconds_spent", "model_name"),
    *("confidence", "changed", "note", "patient", "split", "calibration", "mm_across", "mm_down"),
    *("width", "height", "lesions", "area_px", "area_mm2", "learned_from", "readings"),
    *("video", "frame"),
)
LESION_COLUMNS = (
    *("image", *measurements.COLUMNS, "lesion_id", "patient", "centre_x", "centre_y"),
    *Box._fields,
    *("video", "frame", "track_id"),
)
AUDIT_COLUMNS = (
    *("image", "created", "reviewer", "state", "origin", "model_name", "changed", "learned_from"),
)
EXCLUDED_COLUMNS = ("image", "patient", "reviewer", "saved_at", "reason")
READING_COLUMNS = (
    *("image", "patient", "reader", "blinded", "state", "origin", "saved_at", "seconds_spent"),
    *("model_name", "changed", "note", "lesions", "area_px", "dice_with_final", "resolution"),
)


def write(context: ExportContext) -> None:
    columns, readers = FieldColumns(context.fields), context.read_readers()
    of_images = [name for name, each in columns.fields.items() if each.scope == Scope.IMAGE]
    of_lesions = [name for name in columns.fields if name not in of_images]
    tables = {
        "images": (*IMAGE_COLUMNS, *of_images),
        "lesions": (*LESION_COLUMNS, *of_lesions, *of_images),
        "audit": AUDIT_COLUMNS,
        "excluded": EXCLUDED_COLUMNS,
    }
    if readers:
        tables["readings"] = (*READING_COLUMNS, *of_images)
    with ExitStack() as stack:
        add = {
            name: stack.enter_context(writing_table(context.place(f"{name}.csv"), own, EXCEL))
            for name, own in tables.items()
        }
        for item in context.items:
            add["images"](_image_row(item) | columns.cells(item.record.fields))
            for row in _lesion_rows(context, item, columns):
                add["lesions"](row)
            for version in item.history:
                add["audit"](version._asdict() | {"image": item.record.name})
        for record in context.excluded:
            add["excluded"](_record_row(record) | {"reason": record.note})
        for image in readers.images if readers else ():
            for row in _reading_rows(image, columns):
                add["readings"](row)
    write_table(context.place("dictionary.csv"), DICTIONARY, columns.dictionary(tables), EXCEL)


def _record_row(record: ImageRecord) -> dict[str, object]:
    derived = {"state": record.state, "origin": record.origin, "video": record.clip}
    return record._asdict() | {"image": record.name} | derived


def _image_row(item: ExportedImage) -> dict[str, object]:
    area = sum(each.area for each in item.lesions)
    across, down = item.record.mm_per_pixel or (None, None)
    return _record_row(item.record) | {
        "mm_across": across,
        "mm_down": down,
        "width": item.picture.width,
        "height": item.picture.height,
        "lesions": len(item.lesions),
        "area_px": area,
        "area_mm2": area * across * down if across and down else None,
    }


def _lesion_rows(
    context: ExportContext, item: ExportedImage, columns: FieldColumns
) -> Iterator[Row]:
    record = item.record
    for lesion in item.lesions:
        region = lesion.region
        moments = cv2.moments(region.inside, binaryImage=True)
        yield {
            **measurements.measure_lesion(lesion.number, region, record.mm_per_pixel).as_row(),
            "image": record.name,
            "label": context.labels[lesion.label],
            "lesion_id": f"{record.name}#{lesion.number}",
            "patient": record.patient,
            "video": record.clip,
            "frame": record.frame,
            "track_id": f"{record.clip}#{lesion.number}" if item.has_tracks else None,
            "centre_x": lesion.box.left + moments["m10"] / moments["m00"] + 0.5,
            "centre_y": lesion.box.top + moments["m01"] / moments["m00"] + 0.5,
            **lesion.box._asdict(),
            **columns.cells({**record.fields, **lesion.fields}),
        }


def _reading_rows(image: Compared, columns: FieldColumns) -> Iterator[Row]:
    for reader, record in image.records.items():
        areas = [each[reader].size.area_px for each in image.lesions if reader in each]
        yield {
            **_record_row(record),
            "reader": reader,
            "blinded": as_text(reader in image.blinded),
            **({"lesions": len(areas), "area_px": sum(areas)} if reader in image.readers else {}),
            "dice_with_final": image.dice_with_answer.get(reader),
            "resolution": image.resolution,
            **columns.cells(record.fields),
        }
