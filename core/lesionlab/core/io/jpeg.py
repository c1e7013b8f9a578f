"""The segments of a JPEG or JPEG-LS stream."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

START, END = b"\xff\xd8", b"\xff\xd9"
JFIF, ICC, ADOBE, COMMENT, SCAN = 0xE0, 0xE2, 0xEE, 0xFE, 0xDA
APPLICATION_MARKERS = range(0xE0, 0xF0)
JPEG_LS = 0xF7
LOSSLESS = 0xC3
FRAME_MARKERS = {*range(0xC0, 0xD0), JPEG_LS} - {0xC4, 0xC8, 0xCC}
PLAIN_JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
# Within a scan, a byte after 0xFF that is under 0xC0 is data, and 0xD0 to 0xD7 are restarts.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")


class Segment(NamedTuple):
    marker: int
    data: bytes  # with its marker and length; a scan's has its coded pixels too

    @property
    def content(self) -> bytes:
        return self.data[4:]


class Frame(NamedTuple):
    marker: int  # names the kind of coding
    bits: int
    height: int
    width: int
    component_ids: bytes
    is_subsampled: bool


def segments(stream: bytes) -> Iterator[Segment]:
    """Up to the image's end. Stray bytes between segments are left out."""
    found = _MARKER.search(stream, len(START))
    while found and found[0] != END:
        start, marker = found.start(), found[0][1]
        end = start + 2 + max(2, int.from_bytes(stream[start + 2 : start + 4]))
        found = _MARKER.search(stream, end)
        if marker == SCAN:
            end = found.start() if found else len(stream)
        yield Segment(marker, stream[start:end])


def frame_of(stream: bytes) -> Frame:
    for each in segments(stream):
        if each.marker in FRAME_MARKERS:
            ids, sampling = each.content[6::3], each.content[7::3]
            bits, height, width = struct.unpack_from(">BHH", each.content)
            return Frame(each.marker, bits, height, width, ids, len(set(sampling)) > 1)
    raise ValueError("its JPEG stream has no frame")


def without_metadata(stream: bytes) -> bytes:
    """The same pixels and colours, with no tags, comments, previews or appended clips."""
    kept = [START]
    for each in segments(stream):
        if each.marker == JFIF and each.content.startswith(b"JFIF"):
            kept.append(PLAIN_JFIF)  # the file's own may hold a thumbnail
        elif (
            not (each.marker in APPLICATION_MARKERS or each.marker == COMMENT)
            or (each.marker == ICC and each.content.startswith(b"ICC_PROFILE"))
            or (each.marker == ADOBE and each.content.startswith(b"Adobe"))
        ):
            kept.append(each.data)
    return b"".join([*kept, END])
