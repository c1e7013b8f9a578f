import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionlab.core.editing import drawing, shaping, splitting
from lesionlab.core.editing.document import Document, MissingFieldError, Patch
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import READY_SETS, Field, FieldType, Scope
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import lesions_of
from lesionlab.core.review.review import Review
from lesionlab.core.states import Origin, State, Status
from tests.helpers import SIZE, awkward_mask, make_images, records, synced

SIZE_MM = Field("Size", Scope.LESION, FieldType.NUMBER, unit="mm", id="size")
LIGHT = Field("Light", Scope.IMAGE, FieldType.CHOICE, ("white", "NBI"), id="light")
POINTS = st.tuples(st.integers(0, SIZE[0] - 1), st.integers(0, SIZE[1] - 1))
GESTURES = st.lists(st.tuples(st.integers(0, 6), POINTS, POINTS), min_size=1, max_size=8)


def boxes(*corners):
    document = Document(np.zeros(SIZE[::-1], np.uint8), Status(origin=Origin.MODEL), None)
    for each in corners:
        document.mask[Box(*each).slices] = 1
    return document


def fill(document, corners, label=1):
    box = Box(*corners)
    document.apply(Patch(box, np.full((box.height, box.width), label, np.uint8)))


def areas(document):
    return {each.number: each.area for each in document.lesions}


def play(document, gestures):
    for kind, start, end in gestures:
        lesion = next((each for each in document.lesions if each.holds(start)), None)
        try:
            if kind < 3:
                document.paint(drawing.stroke(document.mask, start, end, 9, kind))
                document.end_stroke()
            elif kind == 3:
                splitting.split(document, [start, end])
            elif kind == 4:
                document.apply(shaping.grow(document.mask))
            elif lesion and kind == 5:
                splitting.join(document, lesion)
            elif lesion:
                document.set_value(SIZE_MM, float(end[0]), lesion.number)
        except LesionLabError:
            pass


def test_a_number_lasts_through_edits_and_is_not_given_again_once_accepted():
    document = boxes((10, 10, 50, 50), (100, 10, 120, 30))
    assert areas(document) == {1: 1600, 2: 400}
    fill(document, (100, 10, 200, 90))
    assert areas(document) == {1: 1600, 2: 8000}
    document.apply(drawing.redrawn(document.mask, [(5, 5), (45, 5), (45, 45), (5, 45)], 1))
    document.accept()
    fill(document, (100, 10, 200, 90), 0)
    fill(document, (100, 100, 110, 110))
    assert areas(document) == {1: 1600, 3: 100}


def test_growing_together_joins_lesions_unless_a_value_would_be_lost():
    document = boxes((10, 10, 50, 50), (60, 10, 80, 50))
    document.set_value(SIZE_MM, 4.0, 2)
    fill(document, (50, 10, 60, 50))
    assert [(each.number, each.fields) for each in document.lesions] == [(2, {"size": 4.0})]
    document.undo()
    document.set_value(SIZE_MM, 9.0, 1)
    fill(document, (50, 10, 60, 50))
    assert areas(document) == {1: 1800, 2: 1000}


def test_splitting_and_joining_leave_the_outline():
    document = boxes((10, 10, 110, 50))
    before = document.mask.copy()
    with pytest.raises(LesionLabError, match="right across"):
        splitting.split(document, [(80, 0), (80, 30)])
    splitting.split(document, [(80, 0), (80, 70)])
    assert sum(areas(document).values()) == 4000 and 2750 <= areas(document)[1] <= 2900
    fill(document, (100, 50, 110, 60))
    document.set_value(SIZE_MM, 3.0, 2)
    assert len(document.lesions) == 2
    splitting.join(document, document.lesions[0])
    assert [(e.number, e.area, e.fields) for e in document.lesions] == [(1, 4100, {"size": 3.0})]
    while document.undo():
        pass
    assert np.array_equal(document.mask, before) and areas(document) == {1: 4000}


