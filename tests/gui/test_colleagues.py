import shutil

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog

from lesionlab.app.gui.dialogs.conflict import ConflictDialog
from lesionlab.app.gui.dialogs.erasing import EraseDialog
from lesionlab.app.gui.dialogs.importing import ImportDialog
from lesionlab.core.review import watcher
from lesionlab.core.review.reader import remember_name
from lesionlab.core.system.locations import home
from tests.helpers import (
    awkward_mask,
    bytes_under,
    make_images,
    review,
    save,
    saved_mask,
    saved_versions,
    synced,
)


@pytest.fixture
def join(launch, folder):
    def join(name):
        remember_name(name)
        return launch(folder)

    return join


@pytest.fixture
def slow_share(monkeypatch):
    """Colleagues' work is noticed only when saving."""
    monkeypatch.setattr(watcher, "POLL_SECONDS", 1000)


def correct(user):
    user.press("B")
    user.drag((10, 10), (40, 12))
    mask = user.mask.copy()
    user.press("Return")
    user.wait_until_saved()
    return mask


def write_note(user, text):
    user.press("T")
    QTest.keyClicks(user.window.focusWidget(), text)
    user.press("Return")
    user.wait_until_saved()


def listed(user, row):
    return user.session.listing.index(row, 1).data()


def test_the_name_is_asked_once_and_recorded(launch, folder):
    (home() / "reader.txt").unlink()
    user = launch(folder, wait=False)
    user.answer("Dr <b>Ann</b>")
    user.wait_for_draft()
    user.press("Return", "Ctrl+W")
    user.drop(folder)
    user.wait_for_draft()
    assert not isinstance(QApplication.activeModalWidget(), QInputDialog)
    assert user.study.record("0.png").reviewer == "Dr <b>Ann</b>"


def test_colleagues_see_each_others_work_and_are_led_to_different_images(join, folder):
    ann = join("Ann")
    ann.until(lambda: list(folder.glob(".lesionlab/present/*.json")))
    bo = join("Bo")
    assert bo.name != ann.name and listed(bo, 0) == "Ann"
    assert "Ann" in bo.workspace.status.colleagues.text()
    for _ in range(3):
        for user, other in ((ann, bo), (bo, ann)):
            user.until(
                lambda: [each.image for each in user.session.review.colleagues] == [other.name],  # noqa: B023
                10,
            )
            user.wait_for_draft()
            user.press("Return")
            assert user.name != other.name
    ann.until(lambda: "6 of 8" in ann.workspace.images.counts.text(), 10)
    done = [record for record in ann.study.records() if record.is_reviewed]
    assert sorted(record.reviewer for record in done) == ["Ann"] * 3 + ["Bo"] * 3
    assert all(len(ann.study.history(record.name)) == 1 for record in done)
    assert listed(bo, 0) == "Ann" and listed(ann, 0) is None


@pytest.mark.parametrize("key", ["Return", "N"])
@pytest.mark.parametrize("by", ["window", "import"])
def test_a_decision_on_a_stale_draft_replaces_nothing(slow_share, join, folder, run, key, by):
    bo = join("Bo")
    if by == "window":
        ann = join("Ann")
        ann.session.go_to(bo.session.record)
        ann.wait_for_draft()
        theirs = correct(ann)
    else:
        remember_name("Ann")
        masks = save(folder.parent / "masks/0.png", (theirs := awkward_mask(0)) * 255).parent
        assert run("import", folder, masks, "--accepted")[0] == 0
    bo.press(key)
    dialog = bo.dialog(ConflictDialog)
    QTest.keyClick(dialog, Qt.Key_Return)  # meant for the next image
    record = bo.study.record("0.png")
    assert dialog.isVisible() and (record.reviewer, record.conflicts) == ("Ann", ("mask",))
    assert record.is_reviewed and np.array_equal(saved_mask(bo.study, "0.png"), theirs)
    dialog.reject()
    images = bo.workspace.images
    images.filter.setCurrentText("Conflicts")
    assert "1 in conflict" in images.counts.text() and bo.session.listing.rowCount() == 1
    bo.wait_for_image()
    bo.push(bo.workspace.decisions.compare_button)
    bo.push(bo.dialog(ConflictDialog).keep_buttons[0])
    bo.until(lambda: bo.session.image and np.array_equal(bo.mask, theirs))
    record = bo.study.record("0.png")
    assert (record.reviewer, record.conflicts) == ("Ann", ())
    assert len(saved_versions(bo.study, "0.png")) == 3


def test_a_key_just_after_a_colleagues_mask_appears_decides_nothing(user, folder):
    review(synced(folder, "Ann"), "0.png", awkward_mask(0))
    user.until(lambda: user.session.image and np.array_equal(user.mask, awkward_mask(0)), 10)
    user.wait_for_image()
    assert "Reviewer Ann" in user.workspace.decisions.details.text()
    user.press("N")
    assert "Ann has just changed" in user.message and user.mask.any()


def test_notes_written_at_once_are_both_kept(slow_share, join, folder):
    bo = join("Bo")
    synced(folder, "Ann").set_note("0.png", "sessile")
    write_note(bo, "blurred")
    assert bo.study.record("0.png").note == "sessile / blurred"
    bo.until(bo.workspace.decisions.compare_button.isVisible)
    bo.push(bo.workspace.decisions.compare_button)
    bo.push(bo.dialog(ConflictDialog).keep_buttons[1])
    bo.until(lambda: bo.workspace.decisions.note.text() == "blurred")
    assert not bo.study.record("0.png").conflicts


def test_files_that_come_and_go_while_open_are_noticed(launch, folder):
    study = synced(folder)
    for seed in range(3, 8):
        review(study, f"{seed}.png", awkward_mask(seed))
    user = launch(folder)
    for seed in (5, 6, 7):
        (folder / f"{seed}.png").unlink()
    make_images(folder / "new", [20, 21])
    counts = user.workspace.images.counts
    user.until(lambda: "2 of 7 reviewed, 3 more reviewed but missing" in counts.text(), 20)
    assert user.name == "0.png" and "2 new images" in user.message


def test_another_copy_is_merged_from_the_window(user, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    review(synced(copy, "Ann"), "0.png", awkward_mask(0))
    dialog = user.menu("Import masks", ImportDialog)
    dialog.source.setText(str(copy))
    dialog.accept()
    assert "Merged the work on 1 image from" in user.read_message()
    user.until(lambda: user.session.image and np.array_equal(user.mask, awkward_mask(0)))


def test_an_image_is_erased_from_the_window(user, folder, monkeypatch):
    write_note(user, "secret")
    correct(user)
    user.press("A")
    user.wait_for_image()
    monkeypatch.setattr("lesionlab.app.gui.dialogs.erasing.confirm", lambda *_: True)
    user.menu("Erase from the study", EraseDialog).accept()
    assert "Erased 1 image from" in user.read_message()
    user.wait_for_draft()
    assert user.states()[0] in ("unseen", "draft") and not user.mask[11, 25]
    assert b"secret" not in bytes_under(folder / ".lesionlab")
