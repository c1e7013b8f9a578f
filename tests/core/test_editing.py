import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import regionprops

from lesionlab.core.editing import drawing, shaping
from lesionlab.core.editing.clicking import Answer, Click, deepest_error
from lesionlab.core.editing.document import Document
from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.measurements import measure, measure_with_diameters
from lesionlab.core.masks.outlines import fill_polygon, lesions_of, without_holes
from lesionlab.core.prediction import Prediction, without_specks
from lesionlab.core.states import Draft, State, Status
from tests.helpers import picture

WIDTH, HEIGHT = 61, 47
points = st.tuples(st.floats(-20, 80), st.floats(-20, 70))
labels = st.integers(0, 3)


def disc_prediction(radius, size=(WIDTH, HEIGHT), cells=16):
    x, y = np.meshgrid(*[np.linspace(-1, 1, cells)] * 2)
    return Prediction((20 * (radius - np.hypot(x, y))).astype(np.float32), Box(0, 0, *size), *size)


def patching(tool, *arguments):
    return st.tuples(*arguments).map(lambda values: lambda d: d.apply(tool(d.mask, *values)))


def threshold(value):
    def move(d):
        d.paint(shaping.move_threshold(d.mask, d.draft.prediction, d.threshold, value, 1))
        return d.end_gesture(threshold=value)

    return move


edits = st.one_of(
    patching(drawing.stroke, points, points, st.floats(1, 30), labels),
    patching(drawing.polygon, st.lists(points, max_size=6), labels),
    patching(drawing.push, points, points, st.floats(1, 30)),
    *(
        patching(tool)
        for tool in (shaping.fill_holes, shaping.smooth, shaping.grow, shaping.shrink)
    ),
    st.floats(0.01, 0.99).map(threshold),
    st.sampled_from([Document.accept, Document.mark_no_lesion, Document.back_to_draft]),
    st.sampled_from([State.FLAGGED, State.EXCLUDED]).map(lambda s: lambda d: d.toggle_aside(s)),
)


@given(st.lists(edits, max_size=15))
def test_any_run_of_edits_undoes_to_the_start_and_redoes_to_the_end(run):
    document = Document(np.zeros((HEIGHT, WIDTH), np.uint8), Status(), None)
    document.offer_draft(Draft(disc_prediction(0.5), "id", "model"))

    def snapshot():
        return document.mask.tobytes(), document.status

    states = [snapshot()]
    for edit in run:
        try:
            changed = edit(document)
        except LesionLabError:
            changed = False
        assert changed == (snapshot() != states[-1])
        states += [snapshot()] * changed
    for state in states[-2::-1]:
        assert document.undo() and snapshot() == state
    assert not document.undo()
    for state in states[1:]:
        assert document.redo() and snapshot() == state
    assert not document.redo()


inner = st.tuples(st.floats(0, WIDTH - 0.01), st.floats(0, HEIGHT - 0.01))


@given(inner, inner)
def test_the_thinnest_stroke_has_no_gaps(start, end):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    patch = drawing.stroke(mask, start, end, 1, 1)
    mask[patch.box.slices] = patch.values
    assert mask[int(start[1]), int(start[0])] and mask[int(end[1]), int(end[0])]
    assert len(list(lesions_of(mask))) == 1


@given(arrays(np.uint8, (9, 11), elements=st.integers(0, 2)))
def test_an_outline_fills_back_to_its_lesion(mask):
    for lesion in lesions_of(mask):
        box, covered = fill_polygon(lesion.outer_ring(), 11, 9)
        assert box == lesion.box
        assert np.array_equal(covered, without_holes(lesion.inside))


@given(
    arrays(np.float32, (8, 8), elements=st.floats(-9, 9, width=32)),
    st.integers(1, 90),
    st.integers(1, 90),
)
def test_a_mask_is_its_logits_scaled_up(logits, width, height):
    prediction = Prediction(logits, Box(3, 2, 3 + width, 2 + height), width + 5, height + 5)
    expected = np.full((height + 5, width + 5), -9, np.float32)
    expected[prediction.view.slices] = cv2.resize(logits, (width, height))
    clear = np.abs(expected) > 0.02
    assert np.array_equal(prediction.mask()[clear], expected[clear] > 0)
    assert np.array_equal(prediction.probabilities()[clear] >= 128, expected[clear] > 0)


