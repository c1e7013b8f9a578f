"""Write, then swap: a reader sees the old file or the new one, never half of one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yields a path at which to make a file or a new folder, then moves that to `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield staged
        if durable:
            for file in staged.iterdir() if staged.is_dir() else [staged]:
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())
        staged.replace(target)
    finally:
        if staged.is_dir():
            shutil.rmtree(staged)
        else:
            staged.unlink(missing_ok=True)


def write_atomically(target: Path, data: bytes, *, durable: bool = False) -> None:
    with replacing(target, durable=durable) as staged:
        staged.write_bytes(data)
