import shutil
from datetime import UTC, datetime

import numpy as np
import pytest

from lesionlab.core.masks.geometry import Box
from lesionlab.core.study import backups
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import back_up, neutral_names
from tests.helpers import (
    SIZE,
    awkward_mask,
    make_images,
    review,
    save,
    saved_mask,
    saved_versions,
    synced,
)


@pytest.fixture
def study(tmp_path):
    study = synced(make_images(tmp_path / "all/study", [1, 2]))
    review(study, "1.png", awkward_mask(1))
    back_up(study)
    return study


def test_a_restore_can_be_taken_back_and_loses_no_version(study, run):
    review(study, "1.png", awkward_mask(2))
    for seed in (1, 2):
        newest = run("restore", study.folder)[1].split()[0]
        assert "1 image changed" in run("restore", study.folder, newest)[1]
        assert np.array_equal(saved_mask(synced(study.folder), "1.png"), awkward_mask(seed))
    assert len(saved_versions(study, "1.png")) == 4
    assert run("restore", study.folder, "nonsense")[0] == 2


@pytest.mark.parametrize("other", ["all", "all/study/sub"])
def test_a_restore_after_a_bad_import_lasts_whatever_was_opened_between(
    study, run, tmp_path, other
):
    names = [f"sub/{seed}.png" for seed in (4, 5, 6)]
    study = synced(make_images(study.folder / "sub", [4, 5, 6]).parent, "Ann")
    for seed, name in enumerate(names):
        review(study, name, awkward_mask(seed))
    for name in (*names, "2.png"):
        save(tmp_path / "bad" / name, awkward_mask(9) * 255)
    assert run("import", study.folder, tmp_path / "bad", "--accepted", "--replace")[0] == 0
    synced(tmp_path / other)
    assert "before an import" in (backup := list_backups(study.folder)[0]).description
    assert run("restore", study.folder, backup.name)[0] == 0
    for folder in (study.folder, tmp_path / other, study.folder):
        later = synced(folder)
        for seed, name in enumerate(names):
            record = later.record((study.folder / name).relative_to(folder).as_posix())
            assert np.array_equal(saved_mask(later, record.name), awkward_mask(seed))
            assert (record.state, record.reviewer, record.conflicts) == ("corrected", "Ann", ())
    assert later.record("2.png").state == "unseen"


def test_black_rectangles_and_neutral_names_outlast_a_restore(study, run):
    (old,) = list_backups(study.folder)
    review(synced(make_images(study.folder, [5])), "5.png", awkward_mask(5))
    study.settings.set_rectangles(*SIZE, [Box(1, 2, 3, 4)])
    before = neutral_names(synced(study.folder))
    run("restore", study.folder, old.name)
    later = synced(make_images(study.folder, [3]))
    review(later, "3.png", awkward_mask(3))
    assert later.settings.rectangles(*SIZE) == [Box(1, 2, 3, 4)]
    assert neutral_names(later).items() > before.items()
    assert len(set(neutral_names(later).values())) == 3


def test_a_clock_that_was_ahead_stops_no_backup_and_idle_opens_make_none(study, monkeypatch):
    class Ahead(datetime):
        @classmethod
        def now(cls, tz):
            return datetime(2099, 1, 1, tzinfo=UTC)

    with monkeypatch.context() as patched:
        patched.setattr(backups, "datetime", Ahead)
        review(study, "1.png", awkward_mask(2))
        back_up(study)
    review(study, "2.png", awkward_mask(3))
    for _ in range(5):
        idle = synced(study.folder)
        idle.add_time(idle.read_source("1.png"), 3)
        back_up(idle)
    counts = [backup.description.partition(": ")[2] for backup in list_backups(study.folder)]
    assert counts == ["2 reviewed", "1 reviewed", "1 reviewed"]


@pytest.mark.parametrize("fault", ["deleted", "emptied", "ruined"])
def test_lost_logs_come_back_from_the_backups(study, fault):
    for file in (study.folder / ".lesionlab/records").iterdir():
        if fault == "deleted":
            file.unlink()
        else:
            file.write_bytes(b"ruined\n" * 100 if fault == "ruined" else b"")
    assert "came back from its backups" in Study(study.folder).sync()[0]
    shutil.rmtree(study.folder / ".lesionlab/backups")
    assert np.array_equal(saved_mask(synced(study.folder), "1.png"), awkward_mask(1))


def test_a_damaged_mask_is_read_from_its_backup(study):
    (data,) = study.folder.glob(".lesionlab/records/*.blobs")
    data.write_bytes(bytes(data.stat().st_size))
    assert np.array_equal(saved_mask(synced(study.folder), "1.png"), awkward_mask(1))


def test_work_outlasts_an_older_copy_of_the_folder_pasted_over_it(study, tmp_path):
    older = shutil.copytree(study.folder, tmp_path / "older")
    review(study, "2.png", awkward_mask(2))
    back_up(study)
    shutil.copytree(older, study.folder, dirs_exist_ok=True)
    assert np.array_equal(saved_mask(synced(study.folder), "2.png"), awkward_mask(2))
