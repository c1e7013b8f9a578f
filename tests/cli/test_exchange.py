import json
import re
import shutil

import highdicom
import numpy as np
import pydicom
import pytest
from PIL import Image
from pycocotools.coco import COCO

from lesionlab.core.exchange.formats import FORMATS
from lesionlab.core.io.discovery import scan
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import lesions_of, without_holes
from lesionlab.core.states import State
from tests.dicoms import make_dicom
from tests.helpers import (
    SIZE,
    awkward_mask,
    contents,
    load,
    make_dataset,
    make_images,
    picture,
    read_csv,
    records,
    review,
    save,
    saved_mask,
    synced,
)

MASKS = {
    "a/1.jpg": awkward_mask(0, labels=3),
    "a/1.png": awkward_mask(1, labels=3),
    "b/1.jpg": awkward_mask(2, labels=3),
    "=Müller &amp.png": 0 * awkward_mask(3),
    "scan.dcm": awkward_mask(4, labels=3),
}
LABELS = ["lesion", "adénome", "hyperplastic"]


@pytest.fixture
def study(tmp_path):
    folder, exif = make_images(tmp_path / "study", [9]), Image.Exif()
    exif[274], exif[270] = 6, "Secret description"
    save(folder / "a/1.jpg", np.rot90(picture(0)[0]), exif=exif)
    for seed, name in enumerate(list(MASKS)[1:4], 1):
        save(folder / name, picture(seed)[0])
    make_dicom(folder / "scan.dcm", picture(4)[0], PixelSpacing=[0.5, 0.5])
    study = synced(folder)
    assert [study.settings.label_named(name) for name in LABELS] == [1, 2, 3]
    for name, mask in MASKS.items():
        review(study, name, mask)
    study.set_note("b/1.jpg", '=HYPERLINK("Secret")\nsecond line')
    return study


