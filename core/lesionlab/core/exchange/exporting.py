"""Exports a study: chooses the images, strips them as asked, and says what it left out."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange import delivery, privacy, splitting
from lesionlab.core.exchange.contracts import ExportContext, ExportedImage, ImageFile
from lesionlab.core.exchange.formats import FORMATS
from lesionlab.core.exchange.reader_study import ReaderStudy, read_readers
from lesionlab.core.fields import Field, FieldType
from lesionlab.core.io.atomic import scratch_folder
from lesionlab.core.io.background import is_no_lesion
from lesionlab.core.io.datasets import refuse_inside_dataset
from lesionlab.core.io.images import SIZE_ONLY, read_file
from lesionlab.core.io.masks import relabelled
from lesionlab.core.io.names import output_stems
from lesionlab.core.io.stills import plain_suffix, without_metadata
from lesionlab.core.plurals import counted
from lesionlab.core.states import State
from lesionlab.core.study.labels import DEFAULT_NAME
from lesionlab.core.study.neutral_ids import NeutralIds
from lesionlab.core.study.readings import exclusion_reason
from lesionlab.core.study.records import DICOM, ImageRecord
from lesionlab.core.study.study import Study
from lesionlab.core.system.parallel import map_in_order

Advance = Callable[[int, int], None]


@dataclass(frozen=True)
class ExportOptions:
    format: str
    output: Path
    unreviewed: bool = False
    with_images: bool = False
    anonymous: bool = False
    overwrite: bool = False
    reader: str | None = None  # whose readings go out, in place of the final answers

    @property
    def is_file(self) -> bool:
        main = FORMATS[self.format].file
        return bool(main) and self.output.suffix.lower() == Path(main or "").suffix

    @property
    def shows_pixels(self) -> bool:
        return FORMATS[self.format].shows_pixels or (self.with_images and self.format != "csv")

    def wants(self, record: ImageRecord) -> bool:
        has_mask = (
            record.origin is not None and not record.is_undecided and record.state != State.EXCLUDED
        )
        return record.is_reviewed or (self.unreviewed and has_mask)

    def fields(self, every: Sequence[Field]) -> list[Field]:
        """Those that may leave."""
        return [each for each in every if not (self.anonymous and each.type == FieldType.TEXT)]

    def risks(self, uncovered: int | None, fields: Sequence[Field]) -> list[str]:
        """`uncovered` is how many of its images have no black rectangle, if that is known."""
        has_text = any(each.type == FieldType.TEXT for each in fields)
        return privacy.what_can_identify(
            self.format,
            uncovered,
            anonymous=self.anonymous,
            shows_pixels=self.shows_pixels,
            has_text_fields=has_text and FORMATS[self.format].carries_fields,
        )


@dataclass(frozen=True)
class Exported:
    count: int
    lines: list[str]  # for the user
    failures: dict[str, str]


def export(study: Study, options: ExportOptions, advance: Advance) -> Exported:
    try:
        return _export(study, options, advance)
    finally:
        study.clip_files.close()


def _export(study: Study, options: ExportOptions, advance: Advance) -> Exported:
    _check(options)
    warnings = study.sync()
    records, written_as = study.records(study.every_name()), FORMATS[options.format]
    chosen = list(filter(options.wants, records))
    if not chosen:
        by = f" by {options.reader}" if options.reader else ""
        nothing = (
            f"None of the {len(records)} images is reviewed{by}, so there is nothing to export."
        )
        raise LesionLabError(" ".join([nothing, *_unsettled(records), *_unfinished_clips(study)]))
    images = _Images(study, options, records, chosen)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(options.output.parent) as scratch:
        # Under its own name, so that any path that fits here also fits where it is going.
        made = scratch / options.output.resolve().name
        made.mkdir()
        context = images.context(made, advance)
        if written_as.reserves_labels:
            context.rename_labels(lambda name: f"{name} lesion" if is_no_lesion(name) else name)
        written_as.write(context)
        others = 0
        if options.is_file:
            delivery.deliver_files(made, written_as.file or "", options.output, options.overwrite)
        else:
            others = delivery.deliver_folder(made, options.output)
    failures = images.failures | context.failures
    count = len(chosen) - len(failures)
    lines = [f"Exported {count:,} of {counted(len(records), 'image')} to {options.output}."]
    if options.reader:
        lines.append(f"They are the readings by {options.reader}, not the study's final answers.")
    lines += _left_out(study, records, options)
    if failures:
        lines.append(f"{counted(len(failures), 'image')} failed, as listed below.")
    risks = options.risks(len(images.uncovered - context.failures.keys()), context.fields)
    lines.append(f"What can still identify a patient: {' '.join(risks)}")
    lines += [*images.folds.lines, *warnings]
    if others:
        lines.append(
            f"{others} other files in that folder are no part of the export, and are kept."
        )
    if context.fields and not written_as.carries_fields and options.format != "report":
        lines.append("This format cannot hold the fields. Export the tables too.")
    lines += [f"Lost: {number} {what}." for what, number in context.losses.items()]
    lines += [f"{number} {what}." for what, number in context.notes.items()]
    if images.neutral:
        file = images.neutral.write_key()
        lines.append(f"The key to the neutral names stays with the study: {file}")
    lines += [f"Failed: {name}: {cause}" for name, cause in failures.items()]
    return Exported(count, lines, failures)


def count_uncovered(study: Study, options: ExportOptions, advance: Advance) -> int:
    """How many images would go out with no black rectangle on them."""
    chosen, count = list(filter(options.wants, study.records(study.every_name()))), 0
    if not study.settings.has_rectangles():
        return len(chosen)
    for done, record in enumerate(chosen, 1):
        with suppress(LesionLabError):  # the export will name the cause
            count += not study.settings.rectangles(*study.size_of(record))
        advance(done, len(chosen))
    return count


def _check(options: ExportOptions) -> None:
    if options.format not in FORMATS:
        raise LesionLabError(
            f"There is no format '{options.format}'. Choose from: {', '.join(FORMATS)}."
        )
    if options.is_file and options.with_images:
        raise LesionLabError("Images need a folder to go in. Give a folder as the output.")
    refuse_inside_dataset(options.output)
    check = delivery.check_file if options.is_file else delivery.check_folder
    check(options.output, options.overwrite)


def _left_out(study: Study, records: Sequence[ImageRecord], options: ExportOptions) -> list[str]:
    lines = []
    if left := Counter(each.state for each in records if not options.wants(each)):
        reasons = ", ".join(f"{number} {state}" for state, number in left.items())
        lines.append(f"Left out {left.total()} that are not reviewed: {reasons}.")
    lines += _unsettled(records) + _unfinished_clips(study)
    if contested := sum(bool(each.conflicts) for each in records if options.wants(each)):
        lines.append(f"{contested} have an open conflict, and went out as they were before it.")
    if missing := study.missing():
        images = counted(len(missing), "reviewed image", "are")
        lines.append(f"{images} missing from the folder, or replaced.")
    return lines


def _unfinished_clips(study: Study) -> list[str]:
    clips = [each for each in study.records(study.clips) if each.is_to_do]
    return [f"{len(clips)} videos have frames that are not reviewed."] if clips else []


def _unsettled(records: Sequence[ImageRecord]) -> list[str]:
    count = sum(
        bool(each.readings) and not (each.is_reviewed or each.status.aside) for each in records
    )
    return [f"{count} have readings, and await more readers or adjudication."] if count else []


class _Images:
    """The chosen images, as they may leave."""

    def __init__(
        self,
        study: Study,
        options: ExportOptions,
        records: Sequence[ImageRecord],
        chosen: Sequence[ImageRecord],
    ) -> None:
        self._study, self._options, self._chosen = study, options, chosen
        written_as = FORMATS[options.format]
        self.neutral = NeutralIds(study) if options.anonymous else None
        # Stems come from all the images, so that a mask's name never depends on what is reviewed.
        names = self.neutral.names.values() if self.neutral else (each.name for each in records)
        self._stems = output_stems(names)
        self.folds = (
            splitting.deal(chosen, records) if written_as.is_split else splitting.Folds({}, [])
        )
        self._records, values = records, sorted(study.settings.labels.names)
        # The label that every study starts with would be a class with no examples.
        if (
            written_as.numbers_classes
            and len(values) > 1
            and study.settings.labels.names[1] == DEFAULT_NAME
            and not any(1 in study.labels_of(each) for each in chosen)
        ):
            values.remove(1)
        # A merged label leaves a gap among the values until the study is next opened.
        self._values = {value: place for place, value in enumerate(values, 1)}
        self._may_copy = written_as.copies_images and options.shows_pixels and not options.anonymous
        self._has_rectangles = study.settings.has_rectangles()
        self.failures: dict[str, str] = {}
        self.uncovered: set[str] = set()

    def context(self, folder: Path, advance: Advance) -> ExportContext:
        study, options, settings = self._study, self._options, self._study.settings
        fields, protocol = options.fields(settings.fields), settings.protocol
        excluded = [each for each in self._records if each.state == State.EXCLUDED]
        unfinished = len(self._records) - len(self._chosen) - len(excluded)
        items = [*(each for each in excluded if not each.is_in_clip), *study.records(study.clips)]
        excluded = [each for each in items if each.state == State.EXCLUDED]
        has_readings = any(each.readings for each in self._records)

        def readers() -> ReaderStudy | None:
            if not has_readings:
                return None
            return read_readers(study, fields, self.neutral, self._stripped, advance)

        return ExportContext(
            folder,
            self._each(advance),
            {new: settings.labels.names[value] for value, new in self._values.items()},
            options.with_images,
            {new: settings.labels.colours[value] for value, new in self._values.items()},
            fields,
            [self._stripped(e._replace(note=exclusion_reason(study, e))) for e in excluded],
            unfinished,
            protocol,
            (lambda _: "") if self.neutral else settings.experience_of,
            readers,
            options.anonymous,
        )

    def _stripped(self, record: ImageRecord) -> ImageRecord:
        return privacy.anonymous(record, self.neutral) if self.neutral else record

    def _each(self, advance: Advance) -> Iterator[ExportedImage]:
        for done, item in enumerate(map_in_order(self._prepared, self._chosen), 1):
            if item:
                yield item
            advance(done, len(self._chosen))

    def _prepared(self, record: ImageRecord) -> ExportedImage | None:
        try:
            return self._item(record)
        except LesionLabError as error:
            self.failures[record.name] = str(error)
            return None

    def _item(self, record: ImageRecord) -> ExportedImage:
        study, shows_pixels = self._study, self._options.shows_pixels
        copy = (
            _copy_of(study.path_of(record.name))
            if self._may_copy and not record.is_in_clip
            else None
        )
        needs_pixels = shows_pixels and (copy is None or self._has_rectangles)
        source = study.read_source(record.name, None if needs_pixels else SIZE_ONLY)
        stored = study.stored(source)
        picture, mask, findings = source.picture, stored.shown_mask(), stored.findings
        if mask is None or study.record(record.name).mask_version != record.mask_version:
            raise LesionLabError("It changed during the export.")
        if picture.mm_per_pixel and not (record.mm_per_pixel or record.conflicts):
            # The release that first read this file may not have found its spacing.
            record = record._replace(mm_per_pixel=picture.mm_per_pixel, calibration=DICOM)
        shown, history, original = self._stripped(record), study.history(record.name), None
        if self.neutral:
            history = privacy.anonymous_history(history, self.neutral)
        else:
            original = study.folder / (record.clip or record.name)
        if needs_pixels and (boxes := privacy.rectangles_for(picture, study.settings.rectangles)):
            picture, copy = privacy.blacked_out(picture, boxes), None
        elif shows_pixels:
            self.uncovered.add(shown.name)
        if any(value != new for value, new in self._values.items()):
            mask = relabelled(mask, self._values)
            if findings.lesions:
                lesions = (replace(e, label=self._values[e.label]) for e in findings.lesions)
                findings = findings._replace(lesions=tuple(lesions))
        stem, fold = self._stems[shown.name], self.folds.of_image.get(record.name, 0)
        return ExportedImage(shown, stem, picture, mask, history, original, copy, fold, findings)


def _copy_of(path: Path) -> ImageFile | None:
    data = read_file(path)
    suffix = plain_suffix(data)
    if suffix is None:
        return None
    # Other tools pass over a .jfif without a word, and trust a suffix that is wrong.
    is_usual = path.suffix.lower().replace("jpeg", "jpg") == suffix
    return ImageFile(path.suffix if is_usual else suffix, without_metadata(data))
