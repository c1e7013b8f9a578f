"""A table that says which patient each image is from."""

from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.pairing import pair
from lesionlab.core.io.tables import read_rows
from lesionlab.core.study.study import Study

IMAGE_HEADINGS = ("image", "image name", "image id", "file", "file name", "filename", "frame")
PATIENT_HEADINGS = ("patient", "patient id", "video", "sequence", "group")


def import_patients(study: Study, table: Path) -> list[str]:
    """Returns a summary for the user."""
    study.sync()
    names = [record.name for record in study.records()]
    patients, problems = _read_patients(table, names)
    study.set_patients(patients)
    summary = (
        f"{len(patients)} of {len(names)} images are from {len(set(patients.values()))} patients."
    )
    return [summary, *(f"Not used: {name}: {why}" for name, why in problems.items())]


def _read_patients(table: Path, images: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The patient of each image that the table names, and why other rows were not used."""
    rows = read_rows(table)
    start, image_column, patient_column = _find_heading(table, rows)
    listed: dict[str, str] = {}
    for row in rows[start + 1 :]:
        if (
            len(row) > max(image_column, patient_column)
            and row[image_column]
            and row[patient_column]
        ):
            # Pairing drops a mask's last suffix, so each name is given one to lose.
            name, patient = row[image_column].replace("\\", "/") + ".row", row[patient_column]
            if listed.setdefault(name, patient) != patient:
                raise LesionLabError(f"{table} gives {row[image_column]} two different patients.")
    pairing = pair(images, listed)
    problems = {name.removesuffix(".row"): why for name, why in pairing.problems.items()}
    return {image: listed[name] for image, name in pairing.mask_of.items()}, problems


def _find_heading(table: Path, rows: list[list[str]]) -> tuple[int, int, int]:
    for number, row in enumerate(rows):
        cells = [" ".join(cell.casefold().replace("_", " ").split()) for cell in row]
        image, patient = (
            [cells.index(heading) for heading in headings if heading in cells]
            for headings in (IMAGE_HEADINGS, PATIENT_HEADINGS)
        )
        if image and patient:
            return number, image[0], patient[0]
    raise LesionLabError(f"{table} needs a row of headings with the columns image and patient.")
