"""What makes two files the same picture, and how a mask turns when a rotation tag changes."""

import hashlib
from pathlib import Path

import numpy as np

from lesionlab.core.io.images import content_hash
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.study.revisions import Sighting

JPEG_START, JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
JPEG_SCAN, JPEG_COMMENT, JPEG_TAGS = 0xDA, 0xFE, range(0xE0, 0xF0)
CLIP_SAMPLE_BYTES = 1 << 20
# For each EXIF orientation: whether to swap the axes, then the steps down and across.
TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def turned(array: Pixels, before: int, after: int) -> Pixels:
    """What was shown with one orientation tag, as it is shown with another."""
    if before == after:
        return array
    swaps, down, across = TURNS[before]
    array = array[::down, ::across]
    if swaps != TURNS[after][0]:
        array = array.swapaxes(0, 1)
    return np.ascontiguousarray(array[:: TURNS[after][1], :: TURNS[after][2]])


def picture_digest(data: bytes, picture: Picture) -> str:
    """Stays the same when a viewer adds a rating, a caption or a rotation tag."""
    if data.startswith(JPEG_START):  # its pixels depend on the decoder, and on the size asked for
        return content_hash(_without_tags(data))
    pixels = np.ascontiguousarray(turned(picture.pixels, picture.orientation, 1))
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(pixels.data)
    return digest.hexdigest()[:32]


def sight_clip(folder: Path, name: str) -> Sighting:
    """A clip may be gigabytes long, so it is known by its length, its middle and its ends."""
    status, samples = (folder / name).stat(), []
    with (folder / name).open("rb") as stream:
        for start in (0, status.st_size // 2, max(0, status.st_size - CLIP_SAMPLE_BYTES)):
            stream.seek(start)
            samples.append(stream.read(CLIP_SAMPLE_BYTES))
    content = content_hash(b"%d %s" % (status.st_size, b"".join(samples)))
    return Sighting(name, content, status.st_size, status.st_mtime_ns)


def _without_tags(data: bytes) -> bytes:
    kept, start = [], 2
    while data[start : start + 1] == b"\xff" and start + 4 <= len(data):
        marker, length = data[start + 1], int.from_bytes(data[start + 2 : start + 4])
        if marker in (JPEG_SCAN, 0xFF):
            break
        if marker != JPEG_COMMENT and marker not in JPEG_TAGS:
            kept.append(data[start : start + 2 + length])
        start += 2 + length
    end = data.find(JPEG_END, start)  # phones append previews and clips
    return b"".join(kept) + data[start : end if end > 0 else None]
