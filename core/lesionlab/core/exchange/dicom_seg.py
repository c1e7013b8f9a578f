"""DICOM SEG. Any image that is not a single DICOM frame gets a Secondary Capture to refer to."""

from importlib.metadata import version

import highdicom
import pydicom
from pydicom.sr.codedict import codes

from lesionlab.core.exchange.contracts import ExportContext, ExportedImage
from lesionlab.core.io import dicom
from lesionlab.core.io.images import is_dicom_file
from lesionlab.core.states import Origin

MAX_LABEL_LENGTH = 64
# highdicom refuses a source that lacks any of these, though they may be empty.
COPIED_TAGS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName", "Modality"),
)
UID_TAGS = ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID")


def write(context: ExportContext) -> None:
    for item in context.items:
        if item.original and is_dicom_file(item.original):
            source = _tidied(dicom.read_tags(item.original))
        else:
            source = _secondary_capture(item)
            source.save_as(context.place(f"{item.stem}.source.dcm"))
        highdicom.seg.Segmentation(
            source_images=[source],
            pixel_array=item.mask,
            segmentation_type=highdicom.seg.SegmentationTypeValues.BINARY,
            segment_descriptions=[_describe(item, *label) for label in context.labels.items()],
            series_instance_uid=highdicom.UID(),
            series_number=900,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="LesionLab",
            manufacturer_model_name="LesionLab",
            software_versions=version("lesionlab"),
            device_serial_number="0",
            content_label="LESIONS",  # by default it is made from Modality, which may be missing
            omit_empty_frames=False,
            specific_character_set="ISO_IR 192",
        ).save_as(context.place(f"{item.stem}.seg.dcm"))


def _tidied(tags: pydicom.Dataset) -> pydicom.Dataset:
    """Only what a SEG takes from its source, with malformed values mended."""
    source = pydicom.Dataset()
    source.file_meta, source.Rows, source.Columns = tags.file_meta, tags.Rows, tags.Columns
    for keyword in COPIED_TAGS:
        setattr(source, keyword, dicom.text_of(tags, keyword))
    for keyword in UID_TAGS:
        setattr(source, keyword, dicom.text_of(tags, keyword) or highdicom.UID())
    if source.PatientSex not in ("M", "F", "O"):
        source.PatientSex = ""
    return source


def _secondary_capture(item: ExportedImage) -> pydicom.Dataset:
    return highdicom.sc.SCImage(
        pixel_array=item.picture.pixels,
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),  # required, though a photograph has none
        study_instance_uid=highdicom.UID(),
        series_instance_uid=highdicom.UID(),
        series_number=1,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="LesionLab",
    )


def _describe(item: ExportedImage, value: int, name: str) -> highdicom.seg.SegmentDescription:
    by_model = item.record.origin == Origin.MODEL
    kind = "AUTOMATIC" if by_model else "SEMIAUTOMATIC" if item.record.model_name else "MANUAL"
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "LesionLab", codes.DCM.ArtificialIntelligence, version("lesionlab")
    )
    return highdicom.seg.SegmentDescription(
        segment_number=value,
        segment_label=name.replace("\\", "/")[:MAX_LABEL_LENGTH],
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Lesion,
        algorithm_type=kind,
        algorithm_identification=None if kind == "MANUAL" else algorithm,
    )
