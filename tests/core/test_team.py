"""Set LESIONLAB_TEAM_SEEDS=200 for the long version."""

import errno
import multiprocessing
import os
import random
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from lesionlab import api
from lesionlab.core.masks.geometry import Box
from lesionlab.core.review.review import Review
from lesionlab.core.study.errors import StorageError
from lesionlab.core.study.log import Log
from tests.format1 import add_revision, make_study
from tests.gui.user import wait_for_upkeep
from tests.helpers import (
    SIZE,
    awkward_mask,
    bytes_under,
    contents,
    load,
    make_images,
    review,
    saved_mask,
    synced,
)
from tests.team import Reader, check_all_agree_and_nothing_is_lost

USERS = {"Ann": 61001, "Bo": 61002, "Cy": 61003}


@pytest.mark.parametrize("seed", range(int(os.environ.get("LESIONLAB_TEAM_SEEDS", 6))))
def test_three_readers_in_any_order_end_equal_and_lose_nothing(tmp_path, seed):
    dice, folders = random.Random(seed), [make_images(tmp_path / "0", range(3))]
    readers = [Reader(name, folders[0], dice) for name in USERS]
    try:
        for _ in range(70):
            reader, roll = dice.choice(readers), dice.random()
            if roll < 0.05 and len(folders) < 4:
                folders.append(tmp_path / str(len(folders)))
                reader.copy_to(folders[-1])
            elif roll < 0.12:
                reader.merge(dice.choice(folders))
            elif roll < 0.16:
                reader.open(dice.choice(folders))
            elif roll < 0.18:
                reader.restore()
            elif roll < 0.22:
                reader.review.transfers.back_up()
            else:
                reader.act()
    finally:
        for reader in readers:
            reader.close()
    saved = [each for reader in readers for each in reader.saved]
    assert len(saved) > 10
    check_all_agree_and_nothing_is_lost(folders, saved)


@pytest.fixture
def share():
    """A folder that other users can reach, which pytest's own are not."""
    if os.name == "nt" or os.getuid() != 0:
        pytest.skip("needs Unix, and the right to act as other users")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        make_images(root / "study", range(3))
        for folder in (root, root / "study"):
            folder.chmod(0o777)
        yield root


def as_user(name, root, umask, work, *arguments):
    os.environ.update(LESIONLAB_HOME=f"{root}/.{name}", LESIONLAB_CACHE=f"{root}/.{name}/cache")
    os.environ["LOGNAME"] = name
    # Whatever is imported late must be imported while the interpreter's files can be read.
    with tempfile.TemporaryDirectory() as scratch:
        review(synced(make_images(Path(scratch, "study"), [0])), "0.png", awkward_mask(0))
        export_anonymously(name, Path(scratch), "out")
    shutil.rmtree(f"{root}/.{name}/cache")
    os.system(f"chown -R {USERS[name]} '{root}/.{name}'")
    os.setgroups([])
    os.setgid(USERS[name])
    os.setuid(USERS[name])
    os.umask(umask)
    return work(name, root, *arguments)


