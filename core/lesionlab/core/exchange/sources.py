"""Knows another tool's format by what a file, a folder or a zip holds."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from posixpath import basename, dirname
from xml.etree import ElementTree

from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.exchange import (
    coco,
    cvat,
    cvat_xml,
    label_studio,
    labelme,
    mask_files,
    nnunet,
    via,
    yolo,
)
from lesionlab.core.exchange.contracts import ImportedMask, Source
from lesionlab.core.io.discovery import Found, Reason, is_our_output, scan
from lesionlab.core.io.flat_colours import BLACK, Shade
from lesionlab.core.io.images import read_file
from lesionlab.core.io.kinds import STILL_SUFFIXES
from lesionlab.core.io.layouts import which_are_masks
from lesionlab.core.io.pairing import pair
from lesionlab.core.io.volumes import VOLUME_SUFFIX

DOCUMENT_SUFFIXES = (".json", ".xml")


class UnknownFormatError(LesionLabError):
    def __init__(self) -> None:
        super().__init__("It is not a file of COCO, LabelMe, CVAT, Label Studio or VIA.")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise LesionLabError("Its text is not UTF-8. Save it again as UTF-8.") from error
    except KeyError as error:
        raise LesionLabError(f"The file cannot be read (it lacks {error}).") from error
    except (
        *(ValueError, IndexError, TypeError, AttributeError, OverflowError, OSError, EOFError),
        *(RuntimeError, ElementTree.ParseError, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise LesionLabError(f"The file cannot be read ({error}).") from error


@contextmanager
def open_source(
    path: Path, own_images: Collection[str], home: Path, background: Shade | None
) -> Iterator[Source]:
    """`own_images` are those of the study in `home`, which are never masks."""
    if not path.exists():
        raise LesionLabError(f"{path}: There is no such file or folder.")
    if (path / cvat.FILE).exists():
        path = path / cvat.FILE
    if path.is_dir() or path.suffix.lower() != ".zip":
        with concerning(str(path)), plain_errors():
            source = (
                _from_folder(path, {home / name for name in own_images}, background)
                if path.is_dir()
                else _from_file(path, background)
            )
        yield source
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as unpacked:
        with concerning(str(path)), plain_errors():
            source = _from_folder(_unpack(path, Path(unpacked, "zip")), (), background)
        yield source


def has_mask_files(folder: Path) -> bool:
    found = scan(folder)
    suffixes = (*DOCUMENT_SUFFIXES, ".txt", ".nii", ".nii.gz", ".nrrd")
    return bool(found.masks or _named(found, *suffixes))


def _unpack(file: Path, folder: Path) -> Path:
    folder.mkdir()
    with zipfile.ZipFile(file) as archive:
        wanted = [each for each in archive.infolist() if f"{cvat.OBJECTS}/" not in each.filename]
        if sum(each.file_size for each in wanted) > shutil.disk_usage(folder.parent).free / 2:
            raise LesionLabError("There is too little room to unpack it. Unpack it elsewhere.")
        if any(each.flag_bits & 1 for each in wanted):
            raise LesionLabError("It has a password. Unpack it first.")
        for each in wanted:
            each.filename = each.filename.replace("\\", "/")  # as PowerShell writes them
        archive.extractall(folder, wanted)
    # A zip of one of our own exports, which a scan would pass over.
    return next(filter(is_our_output, folder.iterdir()), folder)


def _from_file(path: Path, background: Shade | None) -> Source:
    suffix = path.suffix.lower()
    if suffix in DOCUMENT_SUFFIXES:
        return Source(_from_document(path.parent, path.name), images=_photographs_beside(path))
    if suffix == ".txt":
        return yolo.read(path.parent, [path.name])
    return Source(mask_files.read(path.parent, [path.name], background))


def _from_folder(folder: Path, own_images: Collection[Path], background: Shade | None) -> Source:
    if source := _from_named_layout(folder):
        return source
    found, root = scan(folder), folder.resolve()
    markers = cvat.LABEL_MAP, nnunet.SETTINGS_FILE, mask_files.LABELS_FILE
    inner = [dirname(n) for n in found.other_files if basename(n) in markers and n.count("/") == 1]
    if len(inner) == 1 and (source := _from_named_layout(folder / inner[0])):
        return source
    pictures = {name: folder / name for name in found.images if root / name not in own_images}
    drawn = which_are_masks(pictures, pictures)
    photographs = {name: path for name, path in pictures.items() if drawn[name] is False}
    masks = found.masks + [name for name in pictures if drawn[name]]
    masks += filter(VOLUME_SUFFIX.search, found.other_files)
    source = _from_annotations(folder, found)
    if len(masks) > len(source.masks) or len(found.masks) == len(source.masks) > 0:
        unread = len(source.masks) + len(source.problems)
        # What is among the masks and is none must be reported, unless it is their own image.
        masks += [name for name in pictures if drawn[name] is None]
        if photographs and not pair(photographs, masks).mask_of:
            folders = {dirname(n) for n in masks if not n.endswith(mask_files.CONVERTED_LABEL)}
            masks += [name for name in photographs if dirname(name) in folders]
        background = BLACK if background is None and is_our_output(folder) else background
        source = Source(mask_files.read(folder, masks, background))
    else:
        unread = len(masks)
    if unread:
        source.lines.append(f"{unread} masks in a second format were not read. Choose them alone.")
    reasons = [Reason.BY_PRODUCT]
    if not source.masks and not source.problems:
        reasons = list(Reason)
        source.lines += [f"It holds {len(photographs)} photographs."] if photographs else []
    source.lines += found.passed_over_lines(reasons)
    source.problems |= dict.fromkeys(found.unreadable_folders, "The folder cannot be opened.")
    if not is_our_output(folder):  # whose images may have been blacked out
        source.images = photographs
    return source


def _from_named_layout(folder: Path) -> Source | None:
    if (folder / cvat.LABEL_MAP).exists() and (folder / cvat.CLASSES).is_dir():
        return Source(cvat.read(folder))
    if (folder / mask_files.LABELS_FILE).exists() and (folder / mask_files.LABEL_MAPS).is_dir():
        return Source(mask_files.read_labelled(folder))
    if (folder / nnunet.SETTINGS_FILE).exists() and (folder / nnunet.LABELS_FOLDER).is_dir():
        return Source(nnunet.read(folder))
    return None


def _from_annotations(folder: Path, found: Found) -> Source:
    source, unknown = Source(), []
    for name in _named(found, *DOCUMENT_SUFFIXES):
        try:
            with plain_errors():
                source.masks += _from_document(folder, name)
        except UnknownFormatError:
            unknown.append(name)
        except LesionLabError as error:
            source.problems[name] = str(error)
    texts = [] if source.masks else yolo.label_files(folder, _named(found, ".txt"))
    # An empty note beside mask pictures is no label file; YOLO has about one for each image.
    if 2 * len(texts) > len(found.images) or any((folder / e).stat().st_size for e in texts):
        return yolo.read(folder, texts)
    if unknown:
        source.lines.append(
            f"Passed over {len(unknown)} documents of no known format, such as {unknown[0]}."
        )
    return source


def _from_document(folder: Path, name: str) -> list[ImportedMask]:
    data = read_file(folder / name)
    if name.lower().endswith(".xml"):
        root = ElementTree.fromstring(data)
        if root.tag != cvat_xml.ROOT:
            raise UnknownFormatError
        return cvat_xml.read(root)
    content = json.loads(data)
    if isinstance(content, dict) and "shapes" in content:
        return [labelme.read(folder, name, content)]
    if isinstance(content, dict) and "images" in content:
        return coco.read(content)
    if label_studio.is_export(content):
        return label_studio.read(content)
    if via.is_export(content):
        return via.read(content)
    raise UnknownFormatError


def _photographs_beside(file: Path) -> dict[str, Path]:
    if is_our_output(file.parent):
        return {}
    stills = {e.name: e for e in file.parent.iterdir() if e.suffix.lower() in STILL_SUFFIXES}
    drawn = which_are_masks(stills, stills)
    return {name: path for name, path in stills.items() if drawn[name] is False}


def _named(found: Found, *suffixes: str) -> list[str]:
    return [name for name in found.other_files if name.lower().endswith(suffixes)]
