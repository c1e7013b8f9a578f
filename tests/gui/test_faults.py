import shutil
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest

from lesionlab.app.gui.dialogs.about import AboutDialog
from lesionlab.app.gui.dialogs.backups import BackupsDialog
from lesionlab.app.gui.dialogs.doctor import DoctorDialog
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.log import Log
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import back_up
from lesionlab.core.system.log import log_file
from tests.forms import FIXTURES
from tests.gui.user import wait_for_upkeep
from tests.helpers import (
    PROGRAM,
    awkward_mask,
    make_images,
    review,
    save,
    saved_mask,
    saved_versions,
    synced,
)


@pytest.fixture
def disk(tmp_path):
    """A real file system of 2 MB."""
    (place := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", place]
    if sys.platform != "linux" or subprocess.run(mount).returncode:
        pytest.skip("needs Linux's tmpfs, and the right to mount")
    yield place
    subprocess.run(["umount", "--lazy", place], check=True)


def paint(user):
    user.press("B")
    user.drag((10, 10), (40, 12))
    return user.mask.copy()


def test_an_edit_waits_until_a_really_full_disk_has_room(disk, launch):
    user = launch(make_images(disk, [0]))
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(3 << 20))
    user.press("B", *"[" * 15)  # a scribble that cannot fit in the rest of a block
    user.drag(*np.random.default_rng(0).integers(190, size=(120, 2)).tolist())
    painted, status = user.mask.copy(), user.workspace.status
    user.until(status.alarm.isVisible)
    assert status.saved.text() == "Not saved" and "disk is full" in status.alarm.text()
    (disk / "filler").unlink()
    user.wait_until_saved()
    assert np.array_equal(saved_mask(synced(disk), "0.png"), painted)


def test_an_edit_on_a_disk_that_turns_read_only_is_visibly_kept_elsewhere(disk, launch):
    user = launch(make_images(disk, [0]))
    user.until(lambda: subprocess.run(["mount", "-o", "remount,ro", disk]).returncode == 0)
    painted, status = paint(user), user.workspace.status
    user.until(status.elsewhere.isVisible)
    user.wait_until_saved()
    assert np.array_equal(saved_mask(synced(disk), "0.png"), painted)
    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
    user.until(lambda: not status.elsewhere.isVisible())


def test_two_windows_and_a_command_on_one_study_lose_nothing(launch, folder, tmp_path):
    first, second = launch(folder), launch(folder)
    second.session.go_to(first.session.record)
    second.wait_for_draft()
    for seed in range(1, 8):
        save(tmp_path / f"offered/{seed}.png", awkward_mask(seed) * 255)
    with subprocess.Popen([*PROGRAM, "import", folder, tmp_path / "offered"]) as importing:
        second.press("B")
        first.press("B")
        first.drag((10, 10), (40, 12))
        second.drag((200, 150), (220, 160))
        painted = [first.mask.copy(), second.mask.copy()]
        for user in (first, second):
            user.wait_until_saved()
    study = synced(folder)
    stored = {mask.tobytes() for mask in saved_versions(study, "0.png")}
    assert importing.returncode == 0 and stored == {mask.tobytes() for mask in painted}
    assert study.record("0.png").conflicts == ("mask",)
    assert np.array_equal(saved_mask(study, "7.png"), awkward_mask(7))


def test_a_damaged_study_is_mended_from_the_backup_made_on_closing(user, folder):
    painted = paint(user)
    user.press("Ctrl+W")
    wait_for_upkeep()
    for file in (folder / ".lesionlab/records").iterdir():
        file.write_bytes(b"ruined" * 1000)
    user.drop(folder)
    assert "came back from its backups" in user.read_message()
    user.wait_for_image()
    assert np.array_equal(user.mask, painted)


def test_a_damaged_study_of_format_1_offers_its_backups(launch, tmp_path):
    folder = shutil.copytree(FIXTURES / "study-v1", tmp_path / "old")
    file = folder / ".lesionlab/study.sqlite"
    (backups := file.with_name("backups")).mkdir()
    shutil.copy(file, backups / "20260101T100000.000000Z.sqlite")
    file.write_bytes(b"ruined" * 1000)
    user = launch(folder, wait=False)
    dialog = user.dialog(BackupsDialog)
    assert "damaged" in user.window.welcome.message.text()
    dialog.accept()
    user.wait_for_image()
    assert user.states()[0] == "corrected" and user.mask.max() == 2


