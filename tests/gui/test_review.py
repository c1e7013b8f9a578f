import errno
import shutil

import cv2
import numpy as np
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QFileDialog,
    QLabel,
    QWidget,
)

from lesionlab.app.gui.dialogs.page import PageDialog
from lesionlab.core.study.log import Log
from lesionlab.core.study.study import Study
from tests.helpers import awkward_mask, picture, review, save, saved_mask, synced


def test_each_decision_is_one_key_and_can_be_undone(user):
    for key in ("Return", "N", "F", "X"):
        user.wait_for_draft()
        user.press(key)
    user.wait_until_saved()
    stored = user.study.records()[:4]
    assert [record.state for record in stored] == ["accepted", "no lesion", "flagged", "excluded"]
    assert all(record.reviewer and record.model_name == "m2unet" for record in stored)
    assert "2 of 7 reviewed, 1 excluded, 1 flagged" in user.workspace.images.counts.text()
    for name in ("3.png", "2.png", "1.png", "0.png"):
        user.press("Ctrl+Z")
        user.wait_for_image()
        assert user.name == name and user.mask.any()
    user.wait_until_saved()
    stored = user.study.records()[:4]
    assert [record.state for record in stored] == ["draft"] * 4 and stored[0].seconds_spent > 0


def test_undo_after_accept_goes_back_even_if_the_next_image_has_edits(user):
    user.press("D")
    user.wait_for_draft()
    user.press("=", "A")
    user.wait_for_draft()
    user.press("Return", "Ctrl+Z")
    assert (user.name, user.states()[:2]) == ("0.png", ["draft", "edited"])


def test_accept_needs_a_mask_on_screen_and_a_fresh_key_press(user):
    canvas = user.workspace.canvas
    QTest.keyPress(canvas, Qt.Key_H)
    user.press("Return")
    QTest.keyRelease(canvas, Qt.Key_H)
    user.press("Del", "Return")
    assert user.name == "0.png" and "press N" in user.message
    user.press("Ctrl+Z")
    user.until(
        lambda: user.session.cache.get("1.png") and user.session.cache.get("1.png").offered_by
    )
    for _ in range(2):  # with no chance to paint in between
        user.window.bars.actions["accept"].trigger()
    user.wait_for_draft()
    QApplication.sendEvent(
        canvas, QKeyEvent(QEvent.KeyPress, Qt.Key_Return, Qt.NoModifier, "", True)
    )
    assert user.states()[:2] == ["accepted", "draft"]
    assert not user.window.bars.actions["accept"].autoRepeat()


def test_a_late_draft_never_changes_what_the_user_did(launch, slow_model, folder):
    user = launch(folder, wait=False)
    user.wait_for_image()
    user.press("Return")
    assert "no mask" in user.message
    user.press("B")
    user.drag((10, 10), (30, 10))
    painted = user.mask.copy()
    user.press("D")
    user.wait_for_image()
    user.press("N")
    user.wait_for_image()
    user.mouse(QEvent.MouseButtonPress, (20, 20))
    half_drawn = user.mask.copy()
    slow_model.set()
    user.wait_for_draft()
    user.mouse(QEvent.MouseButtonRelease, (20, 20))
    assert np.array_equal(user.mask, half_drawn)
    user.press("Ctrl+G")
    user.until(lambda: user.states() == ["edited", "no lesion", "edited"] + ["draft"] * 5)
    user.wait_until_saved()
    study = user.study
    assert np.array_equal(saved_mask(study, "0.png"), painted)
    assert not saved_mask(study, "1.png").any()


def test_a_late_click_is_dropped_after_an_edit_or_on_another_image(launch, slow_model, folder):
    slow_model.set()
    user = launch(folder)
    slow_model.clear()
    user.drag((230, 20))
    user.press("Return")
    assert user.name == "0.png"
    user.press("=")
    grown = user.mask.copy()
    user.drag((230, 170))
    user.press("D")
    user.wait_for_image()
    slow_model.set()
    user.wait_for_draft()
    user.smart_click((10, 10))  # answered after the two before it
    assert not user.mask[170, 230] and not user.mask[20, 230]
    user.press("A")
    user.wait_for_image()
    assert np.array_equal(user.mask, grown)


