"""One picture, saved in every form that clinics have."""

import io
import shutil
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms
from pydicom import uid

from tests.dicoms import make_dicom
from tests.helpers import picture, save

FIXTURES = Path(__file__).parent / "data"
SEED = 1  # of the picture in data/synthetic.heic


def save_every_form(folder, pixels=None):
    """Returns the files that hold the colour picture, and those that hold its grey version."""
    image = Image.fromarray(picture(SEED)[0] if pixels is None else pixels)
    rgb, grey = np.asarray(image), np.asarray(image.convert("L"))
    colour = [
        save(folder / "plain.png", image),
        save(folder / "photo.JPG", image, quality=95),
        save(folder / "病变 é.jpeg", image, quality=95, progressive=True),
        save(folder / "lzw.tif", image, compression="tiff_lzw"),
        save(folder / "bitmap.bmp", image),
        save(folder / "web.webp", image, quality=95),
        save(folder / "really-png.jpg", image, format="PNG"),
        save(folder / "no-suffix", image, format="JPEG", quality=95),
        save(folder / "alpha.png", image.convert("RGBA")),
        save(folder / "palette.png", image.quantize(256)),
        save(folder / "cmyk.jpg", image.convert("CMYK"), quality=95),
        save(folder / "profile.png", in_other_profile(rgb), icc_profile=other_profile()),
        make_dicom(folder / "plain-dicom.dcm", rgb),
        make_dicom(folder / "IM0001", rgb, syntax=uid.RLELossless),
        make_dicom(folder / "1.2.840.77", rgb, syntax=uid.JPEGLSLossless),
        make_dicom(folder / "ybr.dcm", rgb, syntax=uid.JPEGBaseline8Bit),
    ]
    turns = {
        3: Image.Transpose.ROTATE_180,
        6: Image.Transpose.ROTATE_90,
        2: Image.Transpose.FLIP_LEFT_RIGHT,
    }
    for orientation, turn in turns.items():
        exif = Image.Exif()
        exif[274] = orientation
        colour.append(
            save(folder / f"exif{orientation}.jpg", image.transpose(turn), exif=exif, quality=95)
        )
        colour.append(save(folder / f"tag{orientation}.tif", image.transpose(turn), exif=exif))
    greys = [
        save(folder / "grey.png", grey),
        make_dicom(folder / "mono1.dcm", 255 - grey, "MONOCHROME1"),
    ]
    for bits in (10, 12, 16):
        for suffix in ("png", "tiff"):
            for name, array, files in (("rgb", rgb[..., ::-1], colour), ("grey", grey, greys)):
                files.append(folder / f"{name}{bits}-{suffix}.{suffix}")
                deep = (array * ((2**bits - 1) / 255)).round().astype(np.uint16)
                files[-1].write_bytes(cv2.imencode(f".{suffix}", deep)[1].tobytes())
    if pixels is None:
        colour.append(Path(shutil.copy(FIXTURES / "synthetic.heic", folder / "phone.HEIC")))
    return colour, greys


def in_other_profile(rgb):
    profiles = (
        ImageCms.createProfile("sRGB"),
        ImageCms.ImageCmsProfile(io.BytesIO(other_profile())),
    )
    return ImageCms.profileToProfile(Image.fromarray(rgb), *profiles)


def other_profile():
    """sRGB's profile with another name and a gentler curve: ignoring it gives a darker picture."""
    data = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    gamma = data.index(b"para") + 12
    data = data[:gamma] + int(1.6 * 65536).to_bytes(4) + data[gamma + 4 :]
    return data.replace("sRGB".encode("utf-16-be"), "wide".encode("utf-16-be"))
