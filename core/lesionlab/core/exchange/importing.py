"""Brings other tools' masks into a study. What does not pair is listed with its cause."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.editing.document import Document
from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import LISTED
from lesionlab.core.exchange.drawing import UNNAMED, ImportTarget
from lesionlab.core.exchange.matching import Match, check_drawn_on, match
from lesionlab.core.exchange.sources import open_source, plain_errors
from lesionlab.core.io.background import is_no_lesion
from lesionlab.core.io.flat_colours import BLACK, MAX_CLASSES, WHITE
from lesionlab.core.io.images import SIZE_ONLY
from lesionlab.core.io.masks import relabelled
from lesionlab.core.io.perceptual_hash import DECODE_SIDE
from lesionlab.core.io.volumes import VOLUME
from lesionlab.core.masks.arrays import Mask, Pixels
from lesionlab.core.masks.objects import Findings
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.plurals import counted
from lesionlab.core.states import Origin, Progress, Status
from lesionlab.core.study import upkeep
from lesionlab.core.study.errors import StorageError
from lesionlab.core.study.masks import Saving
from lesionlab.core.study.records import Annotation, ImageRecord, SourceImage
from lesionlab.core.study.study import Study
from lesionlab.core.study.viewing import WRITE_BATCH
from lesionlab.core.system.parallel import map_in_order

KEPT = "Its image has been worked on, so that work is kept."
BACKGROUNDS = {"black": BLACK, "white": WHITE}
BATCH_PIXELS = 10_000_000
SAMPLES, SAMPLE_SIDE = 6, 320
SAMPLE_OPACITY = 0.3  # an inverted mask has the same outline, so the inside must show

Advance = Callable[[int, int], None]


@dataclass(frozen=True)
class ImportOptions:
    source: Path
    accepted: bool = False
    replace: bool = False
    unannotated_as_empty: bool = False
    background: str | None = None  # of mask pictures
    reader: str | None = None  # whose finished readings the masks are

    @property
    def are_reviewed(self) -> bool:
        return self.accepted or self.reader is not None


@dataclass(frozen=True)
class Imported:
    count: int
    problems: dict[str, str]  # by mask
    lines: list[str]  # for the user


@dataclass(frozen=True)
class Preview:
    count: int
    lines: list[str]
    samples: dict[str, Pixels]  # by image


class _Drawn(NamedTuple):
    match: Match
    source: SourceImage
    mask: Mask
    labels: dict[str, int]  # the mask's values, which are not yet the study's
    findings: Findings


def import_masks(study: Study, options: ImportOptions, advance: Advance) -> Imported:
    warnings = study.sync()
    label_named = cache(lambda name: 1 if name == UNNAMED else study.settings.label_named(name))
    with _reading(study, options) as reading:
        upkeep.back_up(study, "before an import")

        def labelled() -> Iterator[_Drawn]:
            """On one thread, so that labels come in the same order every time."""
            for drawn in reading.drawn(advance):
                with reading.about(drawn.match):
                    values = {name: label_named(name) for name in (*reading.labels, *drawn.labels)}
                    table = {own: values[name] for name, own in drawn.labels.items()}
                    is_same = all(own == value for own, value in table.items())
                    yield drawn if is_same else _relabelled(drawn, table)

        def prepare(drawn: _Drawn) -> Saving:
            document = Document(drawn.mask, Status(origin=Origin.IMPORTED), None)
            if options.are_reviewed:
                (document.accept if drawn.mask.any() else document.mark_no_lesion)()
            return study.prepare(
                Annotation(drawn.source, document.status, drawn.mask, findings=drawn.findings)
            )

        mask_of = {each.image: each.name for each in reading.matches}
        for batch in _in_batches(map_in_order(prepare, labelled())):
            # A colleague may have been there just now.
            for image in study.save_over(batch, lambda record: _is_kept(record, options)):
                reading.problems[mask_of[image]] = KEPT
    state = "accepted" if options.are_reviewed else "unreviewed"
    if options.reader or study.is_blinded:
        state += f" readings by {study.author}"
    masks = counted(reading.count, "mask")
    lines = [f"Imported {masks}, as {state}.", *reading.lines(), *warnings]
    return Imported(reading.count, reading.problems, lines)


def preview(study: Study, options: ImportOptions, advance: Advance) -> Preview:
    """All that an import would do, with nothing saved."""
    study.sync()
    samples: dict[str, Pixels] = {}
    values = {name.casefold(): value for value, name in study.settings.labels.names.items()}
    with _reading(study, options) as reading:
        stride = max(1, len(reading.matches) // SAMPLES)
        for number, drawn in enumerate(reading.drawn(advance)):
            table = {
                own: 1 if name == UNNAMED else values.setdefault(name.casefold(), len(values) + 1)
                for name, own in drawn.labels.items()
            }
            if drawn.mask.any() and len(samples) < min(SAMPLES, number // stride + 1):
                pixels = study.read_source(drawn.match.image, SAMPLE_SIDE).picture.pixels
                mask = relabelled(drawn.mask, {own: min(v, 255) for own, v in table.items()})
                samples[drawn.match.image] = overlaid(pixels, mask, SAMPLE_SIDE, SAMPLE_OPACITY)
    lines = [f"{counted(reading.count, 'mask')} would be imported.", *reading.lines()]
    return Preview(reading.count, lines, samples)


class _Reading:
    """One pass over a source's masks, with the counts."""

    def __init__(
        self, study: Study, options: ImportOptions, matches: list[Match], problems: dict[str, str]
    ) -> None:
        self._study, self._options = study, options
        self.matches, self.problems = matches, problems
        self.labels: list[str] = []
        self.source_lines: list[str] = []
        self._unannotated = self._empty = 0
        self._notes: Counter[str] = Counter()
        self._images_with: Counter[str] = Counter()

    @property
    def count(self) -> int:
        return sum(each.name not in self.problems for each in self.matches) - self._unannotated

    @contextmanager
    def about(self, paired: Match) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except LesionLabError as error:
            self.problems[paired.name] = str(error)

    def drawn(self, advance: Advance) -> Iterator[_Drawn]:
        results = zip(self.matches, map_in_order(self._draw, self.matches), strict=True)
        for done, (paired, result) in enumerate(results, 1):
            advance(done, len(self.matches))
            if result is None:
                continue
            source, target = result
            mask, findings = target.finished(), target.findings(self._study.settings.fields)
            is_empty = not mask.any()
            if is_empty and target.may_be_unannotated and not self._options.unannotated_as_empty:
                self._unannotated += 1
            elif _is_kept(self._study.record(paired.image), self._options):
                self.problems[paired.name] = KEPT
            else:
                self._empty += is_empty
                self._notes += target.notes
                self._images_with.update([] if is_empty else list(target.labels))
                yield _Drawn(paired, source, mask, {} if is_empty else target.labels, findings)

    def lines(self) -> list[str]:
        lines = [f"{self._empty} of them are empty: no lesion."] if self._empty else []
        if self._images_with.keys() - {UNNAMED}:
            first = self._study.settings.labels.names[1]
            counts = (f"{name or first} ({count})" for name, count in self._images_with.items())
            lines.append(f"Labels, with their numbers of images: {', '.join(counts)}.")
        lines += [f"{count} {what}." for what, count in self._notes.items()]
        if self._unannotated:
            lines.append(
                f"{counted(self._unannotated, 'image', 'are')} listed with no outline, and "
                "left alone. If that means no lesion, say so (--unannotated-as-empty) and import "
                "again."
            )
        if unmasked := len(self._study.every_name()) - len(self.matches):
            lines.append(f"{counted(unmasked, 'image', 'have')} no mask in this source.")
        lines += self.source_lines
        if len(self.problems) > 1:
            lines.append(f"{counted(len(self.problems), 'mask', 'are')} not imported.")
        return lines + [
            f"Not imported: {name.removesuffix(LISTED).removesuffix(VOLUME)}: {why}"
            for name, why in self.problems.items()
        ]

    def _draw(self, paired: Match) -> tuple[SourceImage, ImportTarget] | None:
        with self.about(paired):
            source = self._study.read_source(
                paired.image, DECODE_SIDE if paired.drawn_on else SIZE_ONLY
            )
            target = ImportTarget(source.picture)
            if paired.drawn_on:
                check_drawn_on(paired.drawn_on, source.picture)
            with plain_errors():
                paired.mask.draw(target)
            return source, target
        return None


