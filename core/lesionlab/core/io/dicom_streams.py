"""Compressed DICOM frames. Where a stream and its header differ, the stream is right.

That is the rule of PS3.5 section 8.2, for the size, the depth and the colour space.
"""

import io
import struct
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io import decoder_process, dicom, jpeg
from lesionlab.core.io.picture import check_size

J2K_START, J2K_CODING, JP2_START = b"\xff\x4f\xff\x51", b"\xff\x52\x00", b"\0\0\0\x0cjP  "
MAX_DICOM_SIDE = 65_535
ADOBE_WITHOUT_TRANSFORM = b"\xff\xee\x00\x0eAdobe\x00\x64\0\0\0\0\0"


def decode_stream(stream: bytes, tags: pydicom.Dataset) -> NDArray[Any]:
    """Stored values, with colour as RGB."""
    if stream.startswith(jpeg.START):
        return _decode_jpeg(stream, tags)
    if stream.startswith((J2K_START, JP2_START)):
        return _decode_jpeg_2000(stream, tags)
    syntax = tags.file_meta.TransferSyntaxUID
    if syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes) or "2000" in syntax.name:
        raise ValueError("its pixels are not the JPEG stream that it announces")
    raise LesionLabError(f"Its compression is one that LesionLab cannot decode ({syntax.name}).")


def _decode_jpeg(stream: bytes, tags: pydicom.Dataset) -> NDArray[Any]:
    frame = jpeg.frame_of(stream)
    check_size(frame.width, frame.height)
    is_lossy = frame.marker not in (jpeg.LOSSLESS, jpeg.JPEG_LS)
    if is_lossy and frame.bits != 8:
        raise LesionLabError(
            f"It is compressed as {frame.bits}-bit lossy JPEG, which LesionLab cannot decode."
        )
    colours = _colours(tags, len(frame.component_ids))
    if is_lossy:
        if colours == "RGB" and not _names_its_colours(stream, frame):
            stream = jpeg.START + ADOBE_WITHOUT_TRANSFORM + stream[len(jpeg.START) :]
        return _with_pillow(stream)
    if frame.marker == jpeg.LOSSLESS and frame.bits == 8 and not colours.startswith("YBR"):
        with suppress(OSError):  # it takes no colour conversion in lossless JPEG
            return _with_pillow(stream)
    syntax = uid.JPEGLossless if frame.marker == jpeg.LOSSLESS else uid.JPEGLSNearLossless
    tidy = b"".join([jpeg.START, *(each.data for each in jpeg.segments(stream)), jpeg.END])
    shape = frame.height, frame.width, len(frame.component_ids)
    plugin = "gdcm" if frame.marker == jpeg.LOSSLESS else "pyjpegls"
    return decoder_process.decode(syntax, tidy, _options(tags, shape, frame.bits, colours, plugin))


def _names_its_colours(stream: bytes, frame: jpeg.Frame) -> bool:
    header = takewhile(lambda each: each.marker != jpeg.SCAN, jpeg.segments(stream))
    return frame.is_subsampled or any(
        each.marker in (jpeg.JFIF, jpeg.ADOBE)
        and each.content.startswith((b"JFIF", b"Adobe"))
        and len(each.data) >= len(ADOBE_WITHOUT_TRANSFORM)  # decoders pass over a shorter one
        for each in header
    )


def _with_pillow(stream: bytes) -> NDArray[Any]:
    with Image.open(io.BytesIO(stream), formats=["JPEG"]) as image:
        return np.asarray(image)


def _decode_jpeg_2000(stream: bytes, tags: pydicom.Dataset) -> NDArray[Any]:
    start = stream.index(J2K_START)
    right, bottom, left, top = struct.unpack_from(">4I", stream, start + 8)
    samples, depth = struct.unpack_from(">HB", stream, start + 40)
    if right - left > MAX_DICOM_SIDE:
        raise ValueError("its JPEG 2000 stream states an impossible size")
    check_size(right - left, bottom - top)
    bits, shape = (depth & 0x7F) + 1, (bottom - top, right - left, samples)
    coding = stream.index(J2K_CODING, start + 4 + int.from_bytes(stream[start + 4 : start + 6]))
    is_transformed = samples == 3 and stream[coding + 8]  # the decoder then undoes that itself
    colours = "RGB" if is_transformed else _colours(tags, samples)
    options = _options(tags, shape, bits, colours, "pillow")
    # These decoders read the high-throughput kind too, though pydicom does not offer it to them.
    with suppress(LesionLabError):  # Pillow takes no deep colour, and is the stricter
        return decoder_process.decode(uid.JPEG2000, stream, options)
    return decoder_process.decode(uid.JPEG2000, stream, options | {"decoding_plugin": "gdcm"})


def _colours(tags: pydicom.Dataset, samples: int) -> str:
    if samples == 1:
        return "MONOCHROME2"
    is_ybr = dicom.text_of(tags, "PhotometricInterpretation").startswith(("YBR_F", "YBR_P"))
    return "YBR_FULL" if is_ybr else "RGB"


def _options(
    tags: pydicom.Dataset, shape: tuple[int, int, int], bits: int, colours: str, plugin: str
) -> dict[str, Any]:
    return {
        "rows": shape[0],
        "columns": shape[1],
        "samples_per_pixel": shape[2],
        "number_of_frames": 1,
        "planar_configuration": 0,
        "bits_allocated": 8 if bits <= 8 else 16 if bits <= 16 else 32,
        "bits_stored": min([bits, *map(int, filter(None, dicom.numbers_of(tags, "BitsStored")))])
        if bits > 8
        else bits,
        "pixel_representation": int(dicom.numbers_of(tags, "PixelRepresentation") == [1]),
        "photometric_interpretation": colours,
        "decoding_plugin": plugin,
    }
