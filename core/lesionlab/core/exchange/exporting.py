"""Exports a study: chooses the images, strips them as asked, and replaces nothing unasked."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange import privacy
from lesionlab.core.exchange.contracts import ExportContext, ExportedImage
from lesionlab.core.exchange.formats import FORMATS
from lesionlab.core.io.datasets import refuse_inside_dataset
from lesionlab.core.io.discovery import OUTPUT_MARKER, mark_as_output
from lesionlab.core.io.images import SIZE_ONLY, read_file
from lesionlab.core.io.names import output_stems
from lesionlab.core.io.stills import is_plain
from lesionlab.core.io.tables import write_table
from lesionlab.core.states import State
from lesionlab.core.study.places import KEY_FILE, STUDY_FOLDER
from lesionlab.core.study.records import ImageRecord
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import neutral_names
from lesionlab.core.system.parallel import map_in_order


@dataclass(frozen=True)
class ExportOptions:
    format: str
    output: Path
    unreviewed: bool = False
    with_images: bool = False
    anonymous: bool = False
    overwrite: bool = False

    @property
    def is_file(self) -> bool:
        main = FORMATS[self.format].file
        return bool(main) and self.output.suffix.lower() == Path(main or "").suffix

    @property
    def shows_pixels(self) -> bool:
        return FORMATS[self.format].shows_pixels or (self.with_images and self.format != "csv")


@dataclass(frozen=True)
class Exported:
    count: int
    lines: list[str]  # for the user
    failures: dict[str, str]


def export(study: Study, options: ExportOptions, advance: Callable[[int, int], None]) -> Exported:
    _check(options)
    warnings = study.sync()
    records = study.records()
    neutral = neutral_names(study) if options.anonymous else None
    chosen = [record for record in records if _is_wanted(record, options)]
    if not chosen:
        raise LesionLabError(
            f"None of the {len(records)} images is reviewed, so there is nothing to export."
        )
    failures: dict[str, str] = {}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=options.output.parent) as scratch:
        items = _items(study, chosen, neutral, options, failures, advance)
        context = ExportContext(
            Path(scratch) / "new", items, study.settings.labels.names, options.with_images
        )
        context.folder.mkdir()
        FORMATS[options.format].write(context)
        _deliver(context.folder, options)
    count = len(chosen) - len(failures)
    lines = [f"Exported {count} of {len(records)} images to {options.output}."]
    if left := Counter(each.state for each in records if not _is_wanted(each, options)):
        reasons = ", ".join(f"{number} {state}" for state, number in left.items())
        lines.append(f"Left out {left.total()} that are not reviewed: {reasons}.")
    if contested := sum(bool(each.conflicts) for each in chosen):
        lines.append(f"{contested} have an open conflict, and went out as they were before it.")
    if missing := study.missing():
        lines.append(f"{len(missing)} reviewed images are missing from the folder, or replaced.")
    lines += warnings
    lines += [f"Lost: {number} {what}." for what, number in context.losses.items()]
    lines += [f"Failed: {name}: {cause}" for name, cause in failures.items()]
    if neutral:
        names = (each.name for each in records if each.name in neutral)
        key = ({"neutral_name": neutral[name], "image": name} for name in names)
        file = study.store.writable_folder(".") / KEY_FILE
        write_table(file, ("neutral_name", "image"), key, "utf-8-sig")
        lines.append(f"The key to the neutral names stays with the study: {file}")
    return Exported(count, lines, failures)


def _is_wanted(record: ImageRecord, options: ExportOptions) -> bool:
    has_mask = (
        record.origin is not None and not record.is_undecided and record.state != State.EXCLUDED
    )
    return record.is_reviewed or (options.unreviewed and has_mask)


def _check(options: ExportOptions) -> None:
    output = options.output
    if options.format not in FORMATS:
        raise LesionLabError(
            f"There is no format '{options.format}'. Choose from: {', '.join(FORMATS)}."
        )
    if options.is_file and options.with_images:
        raise LesionLabError("Images need a folder to go in. Give a folder as the output.")
    refuse_inside_dataset(output)
    if options.is_file:
        _refuse_to_replace(output, options)
    elif output.is_file():
        raise LesionLabError(f"{output} is a file. This format needs a folder.")
    elif output.exists() and any(output.iterdir()):
        # An export that has since been opened as a study holds someone's work.
        if not (output / OUTPUT_MARKER).exists() or any(output.rglob(STUDY_FOLDER)):
            raise LesionLabError(f"{output} holds other files. Choose a new or empty folder.")
        _refuse_to_replace(output, options)


def _refuse_to_replace(path: Path, options: ExportOptions) -> None:
    if path.exists() and not options.overwrite:
        raise LesionLabError(f"{path} exists already. Choose another name, or ask to overwrite it.")


def _items(
    study: Study,
    records: Sequence[ImageRecord],
    neutral: dict[str, str] | None,
    options: ExportOptions,
    failures: dict[str, str],
    advance: Callable[[int, int], None],
) -> Iterator[ExportedImage]:
    pseudonyms = privacy.Pseudonyms()
    # Stems come from all the images, so that a mask's name never depends on what is reviewed.
    stems = output_stems(neutral.values() if neutral else (each.name for each in study.records()))

    def prepare(pair: tuple[ImageRecord, ImageRecord]) -> ExportedImage | None:
        try:
            return _item(study, pair[0], pair[1], stems[pair[1].name], options)
        except LesionLabError as error:
            failures[pair[0].name] = str(error)
            return None

    pairs = (
        (each, pseudonyms.record(each, neutral[each.name]) if neutral else each) for each in records
    )
    for done, item in enumerate(map_in_order(prepare, pairs), 1):
        if item:
            if options.anonymous:
                item.history[:] = map(pseudonyms.revision, item.history)
            yield item
        advance(done, len(records))


def _item(
    study: Study, record: ImageRecord, shown: ImageRecord, stem: str, options: ExportOptions
) -> ExportedImage:
    source = study.read_source(record.name, None if options.shows_pixels else SIZE_ONLY)
    picture, stored = source.picture, study.stored(source)
    mask = stored.shown_mask()
    if mask is None or study.record(record.name).mask_version != record.mask_version:
        raise LesionLabError("It changed during the export.")
    boxes = study.settings.rectangles(picture.width, picture.height) if options.shows_pixels else []
    original = None if options.anonymous else study.path_of(record.name)
    copyable = bool(
        options.shows_pixels
        and original
        and original.suffix
        and not boxes
        and is_plain(read_file(original))
    )
    if boxes:
        picture = privacy.blacked_out(picture, boxes)
    return ExportedImage(shown, stem, picture, mask, study.history(record.name), original, copyable)


def _deliver(made: Path, options: ExportOptions) -> None:
    output = options.output
    if options.is_file:
        main = FORMATS[options.format].file
        targets = {
            file: output if file.name == main else output.with_name(f"{output.stem}-{file.name}")
            for file in made.iterdir()
        }
        for target in targets.values():
            _refuse_to_replace(target, options)
        for file, target in targets.items():
            file.replace(target)
        return
    output.mkdir(exist_ok=True)
    earlier = made.with_name("earlier")  # removed with the scratch folder
    earlier.mkdir()
    for child in output.iterdir():
        shutil.move(child, earlier)
    mark_as_output(output)
    for child in made.iterdir():
        shutil.move(child, output)
