"""States, measurements and the audit trail, as three tables for Excel."""

from lesionlab.core.exchange.contracts import ExportContext
from lesionlab.core.io.tables import writing_table
from lesionlab.core.masks import measurements

FILE = "images.csv"
EXCEL = "utf-8-sig"
FACTS = (
    *("state", "origin", "reviewer", "saved_at", "seconds_spent", "model_name", "confidence"),
    *("changed", "note", "patient", "split", "calibration", "mm_across", "mm_down"),
)
IMAGE_COLUMNS = (
    "image",
    *FACTS,
    "width",
    "height",
    "lesions",
    "area_px",
    "area_mm2",
    "learned_from",
)
AUDIT_COLUMNS = (
    "image",
    "created",
    "reviewer",
    "state",
    "origin",
    "model_name",
    "changed",
    "learned_from",
)


def write(context: ExportContext) -> None:
    with (
        writing_table(context.place(FILE), IMAGE_COLUMNS, EXCEL) as write_image,
        writing_table(
            context.place("lesions.csv"), ("image", *measurements.COLUMNS), EXCEL
        ) as write_lesion,
        writing_table(context.place("audit.csv"), AUDIT_COLUMNS, EXCEL) as write_revision,
    ):
        for item in context.items:
            record, named = item.record, {"image": item.record.name}
            lesions = measurements.measure(item.mask, record.mm_per_pixel)
            totals = {
                "width": item.picture.width,
                "height": item.picture.height,
                "lesions": len(lesions),
                "area_px": sum(each.area_px for each in lesions),
                "area_mm2": sum(each.area_mm2 or 0 for each in lesions)
                if record.mm_per_pixel
                else None,
            }
            across, down = record.mm_per_pixel or (None, None)
            derived = {
                "state": record.state,
                "origin": record.origin,
                "mm_across": across,
                "mm_down": down,
            }
            write_image(record._asdict() | derived | named | totals)
            for lesion in lesions:
                write_lesion(lesion.as_row() | named | {"label": context.labels[lesion.label]})
            for revision in item.history:
                write_revision(revision._asdict() | named)