def run_as(*jobs):
    """Each job is a user's name, the root, their umask, a function and its further arguments."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with context.Pool(len(jobs), maxtasksperchild=1) as pool:
        return pool.starmap(as_user, jobs, chunksize=1)


def work_at_random(name, root):
    dice = random.Random(name)
    reader = Reader(name, root / "study", dice)
    (root / f"{name} is ready").touch()
    while len(list(root.glob("* is ready"))) < len(USERS):
        time.sleep(0.01)
    for step in range(90):
        if name == "Cy" and step == 30:
            reader.copy_to(root / "copy")
        elif name == "Cy" and step > 30 and step % 15 == 0:
            reader.merge(root / "study")
        elif name == "Bo" and step == 20:
            reader.restore()
        else:
            reader.act()
    kept_elsewhere = reader.review.kept_elsewhere()[0]
    reader.close()
    wait_for_upkeep()
    return reader.saved, kept_elsewhere


def test_the_same_as_real_processes_of_different_users(share):
    umasks = zip(USERS, (0o022, 0o077, 0o022), strict=True)
    results = run_as(*((name, share, umask, work_at_random) for name, umask in umasks))
    assert [elsewhere for _, elsewhere in results] == [0, 0, 0]
    owners = {file.stat().st_uid for file in share.glob("study/.lesionlab/records/*.revisions")}
    assert owners == set(USERS.values())
    saved = [each for reader_saved, _ in results for each in reader_saved]
    check_all_agree_and_nothing_is_lost([share / "study", share / "copy"], saved)


def export_anonymously(name, root, out):
    with api.open_study(root / "study", name) as study:
        study.export("masks", root / out, images=True, anonymise=True)


def accept(name, root, image, seed):
    with api.open_study(root / "study", name) as study:
        study.accept(image, awkward_mask(seed))
    review = Review(root / "study")
    review.scan()
    return review.kept_elsewhere()[0]


def test_reading_a_study_that_cannot_be_written_copies_nothing(share):
    study = synced(share / "study")
    for seed in range(2):
        review(study, f"{seed}.png", awkward_mask(seed))
    for folder in (study.folder, *study.folder.glob(".lesionlab/**/")):
        folder.chmod(0o755)
    run_as(("Bo", share, 0o022, export_anonymously, "first"))
    study.set_aside("1.png", "excluded")
    study.settings.set_rectangles(*SIZE, [Box(0, 0, 50, 20)])
    before = contents(study.folder)
    run_as(("Bo", share, 0o022, export_anonymously, "second"))
    (image,) = share.glob("second/images/*")
    assert not load(image)[:20, :50].any() and (share / "first/images" / image.name).exists()
    assert contents(study.folder) == before and b"PNG" not in bytes_under(share / ".Bo")


def test_work_on_a_read_only_folder_is_kept_elsewhere_and_finds_its_way_back(share):
    (share / "study").chmod(0o755)
    assert run_as(("Bo", share, 0o022, accept, "0.png", 5)) == [1]
    assert saved_mask(synced(share / "study"), "0.png") is None
    (share / "study").chmod(0o777)
    assert run_as(("Bo", share, 0o022, accept, "1.png", 6)) == [0]
    assert np.array_equal(saved_mask(synced(share / "study"), "0.png"), awkward_mask(5))


def test_a_colleagues_study_of_format_1_with_umask_022_takes_everyones_work(share):
    place = make_study(share / "study", ["0.png", "1.png"])
    add_revision(place, "0.png", awkward_mask(0), 1)
    os.system(f"chown -R {USERS['Ann']} '{place}'")
    assert run_as(("Bo", share, 0o022, accept, "1.png", 6)) == [0]
    assert run_as(("Ann", share, 0o022, accept, "2.png", 7)) == [0]
    study = synced(share / "study")
    assert [record.reviewer for record in study.records()] == ["Ann", "Bo", "Ann"]
    assert not any(record.conflicts for record in study.records())


def test_a_passing_fault_makes_no_private_copy(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    study = synced(make_images(tmp_path / "study", [0]))
    with monkeypatch.context() as patched:
        patched.setattr(Log, "append", fail)
        with pytest.raises(StorageError):
            review(study, "0.png", awkward_mask(0))
    review(study, "0.png", awkward_mask(1))
    assert not study.store.elsewhere
    assert np.array_equal(saved_mask(synced(study.folder), "0.png"), awkward_mask(1))


def test_a_synced_folder_whose_files_arrive_late_in_part_or_as_conflicted_copies(tmp_path):
    ours, theirs = (synced(make_images(tmp_path / name, [0, 1]), name) for name in ("A", "B"))
    review(ours, "1.png", awkward_mask(1))
    review(theirs, "0.png", awkward_mask(0))
    (log,) = theirs.folder.glob(".lesionlab/records/*.revisions")
    arrived = ours.folder / f".lesionlab/records/{log.stem} (conflicted copy).revisions"
    arrived.write_bytes(log.read_bytes()[:-20])
    assert saved_mask(ours, "0.png") is None
    arrived.write_bytes(log.read_bytes())
    with pytest.raises(api.Error, match="not arrived"):
        saved_mask(ours, "0.png")
    shutil.copy(log.with_suffix(".blobs"), arrived.parent)
    assert np.array_equal(saved_mask(ours, "0.png"), awkward_mask(0))
    assert ours.record("0.png").reviewer == "B" and ours.sync() == []


def test_a_sync_clients_second_study_folder_is_merged(tmp_path):
    ours, theirs = (synced(make_images(tmp_path / name, [0, 1]), name) for name in ("A", "B"))
    review(ours, "1.png", awkward_mask(1))
    review(theirs, "0.png", awkward_mask(0))
    (theirs.folder / ".lesionlab").rename(ours.folder / ".lesionlab (1)")
    assert [record.reviewer for record in synced(ours.folder).records()] == ["B", "A"]


def test_importing_a_copy_merges_it_and_says_what_needs_a_person(tmp_path, run):
    ours = synced(make_images(tmp_path / "ours", [0, 1]), "Ann")
    theirs = synced(make_images(shutil.copytree(ours.folder, tmp_path / "theirs"), [2]), "Bo")
    (theirs.folder / "1.png").rename(theirs.folder / "renamed.png")
    theirs.sync()
    review(ours, "0.png", awkward_mask(9))
    for seed, name in enumerate(["0.png", "renamed.png", "2.png"]):
        review(theirs, name, awkward_mask(seed))
    before = contents(theirs.folder)
    status, said, _ = run("import", ours.folder, theirs.folder)
    assert status == 1 and "Merged the work on 2 images" in said
    assert "1 image has been changed in different ways" in said and "1 image is left out" in said
    assert contents(theirs.folder) == before
    shutil.rmtree(theirs.folder)
    ours = synced(ours.folder)
    assert [record.state for record in ours.records()] == ["conflict", "corrected"]
    assert np.array_equal(saved_mask(ours, "1.png"), awkward_mask(1))
    said = run("export", ours.folder, "--format", "masks", "-o", tmp_path / "out")[1]
    assert "Exported 1 of 2" in said and "1 conflict" in said
