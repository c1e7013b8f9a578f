"""The export formats."""

from collections.abc import Callable
from dataclasses import dataclass

from lesionlab.core.exchange import (
    coco,
    cvat,
    cvat_xml,
    labelme,
    mask_files,
    nnunet,
    report,
    spreadsheets,
    yolo,
)
from lesionlab.core.exchange.contracts import ExportContext


@dataclass(frozen=True)
class Format:
    title: str
    write: Callable[[ExportContext], None]
    file: str | None = None  # the main file, if the export can be named as a file
    shows_pixels: bool = True  # else images are added only on request
    copies_images: bool = True  # rather than only drawing or encoding them
    reserves_labels: bool = False  # its readers take some names for background, or to be ignored
    is_split: bool = False  # into training and validation
    numbers_classes: bool = False
    carries_fields: bool = False


def _write_dicom_seg(context: ExportContext) -> None:
    from lesionlab.core.exchange import dicom_seg  # highdicom takes a second to import

    dicom_seg.write(context)


def _write_labelme_polygons(context: ExportContext) -> None:
    labelme.write(context, polygons=True)


FORMATS = {
    "masks": Format("Masks (PNG)", mask_files.write, shows_pixels=False),
    "overlays": Format(
        "Pictures with outlines (JPEG)", mask_files.write_overlays, copies_images=False
    ),
    "coco": Format(
        "COCO",
        coco.write,
        coco.FILE,
        shows_pixels=False,
        reserves_labels=True,
        is_split=True,
        carries_fields=True,
    ),
    "labelme": Format("LabelMe", labelme.write, reserves_labels=True, carries_fields=True),
    "labelme-polygons": Format(
        "LabelMe polygons, for X-AnyLabeling",
        _write_labelme_polygons,
        reserves_labels=True,
        carries_fields=True,
    ),
    "yolo": Format(
        "YOLO segmentation", yolo.write, reserves_labels=True, is_split=True, numbers_classes=True
    ),
    "cvat": Format(
        "CVAT segmentation masks", cvat.write, cvat.FILE, shows_pixels=False, reserves_labels=True
    ),
    "cvat-xml": Format(
        "CVAT for images, with fields",
        cvat_xml.write,
        cvat_xml.FILE,
        shows_pixels=False,
        reserves_labels=True,
        carries_fields=True,
    ),
    "nnunet": Format(
        "nnU-Net v2",
        nnunet.write,
        copies_images=False,
        reserves_labels=True,
        is_split=True,
        numbers_classes=True,
    ),
    "dicom-seg": Format("DICOM SEG", _write_dicom_seg, copies_images=False),
    "csv": Format(
        "Tables for Excel (CSV)",
        spreadsheets.write,
        spreadsheets.FILE,
        shows_pixels=False,
        carries_fields=True,
    ),
    "report": Format("Report (web page)", report.write, report.FILE, copies_images=False),
}
