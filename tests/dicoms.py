import io

import numpy as np
import pydicom
import pydicom.encaps
from PIL import Image
from pydicom import uid


def make_dicom(path, pixels, interpretation="RGB", *, syntax=None, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SOPInstanceUID = uid.VLEndoscopicImageStorage, uid.generate_uid()
    data.StudyInstanceUID, data.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    data.PatientID, data.PatientName = "patient-id-7", "Secret^Name"
    data.set_pixel_data(pixels, interpretation, 8 * pixels.itemsize)
    if syntax == uid.JPEGBaseline8Bit:
        jpeg = io.BytesIO()
        Image.fromarray(pixels).save(jpeg, "JPEG", quality=95, subsampling="4:2:2")
        encapsulate(data, jpeg.getvalue(), syntax)
        data.PhotometricInterpretation = "YBR_FULL_422"
    elif syntax:
        data.compress(syntax)
    for keyword, value in tags.items():
        setattr(data, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def make_video_dicom(path, video, size, **tags):
    data = pydicom.dcmread(make_dicom(path, np.zeros((size[1], size[0], 3), np.uint8), **tags))
    encapsulate(data, video.read_bytes(), uid.MPEG4HP41)
    data.save_as(path, enforce_file_format=True)
    return path


def make_stream_dicom(path, stream, syntax, size, interpretation="RGB", **tags):
    """The header is made from `size`, whatever the stream holds."""
    shape = (*size[::-1], 3) if interpretation != "MONOCHROME2" else size[::-1]
    data = pydicom.dcmread(
        make_dicom(path, np.zeros(shape, np.uint8), "RGB" if shape[2:] else interpretation)
    )
    encapsulate(data, stream, syntax)
    data.update({"PhotometricInterpretation": interpretation, **tags})
    data.save_as(path, enforce_file_format=True)
    return path


def encapsulate(data, stream, syntax):
    data.PixelData = pydicom.encaps.encapsulate([stream])
    data["PixelData"].is_undefined_length, data["PixelData"].VR = True, "OB"
    data.file_meta.TransferSyntaxUID = syntax