def reimported(run, study, tmp_path, source):
    copy = synced(
        shutil.copytree(study.folder, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    )
    status, said, _ = run("import", copy.folder, source, "--accepted")
    assert status == 0 and "Imported 5 masks" in said, said
    copy.refresh()
    values = np.array(
        [0, *(LABELS.index(name) + 1 for name in copy.settings.labels.names.values())], np.uint8
    )
    assert records(copy)["=Müller &amp.png"].state == State.NO_LESION
    return {name: values[saved_mask(copy, name)] for name in MASKS}


@pytest.mark.parametrize("name", ["masks", "coco", "labelme", "cvat"])
def test_lossless_formats_round_trip_pixel_for_pixel(run, study, tmp_path, name):
    status, said, _ = run("export", study.folder, "--format", name, "-o", tmp_path / "out")
    assert status == 0 and "Left out 1 that are not reviewed" in said and "Lost" not in said
    for image, mask in reimported(run, study, tmp_path, tmp_path / "out").items():
        assert np.array_equal(mask, MASKS[image]), image


@pytest.mark.parametrize("name", ["yolo", "labelme-polygons"])
def test_polygons_lose_only_holes_and_say_so(run, study, tmp_path, name):
    assert (
        "holes filled" in run("export", study.folder, "--format", name, "-o", tmp_path / "out")[1]
    )
    for image, mask in reimported(run, study, tmp_path, tmp_path / "out").items():
        expected = np.zeros_like(mask)
        for lesion in lesions_of(MASKS[image]):
            expected[lesion.box.slices] |= without_holes(lesion.inside)
        assert np.array_equal(mask > 0, expected > 0), image


def test_pycocotools_reads_the_coco_file(run, study, tmp_path):
    run("export", study.folder, "--format", "coco", "-o", tmp_path / "out.json")
    coco = COCO(tmp_path / "out.json")
    assert {image["file_name"] for image in coco.imgs.values()} == set(MASKS)
    for image in coco.imgs.values():
        shapes = [
            coco.annToMask(each) * each["category_id"] for each in coco.imgToAnns[image["id"]]
        ]
        expected = MASKS[name := image["file_name"]]
        if name == "a/1.jpg":  # Pillow ignores its rotation tag
            expected = np.rot90(expected)
            assert load(study.folder / name).shape[:2] == (image["height"], image["width"])
        assert np.array_equal(sum(shapes, np.zeros(expected.shape)), expected)


def test_highdicom_reads_each_seg_against_its_source(run, study, tmp_path):
    run("export", study.folder, "--format", "dicom-seg", "-o", tmp_path / "out")
    for name, stem in zip(
        MASKS, ["a/1.jpg", "a/1.png", "b/1", "=Müller &amp", "scan"], strict=True
    ):
        source = study.folder / name if stem == "scan" else tmp_path / f"out/{stem}.source.dcm"
        seg = highdicom.seg.segread(tmp_path / f"out/{stem}.seg.dcm")
        uid = pydicom.dcmread(source).SOPInstanceUID
        assert np.array_equal(
            seg.get_pixels_by_source_instance([uid], combine_segments=True)[0], MASKS[name]
        )
        assert [each.SegmentLabel for each in seg.SegmentSequence] == LABELS


def test_nnunet_gets_upright_rgb_images_and_integer_labels(run, study, tmp_path):
    out = tmp_path / "out"
    run("export", study.folder, "--format", "nnunet", "-o", out)
    settings = json.loads((out / "dataset.json").read_text())
    assert (settings["numTraining"], list(settings["labels"].values())) == (5, [0, 1, 2, 3])
    assert np.abs(load(out / "imagesTr/a_1.jpg_0000.png") - picture(0)[0].astype(int)).mean() < 3
    for image, mask in reimported(run, study, tmp_path, out).items():
        assert np.array_equal(mask, MASKS[image]), image


def test_tables_and_the_report_keep_text_as_text(run, study, tmp_path):
    run("export", study.folder, "--format", "csv", "-o", tmp_path / "all.csv")
    assert (tmp_path / "all.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = {row["image"]: row for row in read_csv(tmp_path / "all.csv", "utf-8-sig")}
    assert rows["'=Müller &amp.png"]["state"] == "no lesion"
    assert rows["b/1.jpg"]["note"] == '\'=HYPERLINK("Secret")\nsecond line'
    assert float(rows["scan.dcm"]["area_mm2"]) == np.count_nonzero(MASKS["scan.dcm"]) / 4
    assert len(read_csv(tmp_path / "all-audit.csv", "utf-8-sig")) == 5
    assert {row["label"] for row in read_csv(tmp_path / "all-lesions.csv", "utf-8-sig")} == set(
        LABELS
    )
    run("export", study.folder, "--format", "report", "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("<img") == 5 and "ller &amp;amp" in page


@pytest.mark.parametrize("name", FORMATS)
def test_an_anonymous_export_holds_no_names(run, study, tmp_path, name):
    out = tmp_path / "out"
    assert (
        run("export", study.folder, "--format", name, "-o", out, "--anonymise", "--images")[0] == 0
    )
    everything = b"".join(bytes(file) + (out / file).read_bytes() for file in contents(out))
    assert re.search(rb"image_\d{14}", everything)
    for secret in (
        "Secret",
        "ller &amp",
        "patient-id-7",
        "reviewer-id",
        "scan.dcm",
        "a/1.jpg",
    ):
        assert secret.encode() not in everything, secret


def test_rectangles_are_black_in_every_exported_image_of_their_size(run, study, tmp_path):
    box, before = Box(10, 20, 90, 40), contents(study.folder / "b")
    study.settings.set_rectangles(*SIZE, [box])
    run("export", study.folder, "--format", "yolo", "-o", tmp_path / "out")
    images = [load(file) for file in (tmp_path / "out/images").rglob("*.*") if file.is_file()]
    assert len(images) == 5
    assert all(not image[box.slices].any() and image[box.bottom].any() for image in images)
    assert contents(study.folder / "b") == before


def test_an_export_replaces_nothing_unasked_and_is_not_taken_for_images(run, study):
    arguments = "export", study.folder, "--format", "overlays", "-o"
    assert run(*arguments, study.folder / "out")[0] == 0
    assert run(*arguments, study.folder / "out")[0] == 2
    assert run(*arguments, study.folder / "out", "--overwrite")[0] == 0
    assert run(*arguments, study.folder / "a", "--overwrite")[0] == 2
    assert len(scan(study.folder).images) == 6


def test_import_keeps_reviewed_work_and_lists_what_did_not_pair(run, study, tmp_path):
    new = picture(9)[1]
    for name, mask in {
        "9_mask.png": new,
        "b/1.png": new,
        "nobody.png": new,
        "scan.png": new.T,
    }.items():
        save(tmp_path / "in" / name, mask * 255)
    status, said, _ = run("import", study.folder, tmp_path / "in")
    assert status == 1 and "Imported 1 mask," in said
    for cause in ("nobody.png: No image", "b/1.png: Its image has been worked on", "rotation tag"):
        assert cause in said
    imported = synced(study.folder).record("9.png")
    assert (imported.state, imported.origin) == ("draft", "imported")
    assert np.array_equal(saved_mask(study, "b/1.jpg"), MASKS["b/1.jpg"])
    run("import", study.folder, tmp_path / "in", "--replace")
    assert np.array_equal(saved_mask(study, "b/1.jpg"), new)
    assert len(study.history("b/1.jpg")) == 2


@pytest.mark.parametrize("into", ["data", "data/images", "other"])
def test_a_data_set_that_has_been_opened_still_imports_as_masks(run, tmp_path, into):
    data = make_dataset(tmp_path / "data", range(2))
    make_images(tmp_path / "other", range(2))
    opened = synced(data)
    opened.add_time(opened.read_source("images/0.png"), 1)
    assert "Imported 2 masks" in run("import", tmp_path / into, data)[1]


def test_the_output_of_segment_imports(run, study, tmp_path):
    run("segment", study.folder, "-o", tmp_path / "out", "--overlays", "--probabilities")
    assert "Imported 6 masks" in run("import", study.folder, tmp_path / "out", "--replace")[1]
    assert np.array_equal(
        saved_mask(study, "a/1.png") * 255, load(tmp_path / "out/masks/a/1.png.png")
    )


def test_shapes_as_other_tools_write_them(run, tmp_path):
    study = synced(make_images(tmp_path / "study", range(4)))
    shapes = [
        {"label": "box", "shape_type": "rectangle", "points": [[30, 20], [10, 10]]},
        {"label": "ball", "shape_type": "circle", "points": [[100, 100], [100, 130]]},
    ]
    coco = {
        "images": [
            {"id": n, "file_name": f"C:\\old\\{n}.jpg", "width": 257, "height": 192} for n in (1, 2)
        ],
        "annotations": [
            {"image_id": 1, "category_id": 5, "segmentation": [[0, 0, 10, 0, 10, 5, 0, 5]]},
            {
                "image_id": 2,
                "category_id": 5,
                "segmentation": {"size": [192, 257], "counts": [2, 3, 257 * 192 - 5]},
            },
        ],
    }
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.json").write_text(
        json.dumps({"imagePath": "..\\0.png", "shapes": shapes}), "utf-8-sig"
    )
    (tmp_path / "in/coco.json").write_text(json.dumps(coco))
    (tmp_path / "in/broken.json").write_text("{")
    assert "broken.json: The file cannot be read" in run("import", study.folder, tmp_path / "in")[1]
    _, _, box, ball = np.bincount(saved_mask(study, "0.png").ravel())
    assert (box, ball) == (200, pytest.approx(np.pi * 900, rel=0.01))
    assert saved_mask(study, "1.png").sum() == saved_mask(study, "1.png")[:5, :10].sum() == 50
    assert np.argwhere(saved_mask(study, "2.png")).tolist() == [[2, 0], [3, 0], [4, 0]]
    (tmp_path / "3.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    assert "bounding box" in run("import", study.folder, tmp_path / "3.txt")[1]


@pytest.mark.parametrize(
    "text",
    [
        "image,patient\n1.png,007\n2,b\n",
        "\ufeffOur list\r\n\r\nPatient ID;File name\r\n007; 1.PNG\r\nb;2.png\r\n",
    ],
)
def test_a_patient_table_as_people_save_it(run, tmp_path, text):
    study = synced(make_images(tmp_path / "study", [1, 2, 3]))
    (tmp_path / "table.csv").write_text(text, "utf-8")
    assert run("patients", study.folder, tmp_path / "table.csv")[0] == 0
    assert [record.patient for record in synced(study.folder).records()] == ["007", "b", None]
