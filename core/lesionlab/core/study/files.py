"""Looks at a folder's files. On a share each look takes milliseconds, so many go at once."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.images import SIZE_ONLY, content_hash, decode_picture, read_file
from lesionlab.core.io.picture import Picture
from lesionlab.core.study.identity import picture_digest, sight_clip
from lesionlab.core.study.revisions import Sighting

Item = TypeVar("Item")
Result = TypeVar("Result")
Stamp = tuple[int, int]  # a file's size and time

LOOKING_THREADS = 32
READING_THREADS = 4  # each holds a whole file
MIN_ITEMS_A_THREAD = 8


def for_each(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = LOOKING_THREADS
) -> dict[Item, Result]:
    waiting = list(dict.fromkeys(items))
    threads = min(threads, len(waiting) // MIN_ITEMS_A_THREAD)
    if threads < 2:
        return {item: work(item) for item in waiting}
    shares = [waiting[start::threads] for start in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        done = pool.map(lambda share: [(item, work(item)) for item in share], shares)
        return {item: result for share in done for item, result in share}


def stamps_of(folder: Path, names: Iterable[str]) -> dict[str, Stamp | None]:
    prefix = f"{folder}{os.sep}"

    def stamp(name: str) -> Stamp | None:
        try:
            status = os.stat(prefix + name)  # noqa: PTH116 (making a Path takes twice as long)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    return for_each(stamp, names)


def read_with_sighting(path: Path, name: str) -> tuple[bytes, Sighting]:
    # Taken first: a file that changes during the read then looks changed the next time.
    try:
        modified = path.stat().st_mtime_ns
    except OSError:  # reading it names the cause
        modified = 0
    data = read_file(path)
    return data, Sighting(name, content_hash(data), len(data), modified)


def with_picture(sighting: Sighting, data: bytes, picture: Picture) -> Sighting:
    return Sighting(
        sighting.name,
        sighting.content,
        sighting.size,
        sighting.modified,
        picture_digest(data, picture),
        picture.orientation,
        picture.mm_per_pixel,
        picture.patient,
    )


def sight(folder: Path, name: str, *, is_clip: bool, decodes: bool) -> Sighting | None:
    """None if the file cannot be read. One that cannot be decoded is known by its bytes."""
    sighting = None
    try:
        if is_clip:
            return sight_clip(folder, name)
        data, sighting = read_with_sighting(folder / name, name)
        if decodes:
            return with_picture(sighting, data, decode_picture(folder / name, data, SIZE_ONLY))
    except (LesionLabError, OSError):
        pass
    return sighting
