import errno
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from msgspec.structs import replace

from lesionlab.core.batch.workers import own_device, this_worker
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.io.clips import open_clip
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import lesions_of
from lesionlab.core.models.library import Model
from lesionlab.core.models.manifest import write_manifest
from lesionlab.core.prediction import Prediction
from lesionlab.core.states import Draft
from tests.dicoms import make_dicom, make_video_dicom
from tests.forms import save_every_form
from tests.helpers import (
    PROGRAM,
    contents,
    load,
    make_dataset,
    make_images,
    make_video,
    picture,
    read_csv,
    save,
)


def test_masks_mirror_the_folder_and_a_bad_file_stops_nothing(run, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    for seed, name in enumerate(["a/1.jpg", "a/1.png", "b/1.jpg", "=cmd.png"]):
        save(source / name, picture(seed)[0])
    (source / "b/cut.jpg").write_bytes((source / "b/1.jpg").read_bytes()[:2000])
    (source / "Thumbs.db").touch()
    before = contents(source)
    assert run("segment", source, "-o", out)[0] == 1
    rows = read_csv(out / "results.csv")
    assert [(row["image"], row["mask"], row["status"]) for row in rows] == [
        ("'=cmd.png", "masks/=cmd.png", "ok"),
        ("a/1.jpg", "masks/a/1.jpg.png", "ok"),
        ("a/1.png", "masks/a/1.png.png", "ok"),
        ("b/1.jpg", "masks/b/1.png", "ok"),
        ("b/cut.jpg", "", "failed"),
    ]
    assert "incomplete" in rows[4]["message"]
    for row, seed in zip(rows, (3, 0, 1, 2), strict=False):
        mask = load(out / row["mask"])
        assert set(np.unique(mask)) == {0, 255}
        assert dice(mask, picture(seed)[1]) > 0.85
        assert 0 <= float(row["confidence"]) <= 1
        assert (row["model"], int(row["area_px"])) == ("m2unet", np.count_nonzero(mask))
    assert contents(source) == before


def test_every_form_of_a_picture_gives_the_same_mask(run, tmp_path):
    groups = save_every_form(tmp_path / "in")
    assert run("segment", tmp_path / "in", "-o", tmp_path / "out")[0] == 0
    masks = {
        row["image"]: load(tmp_path / "out" / row["mask"])
        for row in read_csv(tmp_path / "out/results.csv")
    }
    for files in groups:
        assert masks[files[0].name].any()
        for file in files:
            assert dice(masks[file.name], masks[files[0].name]) >= 0.97, file.name


def test_borders_and_side_panels_are_not_lesions(run, tmp_path):
    pixels, truth = picture(1)
    framed, expected = np.zeros((216, 384, 3), np.uint8), np.zeros((216, 384), np.uint8)
    framed[12:204, 120:377], expected[12:204, 120:377] = pixels, truth
    framed[130:, :105] = (45, 185, 145)
    save(tmp_path / "in/a.png", framed)
    run("segment", tmp_path / "in", "-o", tmp_path / "out")
    mask = load(tmp_path / "out/masks/a.png")
    assert not mask[:, :120].any() and dice(mask, expected) > 0.85


def test_a_rerun_does_only_what_is_missing_or_changed_and_keeps_edits(run, tmp_path):
    source = make_images(tmp_path / "in", range(4))
    arguments = "segment", source, "-o", source / "out", "--overlays", "--probabilities"
    assert run(*arguments)[0] == 0
    masks = source / "out/masks"
    assert np.array_equal(
        load(source / "out/probabilities/0.png") >= 128, load(masks / "0.png") > 0
    )
    (masks / "0.png").unlink()
    for name in ("1.png", "2.png"):
        save(source / name, picture(8)[0])
    edited = save(masks / "2.png", picture(5)[1] * 255).read_bytes()
    status, _, said = run(*arguments)
    assert status == 1 and "2 segmented, 1 already done, 1 failed" in said
    assert dice(load(masks / "1.png"), picture(8)[1]) > 0.85
    assert (masks / "2.png").read_bytes() == edited


def test_two_models_results_are_never_mixed(run, tmp_path, tiny_model):
    arguments = "segment", make_images(tmp_path / "in", range(2)), "-o", tmp_path / "out"
    run(*arguments)
    status, _, said = run(*arguments, "--model", tiny_model)
    assert status == 2 and "another model (m2unet)" in said
    assert run(*arguments, "--model", tiny_model, "--overwrite")[0] == 0
    assert {row["model"] for row in read_csv(tmp_path / "out/results.csv")} == {"tiny"}


def test_results_from_before_an_upgrade_are_told_from_the_new_models(run, tmp_path, tiny_model):
    earlier = Model.at(shutil.copytree(tiny_model, tmp_path / "earlier"))
    write_manifest(earlier.folder, replace(earlier.manifest, name="m2unet"))
    arguments = "segment", make_images(tmp_path / "in", range(2)), "-o", tmp_path / "out"
    run(*arguments, "--model", earlier.folder)
    status, _, said = run(*arguments)
    assert status == 2 and "m2unet, in another version" in said


def test_a_killed_run_is_finished_by_the_next(run, tmp_path):
    source, out = make_images(tmp_path / "in", range(24)), tmp_path / "out"
    with subprocess.Popen(
        [*PROGRAM, "segment", source, "-o", out], stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None and len(list(out.glob("masks/*.png"))) < 6:
            time.sleep(0.005)
        child.kill()
    status, _, said = run("segment", source, "-o", out)
    assert status == 0 and ", 0 already done" not in said
    assert [row["image"] for row in read_csv(out / "results.csv")] == [
        f"{n}.png" for n in range(24)
    ]


def test_workers_split_the_files_and_end_with_one_table(tmp_path):
    source, out = make_images(tmp_path / "in", range(8)), tmp_path / "out"
    workers = [
        subprocess.Popen(
            [*PROGRAM, "segment", source, "-o", out],
            env=os.environ | {"RANK": str(rank), "WORLD_SIZE": "2"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    done = [int(worker.communicate()[1].splitlines()[-1].split()[0]) for worker in workers]
    assert sum(done) == 8 and min(done) > 0
    assert [row["status"] for row in read_csv(out / "results.csv")] == ["ok"] * 8


def test_under_torchrun_a_bad_file_does_not_cost_the_table(tmp_path):
    source, out = make_images(tmp_path / "in", range(12)), tmp_path / "out"
    (source / "bad.png").touch()
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    done = subprocess.run(
        [*torchrun, "-m", "lesionlab.app", "segment", source, "-o", out],
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 1
    assert [row["status"] for row in read_csv(out / "results.csv")] == ["ok"] * 12 + ["failed"]


def test_a_slurm_array_may_start_anywhere():
    array = {"ID": "7", "MIN": "3", "MAX": "9", "STEP": "2", "COUNT": "4"}
    environment = {f"SLURM_ARRAY_TASK_{key}": value for key, value in array.items()}
    assert this_worker(environment, shares_array=True) == (2, 4)


def test_a_slurm_array_shares_an_input_only_when_asked(run, tmp_path, monkeypatch):
    source = make_images(tmp_path / "in", range(4))
    assert run("segment", source, "-o", tmp_path / "part", "--share-array")[0] == 2
    for key, value in {"ID": "1", "MAX": "1", "COUNT": "2"}.items():
        monkeypatch.setenv(f"SLURM_ARRAY_TASK_{key}", value)
    assert "4 segmented" in run("segment", source, "-o", tmp_path / "all")[2]
    assert run("segment", source, "-o", tmp_path / "part", "--share-array")[0] == 0
    assert 0 < len(list(tmp_path.glob("part/masks/*"))) < 4


def test_ranks_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr("lesionlab.core.batch.workers.means_cpu", lambda device: device == "cpu")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    taken = [own_device("auto", {"LOCAL_RANK": str(rank)}) for rank in range(3)]
    assert taken == ["cuda:0", "cuda:1", "cuda:0"]
    assert [own_device(name, {"LOCAL_RANK": "1"}) for name in ("cpu", "cuda:0")] == [
        "cpu",
        "cuda:0",
    ]


def test_two_folders_results_are_never_mixed_but_a_folder_may_move(run, tmp_path):
    one, out = make_images(tmp_path / "A", range(2)), tmp_path / "out"
    other = save(tmp_path / "B/0.png", picture(5)[0]).parent
    run("segment", one, "-o", out)
    before = contents(out)
    for options in ([], ["--overwrite"]):
        status, _, said = run("segment", other, "-o", out, *options)
        assert status == 2 and "another folder" in said and contents(out) == before
    assert "2 already done" in run("segment", one.rename(tmp_path / "moved"), "-o", out)[2]


def test_files_of_one_folder_done_one_by_one_share_the_table(run, tmp_path):
    source = make_images(tmp_path / "in", range(3))
    for name in ("2.png", "0.png"):
        assert run("segment", source / name, "-o", tmp_path / "out")[0] == 0
    assert [row["image"] for row in read_csv(tmp_path / "out/results.csv")] == ["0.png", "2.png"]


@pytest.mark.parametrize("code", [errno.ENOENT, errno.EINVAL, errno.ENAMETOOLONG])
def test_a_path_that_is_too_long_fails_alone(run, tmp_path, monkeypatch, code):
    def write_short_names(target, data):
        if target.name == "0.png":
            raise OSError(code, os.strerror(code))
        write_atomically(target, data)

    monkeypatch.setattr("lesionlab.core.batch.outputs.write_atomically", write_short_names)
    assert run("segment", make_images(tmp_path / "in", range(2)), "-o", tmp_path / "out")[0] == 1
    failed, done = read_csv(tmp_path / "out/results.csv")
    assert "too long" in failed["message"] and done["status"] == "ok"


def test_segment_keeps_no_speck_that_the_window_removes(run, tmp_path, monkeypatch):
    logits = np.full((80, 80), -8, np.float32)
    logits[20:40, 20:40], logits[40, 40] = 8, 0.6  # joined only at a corner
    prediction = Prediction(logits, Box(0, 0, 1600, 1200), 1600, 1200)
    assert len(list(lesions_of(prediction.mask()))) == 2
    monkeypatch.setattr(Predictor, "predict", lambda *_: prediction)
    photo = save(tmp_path / "in/a.png", np.zeros((1200, 1600, 3), np.uint8))
    run("segment", photo, "-o", tmp_path / "out", "--probabilities")
    mask = load(tmp_path / "out/masks/a.png") > 0
    assert np.array_equal(mask, Draft(prediction, "", "").mask())
    assert np.array_equal(mask, load(tmp_path / "out/probabilities/a.png") >= 128)


def test_segment_says_what_it_passes_over(run, tmp_path):
    source = make_dataset(tmp_path / "in", range(2))
    (source / "scan.pdf").write_bytes(b"%PDF")
    said = run("segment", source, "-o", tmp_path / "out")[2]
    assert "Passed over 2 (masks" in said and "reads): scan.pdf" in said


def test_small_numbers_keep_their_digits(run, tmp_path):
    make_dicom(tmp_path / "in/a.dcm", picture(0)[0], PixelSpacing=[0.0001, 0.0001])
    run("segment", tmp_path / "in", "-o", tmp_path / "out")
    (row,) = read_csv(tmp_path / "out/lesions.csv")
    assert float(row["area_mm2"]) == pytest.approx(int(row["area_px"]) * 1e-8, rel=1e-5)


def test_a_video_lists_its_appearances_without_flickers(run, tiny_model, tmp_path):
    lesion, other, nothing = (
        picture(0)[0],
        picture(2)[0],
        np.full_like(picture(0)[0], (222, 180, 160)),
    )
    script = "..LLLL.LL.......O.......OOO."
    frames = [{"L": lesion, "O": other, ".": nothing}[each] for each in script]
    video, out = make_video(tmp_path / "a.avi", frames, "FFV1"), tmp_path / "out"
    assert run("segment", video, "-o", out, "--model", tiny_model)[0] == 0
    assert [row["lesions"] for row in read_csv(out / "results.csv")] == [
        str(int(each != ".")) for each in script
    ]
    columns = "image", "lesion", "first_frame", "last_frame", "first_time", "last_time"
    rows = read_csv(out / "appearances.csv")
    assert [[row[each] for each in columns] for row in rows] == [
        ["a.avi", "1", "2", "8", "0.2", "0.8"],
        ["a.avi", "2", "24", "26", "2.4", "2.6"],
    ]
    assert [script[int(row["best_frame"])] for row in rows] == ["L", "O"]


def test_a_video_gives_a_mask_for_each_frame_and_an_overlay_video(run, tmp_path):
    frames = [picture(seed, (256, 192)) for seed in range(3)]
    video, out = make_video(tmp_path / "检查.mp4", [frame for frame, _ in frames]), tmp_path / "out"
    assert run("segment", video, "-o", out, "--overlays")[0] == 0
    rows = read_csv(out / "results.csv")
    assert [(row["image"], row["frame"]) for row in rows] == [
        ("检查.mp4", str(n)) for n in range(3)
    ]
    for row, (_, truth) in zip(rows, frames, strict=True):
        assert dice(load(out / row["mask"]), truth) > 0.8
    with open_clip(out / "overlays/检查.mp4") as overlay:
        assert len(overlay) == 3


def test_millimetres_come_only_from_dicom_spacing(run, tmp_path):
    make_dicom(
        make_images(tmp_path / "in", [0]) / "scaled.dcm", picture(0)[0], PixelSpacing=[0.1, 0.1]
    )
    run("segment", tmp_path / "in", "-o", tmp_path / "out")
    plain, scaled = read_csv(tmp_path / "out/lesions.csv")
    assert plain["area_mm2"] == ""
    assert float(scaled["area_mm2"]) == pytest.approx(int(plain["area_px"]) / 100)


def test_no_command_writes_into_a_dataset(run, tmp_path):
    data = make_dataset(tmp_path / "data", range(4))
    before = contents(data)
    assert run("segment", data / "images", "-o", data)[0] == 2
    assert run("segment", data, "-o", data / "out")[0] == 2
    assert run("finetune", data, "-o", data / "model")[0] == 2
    assert run("evaluate", data, "--per-image", data / "scores.csv")[0] == 2
    assert run("evaluate", data)[0] == 0
    assert contents(data) == before


def test_evaluate_agrees_with_segment_and_clicks_help(run, tmp_path):
    data = make_dataset(tmp_path / "data", range(4))
    save(data / "masks/3.png", np.roll(picture(3)[1] * 255, 25, axis=1))
    run("segment", data, "-o", tmp_path / "out")
    of_files = json.loads(run("evaluate", data, "--predictions", tmp_path / "out", "--json")[1])
    of_model = json.loads(run("evaluate", data, "--clicks", 3, "--json")[1])
    assert of_model["dice"] == pytest.approx(of_files["dice"]) == of_model["dice_by_clicks"][0]
    assert of_model["dice_by_clicks"][3] > of_model["dice"] + 0.01


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["segment", "missing", "-o", "out"], "no folder"),
        (["segment", "empty", "-o", "out"], "no images"),
        (["segment", "in", "-o", "out", "--model", "nope"], "no model 'nope'"),
        (["segment", "in", "-o", "out", "--device", "tpu"], "no device 'tpu'"),
        (["evaluate", "in"], "has a mask"),
        (["train", "bad.toml"], "unknown field `step`"),
        (["export", "in", "--format", "coco", "-o", "out"], "no study"),
        (["segmnet"], "neither a folder nor a command"),
    ],
)
def test_mistakes_get_a_plain_message(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    make_images(tmp_path / "in", [0])
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.toml").write_text('name = "x"\nschedule = {step = 1}')
    status, _, said = run(*arguments)
    assert status == 2 and cause in said


def test_version_help_and_models(run):
    assert run("--version")[1].startswith("lesionlab 0.")
    assert "lesionlab segment photos -o results" in run("--help")[1]
    assert run("models")[1].startswith("m2unet")
    assert "research and education" in run("models", "m2unet")[1]


def test_a_picture_inside_any_clip_gives_the_same_mask(run, tmp_path):
    source, out, pixels = tmp_path / "in", tmp_path / "out", picture(1, (512, 384))[0]
    save(source / "still.png", pixels)
    videos = [
        make_video(source / f"a.{kind}", [pixels] * 2) for kind in ("mp4", "mov", "avi", "mkv")
    ]
    make_video_dicom(source / "video.dcm", videos[0], (512, 384))
    make_dicom(source / "frames.dcm", np.stack([pixels] * 2))
    assert run("segment", source, "-o", out)[0] == 0
    masks = [load(out / row["mask"]) for row in read_csv(out / "results.csv")]
    assert len(masks) == 13
    assert min(dice(mask, load(out / "masks/still.png")) for mask in masks) >= 0.97


def test_overlays_do_not_change_the_masks_of_large_photographs(run, tmp_path):
    photo = save(tmp_path / "in/a.jpg", picture(0, (1400, 1320))[0])
    for name, options in {"plain": [], "with": ["--overlays"]}.items():
        assert run("segment", photo, "-o", tmp_path / name, *options)[0] == 0
    assert contents(tmp_path / "plain/masks") == contents(tmp_path / "with/masks")
    assert load(tmp_path / "with/overlays/a.jpg").shape == (1320, 1400, 3)
