import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.io.discovery import scan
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
    (tmp_path / "no_lesion/loop").symlink_to(tmp_path)
    assert scan(tmp_path).images == wanted


def test_shared_stems_pair_by_folder_and_full_name_or_not_at_all():
    images = ["a/1.jpg", "b/1.jpg", "a/1.png", "b/2.jpg"]
    pairing = pair(images, ["masks/a/1.jpg.png", "masks/b/1.png", "masks/a/1.png", "masks/a/2.png"])
    assert pairing.mask_of == {"a/1.jpg": "masks/a/1.jpg.png", "b/1.jpg": "masks/b/1.png"}
    assert "several images" in pairing.problems["masks/a/1.png"]
    assert "No image" in pairing.problems["masks/a/2.png"]


parts = st.lists(st.sampled_from(["a", "b", "jpg", "png"]), min_size=1, max_size=2).map(".".join)
names = st.tuples(
    st.sampled_from(["", "x/", "x/y/", "y/"]), parts, st.sampled_from([".jpg", ".png"])
)


@given(st.sets(names.map("".join), min_size=1, max_size=12))
def test_no_two_images_share_a_mask_name(images):
    assert len(set(output_stems(images).values())) == len(images)
