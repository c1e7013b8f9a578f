"""DICOM SEG. Any image that is not a single DICOM frame gets a Secondary Capture to refer to."""

import re
from importlib.metadata import version

import highdicom
import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.sr.codedict import codes
from pydicom.valuerep import format_number_as_ds, validate_value

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import MAKER, ExportContext, ExportedImage
from lesionlab.core.io import dicom
from lesionlab.core.io.images import is_dicom_file
from lesionlab.core.io.masks import stretched
from lesionlab.core.states import Origin

MAX_BYTES = {"LO": 64, "PN": 64, "SH": 16}
UNICODE = "ISO_IR 192"
# highdicom refuses a source that lacks any of these, though they may be empty.
COPIED_TAGS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
UID_TAGS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID")


def write(context: ExportContext) -> None:
    software = version("lesionlab")
    for item in context.items:
        with context.writing(item):
            try:
                _write_one(context, item, software)
            except (ValueError, TypeError, AttributeError) as error:
                # highdicom's own words may quote the patient's name.
                raise LesionLabError("Its DICOM tags are too malformed to refer to.") from error


def _write_one(context: ExportContext, item: ExportedImage, software: str) -> None:
    picture, mask, original = item.picture, item.mask, item.original
    tags = dicom.read_tags(original) if original and is_dicom_file(original) else pydicom.Dataset()
    stored_size = picture.stored_width or picture.width, picture.height
    is_as_stored = (tags.get("Columns"), tags.get("Rows")) == stored_size
    if is_as_stored and not item.record.clip and all(_valid(tags, each) for each in UID_TAGS):
        source, mask = _reference_to(tags), stretched(mask, *stored_size)
        _copy_patient(tags, source, context)
    else:
        source = _secondary_capture(item)
        if "Rows" in tags:
            _copy_patient(tags, source, context)
        source.save_as(context.place(f"{item.stem}.source.dcm"))
    segmentation = highdicom.seg.Segmentation(
        source_images=[source],
        pixel_array=mask,
        segmentation_type=highdicom.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[
            _describe(item, *label, software) for label in context.labels.items()
        ],
        series_instance_uid=highdicom.UID(),
        series_number=900,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=MAKER,
        manufacturer_model_name=MAKER,
        software_versions=software,
        device_serial_number="0",
        content_label="LESIONS",  # by default it is made from Modality, which may be missing
        omit_empty_frames=False,
        specific_character_set=UNICODE,
    )
    segmentation.PatientOrientation = ""
    segmentation.save_as(context.place(f"{item.stem}.seg.dcm"))


def _reference_to(tags: pydicom.Dataset) -> pydicom.Dataset:
    """Only what a SEG takes from its source."""
    source = pydicom.Dataset()
    source.file_meta, source.Rows, source.Columns = tags.file_meta, tags.Rows, tags.Columns
    source.StudyInstanceUID = highdicom.UID()
    for keyword in (*UID_TAGS, "Modality"):
        setattr(source, keyword, _valid(tags, keyword))
    return source


def _copy_patient(tags: pydicom.Dataset, source: pydicom.Dataset, context: ExportContext) -> None:
    source.StudyInstanceUID = _valid(tags, "StudyInstanceUID") or source.StudyInstanceUID
    for keyword in COPIED_TAGS:
        setattr(source, keyword, value := _valid(tags, keyword))
        if not value and dicom.text_of(tags, keyword):
            context.losses[f"files have a malformed {keyword}, which was left empty"] += 1


def _valid(tags: pydicom.Dataset, keyword: str) -> str:
    """Mended where that is sure, and otherwise empty."""
    text, kind = dicom.text_of(tags, keyword), dictionary_VR(keyword)
    if kind == "DA":
        text = re.sub(r"^(\d{4})[-./](\d\d)[-./](\d\d)$", r"\1\2\3", text)
    elif kind == "TM":
        text = text.replace(":", "")
    elif kind in MAX_BYTES:
        # highdicom prints a name that has no separator, and a trailing one changes nothing.
        text = _short(f"{text}^" if kind == "PN" and text and "^" not in text else text, kind)
    elif keyword == "PatientSex":
        return {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O"}.get(text.upper(), "")
    try:
        validate_value(kind, text, pydicom.config.RAISE)
    except ValueError:
        return ""
    return "" if kind in ("DA", "TM") and "-" in text else text  # a range is only for queries


def _short(text: str, kind: str) -> str:
    printable = re.sub(r"[\x00-\x1f]", " ", text).replace("\\", "/")
    return printable.encode()[: MAX_BYTES[kind]].decode(errors="ignore")


def _secondary_capture(item: ExportedImage) -> pydicom.Dataset:
    capture = highdicom.sc.SCImage(
        pixel_array=item.picture.pixels,
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),  # required here, and emptied below: a photograph has none
        study_instance_uid=highdicom.UID(),
        series_instance_uid=highdicom.UID(),
        series_number=1,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=MAKER,
    )
    capture.SpecificCharacterSet = UNICODE
    capture.PatientID = _short(item.record.patient or "", "LO")
    capture.PatientOrientation = capture.Laterality = ""
    if spacing := item.record.mm_per_pixel:
        capture.PixelSpacing = [format_number_as_ds(float(each)) for each in spacing[::-1]]
    return capture


def _describe(
    item: ExportedImage, value: int, name: str, software: str
) -> highdicom.seg.SegmentDescription:
    by_model = item.record.origin in (Origin.MODEL, Origin.TRACKED)
    kind = "AUTOMATIC" if by_model else "SEMIAUTOMATIC" if item.record.model_name else "MANUAL"
    algorithm = highdicom.AlgorithmIdentificationSequence(
        MAKER, codes.DCM.ArtificialIntelligence, software
    )
    return highdicom.seg.SegmentDescription(
        segment_number=value,
        segment_label=_short(name, "LO"),
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Lesion,
        algorithm_type=kind,
        algorithm_identification=None if kind == "MANUAL" else algorithm,
    )
