"""The one way in for an image, for the window, batch and training alike."""

import hashlib
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.kinds import DICOM_SUFFIXES, is_dicom, is_still, read_header
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import decode_still

MAX_FILE_BYTES = 1 << 30
SIZE_ONLY = 8  # a `min_side` for callers that need no pixels


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LesionLabError("The file is too large. The limit for one image is 1 GB.")
        return path.read_bytes()
    except OSError as error:
        raise LesionLabError(f"The file cannot be opened ({error.strerror}).") from error


def load_picture(path: Path, min_side: int | None = None) -> Picture:
    """With `min_side`, a JPEG is decoded at the smallest size that keeps both sides that long."""
    return decode_picture(path, read_file(path), min_side)


def decode_picture(path: Path, data: bytes, min_side: int | None = None) -> Picture:
    if is_dicom(data):
        # Slow to import, and most folders hold none.
        from lesionlab.core.io.dicom_frames import DicomFrames

        return DicomFrames(path).picture()
    if data and path.suffix.lower() in DICOM_SUFFIXES and not is_still(data):
        raise LesionLabError("The file is named as DICOM, but does not begin as DICOM does.")
    return decode_still(data, min_side)


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def is_dicom_file(path: Path) -> bool:
    try:
        return is_dicom(read_header(path))
    except OSError:
        return False
