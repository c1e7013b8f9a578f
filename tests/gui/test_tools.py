import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QInputDevice, QPointingDevice, QTabletEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.dialogs.calibration import CalibrationDialog
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import bounds, lesions_of
from lesionlab.core.masks.overlay import colour_of
from tests.gui.user import LEFT, RIGHT
from tests.helpers import picture, save, saved_mask

SQUARE = [(10, 10), (40, 10), (40, 40), (10, 40)]
CORNER = np.s_[:45, :45]


def centre(mask):
    box = bounds(mask)
    return (box.left + box.right) // 2, (box.top + box.bottom) // 2


def test_the_brush_hits_the_pixel_under_the_pointer(launch, tmp_path):
    """Checked against the screen itself: one red pixel is found there, and painted."""
    pixels = np.full((90, 120, 3), 128, np.uint8)
    pixels[31, 77] = (255, 0, 0)
    user = launch(save(tmp_path / "study/a.png", pixels))
    user.press("B", *"[" * 15)
    user.workspace.canvas.zoom(1.37)
    ratio = user.window.devicePixelRatioF()
    assert ratio == float(os.environ.get("QT_SCALE_FACTOR", 1))
    QTest.keyPress(user.workspace.canvas, Qt.Key_H)
    red = np.argwhere((user.screen() == (255, 0, 0)).all(axis=2))
    QTest.keyRelease(user.workspace.canvas, Qt.Key_H)
    user.press("N")
    for y, x in (red[0], red[-1]):  # its first and last screen pixel
        user.drag(QPointF((x + 0.5) / ratio, (y + 0.5) / ratio))
        assert np.argwhere(user.mask).tolist() == [[31, 77]]
        user.point_at((5, 5))  # the ring would cover it
        assert tuple(user.screen()[y, x]) == colour_of(1)
        user.press("Ctrl+Z")


@pytest.mark.parametrize("scale", ["1.5", "2"])
def test_the_same_at_other_display_scales(scale):
    test = f"{__file__}::test_the_brush_hits_the_pixel_under_the_pointer"
    environment = os.environ | {"QT_SCALE_FACTOR": scale}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", test],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_brush_and_eraser_are_one_step_a_stroke_and_history_survives_leaving(user):
    draft = user.mask.copy()
    user.press("B")
    user.drag(*SQUARE)
    painted = user.mask.copy()
    assert painted[10, 10:41].all() and painted[10:41, 40].all()
    user.drag((25, 10), modifiers=Qt.AltModifier)
    user.drag((40, 25), button=RIGHT)
    user.press("E")
    user.drag((25, 40))
    erased = user.mask.copy()
    assert not (erased[10, 25] or erased[25, 40] or erased[40, 25])
    user.wait_until_saved()
    user.press(*"DDDDD")
    assert user.session.cache.get("0.png") is None
    user.press(*"AAAAA")
    user.wait_for_image()
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert np.array_equal(user.mask, painted)
    user.press("Ctrl+Z")
    assert np.array_equal(user.mask, draft) and user.states()[0] == "draft"
    user.press("Ctrl+Shift+Z", "Ctrl+Y", "Ctrl+Y", "Ctrl+Y")
    assert np.array_equal(user.mask, erased)
    user.press("Ctrl+R")
    assert np.array_equal(user.mask, draft)


def test_a_pens_eraser_end_erases(user):
    user.press("B")
    point, place = centre(user.mask), QPointF(1, 1)
    kinds = QInputDevice.DeviceType.Stylus, QPointingDevice.PointerType.Eraser
    pen = QPointingDevice("pen", 1, *kinds, QInputDevice.Capability.Position, 1, 1)
    event = QTabletEvent(
        QEvent.TabletPress, pen, place, place, 1, 0, 0, 0, 0, 0, Qt.NoModifier, LEFT, LEFT
    )
    QApplication.sendEvent(user.workspace.canvas, event)
    assert not event.isAccepted()  # so Qt follows it with a mouse event
    user.drag(point)
    assert not user.mask[point[::-1]]


def test_lasso_and_polygon_add_and_subtract(user):
    user.press("L")
    user.drag(*SQUARE)
    assert user.mask[CORNER].sum() == 900
    user.press("P")
    for point in [(20, 20), (30, 20), (30, 30), (20, 30)]:
        user.drag(point, button=RIGHT)
    user.press("Return")
    assert user.mask[CORNER].sum() == 800 and user.name == "0.png"
    for point in [(20, 20), (25, 20), (25, 30), (20, 30), (20, 20)]:
        user.drag(point)
    assert user.mask[CORNER].sum() == 850
    for point in [(1, 1), (9, 1), (9, 9)]:
        user.drag(point)
    user.press("Esc", "I")
    assert user.mask[CORNER].sum() == 900


def test_pushing_moves_the_outline_nearby_only(user):
    draft, (x, y) = user.mask.copy(), centre(user.mask)
    edge = int(np.flatnonzero(draft[y])[-1])
    user.press("O")
    user.drag((edge, y), (edge + 20, y), (edge + 8, y))
    assert abs(np.flatnonzero(user.mask[y])[-1] - (edge + 8)) <= 1
    assert np.array_equal(user.mask[:, :x], draft[:, :x])
    user.press("Ctrl+Z")
    assert np.array_equal(user.mask, draft)


