"""Which patient each image is from: by a table, or else by its folder."""

from collections.abc import Sequence
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.tables import read_rows, unguarded
from lesionlab.core.study.image_tables import (
    IMAGE_HEADINGS,
    NO_VALUE,
    first_column,
    images_named,
    not_used,
    plain,
)
from lesionlab.core.study.study import Study

# Without spaces or punctuation, the best first.
PATIENT_HEADINGS = (
    *("patient", "patientid", "patientnumber", "patientno", "patientcode", "mrn", "pid"),
    *("subject", "subjectid", "participant", "participantid", "patientname"),
)
# These keep related images together where the patient is not given.
STAND_IN_HEADINGS = ("case", "caseid", "video", "videoid", "sequence", "sequenceid", "lesionid")
MIN_PATIENT_FOLDERS = 8  # fewer are more likely classes, such as benign/ and malignant/


def import_patients(study: Study, table: Path) -> list[str]:
    """Returns a summary for the user."""
    study.sync()
    names = study.item_names()
    listed, lines = _read_patients(table)
    row_of, unused = images_named(study, listed, names)
    patients = {image: listed[row] for image, row in row_of.items()}
    study.set_patients(patients)
    summary = (
        f"{len(patients)} of {len(names)} images are from {len(set(patients.values()))} patients."
    )
    return [summary, *lines, *not_used(unused)]


def patient_folders(names: Sequence[str]) -> dict[str, str]:
    """By the first level that has enough folders: patient/visit/ is split by patient."""
    parts = {name: name.split("/")[:-1] for name in names}
    for depth in range(1, 1 + max(map(len, parts.values()), default=0)):
        folders = {name: "/".join(path[:depth]) for name, path in parts.items() if path}
        if len(set(folders.values())) >= MIN_PATIENT_FOLDERS:
            return folders
    return {}


def _read_patients(table: Path) -> tuple[dict[str, str], list[str]]:
    """The patient of each image that the table names, and what to tell the user."""
    rows = read_rows(table)
    start, image_column, columns = _find_heading(table, rows)
    listed: dict[str, str] = {}
    heading, used, blank = rows[start], set(), 0
    for row in rows[start + 1 :]:
        cells = [*map(unguarded, row), *[""] * len(heading)]
        column = next((each for each in columns if cells[each].casefold() not in NO_VALUE), None)
        if not cells[image_column] or column is None:
            blank += 1
        elif row != heading:
            name, patient = cells[image_column].replace("\\", "/"), cells[column]
            used.add(column)
            if listed.setdefault(name, patient) != patient:
                raise LesionLabError(f"{table} gives {row[image_column]} two different patients.")
    lines = [
        f"The column {heading[each]} stands in where no patient is given."
        for each in sorted(used)
        if plain(heading[each]) in STAND_IN_HEADINGS
    ]
    return listed, lines + ([f"{blank} rows lack an image or a patient."] if blank else [])


def _find_heading(table: Path, rows: list[list[str]]) -> tuple[int, int, list[int]]:
    """Its row, the images' column, and the patients' with its stand-in."""
    for number, row in enumerate(rows):
        image, patient, stand_in = (
            first_column(row, headings)
            for headings in (IMAGE_HEADINGS, PATIENT_HEADINGS, STAND_IN_HEADINGS)
        )
        if image and (patient or stand_in):
            return number, image[0], patient + stand_in
    raise LesionLabError(f"{table} needs a row of headings with the columns image and patient.")
