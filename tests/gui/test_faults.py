import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

from lesionlab.app.gui.dialogs.about import AboutDialog
from lesionlab.app.gui.dialogs.backups import BackupsDialog
from lesionlab.app.gui.dialogs.doctor import DoctorDialog
from lesionlab.core.log import log_file
from lesionlab.core.study.study import Study
from tests.helpers import PROGRAM, awkward_mask, make_images, review, save, saved_mask, synced


@pytest.fixture
def disk(tmp_path):
    """A real file system of 2 MB."""
    (place := tmp_path / "disk").mkdir()
    if subprocess.run(f"mount -t tmpfs -o size=2m tmpfs '{place}'", shell=True).returncode:
        pytest.skip("needs the right to mount")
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
    painted, status = paint(user), user.workspace.status
    user.until(status.alarm.isVisible)
    assert status.saved.text() == "Not saved" and "disk is full" in status.alarm.text()
    (disk / "filler").unlink()
    user.wait_until_saved()
    assert np.array_equal(saved_mask(Study(disk), "0.png"), painted)


def test_an_edit_on_a_disk_that_turns_read_only_is_saved_elsewhere(
    disk, launch, tmp_path, monkeypatch
):
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "other"))
    user = launch(make_images(disk, [0]))
    user.until(lambda: subprocess.run(["mount", "-o", "remount,ro", disk]).returncode == 0)
    painted, status = paint(user), user.workspace.status
    user.until(status.alarm.isVisible)
    assert status.saved.text() == "Not saved" and "read-only" in status.alarm.text()
    user.push(status.elsewhere_button)
    assert "now kept in" in user.read_message()
    user.wait_until_saved()
    assert np.array_equal(saved_mask(Study(disk), "0.png"), painted)


def test_two_windows_and_a_command_on_one_study_lose_nothing(launch, folder, tmp_path):
    first, second = launch(folder), launch(folder)
    for seed in range(8):
        save(tmp_path / f"offered/{seed}.png", awkward_mask(seed) * 255)
    command = [*PROGRAM, "import", folder, tmp_path / "offered", "--replace"]
    with subprocess.Popen(command) as importing:
        painted = [paint(first)]
        second.press("B")
        second.drag((200, 150), (220, 160))
        painted.append(second.mask.copy())
        for user in (first, second):
            user.wait_until_saved()
    study = Study(folder)
    stored = [
        study.revision_mask(each.id).tobytes() for each in study.revisions(first.desk.entry.id)
    ]
    assert importing.returncode == 0
    assert all(mask.tobytes() in stored for mask in [*painted, awkward_mask(0)])


def test_a_damaged_study_offers_the_backup_made_on_closing(user, folder):
    painted = paint(user)
    user.press("Ctrl+W")
    (folder / ".lesionlab/study.sqlite").write_bytes(b"ruined" * 1000)
    user.drop(folder)
    dialog = user.dialog(BackupsDialog)
    assert "damaged" in user.window.welcome.message.text()
    dialog.accept()
    user.wait_for_image()
    assert np.array_equal(user.mask, painted)
    user.window.restore_action.trigger()
    assert user.dialog(BackupsDialog).list.count() == 1


def test_a_backup_that_fails_on_closing_is_reported(user, folder):
    painted, said = paint(user), []
    user.wait_until_saved()
    (folder / ".lesionlab/backups").write_text("a file in the folder's place")

    def dismiss():
        if box := QApplication.activeModalWidget():
            said.append(box.text())
            box.accept()

    watch = QTimer(interval=10, timeout=dismiss)
    watch.start()
    user.press("Ctrl+W")
    watch.stop()
    assert len(said) == 1 and said[0].startswith("No backup was made.")
    assert np.array_equal(saved_mask(Study(folder), "0.png"), painted)


def test_the_oldest_backup_is_not_rotated_away_by_restoring_it(launch, folder):
    study = synced(folder)
    for seed in range(4):
        review(study, "0.png", awkward_mask(seed))
        time.sleep(0.02)
        study.back_up()
        time.sleep(0.02)
    user = launch(folder)
    user.window.restore_action.trigger()
    dialog, before = user.dialog(BackupsDialog), user.workspace
    dialog.list.setCurrentRow(3)
    dialog.accept()
    user.until(lambda: user.workspace not in (None, before), 10)
    user.wait_for_image()
    assert np.array_equal(user.mask, awkward_mask(0))


def test_an_unexpected_error_is_plain_and_logged_without_its_words(run, folder, monkeypatch):
    def fail(*_):
        raise KeyError("Jane Doe.png")

    monkeypatch.setattr(Study, "sync", fail)
    status, _, said = run("import", folder, folder)
    assert status == 2 and "met a fault (KeyError)" in said
    assert "importing.py" in log_file().read_text() and "Jane" not in log_file().read_text()


def help_item(user, text, kind):
    menu = user.window.menuBar().actions()[-1].menu()
    next(action for action in menu.actions() if action.text() == text).trigger()
    return user.dialog(kind)


def test_help_checks_the_computer_and_shows_the_licences(launch):
    user = launch()
    about = help_item(user, "About LesionLab", AboutDialog)
    user.until(lambda: "research and education" in about.text.toPlainText())
    titles = [about.list.item(row).text() for row in range(about.list.count())]
    about.list.setCurrentRow(titles.index("timm"))
    user.until(lambda: "Apache License" in about.text.toPlainText())
    about.reject()
    doctor = help_item(user, "Check this computer", DoctorDialog)
    user.until(lambda: doctor.outcome.text() != "Checking…", 280)
    said = doctor.text.toPlainText()
    assert doctor.outcome.text() == "Everything works.", said
    assert "GPU: " in said and "ok: the model trains" in said
