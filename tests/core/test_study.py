import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from lesionlab.core.errors import LesionLabError
from lesionlab.core.finetuning.material import gather
from lesionlab.core.io.clips import open_clip
from lesionlab.core.masks.geometry import Box
from lesionlab.core.prediction import Prediction
from lesionlab.core.states import Draft
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import back_up, neutral_names
from tests.helpers import (
    SIZE,
    awkward_mask,
    bytes_under,
    contents,
    make_images,
    make_video,
    picture,
    read_csv,
    records,
    review,
    save,
    saved_mask,
    saved_versions,
    synced,
)


@pytest.fixture
def study(tmp_path):
    study = synced(make_images(tmp_path / "study", [1, 2, 3]))
    for seed in (1, 2):
        review(study, f"{seed}.png", awkward_mask(seed))
    return study


def add_reviewed_frame(study, clip, seed=0):
    video = make_video(study.folder / clip, [picture(seed + n, (256, 192))[0] for n in range(3)])
    study.sync()
    with open_clip(video) as opened:
        study.add_frame(clip, 1, opened.frame(1))
    review(study, f"{clip}/000001.png", picture(seed + 1, (256, 192))[1])


def test_masks_follow_a_moved_folder_and_renumbered_images(study, tmp_path):
    moved = study.folder.rename(tmp_path / "moved")
    (moved / "sub").mkdir()
    (moved / "2.png").rename(moved / "sub/new.png")
    (moved / "1.png").rename(moved / "2.png")
    for _ in range(2):
        study = synced(moved)
        assert list(records(study)) == ["2.png", "3.png", "sub/new.png"]
        assert np.array_equal(saved_mask(study, "2.png"), awkward_mask(1))
        assert np.array_equal(saved_mask(study, "sub/new.png"), awkward_mask(2))
        assert [record.is_reviewed for record in study.records()] == [True, False, True]


def test_missing_images_are_counted_and_said_and_their_work_waits(study, tmp_path, run):
    away = (study.folder / "1.png").rename(tmp_path / "away.png")
    assert "1.png" not in records(synced(study.folder))
    assert synced(study.folder).missing() == ["1.png"]
    said = run("export", study.folder, "--format", "masks", "-o", tmp_path / "out")[1]
    assert "1 reviewed image is missing" in said
    away.rename(study.folder / "1.png")
    assert synced(study.folder).record("1.png").is_reviewed


def test_two_identical_files_are_reviewed_apart(study):
    shutil.copy2(study.folder / "1.png", study.folder / "copy.png")
    study.sync()
    assert not study.record("copy.png").is_reviewed
    study.set_aside("copy.png", "excluded")
    (study.folder / "copy.png").unlink()
    assert synced(study.folder).record("1.png").is_reviewed


@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize("other", [picture(9)[0], picture(1)[0][::2, ::2]], ids=["new", "halved"])
def test_nothing_carries_over_to_another_picture(study, other, while_open):
    study.set_note("1.png", "a note")
    study.set_scale("1.png", 0.1)
    study.set_patients({"1.png": "p1", "3.png": "p3"})
    study.set_splits({"1.png": "training"})
    file, neutral = study.folder / "1.png", neutral_names(study)["1.png"]
    original = file.read_bytes()
    save(file, other)
    save(study.folder / "3.png", other[::-1])
    later = study if while_open else synced(study.folder)
    for name in ("1.png", "3.png"):
        assert saved_mask(later, name) is None
        record = later.record(name)
        assert record.state == "unseen" and record.is_replaced == (name == "1.png")
        assert not any((record.note, record.patient, record.mm_per_pixel, record.split))
    review(later, "1.png", np.ones(other.shape[:2], np.uint8))
    assert neutral_names(later)["1.png"] != neutral
    file.write_bytes(original)
    back = synced(study.folder).record("1.png")
    assert back.is_reviewed and (back.note, back.patient) == ("a note", "p1")


