import os
import shutil

import numpy as np
import pytest

from lesionlab.core.errors import LesionLabError
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.study import Study
from tests.helpers import awkward_mask, contents, make_images, review, saved_mask, synced


@pytest.fixture
def study(tmp_path):
    study = synced(make_images(tmp_path / "study", [1]))
    review(study, "1.png", awkward_mask(1))
    study.back_up()
    return study


def test_the_latest_and_one_a_day_are_kept(study):
    (first,) = list_backups(study.folder)
    for day in range(10, 20):
        for hour in (10, 11):
            old = shutil.copy(first.path, first.path.with_stem(f"202001{day}T{hour}0000.000000Z"))
            os.utime(old, (0, 0))
    for seed in range(6):
        review(study, "1.png", awkward_mask(seed))
        study.back_up()
    names = [backup.name for backup in list_backups(study.folder)]
    assert [name[:11] for name in names[4:]] == [f"202001{day}T11" for day in (19, 18, 17, 16, 15)]


def test_a_restore_can_be_taken_back(study, run):
    review(study, "1.png", awkward_mask(2))
    for seed in (1, 2):
        newest = run("restore", study.folder)[1].split()[0]
        assert run("restore", study.folder, newest)[0] == 0
        assert np.array_equal(saved_mask(Study(study.folder), "1.png"), awkward_mask(seed))
    assert run("restore", study.folder, "nonsense")[0] == 2


@pytest.mark.parametrize("left", [None, b"", b"ruined" * 1000])
def test_a_lost_study_is_never_started_anew_and_comes_back(study, run, left):
    file = study.place / "study.sqlite"
    file.unlink() if left is None else file.write_bytes(left)
    before = contents(study.place)
    with pytest.raises(LesionLabError, match=r"missing or empty|damaged"):
        Study(study.folder)
    assert contents(study.place) == before
    assert run("restore", study.folder, list_backups(study.folder)[0].name)[0] == 0
    assert np.array_equal(saved_mask(Study(study.folder), "1.png"), awkward_mask(1))


def test_hidden_damage_pushes_out_no_backup(study):
    file, before = study.place / "study.sqlite", list_backups(study.folder)
    data = file.read_bytes()
    file.write_bytes(data[:-4096] + b"\xff" * 4096)
    os.utime(file, (4e9, 4e9))
    with pytest.raises(LesionLabError, match="damaged"):
        study.back_up()
    assert list_backups(study.folder) == before
