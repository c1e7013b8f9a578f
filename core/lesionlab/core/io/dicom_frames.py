"""The pictures in a DICOM file, as a viewer shows them."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
import pydicom.encaps
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi
from pydicom.pixels.utils import pixel_array

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io import dicom
from lesionlab.core.io.dicom_streams import decode_stream
from lesionlab.core.io.picture import (
    Picture,
    check_size,
    range_in_use,
    scaled_to_8_bits,
    to_8_bits,
    to_rgb,
)
from lesionlab.core.io.stills import in_srgb
from lesionlab.core.masks.arrays import Pixels

MIN_FRAME_BYTES = 64
READ_FRAME_BY_FRAME = uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.RLELossless
ITEM_TAG = b"\xfe\xff\x00\xe0"  # begins pixels that are held in fragments


class DicomFrames:
    """The file is open only while a frame is read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._fragments_at: int | None = None
        with dicom.plain_errors(), path.open("rb") as file:
            self.tags = dicom.read_tags(file)
            element, start = file.read(16), file.tell()
            size = file.seek(0, os.SEEK_END)
        self._syntax = self.tags.file_meta.TransferSyntaxUID
        # After the pixels' tag and length, with a value representation or without.
        for header in (8, 12):
            if element[header : header + len(ITEM_TAG)] == ITEM_TAG:
                self._fragments_at = start - len(element) + header
        self._has_pixels = bool(element) or self._syntax == uid.DeflatedExplicitVRLittleEndian
        self.count = dicom.frame_count(self.tags)
        if element and self.count > size // MIN_FRAME_BYTES > 0:
            raise LesionLabError(
                "The DICOM file is damaged: it states more frames than it can hold."
            )

    def picture(self, index: int = 0) -> Picture:
        tags = self.tags
        if "SegmentSequence" in tags:
            raise LesionLabError("The DICOM file holds a segmentation, and no picture.")
        if "Rows" not in tags and not self._has_pixels:
            raise LesionLabError("The DICOM file holds no picture.")
        if not self._has_pixels:
            raise LesionLabError("The DICOM file is incomplete: it ends before its pixels.")
        with dicom.plain_errors():
            pixels = self._displayed(self._stored(index), index)
        height, width = pixels.shape[:2]
        picture = Picture(
            pixels, width, height, dicom.spacing_of(tags, index), dicom.patient_of(tags)
        )
        return picture.with_square_pixels(dicom.pixel_shape(tags, index))

    def video_stream(self) -> bytes:
        with dicom.plain_errors(), self._path.open("rb") as file:
            pydicom.encaps.parse_basic_offsets(self._at_fragments(file))
            return b"".join(pydicom.encaps.generate_fragments(file))

    def _at_fragments(self, file: BinaryIO) -> BinaryIO:
        if self._fragments_at is None:
            raise ValueError("its pixels are not in fragments")
        file.seek(self._fragments_at)
        return file

    def _stored(self, index: int) -> NDArray[Any]:
        """pydicom converts YBR to RGB itself: converting again turns the picture green."""
        if self._fragments_at is not None and self._syntax != uid.RLELossless:
            with self._path.open("rb") as file:
                fragments = self._at_fragments(file)
                stream = pydicom.encaps.get_frame(fragments, index, number_of_frames=self.count)
            return decode_stream(stream, self.tags)
        if "Rows" not in self.tags:
            raise LesionLabError("The DICOM file holds no picture.")
        check_size(self.tags.Columns, self.tags.Rows)
        options: dict[str, Any] = (
            {} if "PlanarConfiguration" in self.tags else {"planar_configuration": 0}
        )
        if self._fragments_at is not None:
            options["decoding_plugin"] = "pydicom"  # the one that is not native code
        is_plain = self.tags.preamble and self._syntax in READ_FRAME_BY_FRAME
        source = self._path if is_plain and self.count > 1 else self._whole
        return pixel_array(source, index=index, **options)

    @cached_property
    def _whole(self) -> pydicom.Dataset:
        tags = dicom.read_tags(self._path, with_pixels=True)
        if self._fragments_at is None and self._syntax not in uid.UncompressedTransferSyntaxes:
            tags.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian  # whatever it announces
        if "NumberOfFrames" in tags:
            tags.add_new("NumberOfFrames", "IS", self.count)
        return tags

    def _displayed(self, values: NDArray[Any], index: int) -> Pixels:
        tags = self.tags
        interpretation = dicom.text_of(tags, "PhotometricInterpretation")
        if values.ndim == 3:
            colours = to_rgb(self._in_8_bits(values))
        elif interpretation == "PALETTE COLOR":
            every_index = np.arange(1 << 8 * min(values.itemsize, 2)).astype(values.dtype)
            colours = to_8_bits(apply_color_lut(every_index, tags))[values, :3]
        else:
            grey = _through_window(values, tags, index)
            grey = self._in_8_bits(values) if grey is None else grey
            shape = dicom.text_of(tags, "PresentationLUTShape")
            return to_rgb(
                255 - grey if interpretation == "MONOCHROME1" or shape == "INVERSE" else grey
            )
        if profile := dicom.profile_of(tags):
            return in_srgb(Image.fromarray(colours), profile)
        return np.require(colours, requirements=["C", "W"])

    def _in_8_bits(self, values: NDArray[Any]) -> Pixels:
        """By one rule for the whole file, so that a value is equally bright in every frame."""
        bits = int(next(iter(dicom.numbers_of(self.tags, "BitsStored")), 0))
        if values.dtype == np.uint8 and not 0 < bits < 8:
            return values
        if values.dtype.kind == "u" and 0 < bits < 8 * values.itemsize and not values.max() >> bits:
            return scaled_to_8_bits(values, 0, (1 << bits) - 1)
        # Converters write 16 bits whatever the sensor gave, so that says nothing.
        return scaled_to_8_bits(values, *(self._range if self.count > 1 else range_in_use(values)))

    @cached_property
    def _range(self) -> tuple[float, float]:
        frames = map(self._stored, range(self.count))
        return range_in_use(np.array([(each.min(), each.max()) for each in frames]))


def _through_window(values: NDArray[Any], tags: pydicom.Dataset, index: int) -> Pixels | None:
    """PS3.3 C.11.2. None where the file has neither a window nor a table."""
    window = dicom.group_of(tags, index, "FrameVOILUTSequence")
    centres, widths = (dicom.numbers_of(window, each) for each in ("WindowCenter", "WindowWidth"))
    has_window = centres and widths and widths[0] > 0
    if not has_window and not window.get("VOILUTSequence"):
        return None
    real = apply_modality_lut(
        values, dicom.group_of(tags, index, "PixelValueTransformationSequence")
    )
    if not has_window:
        bits = window.VOILUTSequence[0].LUTDescriptor[2]
        return scaled_to_8_bits(apply_voi(real.astype(np.int32), window), 0, (1 << bits) - 1)
    centre, width, function = centres[0], widths[0], dicom.text_of(window, "VOILUTFunction")
    if function == "SIGMOID":
        return scaled_to_8_bits(np.tanh(2 * (real - centre) / width), -1, 1)
    top = centre + width / 2 - (0 if function == "LINEAR_EXACT" else 1)
    return scaled_to_8_bits(real, centre - width / 2, top)
