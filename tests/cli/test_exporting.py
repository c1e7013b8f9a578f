"""What an export may replace, what it gives away, and how other tools read it."""

import json
import shutil
import subprocess
import zipfile

import numpy as np
import pydicom
import pytest
import yaml
from PIL import Image, PngImagePlugin

from lesionlab.core.io.clips import open_clip
from lesionlab.core.masks.geometry import Box
from tests.dicoms import make_dicom
from tests.helpers import (
    SIZE,
    awkward_mask,
    bytes_under,
    contents,
    load,
    make_images,
    picture,
    read_csv,
    review,
    save,
    saved_mask,
    synced,
)


def reviewed(folder):
    study = synced(folder)
    for name in study.names():
        review(study, name, picture(0)[1])
    return study


@pytest.fixture
def study(tmp_path):
    return reviewed(make_images(tmp_path / "study", range(3)))


@pytest.fixture
def export(run, tmp_path):
    def export(name, *options, to="out"):
        status, said, errors = run(
            "export", tmp_path / "study", "--format", name, "-o", tmp_path / to, *options
        )
        export.said, export.errors = said + errors, errors
        return status

    return export


def test_overwriting_removes_only_the_earlier_export(export, study, tmp_path):
    export("masks")
    for name in ("train.py", "masks/notes.txt"):
        (tmp_path / "out" / name).write_text("mine")
    assert export("labelme", "--overwrite") == 0 and "2 other files" in export.said
    assert not list(tmp_path.glob("out/masks/*.png"))
    assert (tmp_path / "out/train.py").exists() and (tmp_path / "out/masks/notes.txt").exists()
    for name, cause in (("data.yaml", "in the way"), ("0.json", "has changed")):
        (tmp_path / "out" / name).write_text("mine")
        before = contents(tmp_path / "out")
        assert export("yolo", "--overwrite") == 2 and cause in export.said
        assert contents(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("name", "output", "mine"),
    [
        ("csv", "a.csv", "a-lesions.csv"),
        ("coco", "a.json", "a.json"),
        ("cvat", "a.zip", "a.zip"),
        ("report", "a.html", "a.html"),
    ],
)
def test_overwriting_a_file_spares_one_that_is_not_ours(
    export, study, tmp_path, name, output, mine
):
    assert export(name, to=output) == 0
    review(study, "0.png", awkward_mask(0))
    assert export(name, "--overwrite", to=output) == 0
    (tmp_path / mine).write_text("patient,lesions\n")
    assert export(name, "--overwrite", to=output) == 2
    assert (tmp_path / mine).read_text() == "patient,lesions\n"


def test_neutral_ids_last_and_import_back(run, export, study, tmp_path):
    def patients(to):
        export("csv", "--anonymise", to=to)
        return {row["image"]: row["patient"] for row in read_csv(tmp_path / to, "utf-8-sig")}

    study.set_patients({f"{n}.png": f"id-{n}" for n in range(3)})
    first = patients("first.csv")
    (study.folder / "0.png").unlink()
    assert patients("second.csv").items() < first.items() and len(set(first.values())) == 3
    key = read_csv(study.folder / ".lesionlab/neutral-names.csv", "utf-8-sig")
    assert {row["neutral_name"]: row["neutral_patient"] for row in key} == first
    for name in ("masks", "coco", "nnunet"):
        export(name, "--anonymise", to=name)
        review(study, "1.png", awkward_mask(1))
        assert (
            "Imported 2"
            in run("import", study.folder, tmp_path / name, "--replace", "--accepted")[1]
        )
        assert np.array_equal(saved_mask(study, "1.png"), picture(0)[1])


def test_the_command_says_what_can_identify_a_patient(export, study):
    save(study.folder / "wide.png", picture(0, (300, 192))[0])
    review(synced(study.folder), "wide.png", picture(0, (300, 192))[1])
    study.settings.set_rectangles(*SIZE, [Box(0, 0, 9, 9)])
    export("yolo")
    assert "the 1 image that no black rectangle covers" in export.said
    assert "File and folder names" in export.said


@pytest.mark.parametrize("name", ["yolo", "labelme", "masks", "coco", "cvat"])
def test_no_photo_metadata_leaves_and_no_pixel_changes(export, tmp_path, name):
    folder, exif, text = tmp_path / "study", Image.Exif(), PngImagePlugin.PngInfo()
    exif[306] = "Secret date"
    text.add_text("Author", "Secret")
    tags = {"exif": exif, "comment": "Secret", "xmp": b"Secret", "progressive": True}
    photo = save(folder / "a.jfif", picture(0)[0], format="JPEG", **tags)
    photo.write_bytes(photo.read_bytes() + b"Secret clip")
    save(folder / "b.jpg", picture(1)[0], format="PNG", pnginfo=text, exif=exif)
    reviewed(folder)
    assert export(name, "--images") == 0 and b"Secret" not in bytes_under(tmp_path / "out")
    for copy, original in (("a.jpg", "a.jfif"), ("b.png", "b.jpg")):
        file = tmp_path / "out" / ("" if name == "labelme" else "images") / copy
        assert np.array_equal(load(file), load(folder / original))


