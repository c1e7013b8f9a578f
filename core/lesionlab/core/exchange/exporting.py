"""Exports a study: chooses the images, strips them as asked, and replaces nothing unasked."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange import privacy
from lesionlab.core.exchange.formats import FORMATS
from lesionlab.core.exchange.parcel import Item, Parcel
from lesionlab.core.io.datasets import refuse_inside_dataset
from lesionlab.core.io.discovery import OUTPUT_MARKER, mark_as_output
from lesionlab.core.io.images import SIZE_ONLY, read_file
from lesionlab.core.io.names import output_stems
from lesionlab.core.io.stills import is_plain
from lesionlab.core.io.tables import write_table
from lesionlab.core.parallel import map_in_order
from lesionlab.core.review import State
from lesionlab.core.study.placement import STUDY_FOLDER
from lesionlab.core.study.records import Entry
from lesionlab.core.study.study import Study

KEY_FILE = "neutral-names.csv"


@dataclass(frozen=True)
class Options:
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


def export(study: Study, options: Options, advance: Callable[[int, int], None]) -> Exported:
    _check(options)
    study.sync()
    entries = study.entries()
    chosen = [entry for entry in entries if _is_wanted(entry, options)]
    if not chosen:
        raise LesionLabError(
            f"None of the {len(entries)} images is reviewed, so there is nothing to export."
        )
    failures: dict[str, str] = {}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=options.output.parent) as scratch:
        items = _items(study, chosen, options, failures, advance)
        parcel = Parcel(Path(scratch) / "new", items, study.labels(), options.with_images)
        parcel.folder.mkdir()
        FORMATS[options.format].write(parcel)
        _deliver(parcel.folder, options)
    count = len(chosen) - len(failures)
    lines = [f"Exported {count} of {len(entries)} images to {options.output}."]
    if left := Counter(
        "changed since review" if e.stale else e.state
        for e in entries
        if not _is_wanted(e, options)
    ):
        reasons = ", ".join(f"{number} {state}" for state, number in left.items())
        lines.append(f"Left out {left.total()} that are not reviewed: {reasons}.")
    lines += [f"Lost: {number} {what}." for what, number in parcel.losses.items()]
    lines += [f"Failed: {name}: {cause}" for name, cause in failures.items()]
    if options.anonymous:
        key = ({"neutral_name": privacy.neutral_name(each), "image": each.name} for each in entries)
        write_table(study.place / KEY_FILE, ("neutral_name", "image"), key, "utf-8-sig")
        lines.append(f"The key to the neutral names stays with the study: {study.place / KEY_FILE}")
    return Exported(count, lines, failures)


def _is_wanted(entry: Entry, options: Options) -> bool:
    has_mask = entry.origin is not None and not entry.stale and entry.state != State.EXCLUDED
    return entry.is_reviewed or (options.unreviewed and has_mask)


def _check(options: Options) -> None:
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


def _refuse_to_replace(path: Path, options: Options) -> None:
    if path.exists() and not options.overwrite:
        raise LesionLabError(f"{path} exists already. Choose another name, or ask to overwrite it.")


def _items(
    study: Study,
    entries: Sequence[Entry],
    options: Options,
    failures: dict[str, str],
    advance: Callable[[int, int], None],
) -> Iterator[Item]:
    pseudonyms = privacy.Pseudonyms()
    # Stems come from all the images, so that a mask's name never depends on what is reviewed.
    names = (
        map(privacy.neutral_name, entries)
        if options.anonymous
        else (e.name for e in study.entries())
    )
    stems = output_stems(names)

    def prepare(pair: tuple[Entry, Entry]) -> Item | None:
        try:
            return _item(study, pair[0], pair[1], stems[pair[1].name], options)
        except LesionLabError as error:
            failures[pair[0].name] = str(error)
            return None

    pairs = ((each, pseudonyms.entry(each) if options.anonymous else each) for each in entries)
    for done, item in enumerate(map_in_order(prepare, pairs), 1):
        if item:
            if options.anonymous:
                item.revisions[:] = map(pseudonyms.revision, item.revisions)
            yield item
        advance(done, len(entries))


def _item(study: Study, entry: Entry, shown: Entry, stem: str, options: Options) -> Item:
    source = study.read_source(entry, None if options.shows_pixels else SIZE_ONLY)
    picture, stored = source.picture, study.stored(source)
    mask = stored.shown_mask()
    if mask is None or stored.stale or stored.status.state not in (entry.state, State.UNSEEN):
        raise LesionLabError("It changed during the export.")
    boxes = study.redactions(picture.width, picture.height) if options.shows_pixels else []
    original = None if options.anonymous else study.path_of(entry)
    copyable = bool(
        options.shows_pixels
        and original
        and original.suffix
        and not boxes
        and is_plain(read_file(original))
    )
    if boxes:
        picture = privacy.blacked_out(picture, boxes)
    return Item(shown, stem, picture, mask, study.revisions(entry.id), original, copyable)


def _deliver(made: Path, options: Options) -> None:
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
