import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionlab.api import Error, load_model
from lesionlab.core.editing import shaping
from lesionlab.core.editing.clicking import Answer, Click
from lesionlab.core.editing.document import Patch
from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import bounds, lesions_of
from lesionlab.core.models.library import list_models, prompt_model
from lesionlab.core.models.preprocessing import Preprocessing
from lesionlab.core.prediction import Prediction
from tests.helpers import SIZE, make_dataset, picture, read_csv, save

VIEW = Box(20, 10, 240, 180)


@pytest.fixture(scope="module")
def prompter():
    return Prompter.start()


def scene_of(pixels):
    return Scene.of(Picture.of(pixels), Preprocessing())


def disc(centre, radius, size=SIZE, label=1):
    return cv2.circle(np.zeros(size[::-1], np.uint8), centre, radius, label, -1)


def patched(mask, patch):
    after = mask.copy()
    after[patch.box.slices] = patch.values
    return after


@given(
    st.integers(0, 999),
    st.lists(st.tuples(st.integers(20, 239), st.integers(10, 179)), min_size=1, max_size=8),
)
def test_whatever_the_network_says_every_click_holds_and_nothing_else_appears(seed, places):
    random, clicks = np.random.default_rng(seed), []
    mask = disc((120, 90), 50) | disc((8, 8), 6)
    for x, y in dict.fromkeys(places):
        clicks.append(Click(x + 0.5, y + 0.5, not mask[y, x]))
        noise = cv2.resize(random.normal(0, 5, (9, 9)).astype(np.float32), (48, 48))
        after = patched(mask, Answer(mask, Prediction(noise, VIEW, *SIZE), clicks).patch(1))
        assert all(click.holds_in(after) for click in clicks)
        assert not (after < mask if clicks[-1].adds else after > mask).any()
        changed = after != mask
        assert changed.sum() == changed[VIEW.slices].sum()
        if clicks[-1].adds:
            assert len(list(lesions_of(after))) <= len(list(lesions_of(mask))) + 1
        mask = after


def test_a_right_click_takes_its_crumbs_with_it():
    mask, logits = disc((120, 90), 50), np.full((48, 48), -6, np.float32)
    logits[20:22, 13:15] = logits[30:32, 27:29] = 6
    answer = Answer(mask, Prediction(logits, VIEW, *SIZE), [Click(120, 90, False)])
    assert not patched(mask, answer.patch(1)).any()


@pytest.mark.parametrize("seed", [0, 1])
def test_one_right_click_removes_a_false_lesion_whole(prompter, seed):
    pixels, truth = picture(seed, (400, 300))
    mask = truth | disc((45, 250), 30, (400, 300))
    patch = prompter.click(scene_of(pixels), mask, [Click(48, 247, False)])
    assert np.array_equal(patched(mask, patch), truth)


def test_a_tiny_lesion_in_a_large_image_is_seen_at_full_detail(prompter):
    small, inside = picture(0, (96, 72))
    pixels = cv2.copyMakeBorder(small, 900, 1000, 1500, 1200, cv2.BORDER_REPLICATE)
    truth, scene = np.pad(inside, ((900, 1000), (1500, 1200))), scene_of(pixels)
    box, empty = bounds(truth), np.zeros_like(truth)
    assert dice(prompter.outline(scene, box).mask(), truth) > 0.88
    click = Click((box.left + box.right) / 2, (box.top + box.bottom) / 2, True)
    zoomed = prompter.click(scene, empty, [click], visible=box.grown(60))
    assert dice(patched(empty, zoomed), truth) > 0.8


def test_an_outline_replaces_what_stands_for_its_lesion_and_keeps_its_label():
    new, neighbour = disc((100, 90), 30), disc((160, 90), 28, label=3)
    for wrong in (disc((70, 100), 60, label=2), disc((100, 90), 8, label=2)):
        mask = wrong | neighbour
        after = patched(mask, shaping.replace(mask, Patch.whole(new), 1))
        assert np.array_equal(after, 2 * new | neighbour)


def test_a_box_takes_away_drafted_crumbs_but_not_a_persons_lesion_in_its_corner(prompter):
    pixels, truth = picture(0)
    box = bounds(truth).grown(4)
    crumb, drawn = disc(box[:2], 3), disc((box.right - 4, box.bottom - 4), 3)
    crumb = np.roll(crumb, (4, 4), (0, 1))
    draft = Prediction(np.float32(2) * crumb - 1, Box(0, 0, *SIZE), *SIZE)
    after = patched(crumb | drawn, prompter.box(scene_of(pixels), crumb | drawn, box, 1, draft))
    assert not after[crumb > 0].any() and after[drawn > 0].all()
    assert dice(after - drawn, truth) > 0.92