def test_no_patient_is_both_trained_and_validated_on(export, tmp_path):
    study = reviewed(make_images(tmp_path / "study", range(15)))
    study.set_patients({f"{n}.png": f"patient {n // 3}" for n in range(15)})
    for name in ("yolo", "nnunet", "coco"):
        assert export(name, to=name) == 0 and "12 images for training, 3 for" in export.said
    settings = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())
    listed = {k: (tmp_path / "yolo" / settings[k]).read_text().split() for k in ("train", "val")}
    splits = json.loads((tmp_path / "nnunet/splits_final.json").read_text())
    assert len(splits) == 5
    splits.append(
        {key: [(tmp_path / "yolo" / e).stem for e in names] for key, names in listed.items()}
    )
    images = json.loads((tmp_path / "coco/annotations.json").read_text())["images"]
    splits.append(
        {key: [e["file_name"][:-4] for e in images if e["split"] == key] for key in listed}
    )
    for split in splits:
        training, validation = ({int(name) // 3 for name in split[key]} for key in listed)
        assert (len(training), len(validation), training & validation) == (4, 1, set())


@pytest.mark.parametrize("name", ["nnunet", "cvat", "coco", "labelme", "masks"])
def test_a_label_with_a_reserved_name_stays_a_lesion(run, export, study, tmp_path, name):
    for label in ("background", "Ignore", "#1"):
        study.settings.label_named(label)
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[5:9, 5:45] = np.arange(1, 5).repeat(10)
    review(study, "0.png", mask)
    export(name)
    if name == "nnunet":
        labels = json.loads((tmp_path / "out/dataset.json").read_text())["labels"]
        assert labels["background"] == 0 and sorted(labels.values()) == [0, 1, 2, 3, 4]
    if name == "cvat":
        with zipfile.ZipFile(tmp_path / "out/annotations.zip") as archive:
            assert b"\nlabel #1:" in archive.read("labelmap.txt")
    copy = make_images(tmp_path / "copy", range(3))
    assert run("import", copy, tmp_path / "out")[0] == 0
    assert np.array_equal(saved_mask(synced(copy), "0.png"), mask)


@pytest.mark.parametrize("name", ["dicom-seg", "nnunet", "labelme"])
def test_one_very_long_name_stops_nothing(export, tmp_path, name):
    folder = make_images(tmp_path / "study", [0])
    try:
        save(folder / f"{'n' * 251}.png", picture(1)[0])
    except OSError:
        pytest.skip("this system allows no such path")
    reviewed(folder)
    status, count = export(name), 2 if name == "nnunet" else 1
    assert status == 2 - count and f"Exported {count} of 2" in export.said
    assert "too long" in export.said and not list(tmp_path.glob("out/nnn*"))


@pytest.fixture
def segs(export, tmp_path, recwarn):
    folder, pixels = make_images(tmp_path / "study", [0]), picture(0)[0]
    malformed = {
        "StudyDate": "2024-01-02",
        "StudyTime": "noon",
        "PatientBirthDate": "1/2/60",
        "PatientSex": "female",
    }
    make_dicom(
        folder / "odd.dcm", pixels, PatientName="Secret", AccessionNumber="7" * 30, **malformed
    )
    make_dicom(folder / "clip.dcm", np.stack([pixels] * 2), PixelSpacing=[0.2, 0.00345])
    with open_clip(folder / "clip.dcm") as clip:
        synced(folder).add_frame("clip.dcm", 1, clip.frame(1))
    reviewed(folder).settings.label_named("腺瘤" * 30)
    recwarn.clear()
    assert export("dicom-seg") == 0
    assert "Secret" not in export.said + str([each.message for each in recwarn])
    return tmp_path / "out"


def test_a_seg_keeps_its_patient_and_spacing_and_mends_malformed_tags(export, segs, tmp_path):
    odd, frame, source = (
        pydicom.dcmread(segs / f"{n}.dcm")
        for n in ("odd.seg", "clip.dcm/000001.seg", "clip.dcm/000001.source")
    )
    assert (odd.StudyDate, odd.PatientSex, odd.PatientBirthDate) == ("20240102", "F", "")
    assert frame.PatientName == source.PatientName == "Secret^Name"
    assert frame.StudyInstanceUID == pydicom.dcmread(tmp_path / "study/clip.dcm").StudyInstanceUID
    assert source.PixelSpacing == [0.2, 0.00345]
    export("csv", to="a.csv")
    assert read_csv(tmp_path / "a.csv", "utf-8-sig")[1]["mm_across"] == "0.00345"


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_dciodvfy_finds_no_error(segs):
    files = list(segs.rglob("*.*.dcm"))
    assert len(files) == 5
    for file in files:
        said = subprocess.run(["dciodvfy", file], capture_output=True, errors="replace").stderr
        assert "Error" not in said, said
