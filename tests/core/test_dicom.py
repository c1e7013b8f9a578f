import io
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io import decoder_process
from lesionlab.core.io.clips import is_clip, open_clip
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.images import load_picture
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box
from tests.dicoms import make_dicom, make_stream_dicom
from tests.forms import in_other_profile, other_profile
from tests.helpers import (
    SIZE,
    awkward_mask,
    load,
    picture,
    read_csv,
    review,
    saved_mask,
    saved_versions,
    synced,
)

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
PIXELS = picture(0)[0]


def encoded(kind="JPEG", **options):
    stream = io.BytesIO()
    Image.fromarray(PIXELS).save(stream, kind, **options)
    return stream.getvalue()


def is_the_picture(path):
    return np.abs(load_picture(path).pixels.astype(int) - PIXELS).mean() < 3


def item(**tags):
    made = pydicom.Dataset()
    made.update(tags)
    return made


JPEG, RGB_JPEG = encoded(quality=95), encoded(quality=95, keep_rgb=True)
UNMARKED_RGB = b"\xff\xd8" + RGB_JPEG[RGB_JPEG.index(b"\xff\xdb") :]
STREAMS = {
    "padding": (JPEG.replace(b"\xff\xc0", b"\0\0\xff\xc0", 1), SIZE, "YBR_FULL_422", {}),
    "swapped": (JPEG, SIZE[::-1], "YBR_FULL_422", {}),
    "planar": (JPEG, SIZE, "YBR_FULL_422", {"PlanarConfiguration": 1}),
    "said to be RGB": (JPEG, SIZE, "RGB", {}),
    "said to be grey": (JPEG, SIZE, "MONOCHROME2", {}),
    "said to be deep": (JPEG, SIZE, "RGB", {"BitsAllocated": 16, "BitsStored": 12}),
    "said to be YBR": (RGB_JPEG, SIZE, "YBR_FULL", {}),
    "unmarked": (
        UNMARKED_RGB.replace(b"R\x11\0G\x11\0B", b"\1\x11\0\2\x11\0\3").replace(
            b"\3R\0G\0B\0", b"\3\1\0\2\0\3\0"
        ),
        SIZE,
        "RGB",
        {},
    ),
    "another codec": (encoded("JPEG2000", mct=1), SIZE[::-1], "YBR_FULL", {}),
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_stream_decides_where_its_header_differs(tmp_path, name):
    stream, size, interpretation, tags = STREAMS[name]
    syntax = uid.JPEGBaseline8Bit
    assert is_the_picture(
        make_stream_dicom(tmp_path / "a", stream, syntax, size, interpretation, **tags)
    )


def test_a_decoder_that_dies_costs_one_file(run, tmp_path, monkeypatch):
    for name in "ab":
        make_dicom(tmp_path / f"in/{name}.dcm", PIXELS, syntax=uid.JPEGLSLossless)
    free_child, started = decoder_process._free_child, []

    def first_one_dies():
        started.append(child := free_child())
        if len(started) == 1:
            child.kill()
        return child

    monkeypatch.setattr(decoder_process, "_free_child", first_one_dies)
    assert run("segment", tmp_path / "in", "-o", tmp_path / "out")[0] == 1
    messages = sorted(row["message"] for row in read_csv(tmp_path / "out/results.csv"))
    assert messages[0] == "" and "decoder stopped" in messages[1]


@pytest.mark.parametrize("name", ["SC_rgb_jpeg_gdcm", "MR_small_jpeg_ls_lossless", "JPEG2000"])
def test_damaged_streams_give_a_picture_or_a_cause(tmp_path, name):
    data, random = (SAMPLES / f"{name}.dcm").read_bytes(), np.random.default_rng(0)
    start, outcomes = data.rindex(b"\xe0\x7f\x10\x00") + 28, set()
    for place in start + random.integers(90, size=12):
        (tmp_path / "a.dcm").write_bytes(data[:place] + b"\x7f\0" + data[place + 2 :])
        try:
            outcomes.add(type(load_picture(tmp_path / "a.dcm")))
        except LesionLabError:
            outcomes.add(LesionLabError)
    assert LesionLabError in outcomes <= {Picture, LesionLabError}


def test_deflated_files_and_those_with_no_preamble_are_found_and_read(tmp_path):
    data = pydicom.dcmread(make_dicom(tmp_path / "plain", PIXELS))
    (tmp_path / "no-preamble").write_bytes((tmp_path / "plain").read_bytes()[132:])
    data.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    data.save_as(tmp_path / "deflated")
    for implicit in (False, True):
        pydicom.Dataset(data).save_as(tmp_path / f"bare-{implicit}", implicit_vr=implicit)
    names = scan(tmp_path).images
    assert len(names) == 5 and all(is_the_picture(tmp_path / name) for name in names)


def test_pixels_are_read_as_they_are_whatever_the_header_announces(tmp_path):
    data = pydicom.dcmread(make_dicom(tmp_path / "a", PIXELS))
    del data.PlanarConfiguration
    data.save_as(tmp_path / "a")
    plain, rle = (f"{each}\0".encode() for each in (uid.ExplicitVRLittleEndian, uid.RLELossless))
    (tmp_path / "b").write_bytes((tmp_path / "a").read_bytes().replace(plain, rle))
    assert is_the_picture(tmp_path / "a") and is_the_picture(tmp_path / "b")


def test_a_colour_profile_is_followed(tmp_path):
    stored = np.asarray(in_other_profile(PIXELS))
    assert not is_the_picture(make_dicom(tmp_path / "a", stored))
    assert is_the_picture(make_dicom(tmp_path / "b", stored, ICCProfile=other_profile()))


@pytest.mark.parametrize("bits", [12, 16])
def test_a_value_is_equally_bright_in_every_frame(tmp_path, bits):
    frames = np.full((2, 8, 8), 1000, np.uint16)
    frames[1, 4:] = 4095
    with open_clip(make_dicom(tmp_path / "a", frames, "MONOCHROME2", BitsStored=bits)) as clip:
        assert [each.pixels[0, 0, 0] for each in clip.frames()] == [62, 62]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"WindowCenter": [1000.5, 1], "WindowWidth": [101, 2]}, [0, 128, 204, 255]),
        (
            {"WindowCenter": 0.5, "WindowWidth": 201, "RescaleSlope": 2, "RescaleIntercept": -2000},
            [0, 128, 204, 255],
        ),
        (
            {"WindowCenter": 1000, "WindowWidth": 100, "VOILUTFunction": "SIGMOID"},
            [5, 128, 196, 250],
        ),
        (
            {
                "SharedFunctionalGroupsSequence": [
                    item(FrameVOILUTSequence=[item(WindowCenter=1000.5, WindowWidth=101)])
                ]
            },
            [0, 128, 204, 255],
        ),
    ],
)
def test_a_window_is_followed(tmp_path, tags, expected):
    path = make_dicom(tmp_path / "a", np.uint16([[900, 1000, 1030, 1100]]), "MONOCHROME2", **tags)
    assert load_picture(path).pixels[0, :, 0].tolist() == pytest.approx(expected, abs=1)


