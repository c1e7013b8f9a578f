"""What a file is, by its name and its first bytes."""

from pathlib import Path

STILL_SUFFIXES = frozenset(
    [".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif"]
)
DICOM_SUFFIXES = frozenset([".dcm", ".dicom"])
VIDEO_SUFFIXES = frozenset([".mp4", ".m4v", ".mov", ".avi", ".mkv"])
KNOWN_SUFFIXES = STILL_SUFFIXES | DICOM_SUFFIXES | VIDEO_SUFFIXES
HEADER_BYTES = 132


def read_header(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEADER_BYTES)


def is_dicom(header: bytes) -> bool:
    return header[128:132] == b"DICM"


def is_heif(header: bytes) -> bool:
    return header[4:8] == b"ftyp" and header[8:12] in (b"heic", b"heix", b"mif1", b"msf1")


def is_still(header: bytes) -> bool:
    return (
        header.startswith((b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*"))
        or (header.startswith(b"BM") and header[6:10] == bytes(4))
        or header[8:12] == b"WEBP"
        or is_heif(header)
    )
