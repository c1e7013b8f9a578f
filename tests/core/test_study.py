import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing

import numpy as np
import pytest

from lesionlab.core.errors import LesionLabError
from lesionlab.core.geometry import Box
from lesionlab.core.prediction import Prediction
from lesionlab.core.review import Draft, State
from lesionlab.core.study.study import Study
from tests.forms import FIXTURES
from tests.helpers import (
    SIZE,
    awkward_mask,
    entries,
    make_images,
    picture,
    review,
    save,
    saved_mask,
    synced,
)


@pytest.fixture
def study(tmp_path):
    study = synced(make_images(tmp_path / "study", [1, 2, 3]))
    for seed in (1, 2):
        review(study, f"{seed}.png", awkward_mask(seed))
    return study


def test_masks_follow_a_moved_folder_and_renumbered_images(study, tmp_path):
    moved = study.folder.rename(tmp_path / "moved")
    (moved / "sub").mkdir()
    (moved / "2.png").rename(moved / "sub/new.png")
    (moved / "1.png").rename(moved / "2.png")
    study = synced(moved)
    assert list(entries(study)) == ["2.png", "3.png", "sub/new.png"]
    assert np.array_equal(saved_mask(study, "2.png"), awkward_mask(1))
    assert np.array_equal(saved_mask(study, "sub/new.png"), awkward_mask(2))
    assert [entry.is_reviewed for entry in study.entries()] == [True, False, True]


def test_work_waits_for_an_image_that_is_away(study, tmp_path):
    away = (study.folder / "1.png").rename(tmp_path / "away.png")
    assert "1.png" not in entries(synced(study.folder))
    away.rename(study.folder / "1.png")
    assert entries(synced(study.folder))["1.png"].is_reviewed


def test_a_replaced_image_is_stale_until_it_is_put_back(study):
    original = (study.folder / "1.png").read_bytes()
    save(study.folder / "1.png", picture(9)[0])
    entry = entries(synced(study.folder))["1.png"]
    assert entry.stale and not entry.is_reviewed
    (study.folder / "1.png").write_bytes(original)
    assert entries(synced(study.folder))["1.png"].is_reviewed


def test_a_draft_never_replaces_a_persons_mask(study):
    draft = Draft(Prediction(np.ones((8, 8), np.float32), Box(0, 0, *SIZE), *SIZE), "id", "model")
    for entry in study.entries():
        study.save_draft(study.read_source(entry), draft)
    assert [entry.state for entry in study.entries()] == ["corrected", "corrected", "draft"]
    assert np.array_equal(saved_mask(study, "1.png"), awkward_mask(1))


def test_two_writers_lose_nothing(study):
    review(Study(study.folder), "1.png", awkward_mask(7))
    first, second = study.revisions(entries(study)["1.png"].id)
    assert np.array_equal(study.revision_mask(first.id), awkward_mask(1))
    assert np.array_equal(study.revision_mask(second.id), awkward_mask(7))


def test_a_read_only_folder_is_studied_elsewhere_with_its_earlier_work(study, monkeypatch):
    def refuse(dir):
        if dir.is_relative_to(study.folder):
            raise PermissionError
        return real(dir=dir)

    real, before = tempfile.TemporaryFile, (study.place / "study.sqlite").read_bytes()
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # permissions do not bind root
    review(synced(study.folder), "3.png", awkward_mask(3))
    assert all(entry.is_reviewed for entry in Study(study.folder).entries())
    assert (study.place / "study.sqlite").read_bytes() == before


@pytest.mark.parametrize("fault", ["damaged", "newer"])
def test_a_study_that_cannot_be_opened_is_left_untouched(study, fault):
    file = study.place / "study.sqlite"
    if fault == "damaged":
        file.write_bytes(b"ruined" * 100 + file.read_bytes()[600:])
    else:
        with closing(sqlite3.connect(file)) as db:
            db.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    with pytest.raises(LesionLabError, match=fault):
        Study(study.folder)
    assert file.read_bytes() == before


SAVING_FOREVER = """
import sys, itertools, pathlib
from tests.helpers import *
study = Study(pathlib.Path(sys.argv[1]))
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
    study = Study(study.folder)
    revisions = study.revisions(entries(study)["3.png"].id)
    stored = {study.revision_mask(revision.id).tobytes() for revision in revisions}
    assert all(awkward_mask(seed).tobytes() in stored for seed in saved)


def test_a_study_of_format_1_opens_whole(tmp_path):
    study = synced(shutil.copytree(FIXTURES / "study-v1", tmp_path / "study"))
    found = entries(study)
    assert {name: entry.state for name, entry in found.items()} == {
        "1.jpg": State.CORRECTED,
        "2.jpg": State.DRAFT,
        "clip.mp4/000003.png": State.UNSEEN,
    }
    entry = found["1.jpg"]
    assert (entry.note, entry.patient, entry.split) == ("a note", "p1", "held out")
    assert (entry.mm_per_pixel, entry.seconds_spent, entry.stale) == ((0.5, 0.5), 4.0, False)
    assert (study.labels(), study.redactions(*SIZE)) == (
        {1: "lesion", 2: "adenoma"},
        [(1, 2, 3, 4)],
    )
    assert np.bincount(saved_mask(study, "1.jpg").ravel())[1:].tolist() == [200, 100]
    assert study.stored(study.read_source(found["2.jpg"])).shown_mask().sum() == 128 * 192
    assert study.read_source(found["clip.mp4/000003.png"]).picture.width == 32
