"""JPEG, PNG, TIFF, BMP, WebP and HEIC, as 8-bit sRGB in the displayed orientation."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io import jpeg
from lesionlab.core.io.kinds import is_heif
from lesionlab.core.io.picture import Picture, check_size, to_8_bits, to_rgb
from lesionlab.core.masks.arrays import Pixels

Image.MAX_IMAGE_PIXELS = None  # check_size holds the limit, with a message that users can act on
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
PNG_START, PNG_DEPTH_OFFSET = b"\x89PNG\r\n\x1a\n", 24
PNG_PICTURE_CHUNKS = (b"IHDR", b"IDAT", b"IEND", b"iCCP", b"sRGB", b"gAMA", b"cHRM")
SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)
STRIP_PIXELS = 1 << 16


@contextmanager
def open_still(data: bytes) -> Iterator[Image.Image]:
    """Reads the header only. A decoder's complaint inside the block becomes a plain message."""
    formats: tuple[str, ...] = FORMATS
    if is_heif(data):
        import pi_heif

        pi_heif.register_heif_opener()
        formats = ("HEIF",)
    try:
        with Image.open(io.BytesIO(data), formats=formats) as image:
            check_size(*image.size)
            yield image
    except UnidentifiedImageError as error:
        cause = "is not an image that LesionLab can read" if data else "is empty"
        raise LesionLabError(f"The file {cause}.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise LesionLabError(f"The image is damaged or incomplete ({error}).") from error


def decode_still(data: bytes, min_side: int | None) -> Picture:
    with open_still(data) as image:
        if _has_deep_colour(image, data):
            deep = cv2.imdecode(
                np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
            )
            if deep is None:
                raise OSError("its 16-bit pixels cannot be decoded")
            pixels = in_srgb(Image.fromarray(to_8_bits(deep)), image.info.get("icc_profile"))
            return replace(Picture.of(pixels), orientation=_orientation(image))
        size = image.size
        if min_side:
            image.draft(None, (min_side, min_side))
        reduced = image.size != size
        orientation = _orientation(image)
        if orientation in SIDEWAYS_ORIENTATIONS:
            size = size[1], size[0]
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            pixels = to_rgb(to_8_bits(np.asarray(image)))
        else:
            pixels = in_srgb(image, image.info.get("icc_profile"))
        width, height = size if reduced else pixels.shape[1::-1]
        return Picture(pixels, width, height, orientation=orientation)


def plain_suffix(data: bytes) -> str | None:
    """None unless any other program will see in this file the pixels that we see."""
    if not data.startswith((jpeg.START, PNG_START)):
        return None
    with open_still(data) as image:
        if _orientation(image) != 1 or image.mode != "RGB" or _has_deep_colour(image, data):
            return None
        return None if image.has_transparency_data else ".png" if image.format == "PNG" else ".jpg"


def without_metadata(data: bytes) -> bytes:
    """A JPEG or PNG file with only its compressed pixels and its colour profile."""
    if data.startswith(jpeg.START):
        return jpeg.without_metadata(data)
    kept, start, kind = [PNG_START], len(PNG_START), b""
    while start < len(data) and kind != b"IEND":
        end, kind = (
            start + 12 + int.from_bytes(data[start : start + 4]),
            data[start + 4 : start + 8],
        )
        if kind in PNG_PICTURE_CHUNKS:
            kept.append(data[start:end])
        start = end
    return b"".join(kept)


def encode(pixels: Pixels, suffix: str) -> bytes:
    """RGB or grey pixels as a `.png` or `.jpg` file, with no metadata."""
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(suffix, stored)[1].tobytes()


def _orientation(image: Image.Image) -> int:
    tag = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(tag) if tag in range(1, 9) else 1


def _has_deep_colour(image: Image.Image, data: bytes) -> bool:
    """Pillow keeps only the high byte of these, which is near black for 12-bit data."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "PNG":
        return data[PNG_DEPTH_OFFSET] == 16
    return image.format == "TIFF" and 16 in np.ravel(
        image.getexif().get(ExifTags.Base.BitsPerSample, 8)
    )


def in_srgb(image: Image.Image, embedded: bytes | None) -> Pixels:
    """`embedded` is the file's ICC profile."""
    colours = image
    if image.mode not in ("RGB", "CMYK"):
        flat = image.convert("RGBA" if image.has_transparency_data else "RGB")
        colours = Image.fromarray(to_rgb(np.asarray(flat)))
    if embedded:
        from PIL import ImageCms  # slow to import, and most files have no profile

        try:
            profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            if "sRGB" not in (profile.profile.profile_description or ""):
                srgb = ImageCms.createProfile("sRGB")
                converted = ImageCms.profileToProfile(colours, profile, srgb, outputMode="RGB")
                colours = converted or colours
        except (OSError, ImageCms.PyCMSError):
            pass  # viewers show such an image as if it had no profile
    return _rgb_array(colours if colours.mode == "RGB" else colours.convert("RGB"))


def _rgb_array(image: Image.Image) -> Pixels:
    """In strips: converting a large photograph at once holds up the window's thread."""
    if image.width * image.height <= 8 * STRIP_PIXELS:
        return np.array(image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    rows = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = np.asarray(strip)
    return pixels
