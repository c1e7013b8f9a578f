"""One page of overlays, under the facts that a methods section needs."""

import shutil
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.metadata import version

from lesionlab.core import pages
from lesionlab.core.exchange.parcel import Parcel
from lesionlab.core.outlines import lesions_of
from lesionlab.core.overlay import overlaid
from lesionlab.core.review import State
from lesionlab.core.study.records import Entry

FILE = "report.html"
PICTURE_SIDE = 320


def write(parcel: Parcel) -> None:
    entries, labels = [], []
    # The facts come first but are known last, and the pictures are too many to hold.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=parcel.folder) as pictures:
        for item in parcel.items:
            entries.append(item.entry)
            labels += [parcel.labels[lesion.label] for lesion in lesions_of(item.mask)]
            overlay = overlaid(item.picture.pixels, item.mask, PICTURE_SIDE)
            pictures.write(pages.figure(overlay, f"{item.entry.name} ({item.entry.state})"))
        pictures.seek(0)
        with parcel.place(FILE).open("w", encoding="utf-8") as page:
            page.write(pages.page_start("Lesion masks") + pages.table(_facts(entries, labels)))
            shutil.copyfileobj(pictures, page)
            page.write(pages.page_end())


def _facts(entries: Sequence[Entry], labels: list[str]) -> list[tuple[str, object]]:
    corrected = [e.changed for e in entries if e.state == State.CORRECTED and e.changed is not None]
    seconds = [entry.seconds_spent for entry in entries if entry.seconds_spent]
    facts: dict[str, object] = {
        "Software": f"LesionLab {version('lesionlab')}",
        "Images": len(entries),
        "Review states": _counted(entry.state for entry in entries),
        "Origin of the masks": _counted(entry.origin for entry in entries),
        "Models that drew the drafts": _counted(entry.model_name for entry in entries),
        "Reviewers": _counted(entry.reviewer for entry in entries),
        "Lesions": _counted(labels),
        "Known patients": len({entry.patient for entry in entries if entry.patient}),
        "Images with a scale": _counted(entry.calibration for entry in entries),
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
