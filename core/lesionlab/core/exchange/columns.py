"""The columns of the exported tables, with what each means. The data dictionary is made of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lesionlab.core.fields import (
    FIELD_PREFIX,
    NO,
    YES,
    Field,
    FieldType,
    Values,
    as_text,
    column_name,
)
from lesionlab.core.states import Origin, State

TEXT, NUMBER, CHOICE, TIME = "text", "number", "choice", "date and time"
DICTIONARY = ("table", "column", "type", "unit", "values", "required", "meaning")


class Column(NamedTuple):
    type: str
    meaning: str
    unit: str = ""
    values: Sequence[str] = ()
    required: bool | None = None  # of a field


def _lengths(name: str, meaning: str) -> dict[str, Column]:
    return {
        f"{name}_px": Column(NUMBER, f"{meaning}.", "pixels"),
        f"{name}_mm": Column(NUMBER, f"{meaning}. Empty without a scale.", "mm"),
    }


COLUMNS = {
    "image": Column(TEXT, "The image's path in the folder, or its neutral name."),
    "state": Column(CHOICE, "How far its review has come.", values=list(State)),
    "origin": Column(CHOICE, "Who drew the outline.", values=list(Origin)),
    "reviewer": Column(TEXT, "Who decided."),
    "saved_at": Column(TIME, "When it was decided, in UTC."),
    "created": Column(TIME, "When this version was saved, in UTC."),
    "seconds_spent": Column(NUMBER, "Time on the image. A longer pause counts as a minute.", "s"),
    "model_name": Column(TEXT, "The model that drew the draft."),
    "confidence": Column(NUMBER, "The model's in its outline, 0 to 1. It is no risk of disease."),
    "changed": Column(NUMBER, "1 minus the Dice between the mask and its draft."),
    "learned_from": Column(NUMBER, "How many earlier decisions the draft followed."),
    "note": Column(TEXT, "The image's note."),
    "reason": Column(TEXT, "The excluded image's note. Anonymous exports leave it out."),
    "patient": Column(TEXT, "From the patient table or from DICOM."),
    "split": Column(CHOICE, "Its part in fine-tuning.", values=("training", "held out")),
    "calibration": Column(CHOICE, "Where the scale came from.", values=("ruler", "dicom")),
    "mm_across": Column(NUMBER, "The width of a pixel.", "mm"),
    "mm_down": Column(NUMBER, "The height of a pixel.", "mm"),
    "width": Column(NUMBER, "Of the image, as it is shown.", "pixels"),
    "height": Column(NUMBER, "Of the image, as it is shown.", "pixels"),
    "lesions": Column(NUMBER, "How many lesions are outlined."),
    "readings": Column(NUMBER, "How many finished readings are kept apart for the image."),
    "reader": Column(TEXT, "Whose reading it is."),
    "blinded": Column(
        CHOICE, "Read in LesionLab before the reader had seen others' work.", values=(YES, NO)
    ),
    "dice_with_final": Column(NUMBER, "The Dice between the reading and the final answer."),
    "resolution": Column(TEXT, "Where the final outline came from, if there were several."),
    "lesion": Column(NUMBER, "The lesion's number, as shown on its image. It lasts through edits."),
    "lesion_id": Column(TEXT, "The image and that number, which together tell it from all others."),
    "video": Column(TEXT, "The video that the image is a frame of, or its neutral name."),
    "frame": Column(NUMBER, "That frame's number, from 0."),
    "track_id": Column(TEXT, "The video and the lesion's number, which is the same in each frame."),
    "label": Column(TEXT, "The lesion's label."),
    "area_px": Column(NUMBER, "The outlined area.", "pixels"),
    "area_mm2": Column(NUMBER, "The outlined area. Empty without a scale.", "square mm"),
    **_lengths("longest_diameter", "The longest distance across the outline (maximum Feret)"),
    **_lengths("perpendicular_diameter", "The width at right angles to the longest diameter"),
    **_lengths("perimeter", "The outer outline's length, by scikit-image's perimeter_crofton"),
    "circularity": Column(NUMBER, "4 x pi x area / perimeter squared, which is 1 for a circle."),
    "centre_x": Column(NUMBER, "Its centroid, from the image's left edge.", "pixels"),
    "centre_y": Column(NUMBER, "Its centroid, from the image's top edge.", "pixels"),
    "left": Column(NUMBER, "Its bounding box's first column, from 0.", "pixels"),
    "top": Column(NUMBER, "Its bounding box's first row, from 0.", "pixels"),
    "right": Column(NUMBER, "The first column to the right of its bounding box.", "pixels"),
    "bottom": Column(NUMBER, "The first row below its bounding box.", "pixels"),
}


class FieldColumns:
    """A column for each field. One that is named like a fixed column begins with `field_`."""

    def __init__(self, fields: Sequence[Field]) -> None:
        names = ((column_name(each.title), each) for each in fields)
        self.fields = {
            FIELD_PREFIX + name if name in COLUMNS else name: each for name, each in names
        }

    def cells(self, values: Values) -> dict[str, object]:
        given = ((name, values[each.id]) for name, each in self.fields.items() if each.id in values)
        return {name: as_text(value) if isinstance(value, bool) else value for name, value in given}

    def dictionary(self, tables: Mapping[str, Sequence[str]]) -> Iterator[dict[str, object]]:
        known = COLUMNS | {name: _column_of(each) for name, each in self.fields.items()}
        for table, names in tables.items():
            for name in names:
                column = known[name]
                own = {"values": " | ".join(column.values), "required": as_text(column.required)}
                yield {"table": table, "column": name} | column._asdict() | own


def _column_of(field: Field) -> Column:
    kind = CHOICE if field.type == FieldType.YES_NO else field.type
    meaning = f"{field.name} of the {field.scope}, as a person gave it. Empty if nobody did."
    return Column(kind, meaning, field.unit, list(map(as_text, field.options)), field.required)
