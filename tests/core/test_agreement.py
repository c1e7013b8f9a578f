import numpy as np
import pytest

from lesionlab.core.agreement import statistics
from lesionlab.core.agreement.consensus import majority
from lesionlab.core.masks.distances import boundary_distance
from lesionlab.core.masks.objects import squared_distance_to

# Shrout and Fleiss, Psychological Bulletin 86(2), 1979, table 2: ICC(1,1) .17 and ICC(2,1) .29.
SHROUT_FLEISS = [
    [9, 2, 5, 8],
    [6, 1, 3, 2],
    [8, 4, 6, 8],
    [7, 1, 2, 6],
    [10, 5, 6, 9],
    [6, 2, 4, 7],
]
# The worked example of Wikipedia's "Fleiss' kappa": 14 raters' counts in 5 categories, kappa 0.210.
FOURTEEN_RATERS = [
    *([0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]),
    *([7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]),
]
# Cohen, Educational and Psychological Measurement 20(1), 1960, table 2: kappa .492.
COHEN = [[88, 14, 18], [10, 40, 10], [2, 6, 12]]


def pairs_of(table):
    return [(a, b) for a, row in enumerate(table) for b, n in enumerate(row) for _ in range(n)]


def value(statistic, cases):
    return statistic(cases, range(len(cases))).value


def test_published_examples():
    """The further digits are those of pingouin, statsmodels and scikit-learn."""
    ratings = [np.repeat(range(5), counts).tolist() for counts in FOURTEEN_RATERS]
    assert value(statistics.icc_one_way, SHROUT_FLEISS) == pytest.approx(0.165742, abs=1e-6)
    assert value(statistics.icc_two_way, SHROUT_FLEISS) == pytest.approx(0.289764, abs=1e-6)
    assert value(statistics.fleiss_kappa, ratings) == pytest.approx(0.209931, abs=1e-6)
    assert value(statistics.cohen_kappa, pairs_of(COHEN)) == pytest.approx(0.491525, abs=1e-6)


def test_intervals_are_over_patients_and_not_over_their_images():
    scores = np.random.default_rng(0).normal(0.8, 0.1, 60)
    apart = statistics.mean(scores, range(60))
    tenfold = statistics.mean(np.repeat(scores, 10), np.repeat(range(60), 10))
    assert tenfold.interval == pytest.approx(apart.interval)
    assert np.ptp(apart.interval) == pytest.approx(2 * 1.96 * scores.std() / 60**0.5, rel=0.08)
    assert statistics.mean(scores, np.arange(60) % 4).interval is None


def test_what_has_no_value_is_not_given_one():
    assert value(statistics.cohen_kappa, [(True, True)] * 9) is None
    assert value(statistics.icc_two_way, [(5.0, 5.0)] * 9) is None
    assert value(statistics.icc_two_way, [(5.0, 6.0)]) is None
    assert statistics.fleiss_kappa([], []).cases == 0


def squares(*margins):
    masks = np.zeros((len(margins), 100, 100), np.uint8)
    for mask, margin in zip(masks, margins, strict=True):
        mask[margin : 100 - margin, margin : 100 - margin] = 1
    return masks


def test_boundary_distance_is_between_the_edges():
    one, other = np.zeros((2, 50, 50), np.uint8)
    one[10, :], other[17, :] = 1, 2
    assert boundary_distance(one, other) == (7, 7) and boundary_distance(one, one) == (0, 0)


def test_distances_are_exact_so_that_ties_fall_alike_on_every_computer():
    dots = np.zeros((90, 120), np.uint8)
    dots[3, 7] = dots[80, 100] = 1
    y, x = np.indices(dots.shape)
    exact = np.minimum((y - 3) ** 2 + (x - 7) ** 2, (y - 80) ** 2 + (x - 100) ** 2)
    assert np.array_equal(squared_distance_to(dots), exact)


def test_the_consensus_is_the_majority_and_runs_midway_where_there_is_none():
    assert np.array_equal(majority(squares(10, 20, 40)), squares(20)[0])
    assert np.array_equal(majority(squares(10, 30))[50], squares(20)[0][50])
    assert not majority(squares(10, 50)).any()
