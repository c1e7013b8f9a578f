import numpy as np
import pytest

from lesionlab.core.finetuning import holdout
from lesionlab.core.finetuning.material import Item, gather
from lesionlab.core.finetuning.verdict import Judged, judge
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
    judged = [Judged(n % groups, old, new + noise[n], chance, n < 5) for n in range(images)]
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
