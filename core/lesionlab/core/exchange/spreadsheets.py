"""States, measurements and the audit trail, as three tables for Excel."""

from lesionlab.core import measurements
from lesionlab.core.exchange.parcel import Parcel
from lesionlab.core.io.tables import writing_table

FILE = "images.csv"
EXCEL = "utf-8-sig"
FACTS = (
    *("state", "origin", "reviewer", "saved_at", "seconds_spent", "model_name", "confidence"),
    *("changed", "note", "patient", "split", "calibration", "mm_across", "mm_down"),
)
IMAGE_COLUMNS = ("image", *FACTS, "width", "height", "lesions", "area_px", "area_mm2")
AUDIT_COLUMNS = ("image", "created", "reviewer", "state", "origin", "model_name", "changed")


def write(parcel: Parcel) -> None:
    with (
        writing_table(parcel.place(FILE), IMAGE_COLUMNS, EXCEL) as write_image,
        writing_table(
            parcel.place("lesions.csv"), ("image", *measurements.COLUMNS), EXCEL
        ) as write_lesion,
        writing_table(parcel.place("audit.csv"), AUDIT_COLUMNS, EXCEL) as write_revision,
    ):
        for item in parcel.items:
            entry, named = item.entry, {"image": item.entry.name}
            lesions = measurements.measure(item.mask, entry.mm_per_pixel)
            totals = {
                "width": item.picture.width,
                "height": item.picture.height,
                "lesions": len(lesions),
                "area_px": sum(each.area_px for each in lesions),
                "area_mm2": sum(each.area_mm2 or 0 for each in lesions)
                if entry.mm_per_pixel
                else None,
            }
            write_image(entry._asdict() | named | totals)
            for lesion in lesions:
                write_lesion(lesion.as_row() | named | {"label": parcel.labels[lesion.label]})
            for revision in item.revisions:
                write_revision(revision._asdict() | named)
