"""Brings other tools' masks into a study. What does not pair is listed with its cause."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lesionlab.core.editing.document import Document
from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.exchange import coco, cvat, labelme, mask_files, nnunet, yolo
from lesionlab.core.exchange.contracts import ImportedMask, ImportTarget
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.images import SIZE_ONLY, read_file
from lesionlab.core.io.pairing import pair
from lesionlab.core.states import Origin, Progress, Status
from lesionlab.core.study import upkeep
from lesionlab.core.study.errors import StorageError
from lesionlab.core.study.records import Annotation, ImageRecord
from lesionlab.core.study.study import Study
from lesionlab.core.system.parallel import map_in_order

KEPT = "Its image has been worked on, so that work is kept."


@dataclass(frozen=True)
class ImportOptions:
    source: Path
    accepted: bool = False
    replace: bool = False


@dataclass(frozen=True)
class Imported:
    count: int
    problems: dict[str, str]  # by mask
    lines: list[str]  # for the user


def import_masks(
    study: Study, options: ImportOptions, advance: Callable[[int, int], None]
) -> Imported:
    warnings = study.sync()
    upkeep.back_up(study, "before an import")
    records = {record.name: record for record in study.records()}
    problems: dict[str, str] = {}
    label_named = cache(study.settings.label_named)
    with ExitStack() as stack:
        offers: dict[str, ImportedMask] = {}
        for offer in _offers(study, options.source, stack, problems):
            name = offer.name
            while name in offers:  # named twice: pairing reports both
                name = "./" + name
            offers[name] = offer
        if not offers and not problems:
            raise LesionLabError(f"There are no masks in {options.source}.")
        pairing = pair(records, offers)
        problems |= pairing.problems

        def take(paired: tuple[str, str]) -> None:
            try:
                _take(study, records[paired[0]], offers[paired[1]], options, label_named)
            except StorageError:
                raise
            except LesionLabError as error:
                problems[paired[1]] = str(error)

        for done, _ in enumerate(map_in_order(take, pairing.mask_of.items()), 1):
            advance(done, len(pairing.mask_of))
    count = sum(mask not in problems for mask in pairing.mask_of.values())
    lines = [f"Imported {count} masks, as {'accepted' if options.accepted else 'unreviewed'}."]
    if unmasked := len(records) - len(pairing.mask_of):
        lines.append(f"{unmasked} images have no mask in this source.")
    lines += [
        f"Not imported: {name.removesuffix('.coco')}: {why}" for name, why in problems.items()
    ]
    return Imported(count, problems, lines + warnings)


def has_mask_files(folder: Path) -> bool:
    return bool(scan(folder).masks or _named(folder, ".json") or _named(folder, ".txt"))


def _take(
    study: Study,
    record: ImageRecord,
    offer: ImportedMask,
    options: ImportOptions,
    label_named: Callable[[str], int],
) -> None:
    source = study.read_source(record.name, SIZE_ONLY)
    target = ImportTarget(
        np.zeros((source.picture.height, source.picture.width), np.uint8), label_named
    )
    with _plain_errors():
        offer.draw(target)
    document = Document(target.mask, Status(origin=Origin.IMPORTED), None)
    if options.accepted:
        (document.accept if target.mask.any() else document.mark_no_lesion)()
    with study.store.write_lock:
        study.refresh(record.name)
        now = study.record(record.name)
        is_worked_on = (
            now.status.progress != Progress.UNTOUCHED or now.status.aside or now.conflicts
        )
        if is_worked_on and not options.replace:
            raise LesionLabError(KEPT)
        basis = study.basis(record.name, with_rivals=True)
    study.save(Annotation(source, document.status, target.mask, None, basis), refuse_conflict=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, OverflowError, OSError, zipfile.BadZipFile) as error:
        raise LesionLabError(f"The file cannot be read ({error}).") from error


def _offers(
    study: Study, source: Path, stack: ExitStack, problems: dict[str, str]
) -> list[ImportedMask]:
    """Knows the format by what the source holds."""
    if (source / cvat.FILE).exists():
        source = source / cvat.FILE
    with concerning(str(source)), _plain_errors():
        if source.is_dir():
            return _from_folder(study, source, problems)
        if source.suffix.lower() == ".zip":
            return cvat.read(zipfile.Path(stack.enter_context(zipfile.ZipFile(source))))
        if source.suffix.lower() == ".json":
            return _from_json(source.parent, source.name)
        if not source.exists():
            raise LesionLabError("There is no such file or folder.")
        read = yolo.read if source.suffix.lower() == ".txt" else mask_files.read
        return read(source.parent, [source.name])


def _from_folder(study: Study, folder: Path, problems: dict[str, str]) -> list[ImportedMask]:
    if (folder / cvat.LABEL_MAP).exists():
        return cvat.read(folder)
    if (folder / mask_files.LABEL_MAPS).is_dir():
        return mask_files.read_labelled(folder)
    if (folder / nnunet.SETTINGS_FILE).exists() and (folder / nnunet.LABELS_FOLDER).is_dir():
        return nnunet.read(folder)
    found = scan(folder)
    if found.masks:
        return mask_files.read(folder, found.masks)
    offers = []
    for name in _named(folder, ".json"):
        try:
            with _plain_errors():
                offers += _from_json(folder, name)
        except LesionLabError as error:
            problems[name] = str(error)
    if offers:
        return offers
    texts = _named(folder, ".txt")
    # A README beside mask pictures is no label file; YOLO has about one for each image.
    if texts and ((folder / "labels").is_dir() or 2 * len(texts) > len(found.images)):
        return yolo.read(folder, texts)
    images = {study.folder / record.name for record in study.records()}
    root = folder.resolve()
    return mask_files.read(folder, [name for name in found.images if root / name not in images])


def _from_json(folder: Path, name: str) -> list[ImportedMask]:
    content = json.loads(read_file(folder / name))
    if isinstance(content, dict) and "shapes" in content:
        return labelme.read(name, content)
    if isinstance(content, dict) and "images" in content:
        return coco.read(content)
    raise LesionLabError("It is neither a COCO nor a LabelMe file.")


def _named(folder: Path, suffix: str) -> list[str]:
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*"))
    return sorted(n for n in names if n.lower().endswith(suffix) and "/." not in f"/{n}")
