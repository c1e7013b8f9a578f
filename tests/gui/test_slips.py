"""Ordinary actions that must not give a wrong scale, mask or decision."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QPushButton

from lesionlab.app.gui.canvas.marks import describe_length
from lesionlab.app.gui.dialogs.calibration import CalibrationDialog
from lesionlab.app.gui.dialogs.export import ExportDialog
from lesionlab.app.gui.dialogs.redaction import RedactionDialog
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import lesions_of
from lesionlab.core.models.library import find_model
from lesionlab.core.prediction import Prediction
from lesionlab.core.states import Draft
from tests.dicoms import make_dicom
from tests.gui.test_tools import SQUARE, centre
from tests.helpers import (
    awkward_mask,
    make_images,
    picture,
    read_csv,
    review,
    save,
    saved_mask,
    saved_versions,
    synced,
)


def calibrate(user, *, extend=False):
    user.press("Shift+S")
    user.drag((50, 180), (150, 180))
    dialog = user.dialog(CalibrationDialog)
    dialog.extend.setChecked(extend)
    dialog.accept()
    user.until(lambda: user.session.record.ruler_scale)
    user.wait_until_saved()


def add_label(user):
    user.push(user.workspace.lesions.add_button)
    user.answer("adenoma")
    user.until(lambda: user.workspace.labels.active == 2)


def store_draft(folder, name, logits):
    study, manifest = synced(folder), find_model(None).manifest
    source = study.read_source(name)
    size = source.picture.width, source.picture.height
    prediction = Prediction(logits.astype(np.float32), Box(0, 0, *size), *size)
    study.save_draft(source, Draft(prediction, manifest.id, manifest.name))
    return prediction


def test_measuring_is_not_calibrating_and_a_scale_can_be_undone_and_cleared(user):
    def scale():
        user.until(lambda: user.session.review.writes.is_saved)
        return user.study.record("0.png").ruler_scale

    calibrate(user)
    user.press("R")
    user.drag((50, 100), (100, 100))
    look = user.workspace.canvas.look
    assert [describe_length(line, look.scale) for line in look.lines] == ["5.0 mm"]
    assert not QApplication.activeModalWidget()
    assert scale() == pytest.approx(0.1)
    user.choose("Set the scale")
    user.drag((50, 100), (100, 100))
    user.dialog(CalibrationDialog).accept()
    assert scale() == pytest.approx(0.2)
    user.press("Ctrl+Z")
    assert scale() == pytest.approx(0.1)
    user.choose("Clear the scale")
    assert scale() is None
    user.press("Ctrl+Z")
    assert scale() == pytest.approx(0.1)


def test_an_extended_scale_spares_dicom_other_rulers_and_other_sizes(launch, folder):
    make_dicom(folder / "scan.dcm", picture(9)[0], PixelSpacing=[0.02, 0.02])
    save(folder / "small.png", picture(9)[0][::2, ::2])
    synced(folder).set_scale("7.png", 0.5)
    user = launch(folder)
    calibrate(user, extend=True)
    scales = [record.ruler_scale for record in user.study.records()]
    assert scales == [pytest.approx(0.1)] * 7 + [0.5, None, None]
    user.press("Ctrl+Z")
    user.until(lambda: user.session.review.writes.is_saved)
    assert [record.ruler_scale for record in user.study.records()][:8] == [None] * 7 + [0.5]


@pytest.mark.parametrize("tool", ["B", "L"])
@pytest.mark.parametrize("from_inside", [False, True])
def test_a_stroke_that_touches_a_lesion_grows_it(user, tool, from_inside):
    add_label(user)
    area, y = user.mask.sum(), centre(user.mask)[1]
    edge = int(np.flatnonzero(user.mask[y])[-1])
    points = [(edge + 15, y - 6), (edge + 15, y + 6), (edge - 8, y + 6), (edge - 8, y - 6)]
    user.press(tool)
    user.drag(*(points[::-1] if from_inside else points))
    (lesion,) = lesions_of(user.mask)
    assert lesion.label == 1 and lesion.area > area


def test_a_number_labels_only_the_lesion_under_the_pointer(user):
    add_label(user)
    user.point_at((3, 3))
    user.press("2")
    assert user.mask.max() == 1 and user.states()[0] == "draft"
    user.point_at(centre(user.mask))
    user.press("2")
    assert user.mask.max() == 2


def test_backspace_in_a_polygon_removes_its_last_corner(user):
    draft = user.mask.copy()
    user.press("P")
    for point in [*SQUARE, centre(draft)]:
        user.drag(point)
    user.press("Backspace", "Return")
    assert (user.mask - draft).sum() == 900 and user.mask[draft > 0].all()


def test_a_held_enter_accepts_one_image(user):
    def send(kind, time):
        event = QKeyEvent(kind, Qt.Key_Return, Qt.NoModifier)
        event.setTimestamp(time)
        event.setAccepted(kind != QEvent.ShortcutOverride)
        QApplication.sendEvent(user.workspace.canvas, event)
        return event.isAccepted()

    def press(time):
        """As Qt does: a shortcut runs unless a widget takes the key."""
        user.wait_for_draft()
        if not send(QEvent.ShortcutOverride, time):
            user.choose("Accept")

    press(1000)
    for time in (1500, 1540, 1580):  # repeats that Qt has not marked as such
        send(QEvent.KeyRelease, time)
        press(time)
    assert user.states().count("accepted") == 1
    send(QEvent.KeyRelease, 1600)
    press(1700)
    assert user.states().count("accepted") == 2


def test_the_grid_accepts_only_drafts_that_were_seen_whole(launch, tmp_path):
    user = launch(make_images(tmp_path / "many", range(30)))
    user.press("G")
    grid, listing = user.workspace.grid, user.session.listing
    user.until(lambda: "unseen" not in user.states())

    def shown():
        area = grid.view.viewport().rect()
        tiles = {row: grid.view.visualRect(grid.thumbnails.index(row, 0)) for row in range(30)}
        partly = {row for row, tile in tiles.items() if area.intersects(tile)}
        user.until(lambda: all(grid.thumbnails.current(listing.at(row)) for row in partly))
        grid.view.viewport().repaint()
        picture_of = {row: tile.adjusted(0, 0, 0, -30) for row, tile in tiles.items()}
        return {row for row in partly if area.contains(picture_of[row])}, partly

    whole, partly = shown()
    user.press("Ctrl+A", "Return")
    user.wait_until_saved()
    accepted = {row for row, state in enumerate(user.states()) if state == "accepted"}
    assert accepted == whole and partly - whole


def test_patient_text_can_be_blacked_out_from_the_grid(user):
    user.press("G")
    dialog = user.menu("Export", ExportDialog)
    user.push(next(each for each in dialog.findChildren(QPushButton) if "Black out" in each.text()))
    assert user.dialog(RedactionDialog).view.pixels.shape[:2] == (192, 257)


def test_an_accepted_draft_of_a_large_image_has_no_specks(launch, tmp_path):
    folder = save(tmp_path / "large/a.png", np.zeros((2400, 3200, 3), np.uint8)).parent
    logits = np.full((80, 80), -8.0)
    logits[20:40, 20:40], logits[40, 40] = 8, 0.6  # joined only at a corner
    assert len(list(lesions_of(store_draft(folder, "a.png", logits).mask()))) == 2
    user = launch(folder)
    user.press("Return")
    user.wait_until_saved()
    assert len(list(lesions_of(saved_mask(user.study, "a.png")))) == 1
    assert user.states() == ["accepted"]


@pytest.mark.parametrize("key", ["F", "X"])
def test_setting_a_reviewed_image_aside_twice_leaves_it_reviewed(user, key):
    for first in ("Return", key):
        user.press(first, "A")
        user.wait_for_image()
    user.press(key)
    user.wait_until_saved()
    assert user.study.record("0.png").state == "accepted"


def test_an_edit_stays_in_the_history_when_an_older_version_is_restored(launch, folder):
    review(synced(folder), "0.png", awkward_mask(0))
    user = launch(folder)
    user.press("=")
    edited, history = user.mask.copy(), user.workspace.history
    user.show_tab("History")
    user.until(lambda: history.list.count() == 2)
    history.list.setCurrentRow(1)
    user.until(history.restore_button.isEnabled)
    user.push(history.restore_button)
    user.until(lambda: history.list.count() == 3)
    assert np.array_equal(saved_versions(user.study, "0.png")[1], edited)


def test_the_threshold_goes_on_from_where_it_was_left(launch, folder):
    def drag_to(user, value):
        user.workspace.lesions.threshold.setValue(value)
        user.wait_until_saved()

    x, y = np.meshgrid(*[np.linspace(-1, 1, 40)] * 2)
    prediction = store_draft(folder, "0.png", 12 * (0.5 - np.hypot(x, y)))
    user = launch(folder)
    drag_to(user, 5)
    user.press("Ctrl+W")
    user.drop(folder)
    user.wait_for_draft()
    assert user.workspace.lesions.threshold.value() == 5
    drag_to(user, 90)
    (lesion,) = lesions_of(user.mask)
    assert lesion.area == pytest.approx(prediction.mask(0.9).sum(), rel=0.03)


def test_the_audit_says_who_drew_the_outline(user, folder, tmp_path, run):
    add_label(user)
    user.point_at(centre(user.mask))
    user.press("2", "Return")
    user.wait_for_draft()
    run("import", folder, save(tmp_path / "masks/2.png", awkward_mask(2) * 255).parent)
    user.press("=", "Return")
    user.until(lambda: user.session.image and np.array_equal(user.mask, awkward_mask(2)))
    user.until(lambda: user.press("Return") or user.name != "2.png")
    user.wait_until_saved()
    run("export", folder, "--format", "csv", "-o", tmp_path / "all.csv")
    rows = read_csv(tmp_path / "all.csv", "utf-8-sig")
    assert [(row["state"], row["origin"], row["model_name"]) for row in rows] == [
        ("accepted", "model", "m2unet"),
        ("corrected", "person", "m2unet"),
        ("accepted", "imported", ""),
    ]