def test_a_backup_that_fails_is_reported(launch, folder):
    review(synced(folder), "0.png", awkward_mask(0))
    (folder / ".lesionlab/backups").write_text("a file in the folder's place")
    user = launch(folder)
    user.until(lambda: user.message.startswith("No backup was made."))


def test_review_and_closing_never_wait_for_a_backup(launch, folder, monkeypatch):
    def held_up(log, changes):
        if log.path.parent.name == "backups":
            started.set()
            assert finish.wait(60)
        return append(log, changes)

    append, started, finish = Log.append, threading.Event(), threading.Event()
    review(synced(folder), "7.png", awkward_mask(0))
    monkeypatch.setattr(Log, "append", held_up)
    user = launch(folder)
    try:
        user.until(started.is_set)
        user.press("Return")
        user.wait_for_draft()
        user.wait_until_saved()
        assert user.name == "1.png" and user.window.close()
    finally:
        finish.set()
    wait_for_upkeep()
    assert "2 reviewed" in list_backups(folder)[0].description


def test_a_restore_from_the_window(launch, folder):
    study = synced(folder)
    for seed in range(4):
        review(study, "0.png", awkward_mask(seed))
        back_up(study)
    user = launch(folder)
    dialog, before = user.menu("Restore a backup", BackupsDialog), user.workspace
    dialog.list.setCurrentRow(3)
    dialog.accept()
    user.until(lambda: user.workspace not in (None, before), 10)
    user.wait_for_image()
    assert np.array_equal(user.mask, awkward_mask(0))


def test_a_restore_beside_an_open_window_shows_there_and_blocks_no_save(user, folder, run):
    back_up(synced(folder), "at the start")
    draft, _ = user.mask.copy(), paint(user)
    user.wait_until_saved()
    assert run("restore", folder, list_backups(folder)[-1].name)[0] == 0
    user.until(lambda: user.session.image and np.array_equal(user.mask, draft))
    painted = paint(user)
    user.wait_until_saved()
    assert np.array_equal(saved_mask(user.study, "0.png"), painted)
    assert not user.session.record.conflicts


def test_one_failed_write_never_blocks_the_rest(user, monkeypatch):
    def failing(study, annotation, **options):
        if is_failing and annotation.source.name == "0.png":
            raise IndexError
        return save(study, annotation, **options)

    save, is_failing, status = Study.save, True, user.workspace.status
    monkeypatch.setattr(Study, "save", failing)
    for _ in range(2):
        user.wait_for_draft()
        user.press("Return")
    user.until(lambda: user.study.record("1.png").is_reviewed and status.alarm.isVisible())
    assert status.saved.text() == "Not saved" and not user.study.record("0.png").is_reviewed
    is_failing = False
    user.wait_until_saved()
    assert user.study.record("0.png").is_reviewed


def test_an_unexpected_error_is_plain_and_logged_without_its_words(run, folder, monkeypatch):
    def fail(*_):
        raise KeyError("Jane Doe.png")

    monkeypatch.setattr(Study, "sync", fail)
    status, _, said = run("import", folder, folder)
    assert status == 2 and "met a fault (KeyError)" in said
    assert "importing.py" in log_file().read_text() and "Jane" not in log_file().read_text()


def test_help_checks_the_computer_and_shows_the_licences(launch):
    user = launch()
    about = user.menu("About LesionLab", AboutDialog)
    user.until(lambda: "research and education" in about.text.toPlainText())
    titles = [about.list.item(row).text() for row in range(about.list.count())]
    about.list.setCurrentRow(titles.index("timm"))
    user.until(lambda: "Apache License" in about.text.toPlainText())
    about.reject()
    doctor = user.menu("Check this computer", DoctorDialog)
    user.until(lambda: doctor.outcome.text() != "Checking…", 280)
    said = doctor.text.toPlainText()
    assert doctor.outcome.text() == "Everything works.", said
    assert "GPU: " in said and "ok: the model trains" in said
