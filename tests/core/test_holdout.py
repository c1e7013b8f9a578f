import numpy as np
import pytest

from lesionlab.core.finetuning import holdout
from lesionlab.core.finetuning.fair_test import Judged
from lesionlab.core.finetuning.material import Item, gather
from lesionlab.core.finetuning.verdict import Votes, judge, with_votes
from tests.helpers import make_images, picture, review, synced

NOTHING_SEEN = np.zeros((0, 32), np.uint8)


def prints(count):
    return np.random.default_rng(0).integers(256, size=(count, 32), dtype=np.uint8)


def held(split):
    return {index for group in split.held_out for index in group}


def test_patients_and_near_duplicates_stay_on_one_side():
    fingerprints = prints(90)
    fingerprints[60::2] = fingerprints[61::2] ^ np.uint8(1)  # 32 bits apart
    items = [Item(None, f"patient {n // 3}" if n < 60 else None) for n in range(90)]
    aside = held(holdout.split(items, fingerprints, NOTHING_SEEN, set()))
    assert 18 <= len(aside) <= 21
    for group in [range(n, n + 3) for n in range(0, 60, 3)] + [
        (n, n + 1) for n in range(60, 90, 2)
    ]:
        assert len({index in aside for index in group}) == 1


def test_what_trained_the_starting_model_never_judges():
    fingerprints, items = prints(40), [Item(None, None)] * 40
    assert held(holdout.split(items, fingerprints, fingerprints[:35], set())) == set(range(35, 40))


@pytest.mark.parametrize(("folders", "are_patients"), [(2, False), (8, True)])
def test_subfolders_are_patients_only_when_there_are_enough(tmp_path, folders, are_patients):
    for seed in range(8):
        make_images(tmp_path / str(seed % folders), [seed])
    study = synced(tmp_path)
    for record in study.records()[1:]:
        review(study, record.name, picture(0)[1])
    assert [bool(item.patient) for item in gather(tmp_path).items] == [are_patients] * 7


def outcome(old, new, chance=0.2, images=20, groups=20):
    noise = np.random.default_rng(0).normal(0, 0.02, images)
    noise -= noise.mean()
    judged = [
        Judged(n % groups, old, new + noise[n], chance, 0 if n < 5 else 0.2) for n in range(images)
    ]
    verdict = judge(judged, 80, True, False)
    assert verdict.recommended == (verdict.outcome == "better")
    assert (verdict.accepted.images, verdict.corrected.images) == (5, images - 5)
    return verdict.outcome


def test_a_model_is_recommended_only_on_evidence():
    assert outcome(0.8, 0.85) == "better"
    assert outcome(0.8, 0.75) == "worse"
    assert outcome(0.8, 0.802) == "no clear difference"
    assert outcome(0.8, 0.9, images=7) == "too few"
    assert outcome(0.8, 0.9, groups=3) == "too few"
    assert outcome(0.1, 0.3) == "not learned"
    assert outcome(0.5, 0.6, chance=0.6) == "not learned"


def simulated_review(random, new_error_share):
    """Most drafts are accepted, and the old model then scores 1. Returns the first decision."""
    difficulty = random.lognormal(-3.3, 0.7, 200)
    old, new = (difficulty * random.lognormal(0, 0.4, (2, 200))).clip(max=1)
    new *= new_error_share
    judged = [
        Judged(n, 1, 1 - np.hypot(old[n], new[n]), 0.2, 0)
        if old[n] < 0.05
        else Judged(n, 1 - old[n], 1 - new[n], 0.2, old[n])
        for n in range(200)
    ]
    verdicts = (judge(judged[:count], 80, True, False) for count in range(20, 201, 20))
    return next((each.outcome for each in verdicts if not each.is_undecided), None)


def test_accepted_drafts_do_not_tilt_the_verdict_however_often_it_is_looked_at():
    random = np.random.default_rng(0)
    assert [simulated_review(random, 1) for _ in range(100)].count(None) >= 90
    assert [simulated_review(random, 0.75) for _ in range(50)].count("better") >= 40
    assert [simulated_review(random, 2) for _ in range(50)].count("worse") >= 40


def test_only_a_clear_blind_preference_decides():
    undecided = judge([], 10, True, False)
    outcomes = [
        with_votes(undecided, Votes(*votes, 2)).outcome
        for votes in [(10, 2), (9, 3), (0, 6), (0, 0)]
    ]
    assert outcomes == ["better", "too few", "worse", "too few"]


def test_a_verdict_is_bounded_and_one_long_video_does_not_fill_it():
    groups = holdout.bounded([range(5000), *([n] for n in range(5000, 5300))])
    assert len(groups) == 301 and sum(map(len, groups)) == holdout.MAX_JUDGED
    assert (
        len(held(holdout.split([Item(None, None)] * 2500, prints(2500), NOTHING_SEEN, set())))
        == 400
    )
