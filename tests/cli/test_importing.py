"""Masks and outlines as other tools write them."""

import json
import shutil
import zipfile

import cv2
import nibabel
import nrrd
import numpy as np
import pytest
from PIL import Image

from lesionlab.core.io.datasets import read_dataset
from tests.helpers import SIZE, make_images, picture, records, save, saved_mask, synced

WIDTH, HEIGHT = SIZE
CORNERS = [[20, 10], [60, 10], [60, 40], [20, 40]]
HOLE = [[30, 20], [40, 20], [40, 30], [30, 30]]
ASIDE = [[100, 100], [120, 100], [120, 116], [100, 116]]
WHOLE = [[0, 0], [WIDTH, 0], [WIDTH, HEIGHT], [0, HEIGHT]]
FIRST, SECOND = np.zeros((2, HEIGHT, WIDTH), np.uint8)
FIRST[10:40, 20:60], SECOND[100:116, 100:120] = 1, 1
ROBOFLOW = "_png.rf.0123456789abcdef0123456789abcdef"


@pytest.fixture
def bring(run, tmp_path):
    """Imports `in`, or a file in it, into three images. Returns the areas by image and label."""
    folder = make_images(tmp_path / "study", range(3))

    def bring(name="", *options):
        bring.status, said, errors = run(
            "import", folder, tmp_path / "in" / name, "--accepted", *options
        )
        bring.said, bring.study = said + errors, synced(folder)
        labels, found = bring.study.settings.labels.names, {}
        for image, record in records(bring.study).items():
            if record.origin:
                areas = np.bincount(saved_mask(bring.study, image).ravel())
                found[image] = {labels[v]: int(n) for v, n in enumerate(areas) if v and n}
        return found

    return bring


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray | Image.Image):
            return save(path, content)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return write


def with_palette(values, *colours):
    image = Image.fromarray(values)
    image.putpalette([channel for colour in colours for channel in colour])
    return image


def coloured(background, first, second=None):
    return np.array([background, first, second or background], np.uint8)[FIRST + 2 * SECOND]


def flat(points):
    return np.ravel(points).tolist()


