"""DICOM tags. They are read leniently, as real files are often malformed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
import pydicom.uid

from lesionlab.core.errors import LesionLabError

# Their warnings quote tag values, which may name a patient.
warnings.filterwarnings("ignore", module=r"pydicom\.|highdicom\.")
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

SYNTAX_OF_ENCODING: dict[
    object, pydicom.uid.UID
] = {  # by whether it is implicit, and little-endian
    (True, True): pydicom.uid.ImplicitVRLittleEndian,
    (False, True): pydicom.uid.ExplicitVRLittleEndian,
    (False, False): pydicom.uid.ExplicitVRBigEndian,
}


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (LesionLabError, MemoryError):
        raise
    except Exception as error:  # pydicom and its decoders raise a dozen unrelated kinds
        cause = str(error).partition("\n")[0].rstrip(".:")
        raise LesionLabError(f"The DICOM file is damaged or incomplete ({cause}).") from error


def read_tags(file: Path | BinaryIO, *, with_pixels: bool = False) -> pydicom.Dataset:
    """Without the pixels, an open file is left at their tag."""
    with plain_errors():
        tags = pydicom.dcmread(file, stop_before_pixels=not with_pixels, force=True)
        if not tags.file_meta.get("TransferSyntaxUID"):
            tags.file_meta.TransferSyntaxUID = SYNTAX_OF_ENCODING[tags.original_encoding]
        return tags


def text_of(tags: pydicom.Dataset, keyword: str) -> str:
    """A tag's value without the quotes that some converters leave around it; empty if unusable."""
    try:
        return str(tags.get(keyword) or "").strip("\"' ")
    except Exception:  # a value is parsed only now, and can fail in as many ways as a file
        return ""


def numbers_of(tags: pydicom.Dataset, keyword: str) -> list[float]:
    """Empty if the tag is missing or unusable."""
    with suppress(Exception):
        values = np.ravel(np.asarray(tags[keyword].value, float))
        if np.isfinite(values).all():
            return values.tolist()
    return []


def group_of(tags: pydicom.Dataset, index: int, sequence: str) -> pydicom.Dataset:
    """The tags that hold for a frame: its own functional group, the shared one, or the file's."""
    places = ("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)
    for groups, item in places:
        with suppress(KeyError, IndexError, TypeError):
            return tags[groups][item][sequence][0]
    return tags


def frame_count(tags: pydicom.Dataset) -> int:
    count = text_of(tags, "NumberOfFrames")
    return max(int(count), 1) if count.isdigit() else 1


def frame_rate(tags: pydicom.Dataset) -> float | None:
    rates = [1000 / time for time in numbers_of(tags, "FrameTime") if time > 0]
    rates += numbers_of(tags, "CineRate") + numbers_of(tags, "RecommendedDisplayFrameRate")
    return next(iter(rates), None)


def holds_video(tags: pydicom.Dataset) -> bool:
    return tags.file_meta.TransferSyntaxUID in pydicom.uid.MPEGTransferSyntaxes


def spacing_of(tags: pydicom.Dataset, index: int = 0) -> tuple[float, float] | None:
    """Millimetres across and down."""
    group = group_of(tags, index, "PixelMeasuresSequence")
    return _across_and_down(group, "PixelSpacing") or _across_and_down(tags, "PixelSpacing")


def pixel_shape(tags: pydicom.Dataset, index: int = 0) -> float:
    """A pixel's width over its height, where no spacing already says that."""
    if not spacing_of(tags, index):
        for keyword in ("PixelAspectRatio", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
            if sides := _across_and_down(tags, keyword):
                return sides[0] / sides[1]
    return 1.0


def patient_of(tags: pydicom.Dataset) -> str | None:
    return text_of(tags, "PatientID") or text_of(tags, "StudyInstanceUID") or None


def profile_of(tags: pydicom.Dataset) -> Any:
    return (tags.get("OpticalPathSequence") or [tags])[0].get("ICCProfile", tags.get("ICCProfile"))


def _across_and_down(tags: pydicom.Dataset, keyword: str) -> tuple[float, float] | None:
    values = numbers_of(tags, keyword)
    return (values[1], values[0]) if len(values) == 2 and min(values) > 0 else None
