"""Write, then swap: a reader sees the old file or the new one, never half of one."""

import os
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# Windows renames nothing that is open, and a virus scanner opens every new file for a moment.
OPEN_FILES_BLOCK_RENAMING = os.name == "nt"
FILE_PATIENCE, FOLDER_PATIENCE = 3.0, 60.0  # seconds; a folder holds a model's large files
RETRY_SECONDS = 0.05


class InUseError(PermissionError):
    """Another program holds what was to be moved or replaced."""


@contextmanager
def replacing(target: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yields a path at which to make a file or a new folder, then moves that to `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    staged, is_kept = _unused_path(target.parent), False
    try:
        yield staged
        if durable:
            for file in staged.iterdir() if staged.is_dir() else [staged]:
                with file.open("r+b") as stream:
                    sync_file(stream)
            if staged.is_dir():
                sync_folder(staged)
        try:
            move(staged, target)
        except InUseError as error:
            if is_kept := staged.is_dir():  # it may have taken hours
                raise InUseError(f"{error} The finished files are kept in {staged}.") from error
            raise
        if durable:
            sync_folder(target.parent)
    finally:
        with suppress(OSError):  # failing to tidy up must not hide why the writing failed
            if not staged.is_dir():
                staged.unlink()
            elif not is_kept:
                remove_tree(staged)


def write_atomically(target: Path, data: bytes, *, durable: bool = False) -> None:
    with replacing(target, durable=durable) as staged:
        staged.write_bytes(data)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Not `tempfile`'s, which on Windows retries a refusal for ever and shuts colleagues out."""
    folder = _unused_path(parent)
    folder.mkdir()
    try:
        yield folder
    finally:
        with suppress(OSError):
            remove_tree(folder)


def move(source: Path, target: Path) -> None:
    deadline = time.monotonic() + (FOLDER_PATIENCE if source.is_dir() else FILE_PATIENCE)
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if not OPEN_FILES_BLOCK_RENAMING or target.is_dir():
                raise
            if time.monotonic() > deadline:
                raise InUseError(
                    f"{target} is open in another program, or read-only. Close it and try again."
                ) from error
            time.sleep(RETRY_SECONDS)


def remove_tree(folder: Path) -> None:
    if os.name == "nt":  # where a read-only file cannot be deleted
        for path in folder.rglob("*"):
            path.chmod(stat.S_IWRITE)
    shutil.rmtree(folder)


def sync_file(stream: IO[bytes]) -> None:
    """Returns once a power cut can no longer lose what was written."""
    stream.flush()
    os.fsync(stream.fileno())
    if sys.platform == "darwin":  # whose fsync stops at the drive's own cache
        import fcntl

        with suppress(OSError):  # a network share has none
            fcntl.fcntl(stream, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """Makes the names in it last too. Windows and some shares cannot do that, and say so."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _unused_path(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex[:12]}.partial"
