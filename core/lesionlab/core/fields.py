"""Clinical fields: what a study asks about each lesion or image. Only people fill them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum

import msgspec

from lesionlab.core.errors import LesionLabError

Value = str | float | bool
Values = Mapping[str, Value]  # by the field's id

MAX_FIELDS, MAX_CHOICES, MAX_NAME, MAX_TEXT = 60, 200, 80, 2000
FIELD_PREFIX = "field_"  # for a column that would be named like one of the tables' own
YES, NO = "yes", "no"
TRUTHS = dict.fromkeys([YES, "y", "true", "1"], True) | dict.fromkeys(
    [NO, "n", "false", "0"], False
)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Scope(StrEnum):
    LESION = "lesion"
    IMAGE = "image"


class FieldType(StrEnum):
    CHOICE = "choice"
    NUMBER = "number"
    YES_NO = "yes or no"
    TEXT = "text"


class Field(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    scope: Scope
    type: FieldType
    choices: tuple[str, ...] = ()
    unit: str = ""
    required: bool = False
    id: str = ""  # given by the study; it outlasts renaming
    place: int = 0

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def options(self) -> tuple[Value, ...]:
        """All that can be chosen. Empty for what is typed."""
        return (True, False) if self.type == FieldType.YES_NO else self.choices

    def parse(self, text: str) -> Value:
        """From what a person has typed, or a table holds."""
        text = " ".join(text.split())
        if self.type == FieldType.TEXT:
            if len(text) > MAX_TEXT:
                raise LesionLabError(f"{self.name} holds at most {MAX_TEXT} characters.")
            return text
        if self.type == FieldType.NUMBER:
            return self._number(text)
        if self.type == FieldType.YES_NO:
            if text.casefold() not in TRUTHS:
                raise LesionLabError(f"{self.name} is yes or no, not '{text}'.")
            return TRUTHS[text.casefold()]
        return self._choice(text)

    def _number(self, text: str) -> float:
        digits = _folded(text).removesuffix(_folded(self.unit)).strip()
        if THOUSANDS_OR_DECIMALS.fullmatch(digits):
            raise LesionLabError(f"{self.name}: the comma in '{text}' can be read in two ways.")
        if NUMBER.fullmatch(digits) and math.isfinite(number := float(digits.replace(",", "."))):
            return number
        unit = f" in {self.unit}" if self.unit else ""
        raise LesionLabError(f"{self.name} is a number{unit}, not '{text}'.")

    def _choice(self, text: str) -> str:
        """People leave out what all choices begin with: `Is` for `0-Is`, `2` for `Type 2`."""
        wanted = _folded(text).replace(" ", "")
        same = [each for each in self.choices if _folded(each).replace(" ", "") == wanted]
        parts = [re.split("[- ]", _folded(each), maxsplit=1) for each in self.choices]
        if not same and len({each[0] for each in parts}) == 1:
            pairs = zip(self.choices, parts, strict=True)
            same = [choice for choice, part in pairs if part[-1].replace(" ", "") == wanted]
        if not same:
            raise LesionLabError(f"'{text}' is none of the choices of {self.name}.")
        return same[0]


def _folded(text: str) -> str:
    """Chinese and Japanese keyboards type wide letters and digits."""
    return unicodedata.normalize("NFKC", text).casefold()


def as_text(value: Value | None) -> str:
    if isinstance(value, bool):
        return YES if value else NO
    if isinstance(value, float):
        return f"{value:.15g}"
    return value or ""


def with_value(values: Values, field_id: str, value: Value | None) -> Values:
    rest = {key: each for key, each in values.items() if key != field_id}
    return rest if value is None or value == "" else rest | {field_id: value}


def of_scope(fields: Iterable[Field], scope: Scope) -> list[Field]:
    return [each for each in fields if each.scope == scope]


def lacking(fields: Iterable[Field], scope: Scope, values: Values) -> list[Field]:
    return [each for each in of_scope(fields, scope) if each.required and each.id not in values]


def by_name(fields: Iterable[Field], values: Values) -> dict[str, Value]:
    return {each.name: values[each.id] for each in fields if each.id in values}


def summary(fields: Iterable[Field], values: Values) -> str:
    filled = (each for each in fields if each.id in values)
    return ", ".join(f"{e.name}: {as_text(values[e.id])} {e.unit}".strip() for e in filled)


def field_named(fields: Iterable[Field], name: str) -> Field | None:
    """By its name, with or without its unit, however that is spaced and capitalised."""
    wanted = column_name(name).removeprefix(FIELD_PREFIX)
    names = ((each, map(column_name, (each.name, each.title))) for each in fields)
    return next((each for each, own in names if wanted in own), None)


def column_name(title: str) -> str:
    """As statistics programs like it."""
    return re.sub(r"[\W_]+", "_", title.casefold()).strip("_")


def check(fields: Sequence[Field]) -> None:
    if len(fields) > MAX_FIELDS:
        raise LesionLabError(f"A study can have at most {MAX_FIELDS} fields.")
    for place, field in enumerate(fields):
        if not column_name(field.name) or len(field.name) > MAX_NAME:
            raise LesionLabError(f"Each field needs a name of up to {MAX_NAME} letters.")
        if any(field_named(fields[:place], name) for name in (field.name, field.title)):
            raise LesionLabError(f"There are two fields called {field.name}.")
        distinct = {_folded(each).replace(" ", "") for each in field.choices}
        if len(distinct) < len(field.choices):
            raise LesionLabError(f"{field.name} has the same choice twice.")
        if field.type == FieldType.CHOICE and not 2 <= len(distinct) <= MAX_CHOICES:
            raise LesionLabError(f"{field.name} needs from 2 to {MAX_CHOICES} choices.")


def _choice(name: str, scope: Scope, choices: str) -> Field:
    return Field(name, scope, FieldType.CHOICE, tuple(choices.split(", ")))


READY_SETS = {
    "colonoscopy": (
        _choice("Paris", Scope.LESION, "0-Ip, 0-Isp, 0-Is, 0-IIa, 0-IIb, 0-IIc, 0-IIa+IIc, 0-III"),
        _choice("NICE", Scope.LESION, "Type 1, Type 2, Type 3"),
        Field("Size", Scope.LESION, FieldType.NUMBER, unit="mm"),
        _choice(
            "Site",
            Scope.LESION,
            "caecum, ascending colon, hepatic flexure, transverse colon, splenic flexure, "
            "descending colon, sigmoid colon, rectum, terminal ileum",
        ),
        _choice(
            "Histology",
            Scope.LESION,
            "hyperplastic, sessile serrated lesion, traditional serrated adenoma, tubular adenoma, "
            "tubulovillous adenoma, villous adenoma, carcinoma, other, not retrieved",
        ),
        _choice("Light", Scope.IMAGE, "white light, NBI, BLI, LCI, i-scan, dye, other"),
    ),
    "dermoscopy": (
        _choice(
            "Body site",
            Scope.IMAGE,
            "head or neck, anterior torso, lateral torso, posterior torso, upper extremity, "
            "lower extremity, palms or soles, oral or genital",
        ),
        _choice(
            "Diagnosis",
            Scope.IMAGE,
            "nevus, melanoma, basal cell carcinoma, squamous cell carcinoma, actinic keratosis, "
            "benign keratosis, dermatofibroma, vascular lesion, other",
        ),
        _choice(
            "Confirmed by",
            Scope.IMAGE,
            "histopathology, follow-up, expert consensus, confocal microscopy, not confirmed",
        ),
    ),
}


def with_ready_set(fields: Sequence[Field], name: str) -> list[Field]:
    """Fields that are there already stay as they are."""
    if name.casefold() not in READY_SETS:
        raise LesionLabError(f"There is no set '{name}'. Choose from: {', '.join(READY_SETS)}.")
    new = (each for each in READY_SETS[name.casefold()] if not field_named(fields, each.name))
    return [*fields, *new]
