"""Takes out of an export what could identify a patient, and says what is left."""

from collections.abc import Sequence
from dataclasses import replace

from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box
from lesionlab.core.study.records import ImageRecord, Version


class Pseudonyms:
    def __init__(self) -> None:
        self._known: dict[str, dict[str, str]] = {"patient": {}, "reviewer": {}, "model": {}}

    def record(self, record: ImageRecord, neutral_name: str) -> ImageRecord:
        return record._replace(
            name=neutral_name,
            patient=self._for("patient", record.patient or record.clip),
            reviewer=self._for("reviewer", record.reviewer),
            model_name=self._for("model", record.model_name),
            note="",
            saved_at=None,
            clip=None,
            frame=None,
        )

    def revision(self, revision: Version) -> Version:
        return revision._replace(
            created="",
            reviewer=self._for("reviewer", revision.reviewer) or "",
            model_name=self._for("model", revision.model_name),
        )

    def _for(self, kind: str, name: str | None) -> str | None:
        known = self._known[kind]
        return known.setdefault(name, f"{kind}_{len(known) + 1}") if name else None


def blacked_out(picture: Picture, boxes: Sequence[Box]) -> Picture:
    pixels = picture.pixels.copy()
    for box in boxes:
        pixels[box.slices] = 0
    return replace(picture, pixels=pixels)


def what_can_identify(format_name: str, *, anonymous: bool, shows_pixels: bool) -> list[str]:
    risks = {
        "File and folder names.": not anonymous,
        "Notes, patient ids, reviewer names and dates.": not anonymous
        and format_name in ("csv", "report"),
        "Camera metadata inside copied images, such as dates and places.": not anonymous
        and shows_pixels,
        "The patient's name, id and birth date: DICOM SEG copies them from a DICOM source.": (
            not anonymous and format_name == "dicom-seg"
        ),
        "Text burned into the pixels outside your black rectangles; faces, tattoos.": shows_pixels,
        "Anything that you typed into label names.": True,
    }
    return [risk for risk, applies in risks.items() if applies]
