"""Takes out of an export what could identify a patient, and says what is left."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box
from lesionlab.core.plurals import counted
from lesionlab.core.study.neutral_ids import NeutralIds
from lesionlab.core.study.records import ImageRecord, Version

BLUR_PIXELS = 2  # how far stretching spreads a pixel


def anonymous(record: ImageRecord, neutral: NeutralIds) -> ImageRecord:
    name = neutral.names[record.name]
    return record._replace(
        name=name,
        patient=neutral.patient_of(record),
        reviewer=neutral.pseudonym("reviewer", record.reviewer),
        model_name=neutral.pseudonym("model", record.model_name),
        note="",
        saved_at=None,
        clip=name.partition("/")[0] if record.is_in_clip else None,
        frame=record.frame if record.is_in_clip else None,
    )


def anonymous_history(history: Sequence[Version], neutral: NeutralIds) -> list[Version]:
    return [
        each._replace(
            created="",
            reviewer=neutral.pseudonym("reviewer", each.reviewer) or "",
            model_name=neutral.pseudonym("model", each.model_name),
        )
        for each in history
    ]


def rectangles_for(picture: Picture, of_size: Callable[[int, int], list[Box]]) -> list[Box]:
    """With any that were drawn on its stored pixels, before those were made square."""
    boxes = of_size(picture.width, picture.height)
    if picture.stored_width:
        stretch = picture.width / picture.stored_width
        boxes += [
            box.scaled(stretch, 1).grown(math.ceil(BLUR_PIXELS * stretch))
            for box in of_size(picture.stored_width, picture.height)
        ]
    return [box.clipped(picture.width, picture.height) for box in boxes]


def blacked_out(picture: Picture, boxes: Sequence[Box]) -> Picture:
    pixels = picture.pixels.copy()
    for box in boxes:
        pixels[box.slices] = 0
    return replace(picture, pixels=pixels)


def what_can_identify(
    format_name: str,
    uncovered: int | None,
    *,
    anonymous: bool,
    shows_pixels: bool,
    has_text_fields: bool,
) -> list[str]:
    images = "images" if uncovered is None else f"the {counted(uncovered, 'image')}"
    risks = {
        "File and folder names.": not anonymous,
        "Notes, patient ids, reviewer names and dates.": not anonymous
        and format_name in ("csv", "report"),
        "The patient's name, id and birth date, from a DICOM source or your patient table.": (
            not anonymous and format_name == "dicom-seg"
        ),
        f"Any text burned into {images} that no black rectangle covers.": (
            shows_pixels and uncovered != 0
        ),
        "Text outside your black rectangles; faces, tattoos.": shows_pixels,
        "Whatever was typed into text fields.": not anonymous and has_text_fields,
        "Anything that you typed into label names.": True,
    }
    return [risk for risk, applies in risks.items() if applies]