@given(st.integers(0, 20), GESTURES)
def test_lesions_always_tile_the_mask_and_undo_brings_them_back(seed, gestures):
    document = Document(awkward_mask(seed, 2), Status(origin=Origin.MODEL), None)
    before = document.lesions
    play(document, gestures)
    painted, after = np.zeros_like(document.mask), document.lesions
    for lesion in after:
        assert len(list(lesions_of(lesion.region.inside))) == 1
        painted[lesion.box.slices] += lesion.region.inside * np.uint8(lesion.label)
    assert np.array_equal(painted, document.mask) and len(areas(document)) == len(after)
    while document.undo():
        pass
    assert document.lesions == before
    while document.redo():
        pass
    assert document.lesions == after


@pytest.mark.parametrize("seed", range(4))
def test_lesions_and_fields_come_back_from_the_disk(tmp_path, seed):
    review, random = Review(make_images(tmp_path, [0])), np.random.default_rng(seed)
    review.sync()
    review.setup.add_label("adenoma")
    image = review.open_image("0.png")
    review.edit(image, lambda document: document.apply(Patch.whole(awkward_mask(seed, 2))))
    points = [tuple(each) for each in random.integers(SIZE, size=(60, 2)).tolist()]
    gestures = zip(random.integers(7, size=30), points[:30], points[30:], strict=True)
    review.edit(
        image, lambda document: play(document, gestures) or document.set_value(LIGHT, "NBI")
    )
    again = Review(tmp_path)
    again.sync()
    document = again.open_image("0.png").document
    assert np.array_equal(document.mask, image.document.mask)
    assert document.lesions == image.document.lesions and document.findings.fields == {
        "light": "NBI"
    }


def test_more_lesions_than_a_mask_has_values_keep_their_fields(tmp_path):
    review, dots = Review(make_images(tmp_path, [0])), np.zeros(SIZE[::-1], np.uint8)
    review.sync()
    dots[::8, ::8], image = 1, review.open_image("0.png")
    review.edit(image, lambda d: d.apply(Patch.whole(dots)) and d.set_value(SIZE_MM, 0.0, 700))
    document = review.open_image("0.png").document
    assert np.array_equal(document.mask, dots) and len(areas(document)) == dots.sum()
    assert [each for each in document.lesions if each.fields] == [image.document.lesions[699]]


def test_a_decision_needs_the_required_fields():
    document = boxes((10, 10, 50, 50), (100, 10, 120, 30))
    document.fields = [Field("Size", Scope.LESION, FieldType.NUMBER, required=True, id="size")]
    document.set_value(SIZE_MM, 0.0, 1)
    with pytest.raises(MissingFieldError, match="Size is required for lesion 2"):
        document.accept()
    document.set_value(SIZE_MM, 2.0, 2)
    document.accept()
    document.set_value(SIZE_MM, 3.0, 2)
    assert document.status.state == State.ACCEPTED


def test_two_people_fill_different_fields_and_only_the_same_one_conflicts(tmp_path):
    first, second = (Review(make_images(tmp_path, [0]), name) for name in "AB")
    first.sync()
    second.sync()
    seen = Field("Seen", Scope.IMAGE, FieldType.YES_NO, id="seen")
    mine, theirs = first.open_image("0.png"), second.open_image("0.png")
    first.edit(mine, lambda document: document.set_value(LIGHT, "NBI"))
    second.edit(theirs, lambda document: document.set_value(seen, False))
    record = records(synced(tmp_path))["0.png"]
    assert record.fields == {"light": "NBI", "seen": False} and record.status.is_open_to_drafts
    second.edit(theirs, lambda document: document.set_value(LIGHT, "white"))
    (choices,) = second.choices("0.png").values()
    assert [each.value for each in choices] == ["NBI", "white"]
    second.settle("0.png", choices[1], choices)
    assert records(synced(tmp_path))["0.png"].fields["light"] == "white"


@pytest.mark.parametrize(
    ("place", "typed", "meant"),
    [(0, "is", "0-Is"), (0, "IIa + IIc", "0-IIa+IIc"), (1, "2", "Type 2"), (2, "12,5 MM", 12.5)],
)
def test_values_are_read_as_people_type_them(place, typed, meant):
    assert READY_SETS["colonoscopy"][place].parse(typed) == meant


@pytest.mark.parametrize(
    ("place", "typed"), [(4, "adenoma"), (2, "1,200"), (2, "1 cm"), (2, "nan"), (2, "1e999")]
)
def test_doubtful_values_are_refused(place, typed):
    with pytest.raises(LesionLabError):
        READY_SETS["colonoscopy"][place].parse(typed)
