"""These run when LESIONLAB_DATA names the research data sets (see docs/development.md)."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.io.images import load_picture
from lesionlab.core.masks.metrics import dice
from tests.forms import save_every_form
from tests.helpers import load, read_csv

DATA = Path(os.environ.get("LESIONLAB_DATA", ""))
pytestmark = pytest.mark.skipif("LESIONLAB_DATA" not in os.environ, reason="needs LESIONLAB_DATA")


@pytest.mark.parametrize(
    ("name", "floor"),
    [("polyp/kvasir/test", 0.90), ("skin/isic2017/val", 0.83), ("new-site/polypgen/val", 0.73)],
)
def test_segment_reaches_its_floor(run, tmp_path, name, floor):
    assert run("segment", DATA / name / "images", "-o", tmp_path / "out")[0] == 0
    assert (
        json.loads(run("evaluate", DATA / name, "--predictions", tmp_path / "out", "--json")[1])[
            "dice"
        ]
        >= floor
    )


def test_most_frames_without_a_polyp_get_no_mask(run, tmp_path):
    assert run("segment", DATA / "polyp/polyp-free/val/images", "-o", tmp_path / "out")[0] == 0
    assert np.mean([row["lesions"] != "0" for row in read_csv(tmp_path / "out/results.csv")]) < 0.2


def test_the_scorer_reproduces_pranets_published_figures(run):
    clinic = DATA / "polyp/clinicdb"
    scores = json.loads(
        run("evaluate", clinic / "test", "--predictions", clinic / "pranet-maps", "--json")[1]
    )
    published = {
        "dice_over_thresholds": 0.899,
        "iou_over_thresholds": 0.849,
        "mae": 0.009,
        "dice": 0.905,
    }
    assert {key: scores[key] for key in published} == pytest.approx(published, abs=0.001)


def test_files_as_published_all_open_and_pair(run, tmp_path):
    assert run("segment", DATA / "as-published", "-o", tmp_path / "out")[0] == 0
    assert len({row["image"] for row in read_csv(tmp_path / "out/results.csv")}) == 19
    for name, count in {"bkai": 3, "colondb": 2, "isic2017": 7, "polypgen": 3}.items():
        dataset = read_dataset(DATA / "as-published" / name)
        assert (len(dataset.examples), dataset.left_out) == (count, {})
        empty = [example.name for example in dataset.examples if not example.load(64)[1].any()]
        assert empty == (["31_endocv2021_positive_329 2.jpg"] if name == "polypgen" else [])


def test_malformed_dicom_exports_as_seg(run, tmp_path):
    folder = shutil.copytree(
        DATA / "as-published/dicom", tmp_path / "study", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    run("segment", folder, "-o", tmp_path / "drafts")
    run("import", folder, tmp_path / "drafts", "--accepted")
    assert run("export", folder, "--format", "dicom-seg", "-o", tmp_path / "out")[0] == 0
    assert len(list((tmp_path / "out").glob("*.seg.dcm"))) == 3


def test_every_form_of_a_real_picture_gives_the_same_mask(run, tmp_path):
    original = load_picture(min((DATA / "as-published/bkai/images").iterdir()), 400).pixels
    groups = save_every_form(tmp_path / "in", original)
    run("segment", tmp_path / "in", "-o", tmp_path / "out")
    masks = {
        row["image"]: load(tmp_path / "out" / row["mask"])
        for row in read_csv(tmp_path / "out/results.csv")
    }
    for files in groups:
        assert np.any(masks[files[0].name])
        assert min(dice(masks[file.name], masks[files[0].name]) for file in files) >= 0.97