def test_a_speck_is_dropped_only_beside_a_larger_lesion():
    logits = np.full((80, 80), -5, np.float32)
    logits[2, 2] = 1
    assert without_specks(logits)[2, 2] > 0
    logits[10:12, 10:12] = 1
    assert (without_specks(logits) > 0).sum() == 4


def test_growing_does_not_eat_another_label():
    mask = np.zeros((20, 20), np.uint8)
    mask[5:10, 5:10], mask[5:10, 10:15] = 1, 2
    patch = shaping.grow(mask)
    mask[patch.box.slices] = patch.values
    assert mask[7].tolist() == [0] * 4 + [1] * 6 + [2] * 6 + [0] * 4


def test_measurements_of_an_ellipse():
    mask = np.zeros((400, 400), np.uint8)
    cv2.ellipse(mask, (200, 200), (120, 60), 30, 0, 360, 1, -1)
    mask[2, 2] = 1
    ellipse, speck = measure(mask, (0.1, 0.1))
    perimeter = math.pi * (3 * 181 - math.sqrt((3 * 120.5 + 60.5) * (120.5 + 3 * 60.5)))
    assert ellipse.area_mm2 == pytest.approx(math.pi * 12.05 * 6.05, rel=0.01)
    assert ellipse.longest_diameter_mm == pytest.approx(24.1, rel=0.01)
    assert ellipse.perpendicular_diameter_mm == pytest.approx(12.1, rel=0.02)
    assert ellipse.perimeter_px == pytest.approx(perimeter, rel=0.015)
    assert ellipse.circularity == pytest.approx(0.84, abs=0.025)
    assert (speck.area_px, speck.longest_diameter_px, measure(mask)[0].area_mm2) == (1, 1, None)


@pytest.mark.parametrize("scale", [(1, 1), (0.02, 0.05)])
@pytest.mark.parametrize("seed", range(4))
def test_measurements_are_those_of_scikit_image(seed, scale):
    mask = picture(seed)[1]
    ((size, diameters),) = (measure_with_diameters(1, each, scale) for each in lesions_of(mask))
    (plain,), (scaled,) = regionprops(mask), regionprops(mask, spacing=scale[::-1])
    assert (size.area_px, size.perimeter_px) == (plain.area, plain.perimeter_crofton)
    assert size.longest_diameter_px == pytest.approx(plain.feret_diameter_max, abs=1)
    assert size.longest_diameter_mm == pytest.approx(scaled.feret_diameter_max, abs=max(scale))
    assert size.area_mm2 == pytest.approx(scaled.area)
    longest, width = (np.diff(line, axis=0)[0] * scale for line in diameters)
    assert np.hypot(*width) == pytest.approx(size.perpendicular_diameter_mm)
    assert longest @ width == pytest.approx(0, abs=1e-6)
    for x, y in diameters[0]:
        assert mask[int(y) - 1 : int(y) + 2, int(x) - 1 : int(x) + 2].mean() not in (0, 1)


def test_a_click_leaves_distant_hand_work_alone():
    size = (400, 400)
    draft, answer = disc_prediction(0.4, size, 80), disc_prediction(0.4, size, 80)
    answer.logits[36:44, 52:60] = 5  # a lobe at the click, and none of the hand work
    mask = draft.mask() * np.uint8(2)
    mask[195:205, 60:130] = 2  # a painted stalk
    mask[180:190, 150:160] = 0  # a hole
    mask[20:40, 20:40] = 1  # another lesion
    before = mask.copy()
    patch = Answer(mask, answer, [Click(285, 200, True)]).patch(1)
    mask[patch.box.slices] = patch.values
    assert mask[200, 285] == 2
    for area in (np.s_[195:205, 60:130], np.s_[180:190, 150:160], np.s_[:60, :60]):
        assert np.array_equal(mask[area], before[area])


def test_the_simulated_click_is_deepest_in_the_largest_error():
    truth, mask = np.zeros((2, 50, 50), np.uint8)
    truth[10:21, 30:41], mask[40:44, 2:6] = 1, 1
    assert deepest_error(mask, truth) == Click(35.5, 15.5, True)
    assert deepest_error(truth, truth) is None
