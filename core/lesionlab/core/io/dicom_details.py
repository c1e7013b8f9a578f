"""A DICOM file's tags, in words, for a person to read."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pydicom
from pydicom.datadict import dictionary_description, dictionary_has_tag
from pydicom.uid import UID

from lesionlab.core.io.dicom import read_tags

# What a clinician looks for first.
MAIN_KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientAge", "PatientSex"),
    *("StudyDate", "AcquisitionDateTime", "ContentDate", "StudyDescription", "SeriesDescription"),
    *("BodyPartExamined", "Laterality", "ImageLaterality", "Modality", "InstitutionName"),
    *("Manufacturer", "ManufacturerModelName", "PixelSpacing", "OpticalMagnificationFactor"),
    *("LightSourcePolarization", "ContactMethod", "ImmersionMedia", "BurnedInAnnotation"),
)
AGE_UNITS = {"D": "days", "W": "weeks", "M": "months", "Y": "years"}
MAX_TAGS, MAX_DEPTH, MAX_TEXT = 3000, 8, 300


class Detail(NamedTuple):
    name: str
    value: str
    tag: str = ""
    depth: int = 0  # within sequences
    is_main: bool = False


def read_details(path: Path) -> list[Detail]:
    tags = read_tags(path)
    every = (each for part in (tags, tags.file_meta) for each in _details(part, 0))
    details = list(islice(every, MAX_TAGS + 1))
    if len(details) > MAX_TAGS:
        details[-1] = Detail("More tags", f"Only the first {MAX_TAGS:,} are shown.")
    return details


def _details(tags: pydicom.Dataset, depth: int) -> Iterator[Detail]:
    for tag in sorted(tags.keys()):
        name = dictionary_description(tag) if dictionary_has_tag(tag) else "Private tag"
        try:
            element = tags[tag]
            value = "" if element.VR == "SQ" else _in_words(element)
        except Exception:  # a value is parsed only now, and can fail in as many ways as a file
            yield Detail(name, "(cannot be read)", str(tag), depth)
            continue
        is_main = not depth and bool(value) and element.keyword in MAIN_KEYWORDS
        yield Detail(name, value, str(tag), depth, is_main)
        if element.VR == "SQ" and depth < MAX_DEPTH:
            for item in element.value:
                yield from _details(item, depth + 1)


def _in_words(element: pydicom.DataElement) -> str:
    value = element.value
    if element.is_empty:
        return ""
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    if isinstance(value, UID):
        return value.name
    text = ", ".join(map(str, value)) if element.VM > 1 else str(value).strip("\"' ")
    if element.VR == "PN":
        text = ", ".join(filter(None, text.split("^")))
    if element.VR == "AS" and (age := re.fullmatch(r"(\d+)([DWMY])", text)):
        text = f"{int(age[1])} {AGE_UNITS[age[2]]}"
    if element.VR == "DA":
        text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    return text if len(text) <= MAX_TEXT else text[:MAX_TEXT] + "…"
