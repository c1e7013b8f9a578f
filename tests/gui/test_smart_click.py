import numpy as np
from PySide6.QtCore import QEvent

from lesionlab.app.gui.canvas.smart_click import ADDING, REMOVING
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import bounds, lesions_of
from tests.gui.user import RIGHT
from tests.helpers import picture

TRUTH = picture(0)[1]
BOX = bounds(TRUTH)
CENTRE = (BOX.left + BOX.right) // 2, (BOX.top + BOX.bottom) // 2
SQUARE = [(10, 10), (40, 10), (40, 40), (10, 40)]


def marks(user):
    screen = user.screen()
    return [(screen == each.getRgb()[:3]).all(axis=2).sum() > 10 for each in (ADDING, REMOVING)]


def test_a_box_puts_the_lesions_outline_in_the_place_of_a_bad_one(user):
    user.press("L")
    user.drag(*SQUARE)
    user.drag(CENTRE, (250, 60), (250, 180))
    spoilt = user.mask.copy()
    user.press("S")
    user.drag((BOX.right + 2, BOX.bottom - 2), CENTRE, (BOX.left - 2, BOX.top))
    user.until(lambda: not user.workspace.assistant.prompts.is_busy)
    assert user.mask[:45, :45].sum() == 900 and len(list(lesions_of(user.mask))) == 2
    assert dice(user.mask[45:], TRUTH[45:]) > 0.92
    user.drag((5, 5), (25, 45), button=RIGHT)
    assert user.mask[:45, :45].sum() == 30 * 14
    user.press("Ctrl+Z", "Ctrl+Z")
    assert np.array_equal(user.mask, spoilt)


def test_escape_drops_a_box_and_a_slipping_click_is_still_a_click(user):
    user.press("Shift+Del")
    assert not user.mask.any()
    user.mouse(QEvent.MouseButtonPress, BOX[:2])
    user.mouse(QEvent.MouseMove, BOX[2:])
    user.press("Esc")
    user.mouse(QEvent.MouseButtonRelease, BOX[2:])
    assert not user.workspace.assistant.prompts.is_busy and not user.mask.any()
    user.drag(CENTRE, (CENTRE[0] + 6, CENTRE[1]))
    user.until(user.mask.any)
    assert dice(user.mask, TRUTH) > 0.85


def test_clicks_show_as_marks_until_they_are_undone_or_the_tool_changes(user):
    user.press("Shift+Del")
    assert marks(user) == [False, False]
    user.smart_click(CENTRE)
    user.smart_click((CENTRE[0] + 15, CENTRE[1]), button=RIGHT)
    assert marks(user) == [True, True]
    assert user.mask[CENTRE[::-1]] and not user.mask[CENTRE[1], CENTRE[0] + 15]
    user.press("Ctrl+Z")
    assert marks(user) == [True, False]
    user.press("B", "S")
    assert marks(user) == [False, False]


def test_redraw_replaces_only_the_outline_that_it_is_drawn_over(user):
    user.press("L")
    user.drag(*SQUARE)
    user.press("W")
    x, y = CENTRE
    user.drag((x - 10, y - 10), (x + 10, y - 10), (x + 10, y + 10), (x - 10, y + 10))
    assert sorted(lesion.area for lesion in lesions_of(user.mask)) == [400, 900]


def test_a_polygons_corners_can_be_moved_and_the_first_too(user):
    user.press("Shift+Del", "P")
    for point in [(20, 20), (40, 10), (60, 60), (10, 40)]:
        user.drag(point)
    user.drag((60, 60), (50, 50), (40, 40))
    user.drag((20, 20), (10, 10))
    assert not user.mask.any()
    user.drag((10, 10))
    assert user.mask.sum() == user.mask[10:41, 10:41].sum() == 900


def test_the_thresholds_value_is_shown(user):
    panel = user.workspace.lesions
    assert panel.threshold_value.text() == "0.50"
    panel.threshold.setValue(80)
    assert panel.threshold_value.text() == "0.80"
    user.press("Ctrl+Z")
    assert panel.threshold_value.text() == "0.50"
