import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionlab import api
from lesionlab.core.io.clips import Stills
from lesionlab.core.io.frame_identity import frame_fingerprint, very_frame
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.shapes import outlines_of, painted
from tests.films import LOOK_AWAY, film, make_film
from tests.helpers import picture, save


@pytest.fixture(scope="module")
def model():
    return api.load_model()


def scores(results, truths, lesion):
    return [dice(each.mask == lesion, truths[each.frame] == lesion) for each in results]


def test_each_lesion_keeps_its_id_forward_and_back_also_one_that_the_model_misses(model, tmp_path):
    truths = make_film(tmp_path / "检查.avi")
    assert not model.segment(film()[0][5]).mask[truths[5] == 2].any()
    results = model.track(tmp_path / "检查.avi", {5: truths[5]})
    assert [each.frame for each in results] == list(range(len(truths)))
    assert [each.frame for each in results if each.is_given] == [5]
    assert np.array_equal(results[5].mask, truths[5])
    assert min(scores(results, truths, 1) + scores(results, truths, 2)) > 0.9
    assert not any(each.is_unsure for each in results)


def test_a_lesion_that_leaves_is_found_when_it_returns(model):
    frames, truths = film(LOOK_AWAY)
    results = model.track(frames, {0: (truths[0] == 1) * np.uint8(255)})
    away = [each for each in results if not (truths[each.frame] == 1).any()]
    assert len(away) > 6 and not any(each.mask.any() for each in away)
    assert min(dice(results[each].mask == 255, truths[each] == 1) for each in (-3, -2, -1)) > 0.9


def test_a_correction_improves_the_frames_around_it(model):
    frames, truths = film()
    truths = [each == 1 for each in truths]
    small = cv2.erode(truths[0].view(np.uint8), np.ones((19, 19), np.uint8))
    before, after = (model.track(frames, {0: small} | more) for more in ({}, {10: truths[10]}))
    for number in (8, 9, 11, 13):
        assert dice(after[number].mask, truths[number]) > 0.9
        assert dice(before[number].mask, truths[number]) < 0.8
    assert np.array_equal(after[0].mask, small)
    assert after[5].is_unsure  # the two outlines disagree


def test_frames_may_be_files_and_an_empty_mask_gives_empty_ones(model, tmp_path):
    frames, truths = film([0, 4, 8])
    paths = [save(tmp_path / f"{n}.png", each) for n, each in enumerate(frames)]
    assert min(scores(model.track(iter(paths), {np.int64(2): truths[2]}), truths, 1)) > 0.9
    assert not any(each.mask.any() for each in model.track(np.stack(frames), {1: 0 * truths[1]}))


def test_black_frames_and_a_mask_of_one_pixel_are_borne(model):
    frames, truths = film([0, 4, 8])
    speck = 0 * truths[0]
    speck[0, 0] = 1
    assert len(model.track(frames, {0: speck})) == 3
    assert not model.track([frames[0], 0 * frames[0]], {0: truths[0]})[1].mask.any()


def test_bad_input_is_named(model, tmp_path):
    frames, (mask, _) = film([0, 4])
    for video, masks, cause in [
        (frames, {}, "at least one"),
        (frames, {2: mask}, "no frame 2"),
        (frames, {-1: mask}, "no frame -1"),
        (frames, {0: mask[1:]}, "shape"),
        (frames, {0: mask / 3}, "whole numbers"),
        ([frames[0], frames[1][1:]], {0: mask}, "one size"),
        ([], {0: mask}, "no frame 0"),
        (tmp_path / "none.mp4", {0: mask}, "cannot be opened"),
    ]:
        with pytest.raises(api.Error, match=cause):
            model.track(video, masks)


@given(st.integers(0, 7), st.integers(0, 60), st.booleans())
def test_a_mask_survives_as_outlines(seed, shift, has_hole):
    mask = np.roll(picture(seed)[1], shift, 1) * np.uint8(7)
    if has_hole:
        cv2.circle(mask, np.argwhere(mask).mean(0)[::-1].astype(int).tolist(), 9, 0, -1)
    again = painted(outlines_of(mask), *mask.shape[::-1])
    assert dice(again == 7, mask) > 0.985


def test_a_mask_finds_its_very_frame_if_a_decoder_counts_differently():
    frames = film()[0]
    fingerprint = frame_fingerprint(frames[5])
    slipped = Stills(12, lambda index: Picture.of(frames[index + 2] | 1))
    assert np.array_equal(very_frame(slipped, 5, fingerprint).pixels, frames[5] | 1)
    with pytest.raises(api.Error, match="not the picture"):
        very_frame(Stills(12, lambda _: Picture.of(frames[0])), 5, fingerprint)
