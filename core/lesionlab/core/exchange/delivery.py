"""Moves a finished export to its place. Only an earlier export's unchanged files are replaced."""

import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import move, write_atomically
from lesionlab.core.io.discovery import OUTPUT_MARKER, mark_as_output
from lesionlab.core.study.places import STUDY_FOLDER

FILE_LIST = f"{OUTPUT_MARKER}/files.json"
OPENING_BYTES = 36  # a table's first headings, or the start of a COCO file or a page, are our own

Stamps = dict[str, list[int]]  # each file's size and time, by name


def check_file(output: Path, overwrite: bool) -> None:
    if output.exists() and not overwrite:
        raise LesionLabError(
            f"{output} exists already. Choose another name, or ask to overwrite it."
        )


def check_folder(output: Path, overwrite: bool) -> None:
    if output.is_file():
        raise LesionLabError(f"{output} is a file. This format needs a folder.")
    if output.exists() and any(output.iterdir()):
        # An export that has since been opened as a study holds someone's work.
        if not (output / FILE_LIST).exists() or any(output.rglob(STUDY_FOLDER)):
            raise LesionLabError(f"{output} holds other files. Choose a new or empty folder.")
        check_file(output, overwrite)
        _earlier_files(output)


def deliver_files(made: Path, main: str, output: Path, overwrite: bool) -> None:
    targets = {
        file: output if file.name == main else output.with_name(f"{output.stem}-{file.name}")
        for file in made.iterdir()
    }
    for file, target in targets.items():
        check_file(target, overwrite)
        if target.exists() and _opening(target) != _opening(file):
            raise LesionLabError(
                f"{target} is no earlier export, so it is kept. Choose another name."
            )
    for file, target in targets.items():
        move(file, target)


def deliver_folder(made: Path, output: Path) -> int:
    """Returns how many other files the folder holds."""
    new = _stamps(made)
    earlier = _earlier_files(output) if (output / FILE_LIST).exists() else {}
    others = _stamps(output).keys() - earlier.keys()
    for name in new if others else ():
        paths = (output / each for each in (Path(name), *Path(name).parents))
        if taken := [
            e for e in paths if e.is_file() and e.relative_to(output).as_posix() not in earlier
        ]:
            raise LesionLabError(f"{taken[0]} is in the way, and is kept. Choose another folder.")
    mark_as_output(output)
    for name in earlier:
        (output / name).unlink()
    for folder in sorted(
        {each for name in earlier for each in Path(name).parents[:-1]}, reverse=True
    ):
        with suppress(OSError):  # it holds something else too
            (output / folder).rmdir()
    write_atomically(output / FILE_LIST, json.dumps(new).encode())
    _move_into(made, output)
    return len(others)


def _move_into(made: Path, output: Path) -> None:
    for child in list(made.iterdir()):
        if (output / child.name).is_dir():
            _move_into(child, output / child.name)
        else:
            move(child, output / child.name)


def _earlier_files(output: Path) -> Stamps:
    try:
        listed = dict(json.loads((output / FILE_LIST).read_bytes()))
    except (ValueError, TypeError):
        listed = {}
    earlier = {name: stamp for name, stamp in _stamps(output).items() if name in listed}
    if changed := [name for name, stamp in earlier.items() if stamp != listed[name]]:
        raise LesionLabError(
            f"{output / changed[0]} has changed since it was exported, so it is kept. "
            "Choose another folder."
        )
    return earlier


def _stamps(folder: Path, prefix: str = "") -> Stamps:
    stamps: Stamps = {}
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                status = entry.stat(follow_symlinks=False)
                stamps[prefix + entry.name] = [status.st_size, status.st_mtime_ns]
            elif entry.name != OUTPUT_MARKER:
                stamps |= _stamps(Path(entry), f"{prefix}{entry.name}/")
    return stamps


def _opening(file: Path) -> bytes:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return archive.comment
    with file.open("rb") as stream:
        opening = stream.read(OPENING_BYTES if file.suffix.lower() in (".csv", ".json") else 2048)
    # What follows these differs between studies, or between releases.
    return opening.partition(b"<style>")[0].partition(b"<meta>")[0]
