from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.clips import is_clip, open_clip
from lesionlab.core.io.frame_picking import pick_frames
from lesionlab.core.io.images import load_picture
from lesionlab.core.io.masks import read_mask
from lesionlab.core.io.perceptual_hash import NEAR_DUPLICATE_BITS, distances, fingerprint
from tests.dicoms import make_dicom, make_video_dicom
from tests.forms import FIXTURES, SEED, save_every_form
from tests.helpers import make_video, picture, save

EVEN = (256, 192)


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def test_every_form_looks_like_the_original(tmp_path):
    colour, greys = save_every_form(tmp_path)
    for files in (colour, greys):
        original = load_picture(files[0]).pixels
        for file in files:
            assert difference(load_picture(file).pixels, original) < 3, file.name
    assert np.array_equal(load_picture(colour[0]).pixels, picture(SEED)[0])


def test_a_reduced_decode_keeps_the_displayed_size(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    decoded = load_picture(save(tmp_path / "a.jpg", picture(0)[0], exif=exif), min_side=40)
    assert (decoded.width, decoded.height) == (192, 257)
    assert decoded.pixels.shape == (65, 48, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "dcm"])
def test_a_truncated_file_is_refused_with_a_cause(tmp_path, suffix):
    path = (make_dicom if suffix == "dcm" else save)(tmp_path / f"a.{suffix}", picture(0)[0])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(LesionLabError, match=r"damaged|cannot be read|not an image"):
        load_picture(path)


def test_an_oversized_image_is_refused_from_its_header(tmp_path):
    with pytest.raises(LesionLabError, match="120 megapixels"):
        load_picture(save(tmp_path / "a.png", Image.new("1", (12000, 11000))))


def test_dicom_gives_spacing_and_patient_despite_malformed_tags(tmp_path):
    path = make_dicom(tmp_path / "a", picture(0)[0], PixelSpacing=[0.2, 0.1], SeriesNumber=111)
    path.write_bytes(
        path.read_bytes().replace(b"111 ", b'"1" ').replace(b"patient-id-7", b'"patient-id"')
    )
    decoded = load_picture(path)
    assert (decoded.mm_per_pixel, decoded.patient) == ((0.1, 0.2), "patient-id")


def test_masks_read_the_same_however_they_were_saved(tmp_path):
    truth = picture(0)[1]
    red_and_green = np.zeros((*truth.shape, 3), np.uint8)
    red_and_green[:96, :, 0], red_and_green[96:, :, 1] = truth[:96] * 255, truth[96:] * 255
    jpeg = save(tmp_path / "lossy.jpg", truth * 255, quality=60)
    exact = [
        save(tmp_path / "binary.png", truth * 255),
        save(tmp_path / "ones.png", truth),
        save(tmp_path / "bits.bmp", truth > 0),
        save(tmp_path / "deep.png", truth.astype(np.uint16) * 65535),
        save(tmp_path / "voc.png", np.dstack([truth * 128, 0 * truth, 0 * truth])),
        save(tmp_path / "layer.png", np.dstack([0 * truth] * 3 + [truth * 255])),
    ]
    close = [
        jpeg,
        save(tmp_path / "rg.jpg", red_and_green, quality=90),
        save(tmp_path / "teal.jpg", truth[..., None] * np.uint8([60, 160, 170]), quality=90),
        save(tmp_path / "inverted.jpg", 255 - truth * 255, quality=60),
        save(tmp_path / "was-jpeg.png", Image.open(jpeg)),
    ]
    for file in exact:
        assert np.array_equal(read_mask(file), truth), file.name
    for file in close:
        assert (read_mask(file) != truth).sum() < 0.01 * truth.sum(), file.name
    assert not read_mask(save(tmp_path / "empty.jpg", 0 * truth)).any()


def test_a_photograph_is_not_taken_for_a_mask(tmp_path):
    with pytest.raises(LesionLabError, match="photograph"):
        read_mask(save(tmp_path / "a.jpg", picture(1)[0]))


@pytest.mark.parametrize("name", ["检查 é.mp4", "a.MOV", "a.avi", "a.mkv"])
def test_video_frames_come_back_in_any_order(tmp_path, name):
    frames = [picture(seed, EVEN)[0] for seed in range(6)]
    with open_clip(make_video(tmp_path / name, frames)) as clip:
        assert len(clip) == 6
        for index in (4, 0, 5, 2, 2, 3):
            assert difference(clip.frame(index).pixels, frames[index]) < 6


def test_seeking_in_variable_rate_video_gives_the_very_frame():
    with open_clip(FIXTURES / "variable-rate.mp4") as clip:
        in_order = [frame.pixels for frame in clip.frames()]
        assert len({frame.tobytes() for frame in in_order}) == len(in_order) == 150
        for index in np.random.default_rng(0).permutation(150)[:40]:
            assert np.array_equal(clip.frame(int(index)).pixels, in_order[index]), index


def test_multi_frame_dicom_and_video_in_dicom_are_clips(tmp_path):
    frames = [picture(seed, EVEN)[0] for seed in range(3)]
    video = make_video(tmp_path / "a.mp4", frames)
    for path in (
        make_dicom(tmp_path / "m", np.stack(frames)),
        make_video_dicom(tmp_path / "v", video, EVEN),
    ):
        assert is_clip(path)
        with open_clip(path) as clip:
            assert (len(clip), clip.frame(0).patient) == (3, "patient-id-7")
            assert difference(clip.frame(2).pixels, frames[2]) < 6
    assert not is_clip(make_dicom(tmp_path / "single", frames[0]))


def test_picking_passes_over_blurred_and_repeated_frames(tmp_path):
    one, other = (
        np.random.default_rng(seed)
        .integers(60, 200, (48, 64, 3), np.uint8)
        .repeat(4, 0)
        .repeat(4, 1)
        for seed in (0, 1)
    )
    frames = [cv2.blur(one, (15, 15)), one, one, one, cv2.blur(other, (15, 15)), other]
    with open_clip(make_video(tmp_path / "a.avi", frames, "MJPG")) as clip:
        first, second = pick_frames(clip, 3, lambda *_: None)
    assert (first, second) == (1, 5)


def test_a_mirrored_or_turned_copy_is_a_near_duplicate():
    pixels, other = picture(0)[0], fingerprint(picture(1)[0])
    for turns in range(4):
        for copy in (np.rot90(pixels, turns), np.rot90(pixels[::-1], turns)):
            prints = np.array([fingerprint(np.ascontiguousarray(copy)), other])
            near = distances(fingerprint(pixels), prints) <= NEAR_DUPLICATE_BITS
            assert near.tolist() == [True, False]


def test_lossless_jpeg_dicom_is_decoded():
    samples = Path(pydicom.__file__).parent / "data/test_files"
    lossless, plain = (load_picture(samples / f"SC_rgb_{n}.dcm") for n in ("jpeg_gdcm", "rle"))
    assert np.array_equal(lossless.pixels, plain.pixels)