def test_segment_all_can_be_stopped_and_spares_imported_masks(
    run, launch, slow_model, folder, tmp_path
):
    run("import", folder, save(tmp_path / "masks/5.png", awkward_mask(0) * 255).parent)
    (folder / "6.png").write_bytes(b"ruined")
    user = launch(folder, wait=False)
    user.wait_for_image()
    user.press("Ctrl+G")
    user.push(user.workspace.status.stop_button)
    assert "Stopped after 0 of 7" in user.message
    slow_model.set()
    user.press("Ctrl+G")
    assert "6.png: The file is not an image" in user.read_message()
    assert np.array_equal(saved_mask(user.study, "5.png"), awkward_mask(0))
    user.press(*"DDDDDD")
    user.until(lambda: user.session.problem)
    user.press("X")
    user.until(lambda: user.states()[6] == "excluded")


def test_notes_search_filter_and_sort(user):
    images = user.workspace.images
    user.press("T")
    QTest.keyClicks(user.window.focusWidget(), "<b>ask Dr N</b>")
    user.press("Return")
    assert (user.name, user.states()[0]) == ("0.png", "draft")
    user.press("F", "Ctrl+G", "/")
    QTest.keyClicks(user.window.focusWidget(), "ASK")
    assert (images.view.model().rowCount(), user.name) == (1, "0.png")
    images.search.clear()
    user.until(lambda: "unseen" not in user.states())
    images.filter.setCurrentText("Draft")
    images.doubtful_first.click()
    listed = [user.session.listing.at(row) for row in range(images.view.model().rowCount())]
    assert len(listed) == 7 and user.name == listed[0].name
    assert listed == sorted(listed, key=lambda record: record.confidence)
    user.wait_until_saved()
    assert user.study.records()[0].note == "<b>ask Dr N</b>"


def test_the_grid_accepts_many_drafts_at_once_and_takes_it_back(user):
    user.press("Del", "G")
    grid, listing = user.workspace.grid, user.session.listing
    user.until(
        lambda: (
            "unseen" not in user.states() and all(map(grid.thumbnails.current, listing.records()))
        )
    )
    QApplication.processEvents()
    user.press("Ctrl+A", "Return")
    user.wait_until_saved()
    assert user.states() == ["edited"] + ["accepted"] * 7
    assert saved_mask(user.study, "3.png").any()
    user.press("Ctrl+Z", "G")
    user.wait_for_image()
    assert user.states() == ["edited"] + ["draft"] * 7 and not user.mask.any()


def test_an_earlier_revision_can_be_viewed_and_restored(launch, folder):
    study = synced(folder)
    for seed in (0, 1):
        review(study, "0.png", awkward_mask(seed))
    user = launch(folder)
    history, present = user.workspace.history, user.screen()
    user.show_tab("History")
    user.until(lambda: history.list.count() == 2)
    QTest.mouseClick(
        history.list.viewport(),
        Qt.LeftButton,
        pos=history.list.visualItemRect(history.list.item(1)).center(),
    )
    user.until(history.restore_button.isEnabled)
    user.press("Return")
    assert user.name == "0.png" and not np.array_equal(user.screen(), present)
    assert np.array_equal(user.mask, awkward_mask(1))
    user.push(history.restore_button)
    user.until(lambda: history.list.count() == 3)
    assert np.array_equal(saved_mask(study, "0.png"), awkward_mask(0))


def test_a_replaced_image_starts_afresh_with_the_earlier_mask_in_its_history(launch, folder):
    review(synced(folder), "0.png", awkward_mask(0))
    save(folder / "0.png", picture(0)[0][..., ::-1])
    user = launch(folder)
    assert "has changed" in user.workspace.decisions.state.text()
    assert "0 of 8 reviewed, 1 more reviewed but missing" in user.workspace.images.counts.text()
    assert not np.array_equal(user.mask, awkward_mask(0))
    history = user.workspace.history
    user.show_tab("History")
    assert "on the earlier file" in history.list.item(0).text()
    history.list.setCurrentRow(0)
    user.until(history.restore_button.isEnabled)
    user.push(history.restore_button)
    user.press("Return")
    user.wait_until_saved()
    assert user.study.record("0.png").is_reviewed
    assert np.array_equal(saved_mask(user.study, "0.png"), awkward_mask(0))