def with_exif(data, tags):
    """As a viewer does: the compressed pixels stay as they are."""
    exif = Image.Exif()
    exif.update(tags)
    segment = exif.tobytes()
    return data[:2] + b"\xff\xe1" + (len(segment) + 2).to_bytes(2) + segment + data[2:]


def test_a_star_rating_leaves_the_review(study):
    photo = save(study.folder / "photo.jpg", picture(4)[0])
    review(synced(study.folder), "photo.jpg", awkward_mask(4))
    photo.write_bytes(with_exif(photo.read_bytes(), {0x4746: 5}))
    text = PngImagePlugin.PngInfo()
    text.add_text("Rating", "5")
    save(study.folder / "1.png", picture(1)[0], pnginfo=text, compress_level=9)
    later = synced(study.folder)
    assert later.record("photo.jpg").is_reviewed and later.record("1.png").is_reviewed
    assert np.array_equal(saved_mask(later, "photo.jpg"), awkward_mask(4))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_mask_turns_with_its_image(tmp_path, suffix):
    pixels = np.zeros((48, 80, 3), np.uint8)
    pixels[8:16, 16:40] = 255
    file = save(tmp_path / f"study/a{suffix}", pixels, quality=95)
    plain, exif = file.read_bytes(), Image.Exif()
    for orientation in (6, 1, 3, 8, 2, 5, 4, 7, 6):
        exif[274] = orientation
        if suffix == ".jpg":
            file.write_bytes(with_exif(plain, exif))
        else:
            save(file, pixels, exif=exif)
        study = synced(file.parent)
        bright = (study.read_source(file.name).picture.pixels[..., 0] > 127).view(np.uint8)
        if not study.history(file.name):
            review(study, file.name, bright)
        assert np.array_equal(saved_mask(study, file.name), bright)
        assert np.array_equal(study.version_mask(study.record(file.name).mask_id), bright)
        assert len(study.history(file.name)) == 1


def test_frames_follow_their_clip(study, tmp_path):
    add_reviewed_frame(study, "Jane Doe/a.mp4")
    (study.folder / "Jane Doe").rename(study.folder / "p7")
    assert synced(study.folder).record("p7/a.mp4/000001.png").is_reviewed
    shutil.rmtree(study.folder / "p7")
    assert list(records(synced(study.folder))) == ["1.png", "2.png", "3.png"]
    assert [item.example.name for item in gather(study.folder).items] == ["1.png", "2.png"]


def test_a_new_video_under_a_used_name_has_its_own_frames(study):
    add_reviewed_frame(study, "a.mp4")
    old = study.read_source("a.mp4/000001.png").picture.pixels
    make_video(study.folder / "a.mp4", [picture(n, (256, 192))[0] for n in (7, 8, 9)])
    study = synced(study.folder)
    assert "a.mp4/000001.png" not in records(study)
    with open_clip(study.folder / "a.mp4") as clip:
        study.add_frame("a.mp4", 1, clip.frame(1))
    assert not np.array_equal(study.read_source("a.mp4/000001.png").picture.pixels, old)
    assert study.record("a.mp4/000001.png").state == "unseen"


