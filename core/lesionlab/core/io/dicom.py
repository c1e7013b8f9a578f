"""DICOM pixels, spacing and patient. Tags are read leniently, as real files are often malformed."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import pydicom.encaps
import pydicom.pixels.processing
import pydicom.pixels.utils
import pydicom.uid

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.picture import Picture, check_size, to_8_bits, to_rgb
from lesionlab.core.masks.arrays import Pixels

# Its warnings quote tag values, which may name a patient.
warnings.filterwarnings("ignore", module=r"pydicom\.")
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except LesionLabError:
        raise
    except Exception as error:  # pydicom and its decoders raise a dozen unrelated kinds
        cause = str(error).partition("\n")[0]
        raise LesionLabError(f"The DICOM file cannot be read ({cause}).") from error


def read_tags(path: Path) -> pydicom.Dataset:
    with _plain_errors():
        return pydicom.dcmread(path, stop_before_pixels=True)


def text_of(tags: pydicom.Dataset, keyword: str) -> str:
    """A tag's value without the quotes that some converters leave around it; empty if unusable."""
    try:
        return str(tags.get(keyword) or "").strip("\"' ")
    except (ValueError, TypeError):
        return ""


def frame_count(tags: pydicom.Dataset) -> int:
    count = text_of(tags, "NumberOfFrames")
    return int(count) if count.isdigit() else 1


def holds_video(tags: pydicom.Dataset) -> bool:
    return tags.file_meta.get("TransferSyntaxUID") in pydicom.uid.MPEGTransferSyntaxes


def video_stream(path: Path) -> io.BytesIO:
    with _plain_errors():
        return io.BytesIO(b"".join(pydicom.encaps.generate_fragments(_after_offsets(path))))


def _after_offsets(path: Path) -> io.BytesIO:
    stream = io.BytesIO(pydicom.dcmread(path).PixelData)
    pydicom.encaps.parse_basic_offsets(stream)
    return stream


def decode_frame(path: Path, tags: pydicom.Dataset, index: int = 0) -> Picture:
    with _plain_errors():
        if "Rows" not in tags or "SegmentSequence" in tags:
            raise LesionLabError("The DICOM file holds no picture.")
        check_size(tags.Columns, tags.Rows)
        # pydicom converts YBR to RGB itself: converting again turns the picture green.
        pixels = _displayed(pydicom.pixels.utils.pixel_array(path, index=index), tags)
    return Picture(pixels, tags.Columns, tags.Rows, spacing_of(tags), patient_of(tags))


def _displayed(values: Any, tags: pydicom.Dataset) -> Pixels:
    interpretation = text_of(tags, "PhotometricInterpretation")
    if interpretation == "PALETTE COLOR":
        values = pydicom.pixels.processing.apply_color_lut(values, tags)
    pixels = to_rgb(to_8_bits(values))
    return 255 - pixels if interpretation == "MONOCHROME1" else pixels


def spacing_of(tags: pydicom.Dataset) -> tuple[float, float] | None:
    try:
        down, across = (float(value) for value in tags.PixelSpacing)
    except (AttributeError, ValueError, TypeError):
        return None
    return (across, down) if np.isfinite([across, down]).all() and min(across, down) > 0 else None


def patient_of(tags: pydicom.Dataset) -> str | None:
    return text_of(tags, "PatientID") or text_of(tags, "StudyInstanceUID") or None
