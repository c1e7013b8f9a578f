"""CSV files: written so that a spreadsheet runs nothing, and read as spreadsheets save them."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import replacing

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
Row = Mapping[str, object]


RowWriter = Callable[[Row], object]


@contextmanager
def writing_table(path: Path, columns: Sequence[str], encoding: str) -> Iterator[RowWriter]:
    """Excel needs `utf-8-sig` to show accents; scripts expect plain `utf-8`."""
    with (
        replacing(path) as staged,
        staged.open("w", encoding=encoding, errors="backslashreplace", newline="") as stream,
    ):
        writer = csv.writer(stream)
        writer.writerow(columns)
        yield lambda row: writer.writerow(_cell(row.get(column)) for column in columns)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Row], encoding: str) -> None:
    with writing_table(path, columns, encoding) as write:
        for row in rows:
            write(row)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4) if abs(value) >= 100 else float(f"{value:.6g}")
    if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS):
        return "'" + value
    return value


def unguarded(cell: str) -> str:
    """Without the apostrophe that our own tables put before what looks like a formula."""
    return cell[1:] if cell.startswith(tuple(f"'{each}" for each in FORMULA_STARTS)) else cell


def read_rows(path: Path) -> list[list[str]]:
    """The non-empty rows of a comma, semicolon or tab separated file, with cells trimmed."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        readings = [
            list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True))
            for mark in ",;\t"
        ]
    except (OSError, UnicodeError, csv.Error) as error:
        raise LesionLabError(f"{path} cannot be read. Save it as CSV UTF-8. ({error})") from error
    rows = max(readings, key=lambda rows: sum(len(row) > 1 for row in rows))
    return [cells for row in rows if any(cells := list(map(_trimmed, row)))]


def _trimmed(cell: str) -> str:
    """Two cells that look the same are the same."""
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\0", "").strip()
