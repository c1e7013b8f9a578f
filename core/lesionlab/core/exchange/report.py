"""One page of overlays, under the facts that a methods section needs."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence

from lesionlab.core.exchange.contracts import ExportContext
from lesionlab.core.io import html
from lesionlab.core.masks.outlines import lesions_of
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.states import State
from lesionlab.core.study.records import ImageRecord

FILE = "report.html"
PICTURE_SIDE = 320


def write(context: ExportContext) -> None:
    records, labels = [], []
    # The facts come first but are known last, and the pictures are too many to hold.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=context.folder) as pictures:
        for item in context.items:
            records.append(item.record)
            labels += [context.labels[lesion.label] for lesion in lesions_of(item.mask)]
            overlay = overlaid(item.picture.pixels, item.mask, PICTURE_SIDE)
            pictures.write(html.figure(overlay, f"{item.record.name} ({item.record.state})"))
        pictures.seek(0)
        with context.place(FILE).open("w", encoding="utf-8") as page:
            page.write(html.page_start("Lesion masks") + html.table(_facts(records, labels)))
            shutil.copyfileobj(pictures, page)
            page.write(html.page_end())


def _facts(records: Sequence[ImageRecord], labels: list[str]) -> list[tuple[str, object]]:
    import statistics  # both are slow to import, and every export imports this module
    from importlib.metadata import version

    corrected = [e.changed for e in records if e.state == State.CORRECTED and e.changed is not None]
    seconds = [record.seconds_spent for record in records if record.seconds_spent]
    facts: dict[str, object] = {
        "Software": f"LesionLab {version('lesionlab')}",
        "Images": len(records),
        "Review states": _counted(record.state for record in records),
        "Origin of the masks": _counted(record.origin for record in records),
        "Models that drew the drafts": _counted(record.model_name for record in records),
        "Drafts that followed earlier decisions": sum(bool(e.learned_from) for e in records),
        "Reviewers": _counted(record.reviewer for record in records),
        "Lesions": _counted(labels),
        "Known patients": len({record.patient for record in records if record.patient}),
        "Images with a scale": _counted(record.calibration for record in records),
    }
    if corrected:
        facts["Median Dice of corrected masks with their drafts"] = (
            f"{1 - statistics.median(corrected):.3f}"
        )
    if seconds:
        facts["Median seconds spent on an image"] = f"{statistics.median(seconds):.1f}"
    return list(facts.items())


def _counted(values: Iterable[str | None]) -> str:
    counts = Counter(filter(None, values)).most_common()
    return ", ".join(f"{value} ({count})" for value, count in counts) or "none"
