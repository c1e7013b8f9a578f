import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from lesionlab.core.io.clips import is_clip, open_clip
from lesionlab.core.io.discovery import scan
from tests.dicoms import make_video_dicom
from tests.helpers import load, make_video, picture, read_csv

COUNT = 230
AT_25_FPS = "-vf", "settb=1/25,setpts=N", "-r", "25"
RECORDINGS = {
    "packed.avi": "-c:v mpeg4 -bf 2",
    "h264.avi": "-c:v libx264 -g 40",
    "open-gop.mp4": "-c:v libx264 -g 30 -x264-params open-gop=1",
    "a.mpg": "-c:v mpeg1video -bf 2",
    "a.ts": "-c:v mpeg2video -bf 2",
    "a.MTS": "-c:v libx264 -g 40 -flags +ildct+ilme -f mpegts",
    "a.wmv": "-q:v 2",
    "a.webm": "-c:v libvpx -cpu-used 8",
}


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg makes the recordings")
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True, stdin=subprocess.DEVNULL)
    return arguments[-1]


def numbered(number):
    bits = 40 + 170 * (number >> np.arange(8) & 1).astype(np.uint8)
    return np.tile(bits.repeat(16)[None, :, None], (32, 1, 3))


def number_in(frame):
    return int((frame.pixels[16, 8::16, 1] > 128) @ (1 << np.arange(8)))


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "master.avi"
    return make_video(path, list(map(numbered, range(COUNT))), "MJPG")


def check_numbers(path, expected):
    with open_clip(path) as clip:
        assert list(map(number_in, clip.frames())) == list(expected)
    with open_clip(path) as clip:
        for index in map(int, np.random.default_rng(0).permutation(len(expected))[:20]):
            assert number_in(clip.frame(index)) == expected[index]


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_number_means_one_picture_in_order_and_by_a_jump(master, tmp_path, name):
    options = "-pix_fmt", "yuv420p", *RECORDINGS[name].split()
    path = ffmpeg("-i", master, *AT_25_FPS, *options, tmp_path / name)
    check_numbers(path, range(COUNT))
    unnamed = shutil.copy(path, tmp_path / "recording.001")
    assert len(scan(tmp_path).images) == 2 and is_clip(unnamed)


def test_a_trimmed_video_has_only_the_frames_that_a_player_shows(master, tmp_path):
    whole = ffmpeg("-i", master, "-c:v", "libx264", "-g", "50", tmp_path / "whole.mp4")
    check_numbers(
        ffmpeg("-ss", "2", "-i", whole, "-c", "copy", tmp_path / "cut.mp4"), range(20, COUNT)
    )


def test_a_resumed_run_gives_each_frame_its_own_mask(run, tmp_path):
    frames = [picture(seed, (256, 192))[0] for seed in range(6)]
    master, out = make_video(tmp_path / "a.avi", frames, "MJPG"), tmp_path / "out"
    clip = ffmpeg("-i", master, *AT_25_FPS, "-bf", "2", "-q:v", "2", tmp_path / "a.mpg")
    assert run("segment", clip, "-o", out)[0] == 0
    file = out / read_csv(out / "results.csv")[4]["mask"]
    before = load(file)
    file.unlink()
    assert "1 segmented, 5 already done" in run("segment", clip, "-o", out)[2]
    assert np.array_equal(load(file), before)


def test_only_interlaced_frames_are_deinterlaced(tmp_path):
    still = picture(0, (256, 192))[0]
    combed = still.copy()
    combed[1::2] = np.roll(still, 12, axis=1)[1::2]
    with open_clip(make_video(tmp_path / "a.avi", [still, combed], "FFV1")) as clip:
        first, second = (each.pixels.astype(int) for each in clip.frames())
    assert np.array_equal(first, still)
    assert np.abs(second - still).mean() < np.abs(combed.astype(int) - still).mean() / 2


def test_a_round_lesion_is_round_whatever_the_pixels_shape(tmp_path):
    disc = cv2.circle(np.zeros((96, 256, 3), np.uint8), (128, 48), 40, (255, 255, 255), -1)
    master = make_video(tmp_path / "a.avi", [disc], "FFV1")
    path = ffmpeg("-i", master, "-vf", "scale=128:96,setsar=2", tmp_path / "a.mp4")
    with open_clip(path) as clip:
        width, height = cv2.boundingRect(clip.frame(0).pixels[..., 1] >> 7)[2:]
    assert width == pytest.approx(height, abs=2)


def test_video_in_dicom_keeps_its_spacing(master, tmp_path):
    with open_clip(
        make_video_dicom(tmp_path / "a", master, (128, 32), PixelSpacing=[0.2, 0.1])
    ) as clip:
        assert (clip.frame(99).mm_per_pixel, number_in(clip.frame(99))) == ((0.1, 0.2), 99)


@pytest.mark.skipif(os.name == "nt", reason="needs Linux's sparse files")
def test_a_video_of_over_two_gigabytes_opens(tmp_path):
    frames = [np.full((32, 32, 3), 20 * number, np.uint8) for number in range(10)]
    path = make_video(tmp_path / "检查 100%.mp4", frames)
    data, padding = path.read_bytes(), 2**31
    index = data.rindex(b"moov") - 4
    with path.open("wb") as file:
        file.write(data[:index] + padding.to_bytes(4) + b"free")
        file.seek(index + padding)
        file.write(data[index:])
    with open_clip(path) as clip:
        assert [round(clip.frame(each).pixels.mean() / 20) for each in (9, 2, 5)] == [9, 2, 5]
