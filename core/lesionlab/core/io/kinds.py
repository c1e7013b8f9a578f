"""What a file is, by its name and its first bytes."""

import re
from pathlib import Path

STILL_SUFFIXES = frozenset(
    [".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif"]
)
DICOM_SUFFIXES = frozenset([".dcm", ".dicom"])
VIDEO_SUFFIXES = frozenset(
    [
        *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".ogv"),
        *(".mpg", ".mpeg", ".m1v", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".mxf", ".dv"),
        *(".h264", ".h265", ".hevc"),
    ]
)
KNOWN_SUFFIXES = STILL_SUFFIXES | DICOM_SUFFIXES | VIDEO_SUFFIXES
HEADER_BYTES = 400
# With no preamble, a file starts with one of the first tags of group 2 or group 8.
_BARE_DICOM = re.compile(
    rb"\x02\0[\0-\x03\x10]\0(UL|OB|UI|.\0\0\0)"
    rb"|(\x08\0[\0\x05\x08\x12\x13\x16]\0|\0\x08\0[\0\x05\x08\x12\x13\x16])(UL|CS|DA|TM|UI|.\0\0\0)",
    re.DOTALL,
)
# MP4 and QuickTime, Matroska, and AVI: these say where and when each frame is.
_INDEXED_VIDEO = re.compile(
    rb"....(ftyp(?!hei|m[is]f1|avi[fs]|M4[ABP]|crx)|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF....AVI ",
    re.DOTALL,
)
# MPEG program, elementary and transport streams, ASF, and Flash.
_STREAMED_VIDEO = re.compile(
    rb"\0\0\x01[\xba\xb3]|G[\0@].{186}G.{187}G|....G[\0@].{190}G.{191}G|0&\xb2u\x8ef|FLV\x01",
    re.DOTALL,
)


def read_header(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEADER_BYTES)


def is_dicom(header: bytes) -> bool:
    return header[128:132] == b"DICM" or bool(_BARE_DICOM.match(header))


def is_heif(header: bytes) -> bool:
    return header[4:8] == b"ftyp" and header[8:12] in (b"heic", b"heix", b"mif1", b"msf1")


def is_still(header: bytes) -> bool:
    return (
        header.startswith((b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*"))
        or (header.startswith(b"BM") and header[6:10] == bytes(4))
        or header[8:12] == b"WEBP"
        or is_heif(header)
    )


def is_video(header: bytes) -> bool:
    return is_indexed_video(header) or bool(_STREAMED_VIDEO.match(header))


def is_indexed_video(header: bytes) -> bool:
    return bool(_INDEXED_VIDEO.match(header))