@contextmanager
def _reading(study: Study, options: ImportOptions) -> Iterator[_Reading]:
    if options.background not in (None, *BACKGROUNDS):
        raise LesionLabError("The background must be black or white.")
    background = BACKGROUNDS.get(options.background or "")
    with open_source(options.source, study.every_name(), study.folder, background) as source:
        if not source.masks and not source.problems:
            raise LesionLabError(
                " ".join([f"There are no masks in {options.source}.", *source.lines])
            )
        matches, problems = match(study, source)
        reading = _Reading(study, options, matches, source.problems | problems)
        reading.source_lines = source.lines
        if len(source.labels) <= MAX_CLASSES:
            reading.labels = [e.strip() for e in source.labels if not is_no_lesion(e)]
        yield reading


def _relabelled(drawn: _Drawn, table: dict[int, int]) -> _Drawn:
    lesions = drawn.findings.lesions
    lesions = lesions and tuple(replace(each, label=table[each.label]) for each in lesions)
    findings = drawn.findings._replace(lesions=lesions)
    return drawn._replace(mask=relabelled(drawn.mask, table), findings=findings)


def _is_kept(record: ImageRecord, options: ImportOptions) -> bool:
    status = record.status
    is_worked_on = status.progress != Progress.UNTOUCHED or status.aside or record.conflicts
    return bool(is_worked_on) and not options.replace


def _in_batches(savings: Iterable[Saving]) -> Iterator[list[Saving]]:
    """Each write to the study takes a lock and waits for the disk."""
    batch, pixels = [], 0
    for saving in savings:
        batch.append(saving)
        pixels += saving.annotation.mask.size
        if pixels >= BATCH_PIXELS or len(batch) >= WRITE_BATCH:
            yield batch
            batch, pixels = [], 0
    yield batch
