import json

import cv2
import numpy as np
import pytest

from lesionlab.api import load_model, open_study
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.picture import Picture
from lesionlab.core.learning.learner import MAX_LESSONS, Seen
from lesionlab.core.learning.simulation import SimulatedReview
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import find_model
from tests.helpers import loose, make_images, picture, read_csv, save, synced

SKIN = range(0, 20, 2)


@pytest.fixture
def taught(tmp_path):
    """A study whose reviewer has drawn six outlines more loosely than the model."""
    folder = make_images(tmp_path / "study", SKIN)
    with open_study(folder) as study:
        for seed in SKIN[:6]:
            study.draft(f"{seed}.png")
            study.accept(f"{seed}.png", loose(seed))
    return folder


def plain(folder, seed):
    return load_model().segment(folder / f"{seed}.png").mask


def test_drafts_take_on_a_style_after_reopening_and_the_audit_says_so(taught, tmp_path):
    with open_study(taught) as study:
        draft = study.draft("12.png")
        assert dice(draft.mask, loose(12)) > dice(plain(taught, 12), loose(12)) + 0.05
        assert draft.learned_from == 6
        study.no_lesion("14.png")
        open_study(taught, "colleague").draft("12.png")
        study.accept("12.png")
        assert np.array_equal(study.mask("12.png"), draft.mask)  # the one that was seen
        study.export("csv", tmp_path / "out")
    audit = {row["image"]: row for row in read_csv(tmp_path / "out/audit.csv", "utf-8-sig")}
    assert (audit["0.png"]["learned_from"], audit["12.png"]["learned_from"]) == ("", "6")
    assert audit["12.png"]["origin"] == "model"


def test_one_switch_gives_the_plain_models_drafts_again(taught):
    study = open_study(taught)
    assert study.learning and study.draft("12.png").learned_from
    study.learning = False
    for each in (study, open_study(taught)):
        draft = each.draft("12.png")
        assert not draft.learned_from and np.array_equal(draft.mask, plain(taught, 12))


def test_what_is_erased_or_held_out_is_forgotten(taught, run):
    study = open_study(taught)
    assert study.draft("12.png").learned_from == 6
    assert run("erase", taught, "0.png")[0] == 0
    assert study.draft("16.png").learned_from == 5
    synced(taught).set_splits({f"{seed}.png": "held out" for seed in SKIN[1:6]})
    assert np.array_equal(study.draft("16.png").mask, plain(taught, 16))


@pytest.fixture(scope="module")
def seen():
    predictor = Predictor.start(find_model(None))

    def seen(pixels):
        return Seen.of(predictor.analyse(Picture.of(pixels)))

    return seen


def test_it_stops_drafting_what_it_is_told_is_no_lesion(seen):
    review, pixels = SimulatedReview(), picture(1)[0]
    views = [seen(np.ascontiguousarray(np.roll(pixels, 4 * shift, 1))) for shift in range(10)]
    assert views[-1].prediction.mask().any()
    scores = [review.review(each, 0 * picture(1)[1]) for each in views]
    assert scores[0] == 0 and scores[-1] == 1
    assert dice(review.learner.draft(seen(picture(2)[0])).mask(), picture(2)[1]) > 0.85


def test_ten_wrong_masks_leave_no_lasting_harm(seen):
    review, images = SimulatedReview(), [seen(picture(seed)[0]) for seed in range(20)]
    for seed in range(10):
        review.review(images[seed], cv2.flip(np.roll(picture(seed)[1], 90, 1), 0))
    later = [10 + number % 10 for number in range(MAX_LESSONS)]
    gains = [
        review.review(images[seed], picture(seed)[1])
        - dice(images[seed].prediction.mask(), picture(seed)[1])
        for seed in later
    ]
    assert min(gains[10:]) > -0.02 and np.mean(gains[10:]) > -0.002


def test_evaluate_simulates_a_review_with_any_model(run, tmp_path, tiny_model):
    data = make_images(tmp_path / "data/images", SKIN).parent
    for seed in SKIN:
        save(data / f"masks/{seed}.png", loose(seed) * 255)
    scores = json.loads(run("evaluate", data, "--learning", "--json", "--model", tiny_model)[1])
    assert 1 - scores["dice_learning"] < 0.8 * (1 - scores["dice"])
