"""`results.csv`, `lesions.csv` and `appearances.csv`, made from the journal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from lesionlab.core.batch.appearances import APPEARANCE_COLUMNS, appearances
from lesionlab.core.batch.journal import Journal, Record, total_size
from lesionlab.core.io.tables import write_table, writing_table
from lesionlab.core.masks import measurements

TABLES = ("results.csv", "lesions.csv", "appearances.csv")
RESULT_COLUMNS = (
    "image",
    "mask",
    "status",
    "message",
    "confidence",
    "model",
    "frame",
    "lesions",
    "area_px",
    "lesion_probability",
)
LESION_COLUMNS = ("image", "frame", *(name for name in measurements.COLUMNS if name != "label"))


def write_tables(
    output: Path, names: Sequence[str], is_current: Callable[[Record], bool]
) -> int | None:
    """Returns how many rows failed. While another worker has images to do, writes nothing."""
    while True:
        size, failures = total_size(output), 0
        with closing(Journal(output)) as journal:
            if not all(each and is_current(each) for each in _records(journal, names)):
                return None
            with (
                writing_table(output / "results.csv", RESULT_COLUMNS, "utf-8") as write_result,
                writing_table(output / "lesions.csv", LESION_COLUMNS, "utf-8") as write_lesion,
            ):
                for record in filter(None, _records(journal, names)):
                    write_result(_result_row(record))
                    failures += not record.is_ok
                    for lesion in record.lesions:
                        write_lesion({"image": record.image, "frame": record.frame, **lesion})
            _write_appearances(output / "appearances.csv", journal, names)
        # Otherwise another worker's newer table may just have been replaced.
        if total_size(output) == size:
            return failures


def _write_appearances(path: Path, journal: Journal, names: Sequence[str]) -> None:
    clips = [name for name in names if journal.get((name, 0))]
    if clips or path.exists():
        rows = (
            {"image": name, "lesion": lesion, **each.as_row()}
            for name in clips
            for lesion, each in enumerate(appearances(filter(None, _records(journal, [name]))), 1)
        )
        write_table(path, APPEARANCE_COLUMNS, rows, "utf-8")


def _records(journal: Journal, names: Sequence[str]) -> Iterator[Record | None]:
    for name in names:
        whole, first = journal.get((name, None)), journal.get((name, 0))
        if first and first.frames and not (whole and whole.written_ns > first.written_ns):
            yield from (journal.get((name, index)) for index in range(first.frames))
        else:
            yield whole


def _result_row(record: Record) -> dict[str, object]:
    row: dict[str, object] = {"image": record.image, "frame": record.frame, "model": record.model}
    if not record.is_ok:
        return row | {"status": "failed", "message": record.message}
    area = sum(int(str(lesion["area_px"])) for lesion in record.lesions)
    row |= {"mask": record.mask, "status": "ok", "confidence": record.confidence}
    row["lesion_probability"] = record.lesion_probability
    return row | {"lesions": len(record.lesions), "area_px": area}