def test_a_full_disk_is_never_shown_as_saved_and_the_work_can_go_elsewhere(
    user, folder, tmp_path, monkeypatch
):
    def cramped(log, changes):
        if is_full and log.path.is_relative_to(folder):
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(log, changes)

    append, status, is_full = Log.append, user.workspace.status, True
    monkeypatch.setattr(Log, "append", cramped)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "other"))
    user.press("B")
    user.drag((10, 10), (40, 12))
    painted = user.mask.copy()
    user.until(status.alarm.isVisible)
    assert status.saved.text() == "Not saved" and "disk is full" in status.alarm.text()
    user.press(*"DDDDD")
    user.push(status.elsewhere_button)
    assert "now kept in" in user.read_message()
    user.wait_until_saved()
    assert status.elsewhere.isVisible() and "1 image is kept in" in status.elsewhere.text()
    assert np.array_equal(saved_mask(user.study, "0.png"), painted)
    is_full = False
    user.until(lambda: not status.elsewhere.isVisible())
    shutil.rmtree(tmp_path / "other")
    assert np.array_equal(saved_mask(user.study, "0.png"), painted)


def test_work_rescued_from_a_share_that_vanished_is_whole(user, folder, tmp_path, monkeypatch, run):
    status, away = user.workspace.status, tmp_path / "away"
    user.push(user.workspace.lesions.add_button)
    user.answer("adenoma")
    user.until(lambda: user.workspace.labels.active == 2 and user.session.review.writes.is_idle)
    folder.rename(away)
    user.press("T")
    QTest.keyClicks(user.window.focusWidget(), "ask")
    user.press("Return", "L")
    user.drag((10, 10), (40, 10), (40, 40))
    painted = user.mask.copy()
    user.press("Return")
    user.until(status.alarm.isVisible)
    with monkeypatch.context() as patched:
        patched.setattr("lesionlab.app.gui.window.confirm", lambda *_: False)
        assert not user.window.close()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "other"))
    user.push(status.elsewhere_button)
    user.read_message()
    user.wait_until_saved()
    assert user.window.close()
    (rescued,) = (tmp_path / "other").iterdir()
    assert "Merged the work on 1 image from" in run("import", away, rescued)[1]
    study = synced(away)
    assert (study.record("0.png").state, study.record("0.png").note) == ("corrected", "ask")
    assert np.array_equal(saved_mask(study, "0.png"), painted) and painted.max() == 2


def test_an_edit_outlives_a_share_that_vanishes_and_returns(user, folder, tmp_path):
    user.until(lambda: user.session.review.writes.is_idle)
    away = folder.rename(tmp_path / "away")
    user.press("=")
    user.until(user.workspace.status.alarm.isVisible)
    away.rename(folder)
    user.wait_until_saved()
    assert user.study.record("0.png").state == "edited"


def test_it_fits_a_small_screen_and_every_control_has_a_name(user):
    smallest = user.window.minimumSizeHint()
    assert smallest.width() <= 1366 and smallest.height() <= 700
    for widget in user.workspace.findChildren(QWidget):
        if isinstance(widget, QLabel):
            assert widget.textFormat() == Qt.PlainText or widget.buddy()
        elif (
            widget.focusPolicy() & Qt.TabFocus
            and widget.parent().metaObject().className().endswith(("Panel", "List"))
        ):
            text = widget.text() if isinstance(widget, QAbstractButton) else ""
            assert text or widget.accessibleName(), widget
    keys = [
        key.toString() for action in user.window.bars.actions.values() for key in action.shortcuts()
    ]
    assert len(keys) == len(set(keys)) and all(keys)
    user.press("Shift+F1")
    assert "Ctrl+Shift+D" in user.dialog(PageDialog).page.toPlainText()


def test_a_large_folder_is_decoded_only_around_the_current_image(launch, folder, monkeypatch):
    def counted(study, name, min_side):
        decoded.append(name)
        return read_source(study, name, min_side)

    decoded, read_source = [], Study.read_source
    monkeypatch.setattr(Study, "read_source", counted)
    save(folder / "0.png", cv2.resize(picture(0)[0], (6000, 6000)), compress_level=0)
    for number in range(8, 13_000):
        (folder / f"{number}.png").touch()
    user = launch(folder)
    assert user.mask.shape == (6000, 6000) and user.mask.any()
    assert len(user.states()) == 13_000 and len(decoded) <= 4
