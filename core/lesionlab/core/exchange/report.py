"""One page on how the reference standard was made, with plots, and every overlay."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from lesionlab.core.agreement.summary import StudyAgreement
from lesionlab.core.exchange.contracts import ExportContext
from lesionlab.core.exchange.methods import Methods
from lesionlab.core.exchange.reader_study import ReaderStudy
from lesionlab.core.io import html, plots
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.plurals import counted
from lesionlab.core.study.records import ImageRecord

FILE = "report.html"
PICTURE_SIDE = 320
DICE_EDGES = np.linspace(0, 1, 21).tolist()
LIMITS_OF_AGREEMENT = 1.96
READER_HEADINGS = ("Name", "Stated experience", "Readings", "Drafts changed", "Median seconds")
CHECK = "Check this paragraph before you paste it, and fill in anything in square brackets."
HOW_MEASURED = (
    "Dice and distances are means over the images in which both readers drew. Fields, labels and "
    "sizes are compared on the lesions that they both outlined. Intervals come from resampling "
    "patients, and need at least five. Kappa is not defined where everyone always gave one answer."
)


def write(context: ExportContext) -> None:
    records, labels = [], []
    # The facts come first but are known last, and the pictures are too many to hold.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=context.folder) as pictures:
        for item in context.items:
            records.append(item.record)
            labels += [context.labels[lesion.label] for lesion in item.lesions]
            overlay = overlaid(
                item.picture.pixels, item.mask, PICTURE_SIDE, colours=context.colours
            )
            pictures.write(html.figure(overlay, f"{item.record.name} ({item.record.state})"))
        pictures.seek(0)
        readers = context.read_readers()
        with context.place(FILE).open("w", encoding="utf-8") as page:
            page.write(html.page_start("Lesion masks"))
            page.writelines(_sections(Methods(context, records, labels, readers), readers))
            page.write(html.element("h3", "The masks"))
            shutil.copyfileobj(pictures, page)
            page.write(html.page_end())


def agreement_tables(agreement: StudyAgreement) -> Iterator[str]:
    for heading, section in agreement.sections():
        yield html.element("h4", heading)
        yield html.headed_table(("What", "Statistic", "Value", "Cases"), section.rows())
    yield html.element("p", HOW_MEASURED)
    if agreement.failures:
        count = len(agreement.failures)
        yield html.element("p", f"{counted(count, 'image', 'are')} left out for unreadable masks.")


def _sections(methods: Methods, readers: ReaderStudy | None) -> Iterator[str]:
    yield html.element("h3", "Methods") + html.element("blockquote", methods.paragraph())
    yield html.element("p", CHECK)
    yield html.element("h3", "The reference standard") + html.table(methods.facts())
    yield html.element("h3", "Readers") + html.headed_table(READER_HEADINGS, methods.reader_rows())
    if readers and readers.agreement.overall.images:
        yield html.element("h3", "Agreement")
        yield from agreement_tables(readers.agreement)
        yield from _agreement_plots(readers)
    yield from _time_plot(methods.readings)


def _agreement_plots(readers: ReaderStudy) -> Iterator[str]:
    drawn = (image.overlaps.values() for image in readers.images if image.overlaps)
    if dices := [float(np.mean([each.dice for each in pairs])) for pairs in drawn]:
        yield plots.histogram(dices, DICE_EDGES, "Dice between readers, where both drew", "Dice")
    diameters = defaultdict(list)
    for lesion in (each for image in readers.images for each in image.lesions):
        for two in combinations(sorted(lesion), 2):
            diameters[two].append([lesion[each].size.longest_diameter_px for each in two])
    for (first, second), both in sorted(diameters.items()):
        if len(both) > 2:
            points = [((a + b) / 2, a - b) for a, b in both]
            differences = np.array(points)[:, 1]
            bias, limit = differences.mean(), LIMITS_OF_AGREEMENT * differences.std(ddof=1)
            yield plots.scatter(
                {"": points},
                f"Longest diameter, {first} less {second} (Bland-Altman): bias {bias:.1f} px, "
                f"limits of agreement {bias - limit:.1f} to {bias + limit:.1f}",
                "Mean of the two (px)",
                "Difference (px)",
                (bias - limit, bias, bias + limit),
            )


def _time_plot(readings: Sequence[tuple[str, ImageRecord]]) -> Iterator[str]:
    series: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for reader, record in sorted(readings, key=lambda each: (each[0], each[1].saved_at or "")):
        if record.seconds_spent:
            series[reader].append((len(series[reader]) + 1, record.seconds_spent))
    if series:
        # An anonymous export has no dates to order them by.
        order = "reading" if all(each.saved_at for _, each in readings) else "the list"
        yield html.element("h3", "Time")
        yield plots.scatter(
            series, "Time spent on each image", f"Images, in order of {order}", "Seconds"
        )