@pytest.mark.parametrize("which", [["Jane Doe"], ["--patient", "p-secret"], ["--missing"]])
def test_an_erased_patient_leaves_no_trace_in_the_study_or_its_backups(study, run, tmp_path, which):
    make_images(study.folder / "Jane Doe", [5])
    add_reviewed_frame(study, "Jane Doe/a.mp4")
    names = ["Jane Doe/5.png", "Jane Doe/a.mp4/000001.png"]
    review(study, names[0], awkward_mask(5))
    study.set_patients(dict.fromkeys(names, "p-secret"))
    study.set_note(names[0], "secret note")
    mask = study.store.read_blob(study.record(names[0]).mask_id)
    back_up(study)
    run("export", study.folder, "--format", "masks", "--anonymise", "-o", tmp_path / "out")
    copy = shutil.copytree(study.folder, tmp_path / "copy")
    shutil.rmtree(study.folder / "Jane Doe")
    status, said, _ = run("erase", study.folder, *which)
    assert status == 0 and "Erased 2 images" in said
    assert run("import", study.folder, copy)[0] == 0  # an older copy does not bring it back
    left = bytes_under(study.folder / ".lesionlab")
    assert not any(trace in left for trace in (b"Jane", b"secret", mask))
    assert not list(study.folder.glob(".lesionlab/frames/*"))
    later = Study(study.folder)
    assert later.sync() == later.missing() == []
    assert np.array_equal(saved_mask(later, "1.png"), awkward_mask(1))
    assert run("restore", study.folder, run("restore", study.folder)[1].split()[0])[0] == 0


def test_neutral_names_last(study, run, tmp_path):
    def key():
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        assert run("export", study.folder, "--format", "masks", "--anonymise", "-o", out)[0] == 0
        rows = read_csv(study.folder / ".lesionlab/neutral-names.csv", "utf-8-sig")
        assert {file.name for file in out.glob("masks/*")} == {row["neutral_name"] for row in rows}
        return {row["image"]: row["neutral_name"] for row in rows}

    before = key()
    review(synced(make_images(study.folder, [0])), "0.png", awkward_mask(0))
    assert key().items() > before.items()


def test_a_draft_never_replaces_a_persons_mask(study):
    draft = Draft(Prediction(np.ones((8, 8), np.float32), Box(0, 0, *SIZE), *SIZE), "id", "model")
    for name in records(study):
        study.save_draft(study.read_source(name), draft)
    assert [record.state for record in study.records()] == ["corrected", "corrected", "draft"]
    assert np.array_equal(saved_mask(study, "1.png"), awkward_mask(1))


def test_a_study_of_a_newer_format_is_left_untouched(study):
    with closing(sqlite3.connect(study.folder / ".lesionlab/study.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)  # which 0.3.0 refuses,
        assert db.execute("SELECT 1 FROM sqlite_master").fetchone()  # unless there is no table
        db.execute("PRAGMA user_version = 99")
    before = contents(study.folder)
    with pytest.raises(LesionLabError, match="newer"):
        Study(study.folder)
    assert contents(study.folder) == before


def test_a_torn_last_line_is_not_written_after_and_a_damaged_one_is_said(study):
    (log,) = study.folder.glob(".lesionlab/records/*.revisions")
    log.write_bytes(log.read_bytes() + b'12345678 {"id":')
    later = Study(study.folder)
    assert later.sync() == []
    review(later, "3.png", awkward_mask(3))
    assert all(record.is_reviewed for record in synced(study.folder).records())
    log.write_bytes(log.read_bytes().replace(b'"accepted"', b'"accePted"', 1))
    later = Study(study.folder)
    assert "1 saved changes are damaged" in later.sync()[0]
    assert [record.is_reviewed for record in later.records()] == [False, True, True]


SAVING_FOREVER = """
import sys, itertools, pathlib
from tests.helpers import *
study = synced(pathlib.Path(sys.argv[1]))
for seed in itertools.count(int(sys.argv[2])):
    review(study, "3.png", awkward_mask(seed))
    print(seed, flush=True)
"""


def test_a_kill_during_saving_loses_no_finished_save(study, pytestconfig):
    moments, saved = random.Random(0), []
    for start in range(0, 6000, 1000):
        command = [sys.executable, "-c", SAVING_FOREVER, study.folder, str(start)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as child:
            saved.append(int(child.stdout.readline()))
            time.sleep(moments.uniform(0, 0.05))
            child.kill()
            saved += map(int, child.stdout)
    stored = {mask.tobytes() for mask in saved_versions(synced(study.folder), "3.png")}
    assert all(awkward_mask(seed).tobytes() in stored for seed in saved)