def test_the_api_outlines_what_is_in_a_box_with_any_model(tmp_path, tiny_model):
    pixels, lesion = picture(1)
    thing = cv2.fillPoly(0 * lesion, [np.array([(10, 20), (60, 12), (52, 60), (20, 50)])], 1)
    pixels = np.where(thing[..., None], np.uint8((60, 90, 200)), pixels)
    file = save(tmp_path / "a.png", pixels)
    for model in (load_model(), load_model(tiny_model)):
        for truth in (thing, lesion):
            result = model.segment(file, box=np.array(bounds(truth)) + 0.2)
            assert dice(result.mask, truth) > 0.9 and result.lesion_probability is None
            assert np.array_equal(result.mask, model.segment(pixels, box=bounds(truth)).mask)
            assert np.array_equal(result.probabilities > 0.5, result.mask)
    assert model.segment(file, box=(-50, -50, 999, 999)).mask.any()
    assert model.segment(file, box=(100, 100, 101, 101)).mask.any()
    for bad in [(1, 2, 3), (9, 9, 2, 2), (300, 0, 400, 50), (0, 0, np.nan, 5), "abcd", 5]:
        with pytest.raises(Error, match="left, top, right and bottom"):
            model.segment(file, box=bad)


def test_nothing_is_outlined_outside_the_view(prompter):
    pixels, truth = picture(1)
    box = bounds(truth)
    view = Box(0, 0, (box.left + box.right) // 2, SIZE[1])
    scene = Scene.of(Picture.of(pixels).with_view_from({SIZE: view}), Preprocessing())
    mask = prompter.outline(scene, box).mask()
    assert mask.sum() == mask[view.slices].sum() > truth.sum() / 4
    with pytest.raises(Error, match="outside the view"):
        prompter.click(scene, mask, [Click(view.right + 5, 50, True)])


def test_evaluate_scores_boxes_on_the_images_that_have_a_lesion(run, tmp_path, tiny_model):
    data, table = make_dataset(tmp_path / "data", range(4)), tmp_path / "each.csv"
    save(data / "masks/3.png", 0 * picture(3)[1])
    arguments = "--model", tiny_model, "--boxes", "--json", "--per-image", table
    scores = json.loads(run("evaluate", data, *arguments)[1])
    assert scores["dice_box"] > 0.93 and 0.9 < scores["dice_imprecise_box"] != scores["dice_box"]
    assert [bool(row["dice_box"]) for row in read_csv(table)] == [True, True, True, False]


def test_the_prompt_network_is_no_drafting_model(run, tmp_path):
    assert prompt_model() not in list_models()
    data = make_dataset(tmp_path / "data", [0])
    status, _, said = run("evaluate", data, "--model", prompt_model().folder)
    assert status == 2 and "makes no drafts" in said


def test_a_prompt_network_learns_from_boxes_and_clicks(run, tmp_path):
    make_dataset(tmp_path / "data", range(12))
    (tmp_path / "recipe.toml").write_text("""
name = "own"
preprocessing = {size = 64}
data = [{path = "data", validation = 0.3}]
schedule = {steps = 100, encoder_rate = 2e-3, decoder_rate = 8e-3, averaging = 0.9}
[network]
architecture = "m2unet-prompts"
encoder = "hybrid"
encoder_width = 16
encoder_depths = [1, 1, 1, 1]
decoder_widths = [16, 16, 16, 16]
""")
    assert run("train", tmp_path / "recipe.toml", "-o", tmp_path / "own")[0] == 0
    last = json.loads((tmp_path / "own/metrics.jsonl").read_text().splitlines()[-1])
    assert last["validation_dice"]["data"] > 0.85


def test_on_another_kind_of_image_a_click_changes_only_its_surroundings(prompter):
    mask = disc((120, 90), 80)
    draft = Prediction(np.float32(12) * mask - 6, Box(0, 0, *SIZE), *SIZE)
    patch = prompter.click(scene_of(picture(0)[0]), mask, [Click(120, 90, False)], guide=draft)
    after = patched(mask, patch)
    assert not after[85:95, 115:125].any() and after.sum() > 0.9 * mask.sum()