def coco(shapes, names=("0.png",)):
    return {
        "images": [
            {"id": n, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for n, name in enumerate(names)
        ],
        "categories": [{"id": n, "name": label} for n, (label, _) in enumerate(shapes)],
        "annotations": [
            {"image_id": 0, "category_id": n, "segmentation": [flat(points)]}
            for n, (_, points) in enumerate(shapes)
        ],
    }


def labelme(shapes, image="0.png"):
    return {"imagePath": image, "shapes": [{"label": n, "points": p} for n, p in shapes]}


def cvat_xml(shapes):
    polygons = "".join(
        f'<polygon label="{label}" points="{";".join(f"{x},{y}" for x, y in points)}"/>'
        for label, points in shapes
    )
    return f'<annotations><image name="0.png">{polygons}</image><image name="1.png"/></annotations>'


def label_studio(shapes):
    results = [
        {"value": {"polygonlabels": [label], "points": (np.divide(points, SIZE) * 100).tolist()}}
        for label, points in shapes
    ]
    return [
        {"data": {"image": "/data/upload/1/1a2b3c4d-0.png"}, "annotations": [{"result": results}]},
        {"data": {"image": "/data/local-files/?d=x%5C1.png"}, "annotations": []},
    ]


def via(shapes):
    regions = [
        {
            "shape_attributes": {
                "name": "polygon",
                "all_points_x": flat(points)[::2],
                "all_points_y": flat(points)[1::2],
            },
            "region_attributes": {"kind": label},
        }
        for label, points in shapes
    ]
    return {"_via_img_metadata": {"0.png1": {"filename": "0.png", "regions": regions}}}


@pytest.mark.parametrize("tool", [coco, labelme, cvat_xml, label_studio, via])
@pytest.mark.parametrize(
    "names", [("_background_", "__ignore__"), ("BG", "Void"), ("背景", "Ignore*")]
)
def test_background_and_ignored_regions_are_no_lesion_in_any_format(bring, write, tool, names):
    background, ignored = names
    shapes = [
        ("息肉", CORNERS),
        (background, HOLE),
        (ignored, ASIDE),
        (background, WHOLE),
        ("ruler", HOLE[:2]),
    ]
    write("0.xml" if tool is cvat_xml else "0.json", tool(shapes))
    assert bring() == {"0.png": {"息肉": 1100}} and bring.status == 0
    assert "1 shapes were passed over, as no lesion's area: line" in bring.said
    assert list(bring.study.settings.labels.names.values()) == ["lesion", "息肉"]


def test_an_image_with_only_a_marker_is_not_one_without_a_lesion(bring, write):
    write("0.json", labelme([("polyp", [[5, 5]])]))
    assert bring() == {} and bring.status == 1 and "only: point" in bring.said


def test_a_box_around_an_outline_is_not_filled(bring, write):
    content = labelme([("polyp", CORNERS), ("polyp", [[15, 5], [65, 45]])])
    content["shapes"][1]["shape_type"] = "rectangle"
    write("0.json", content)
    assert bring() == {"0.png": {"polyp": 1200}} and "bounding box" in bring.said


def test_images_that_nobody_annotated_are_left_alone_unless_the_user_says(bring, write):
    write("a.json", coco([("polyp", CORNERS)], ["0.png", "1.png"]))
    assert bring().keys() == {"0.png"} and "1 image is listed with no outline" in bring.said
    assert bring("a.json", "--unannotated-as-empty")["1.png"] == {}


ONE_LESION = {
    "black on white": 255 - 255 * FIRST,
    "red on white": coloured((255, 255, 255), (200, 0, 0)),
    "white is index 0": with_palette(FIRST, (255, 255, 255), (0, 0, 0)),
    "white is index 1": with_palette(1 - FIRST, (255, 255, 255), (0, 0, 0)),
    "red on a white palette": with_palette(FIRST, (255, 255, 255), (200, 0, 0)),
    "black on grey": 240 - 240 * FIRST,
    "a colour map": coloured((68, 1, 84), (253, 231, 37)),
    "void": FIRST + 255 * SECOND,
    "void by colour": coloured((0, 0, 0), (128, 0, 0), (224, 224, 192)),
    "noise": 255 * FIRST + np.eye(HEIGHT, WIDTH, 100, np.uint8),
    "half transparent": np.dstack([255 * FIRST, 0 * FIRST, 0 * FIRST, 90 * FIRST]),
    "deep": FIRST * np.uint16(1000),
}


@pytest.mark.parametrize("name", ONE_LESION)
def test_a_mask_picture_however_it_is_painted(bring, write, name):
    write("0.png", ONE_LESION[name])
    assert bring() == {"0.png": {"lesion": 1200}}


@pytest.mark.parametrize(
    ("file", "content", "labels"),
    [
        ("0.png", coloured((0, 0, 0), (255, 0, 0), (0, 255, 0)), ["red", "green"]),
        ("0.jpg", coloured((0, 0, 0), (255, 0, 0), (0, 255, 0)), ["red", "green"]),
        ("0.png", FIRST + 2 * SECOND, ["lesion", "class 2"]),
        ("0.jpg", 255 * FIRST + 128 * SECOND, ["lesion", "class 128"]),
        ("0.png", cv2.blur(255 * FIRST + 128 * SECOND, (3, 3)), ["lesion", "class 128"]),
    ],
)
def test_classes_are_kept_as_labels(bring, write, file, content, labels):
    write(file, content)
    assert bring()["0.png"] == pytest.approx(dict(zip(labels, (1200, 320), strict=True)), rel=0.06)


def test_a_set_shows_what_one_file_cannot(bring, write, tmp_path):
    half = np.full_like(FIRST, 255)
    half[:, :100] = 0
    write("doubt/0.png", half)
    write("doubt/1.png", 255 - 255 * FIRST)
    write("doubt/2.png", 255 - 0 * FIRST)
    assert bring("doubt") == {
        "0.png": {"lesion": 100 * HEIGHT},
        "1.png": {"lesion": 1200},
        "2.png": {},
    }
    shutil.copytree(tmp_path / "in/doubt", tmp_path / "study/masks")
    assert [each.read_mask().sum() for each in read_dataset(tmp_path / "study").examples] == [
        100 * HEIGHT,
        1200,
        0,
    ]


def test_a_lone_mask_that_fills_half_the_picture_is_white_on_black(bring, write):
    write("0.png", np.tile(np.uint8(255) * (np.arange(WIDTH) < 140), (HEIGHT, 1)))
    assert bring() == {"0.png": {"lesion": 140 * HEIGHT}}


def test_a_doubtful_background_is_asked_about(bring, write):
    write("0.png", 255 * FIRST)
    write("1.png", 255 * SECOND)
    write("2.png", 255 - 0 * FIRST)
    assert bring().keys() == {"0.png", "1.png"} and "--background" in bring.said
    assert bring("2.png", "--background", "black")["2.png"] == {"lesion": WIDTH * HEIGHT}


def test_a_list_of_classes_names_the_values(bring, write):
    write("class_names.txt", "_background_\npolyp\nignore\n")
    write(
        "SegmentationClass/0.png",
        with_palette(FIRST + 2 * SECOND, (0, 0, 0), (128, 0, 0), (0, 128, 0)),
    )
    assert bring() == {"0.png": {"polyp": 1200}}


@pytest.mark.parametrize("folder", ["photos", "masks"])
def test_photographs_are_refused(bring, write, folder):
    dark = picture(2)[0] * cv2.circle(0 * FIRST, (128, 96), 40, 1, -1)[..., None]
    for name, pixels in {
        "0.jpg": picture(0)[0],
        "1.png": picture(1)[0][..., 1],
        "2.png": dark,
    }.items():
        write(f"{folder}/{name}", pixels)
    assert bring() == {} and bring.status == 2 and "3 photographs" in bring.said


def test_a_zip_is_read_like_its_folder(bring, tmp_path):
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in/a.zip", "w") as archive:
        archive.writestr("job\\annotations\\instances.json", json.dumps(coco([("polyp", CORNERS)])))
        archive.writestr("job/notes.json", "{}")
        archive.write(tmp_path / "study/0.png", "job/images/0.png")
    assert bring("a.zip") == {"0.png": {"polyp": 1200}} and bring.status == 0


def test_cvats_other_shapes_and_its_video_tracks(bring, write):
    shapes = (
        '<mask label="a" rle="1, 4, 1" left="5" top="7" width="3" height="2"/><tag label="t"/>'
        '<ellipse label="b" cx="99" cy="99" rx="30" ry="10" rotation="90"/><polyline label="c"/>'
    )
    track = '<track label="d"><box frame="3" xtl="0" ytl="0" xbr="9" ybr="9" outside="0"/></track>'
    write("a.xml", f'<annotations><image name="0.png">{shapes}</image>{track}</annotations>')
    assert bring("a.xml")["0.png"] == pytest.approx({"a": 4, "b": np.pi * 300}, rel=0.02)
    mask = saved_mask(bring.study, "0.png") > 0
    assert mask[7:9, 5:8].tolist() == [[0, 1, 1], [1, 1, 0]] and mask[125, 99]
    assert "frame_000003.png: No image" in bring.said


def test_label_studios_brush(bring, write):
    runs = [
        (4 * WIDTH * 10, 0),
        (4 * WIDTH * 2, 255),
        (4 * WIDTH * 60, 0),
        (4 * WIDTH * 60, 0),
        (4 * WIDTH * 60, 0),
    ]
    bits = f"{4 * WIDTH * HEIGHT:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    bits += "".join(f"111{length - 1:016b}{value:08b}" for length, value in runs)
    rle = [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]
    write(
        "a.json",
        [{"image": "0.png", "annotator": 1, "tag": [{"rle": rle, "brushlabels": ["polyp"]}]}],
    )
    assert (
        bring() == {"0.png": {"polyp": 2 * WIDTH}} and saved_mask(bring.study, "0.png")[10:12].all()
    )


def test_nifti_and_nrrd(bring, tmp_path):
    (folder := tmp_path / "in").mkdir()
    nibabel.save(
        nibabel.Nifti1Image(FIRST.T[..., None].astype(np.float32), np.eye(4)), folder / "0.nii.gz"
    )
    header = {"kinds": ["list", "domain", "domain", "domain"]}
    for layer, name in enumerate(("polyp", "ulcer")):
        header |= {
            f"Segment{layer}_{k}": str(v)
            for k, v in {"Name": name, "Layer": layer, "LabelValue": 1}.items()
        }
    nrrd.write(str(folder / "1.seg.nrrd"), np.stack([FIRST.T, SECOND.T])[..., None], header)
    nrrd.write(str(folder / "2.nrrd"), np.zeros((WIDTH, HEIGHT, 4), np.uint8))
    assert bring() == {"0.png": {"lesion": 1200}, "1.png": {"polyp": 1200, "ulcer": 320}}
    assert (
        np.array_equal(saved_mask(bring.study, "0.png"), FIRST) and "It is a volume" in bring.said
    )


def test_renumbered_labelme_files_stay_with_the_image_beside_them(bring, write, tmp_path):
    write("0.json", labelme([("polyp", CORNERS)], "1.png"))
    write("1.json", labelme([("polyp", HOLE)], "7.png"))
    assert bring() == {"1.png": {"polyp": 100}} and "but it names 1.png" in bring.said
    make_images(tmp_path / "in", range(2))
    assert bring() == {"0.png": {"polyp": 1200}, "1.png": {"polyp": 100}}


def test_masks_that_come_with_other_pictures_of_the_same_names_are_refused(bring, write):
    for name, seed in {"0": 0, "1": 7}.items():
        write(f"{name}.jpg", picture(seed)[0])
        write(f"{name}.png", 255 * FIRST)
    assert bring() == {"0.png": {"lesion": 1200}} and "another picture" in bring.said


def test_roboflows_table_names_the_values(bring, write):
    write("train/_classes.csv", "Pixel Value, Class\n0, background\n1, polyp\n2, ulcer\n")
    write(f"train/0{ROBOFLOW}_mask.png", FIRST + 2 * SECOND)
    assert bring() == {"0.png": {"polyp": 1200, "ulcer": 320}}


def test_compression_does_not_split_a_class_into_several_labels(bring, write):
    for seed in range(3):
        write(f"{seed}.jpg", coloured((0, 0, 0), (60 + 3 * seed, 160, 170)))
    assert [list(areas) for areas in bring().values()] == [["lesion"]] * 3


def test_a_frame_that_cvat_left_black_is_left_alone(bring, write):
    write("job/labelmap.txt", "# label\nbackground:0,0,0::\npolyp:250,50,83::\nignore:9,9,200::\n")
    write("job/SegmentationClass/0.png", coloured((0, 0, 0), (250, 50, 83), (9, 9, 200)))
    write("job/SegmentationClass/1.png", coloured((0, 0, 0), (0, 0, 0)))
    assert bring() == {"0.png": {"polyp": 1200}}


def test_the_folders_that_labelmes_converter_makes(bring, write):
    for seed in range(2):
        write(f"{seed}_json/label.png", with_palette(FIRST, (0, 0, 0), (128, 0, 0)))
        write(f"{seed}_json/label_names.txt", f"_background_\nkind {seed}")
        for name in ("img", "label_viz"):
            write(f"{seed}_json/{name}.png", picture(seed)[0])
    assert bring() == {"0.png": {"kind 0": 1200}, "1.png": {"kind 1": 1200}}
    assert bring.status == 0


def test_text_in_another_encoding_gets_a_plain_cause(bring, write):
    text = json.dumps(labelme([("息肉", CORNERS)]), ensure_ascii=False)
    write("0.json", "").write_bytes(text.encode("gbk"))
    assert bring() == {} and "as UTF-8" in bring.said


def test_a_roboflow_export_pairs_unless_its_copy_is_mirrored(run, bring, write, tmp_path):
    line = "1 " + " ".join(map(str, flat(np.divide(CORNERS, SIZE))))
    write("data.yaml", "names: [ulcer, polyp]")
    write("README.roboflow.txt", "Notes")
    for seed, pixels in enumerate([picture(0)[0], picture(1)[0][:, ::-1]]):
        write(f"train/images/{seed}{ROBOFLOW}.jpg", cv2.resize(pixels, (160, 160)))
        write(f"train/labels/{seed}{ROBOFLOW}.txt", line)
    assert bring() == {"0.png": {"polyp": 1200}}
    assert "mirrored" in bring.said and "README" not in bring.said
    run("export", bring.study.folder, "--format", "yolo", "-o", tmp_path / "out")
    assert "0: ulcer\n  1: polyp\n" in (tmp_path / "out/data.yaml").read_text()
    assert (tmp_path / "out/labels/0.txt").read_text().startswith("1 ")


def test_a_mask_drawn_with_the_rotation_tag_ignored_is_turned(bring, write, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    save(tmp_path / "study/a.jpg", np.rot90(picture(0)[0]), exif=exif)
    write("a.png", np.rot90(255 * FIRST))
    bring()
    assert np.array_equal(saved_mask(bring.study, "a.jpg"), FIRST)


@pytest.mark.parametrize(
    ("text", "patients"),
    [
        ("FileName,group,PatientID\n0.png,control,7\n1.png,control,8\n", ["7", "8", None]),
        ("isic_id,lesion_id,patient_id\n0,L1,P1\n1,L2,\n2,NA,unknown\n", ["P1", "L2", None]),
    ],
)
def test_a_table_gives_patients_and_never_study_arms(run, write, tmp_path, text, patients):
    folder = make_images(tmp_path / "study", range(3))
    assert run("patients", folder, write("arms.csv", "image,group\n0.png,control\n"))[0] == 2
    assert run("patients", folder, write("table.csv", text))[0] == 0
    assert [record.patient for record in synced(folder).records()] == patients
