from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.io.discovery import Reason, scan
from lesionlab.core.io.names import output_stems
from lesionlab.core.io.pairing import pair
from tests.helpers import picture, save

NAMINGS = {
    "Kvasir-SEG": ("images/X{}.jpg", "masks/x{}.JPG"),
    "ISIC 2018": (
        "Task1_Training_Input/I{}.jpg",
        "Task1_Training_GroundTruth/I{}_segmentation.png",
    ),
    "ISIC 2016": ("Training_Data/I{}.jpg", "Training_GroundTruth/I{}_Segmentation.png"),
    "PH2": ("P{0}/P{0}_Dermoscopic_Image/P{0}.bmp", "P{0}/P{0}_lesion/P{0}_lesion.bmp"),
    "PolypGen": ("images_C1/{}.jpg", "masks_C1/{}_mask.jpg"),
    "side by side": ("{}.jpg", "{}_mask.jpg"),
    "ClinicDB": ("Original/{}.tif", "Ground Truth/{}.tif"),
    "ColonDB": ("images/{}.tiff", "masks/p{}.tiff"),
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_published_namings_pair_by_name(tmp_path, naming):
    image, mask = NAMINGS[naming]
    for seed in (1, 2, 10):
        save(tmp_path / image.format(seed), picture(seed)[0])
        if seed != 2:
            save(tmp_path / mask.format(seed), picture(seed)[1] * 255)
    dataset = read_dataset(tmp_path)
    assert list(dataset.left_out.values()) == ["It has no mask."]
    for example, seed in zip(dataset.examples, (1, 10), strict=True):
        assert (example.read_mask() != picture(seed)[1]).mean() < 0.001


def test_a_scan_passes_over_clutter_and_by_products(tmp_path):
    wanted = ["2.jpg", "10.jpg", "arm_lesion.jpg", "no_lesion/3.jpg"]
    others = [
        "._2.jpg",
        "Thumbs.db",
        "notes.txt",
        "__MACOSX/2.jpg",
        ".hidden/4.jpg",
        "2_superpixels.png",
    ]
    for name in [*wanted, *others, "2_attribute_streaks.png", "out/5.jpg", "out/.lesionlab-output"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with suppress(OSError):  # Windows lets few users make links
        (tmp_path / "no_lesion/loop").symlink_to(tmp_path)
    found = scan(tmp_path)
    assert found.images == wanted
    assert [len(found.passed_over[each]) for each in list(Reason)[:5]] == [0, 2, 1, 4, 1]


def test_shared_stems_pair_by_folder_and_full_name_or_not_at_all():
    images = ["a/1.jpg", "b/1.jpg", "a/1.png", "b/2.jpg"]
    pairing = pair(images, ["masks/a/1.jpg.png", "masks/b/1.png", "masks/a/1.png", "masks/a/2.png"])
    assert pairing.mask_of == {"a/1.jpg": "masks/a/1.jpg.png", "b/1.jpg": "masks/b/1.png"}
    assert "several images" in pairing.problems["masks/a/1.png"]
    assert "No image" in pairing.problems["masks/a/2.png"]


ROBOFLOW = ".rf.0123456789abcdef0123456789abcde"


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a.jpg", "images/1a2b3c4d-a.jpg.listed"),
        ("my photo (2).jpg", "1a2b3c4d-my_photo_2.png"),
        ("my photo.jpg", "1a2b3c4d__my%20photo.txt"),
        ("my photo.v2.JPG", f"train/labels/my-photo-v2_JPG{ROBOFLOW}0.txt"),
        ("a.jpg", f"train/a_jpg{ROBOFLOW}0_mask.png"),
        (f"a_png{ROBOFLOW}0.jpg", "a.png"),
        ("1a2b3c4d-a.jpg", "a.png"),
        ("a.jpg", "a.jpg-labels.png"),
        ("a.jpg", "mask_a.png"),
    ],
)
def test_names_pair_through_another_tools_renaming(image, mask):
    assert pair([image, "b.jpg"], [mask]).mask_of == {image: mask}


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ([f"a_jpg{ROBOFLOW}0.jpg"], [f"a_jpg{ROBOFLOW}1.txt"]),
        (["a.jpg"], [f"a_jpg{ROBOFLOW}0.txt", f"a_jpg{ROBOFLOW}1.txt"]),
        (["arm.jpg", "1.jpg"], ["arm_lesion.jpg.listed", "p1.txt"]),
        (["1.jpg"], ["20240131-1.png"]),
        (["a b.jpg", "a-b.jpg"], ["a_b.png"]),
        (["images_C2/1.jpg", "images_C1/2.jpg"], ["masks_C1/1.png"]),
        (["one.mp4/000007.png"], ["masks/two.mp4/000007.png"]),
        (["A/1.jpg", "A/2.jpg"], ["C/2.png", "A/3.png"]),
        (["1.jpg", "2.jpg"], ["A/1.png", "A/2.png", "C/2.png"]),
    ],
)
def test_a_mask_that_may_be_anothers_is_refused(images, masks):
    pairing = pair(images, masks)
    assert not pairing.mask_of and pairing.problems.keys() == set(masks)


def test_a_patients_folder_takes_only_its_own_masks(tmp_path):
    masks = ["masks/A/1.png", "masks/A/2.png", "masks/B/1.png"]
    assert pair(["1.jpg", "2.jpg"], masks, tmp_path / "B").mask_of == {"1.jpg": "masks/B/1.png"}
    for seed, patient in enumerate("AB"):
        save(tmp_path / patient / "1.jpg", picture(seed)[0])
    assert not pair(["1.jpg"], masks[:1], tmp_path / "B").mask_of


def test_a_photograph_is_an_image_whatever_its_name(tmp_path):
    photos = [
        "arm.jpg",
        "arm_lesion.jpg",
        "GT/1.jpg",
        "labels/9.png",
        "x/arm_mask.png",
        "x/leg_gt.jpg",
    ]
    for seed, name in enumerate(photos):
        save(tmp_path / name, picture(seed)[0])
    masks = ["labels/1.png", "labels/2.png", "labels/3.png", "x/absent_segmentation.png"]
    for seed, name in enumerate(masks):
        save(tmp_path / name, picture(seed)[1] * 255)
    found = scan(tmp_path)
    assert (found.images, found.masks) == (photos, masks)


def test_side_folders_of_a_published_layout_are_no_images(tmp_path):
    pixels, mask = picture(0)
    drawings = {"GT": mask * 255, "Edge": mask * 255, "Extra": mask, "Frame": pixels}
    for folder, content in (drawings | {"overlays": pixels}).items():
        save(tmp_path / folder / "case1/f1.png", content)
    found = scan(tmp_path)
    assert (found.images, found.masks) == (["Frame/case1/f1.png"], ["GT/case1/f1.png"])
    assert "Passed over 3 (previews" in found.passed_over_lines()[1]


parts = st.lists(st.sampled_from(["a", "b", "jpg", "png"]), min_size=1, max_size=2).map(".".join)
names = st.tuples(
    st.sampled_from(["", "x/", "x/y/", "y/"]), parts, st.sampled_from([".jpg", ".png"])
)


@given(st.sets(names.map("".join), min_size=1, max_size=12))
def test_no_two_images_share_a_mask_name(images):
    assert len(set(output_stems(images).values())) == len(images)
