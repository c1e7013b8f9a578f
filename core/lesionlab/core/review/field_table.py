"""Fills fields from a table, such as the pathology list that comes weeks after the review."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import (
    FIELD_PREFIX,
    Field,
    FieldType,
    Scope,
    Value,
    Values,
    as_text,
    field_named,
)
from lesionlab.core.io.images import SIZE_ONLY
from lesionlab.core.io.tables import read_rows, unguarded
from lesionlab.core.review.working_image import WorkingImage
from lesionlab.core.study import image_tables, upkeep
from lesionlab.core.study.errors import StorageError
from lesionlab.core.study.image_tables import IMAGE_HEADINGS, NO_VALUE, first_column
from lesionlab.core.study.study import Study

LESION_HEADINGS = ("lesion", "lesionnumber", "lesionno", "polyp", "polypnumber", "polypno")

# By the lesion's number as the table gives it; that is empty for the image's own fields.
Answers = dict[tuple[str, Field], Value]


class Filled(NamedTuple):
    lines: list[str]  # for the user
    problems: list[str]


def fill_from_table(
    study: Study, table: Path, advance: Callable[[int, int], None], *, replaces: bool
) -> Filled:
    """A value that is there already stays, unless the table `replaces` it."""
    study.sync()
    listed, problems, ignored = _read(table, study.settings.fields)
    row_of, unpaired = image_tables.images_named(study, listed, study.every_name())
    problems += unpaired
    upkeep.back_up(study, "before a table of fields")
    filling = _Filling(study, replaces)
    own: dict[str, tuple[Values, Values]] = {}
    for done, (name, row) in enumerate(row_of.items(), 1):
        answers = listed[row]
        try:
            filling.lesions(name, {k: v for k, v in answers.items() if k[1].scope == Scope.LESION})
        except StorageError:
            raise
        except LesionLabError as error:
            filling.problems.append(f"{name}: {error}")
        before = study.record(name).fields
        new = {
            field.id: value
            for (_, field), value in answers.items()
            if field.scope == Scope.IMAGE and filling.takes(name, field, before, value)
        }
        if new:
            own[name] = before, {**before, **new}
            filling.count += len(new)
        advance(done, len(row_of))
    study.set_values(own)
    problems += filling.problems
    lines = [f"Filled {filling.count} values. The table names {len(row_of)} of the images."]
    if filling.kept:
        lines.append(f"{filling.kept} values in the study differ from the table's, and are kept.")
    if ignored:
        lines.append(f"These columns are no fields of the study: {', '.join(ignored)}.")
    return Filled([*lines, *image_tables.not_used(problems)], problems)


class _Filling:
    def __init__(self, study: Study, replaces: bool) -> None:
        self._study, self._replaces = study, replaces
        self.count = self.kept = 0
        self.problems: list[str] = []

    def takes(self, name: str, field: Field, values: Values, value: Value) -> bool:
        earlier = values.get(field.id)
        if earlier not in (None, value) and not self._replaces:
            self.kept += 1
            self.problems.append(
                f"{name}: {field.name} is {as_text(earlier)}, not {as_text(value)}."
            )
            return False
        return earlier != value

    def lesions(self, name: str, answers: Answers) -> None:
        if not answers:
            return
        if self._study.record(name).mask_id is None:
            raise LesionLabError("Nobody has outlined or accepted its lesions yet.")
        source = self._study.read_source(name, SIZE_ONLY)
        image = WorkingImage.of(source, self._study.stored(source))
        document, count = image.document, 0
        for (number, field), value in answers.items():
            found = [each for each in document.lesions if number in ("", str(each.number))]
            if len(found) != 1:
                why = f"It has no lesion {number}." if number else f"It has {len(found)} lesions."
                advice = " Give their numbers in a column called lesion." if found else ""
                if (problem := f"{name}: {why}{advice}") not in self.problems[-1:]:
                    self.problems.append(problem)
            elif self.takes(name, field, found[0].fields, value):
                count += document.set_value(field, value, found[0].number)
        if count:
            self._study.save(replace(image.snapshot(), keeps_credit=True), refuse_conflict=True)
            self.count += count


def _read(table: Path, fields: Sequence[Field]) -> tuple[dict[str, Answers], list[str], list[str]]:
    """Each listed image's answers, the cells that cannot be read, and the other columns."""
    rows = read_rows(table)
    start, image_column, columns = _find_heading(table, rows, fields)
    heading = rows[start]
    lesion_column = [each for each in first_column(heading, LESION_HEADINGS) if each not in columns]
    listed: dict[str, Answers] = {}
    problems = []
    for row in (each for each in rows[start + 1 :] if each != heading):
        cells = [*map(unguarded, row), *[""] * len(heading)]
        name = cells[image_column].replace("\\", "/")
        if not name or any(cells[len(heading) :]):
            why = "has more cells than the heading" if name else "names no image"
            problems.append(f"The row {', '.join(row)} {why}.")
            continue
        number = "".join(cells[each].removesuffix(".0").lstrip("0") for each in lesion_column)
        for column, field in columns.items():
            try:
                value = _value(field, cells[column])
            except LesionLabError as error:
                problems.append(f"{name}: {error}")
                continue
            key = number if field.scope == Scope.LESION else "", field
            if value is not None and listed.setdefault(name, {}).setdefault(key, value) != value:
                raise LesionLabError(
                    f"{table} gives {name} two different values of {field.name}. If they are of "
                    "two lesions, give their numbers in a column called lesion."
                )
    used = {image_column, *lesion_column, *columns}
    return listed, problems, [e for place, e in enumerate(heading) if e and place not in used]


def _value(field: Field, cell: str) -> Value | None:
    is_meant = field.type == FieldType.TEXT or cell.casefold() in map(str.casefold, field.choices)
    if not cell or (cell.casefold() in NO_VALUE and not is_meant):
        return None
    return field.parse(cell)


def _find_heading(
    table: Path, rows: list[list[str]], fields: Sequence[Field]
) -> tuple[int, int, dict[int, Field]]:
    if not fields:
        raise LesionLabError("The study has no fields yet. Add some first.")
    for number, row in enumerate(rows):
        for image in first_column(row, IMAGE_HEADINGS):
            named = ((place, field_named(fields, cell)) for place, cell in enumerate(row))
            if columns := {place: field for place, field in named if field and place != image}:
                # In our own tables, `patient` is not the field Patient, which is `field_patient`.
                marked = {f for place, f in columns.items() if row[place].startswith(FIELD_PREFIX)}
                own = (
                    e
                    for e in columns.items()
                    if e[1] not in marked or row[e[0]].startswith(FIELD_PREFIX)
                )
                return number, image, dict(own)
    names = ", ".join(each.name for each in fields)
    raise LesionLabError(f"{table} needs a row of headings with image and any of: {names}.")