def test_each_frame_has_the_spacing_of_its_functional_group(tmp_path):
    own, shared = (item(PixelMeasuresSequence=[item(PixelSpacing=[mm, 0.1])]) for mm in (0.2, 0.3))
    groups = {
        "PerFrameFunctionalGroupsSequence": [own, item()],
        "SharedFunctionalGroupsSequence": [shared],
    }
    with open_clip(
        make_dicom(tmp_path / "a", np.stack([PIXELS] * 2), FrameTime=200, **groups)
    ) as clip:
        assert [each.mm_per_pixel for each in clip.frames()] == [(0.1, 0.2), (0.1, 0.3)]
        assert clip.frame_rate == 5


def test_oblong_pixels_are_made_square_and_earlier_work_follows(run, tmp_path, monkeypatch):
    folder = make_dicom(tmp_path / "study/a.dcm", PIXELS, PixelAspectRatio=[1, 2]).parent
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Picture, "with_square_pixels", lambda self, _: self)
        review(study := synced(folder), "a.dcm", awkward_mask(0))
        study.settings.set_rectangles(*SIZE, [Box(200, 10, 250, 30)])
    wide = awkward_mask(0).repeat(2, axis=1)
    assert np.array_equal(saved_mask(synced(folder), "a.dcm"), wide)
    assert np.array_equal(saved_versions(synced(folder), "a.dcm")[0], wide)
    assert run("export", folder, "--format", "masks", "--images", "-o", tmp_path / "out")[0] == 0
    assert not load(tmp_path / "out/images/a.png")[10:30, 400:500].any()
    assert run("export", folder, "--format", "dicom-seg", "-o", tmp_path / "seg")[0] == 0
    assert np.array_equal(pydicom.dcmread(tmp_path / "seg/a.seg.dcm").pixel_array, awkward_mask(0))


def test_each_of_pydicoms_pictures_opens_or_gets_its_true_cause(tmp_path):
    refused = {}
    for path in SAMPLES.glob("*.dcm"):
        try:
            if is_clip(path):
                with open_clip(path) as clip:
                    clip.frame(len(clip) - 1)
            else:
                load_picture(path)
        except LesionLabError as error:
            if "no picture" not in str(error):
                refused[path.stem] = str(error)
            else:
                tags = pydicom.dcmread(path, force=True)
                assert "Rows" not in tags or "SegmentSequence" in tags
    causes = {
        "JPEG-lossy": "12-bit lossy JPEG",
        "JPGExtended": "12-bit lossy JPEG",
        "JPEG2000-embedded-sequence-delimiter": "impossible size",
        "MR_truncated": "incomplete",
        "no_meta": "does not begin as DICOM",
    }
    assert refused.keys() == causes.keys()
    assert all(causes[name] in cause for name, cause in refused.items())
    white = load_picture(shutil.copy(SAMPLES / "SC_rgb_jpeg.dcm", tmp_path / "a"))
    assert white.pixels[0, 0].tolist() == [244] * 3