def test_whole_lesion_tools(user):
    user.press("L")
    user.drag(*SQUARE)
    user.press("=")
    assert user.mask[CORNER].sum() == 900 + 4 * 30
    user.press("-")
    assert user.mask[CORNER].sum() == 900
    user.press("M")
    assert user.mask[25, 25] and not user.mask[10, 10]
    user.point_at((25, 25))
    user.press("Del")
    assert not user.mask[CORNER].any() and user.mask.any()
    user.press("Ctrl+Z", "K")
    assert user.mask.sum() == user.mask[CORNER].sum() > 0


def test_the_threshold_keeps_painted_work_and_one_drag_is_one_step(user):
    user.press("L")
    user.drag(*SQUARE)
    before, slider = user.mask.copy(), user.workspace.lesions.threshold
    middle = slider.rect().center()
    QTest.mousePress(slider, LEFT, pos=middle)
    for x in (middle.x() - 30, slider.width()):
        QTest.mouseMove(slider, QPoint(x, middle.y()))
    QTest.mouseRelease(slider, LEFT, pos=QPoint(slider.width(), middle.y()))
    assert user.mask.sum() < before.sum() and user.mask[CORNER].sum() == 900
    user.press("Ctrl+Z")
    assert np.array_equal(user.mask, before) and slider.value() == 50


def test_a_smart_click_finds_a_missed_lesion_and_leaves_distant_work(user):
    truth = picture(0)[1]
    user.press("Del", "L")
    user.drag(*SQUARE)
    painted = user.mask.copy()
    user.press("S")
    user.smart_click(centre(truth))
    assert dice(user.mask - painted, truth) > 0.8
    assert np.array_equal(user.mask[CORNER], painted[CORNER])
    found = user.mask.copy()
    user.smart_click((25, 25), button=RIGHT)
    assert not user.mask[25, 25] and np.array_equal(user.mask[50:], found[50:])
    user.press("Ctrl+Z", "Ctrl+Z")
    assert np.array_equal(user.mask, painted)


def test_named_labels_and_measurements_with_a_ruler(user):
    panel = user.workspace.lesions
    user.push(panel.add_button)
    user.answer("adenoma")
    user.until(lambda: panel.label.currentText() == "adenoma")
    user.press("L")
    user.drag(*SQUARE)
    user.point_at(centre(picture(0)[1]))
    user.press("2")
    assert [lesion.label for lesion in lesions_of(user.mask)] == [2, 2]

    def shown():
        item = panel.table.topLevelItem(1)
        return item and [item.text(column) for column in range(3)]

    user.until(lambda: shown() == ["adenoma", "42 x 42 px", "900 px"])
    user.press("Shift+S")
    user.drag((50, 180), (150, 180))
    dialog = user.dialog(CalibrationDialog)
    QTest.keyClick(dialog.length, Qt.Key_Return)
    user.until(lambda: shown() == ["adenoma", "4.2 x 4.2 mm", "9.0 mm²"])
    user.wait_until_saved()
    assert [record.ruler_scale for record in user.study.records()[:2]] == [
        pytest.approx(0.1),
        None,
    ]
    assert saved_mask(user.study, "0.png")[25, 25] == 2


def test_zoom_holds_the_point_under_the_wheel_and_space_pans(user):
    canvas, place = user.workspace.canvas, QPointF(200, 150)
    viewport, draft = canvas.viewport, user.mask.copy()
    under, zoom = viewport.to_image(place), viewport.zoom
    wheel = QWheelEvent(
        place, place, QPoint(), QPoint(0, 360), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    )
    QApplication.sendEvent(canvas, wheel)
    assert viewport.zoom > 1.5 * zoom and viewport.to_image(place) == pytest.approx(under)
    user.press("B")
    QTest.keyPress(canvas, Qt.Key_Space)
    user.drag(place, place + QPointF(30, 40))
    QTest.keyRelease(canvas, Qt.Key_Space)
    assert viewport.to_image(place + QPointF(30, 40)) == pytest.approx(under)
    user.press("Ctrl+F")
    assert viewport.zoom == zoom and np.array_equal(user.mask, draft)


def test_each_way_of_seeing_changes_the_screen_and_not_the_mask(user):
    user.press("L")
    user.drag(*SQUARE)
    mask, display, screens = user.mask.copy(), user.workspace.display, [user.screen()]
    for key in "UC":
        user.press(key)
        screens.append(user.screen())
        user.press(key)
    for slider in (display.fill, display.brightness, display.contrast):
        QTest.keyClick(slider, Qt.Key_PageUp)
        screens.append(user.screen())
    QTest.keyPress(user.workspace.canvas, Qt.Key_H)
    screens.append(user.screen())
    assert not (screens[-1] == colour_of(1)).all(axis=2).any()
    assert len({screen.tobytes() for screen in screens}) == len(screens)
    assert np.array_equal(user.mask, mask)
