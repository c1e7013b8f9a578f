"""Means, kappas and intraclass correlations, with intervals from resampling patients.

Each is a function of sums over its cases, so all the resamples are one matrix product.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from lesionlab.core.masks.arrays import Floats

RESAMPLES, RESAMPLES_AT_ONCE = 2000, 100
MIN_PATIENTS = 5  # with fewer, an interval would only look precise
MIN_DEFINED_SHARE = 0.9  # of the resamples; kappa has no value where all give one answer
TINY = 1e-12
MEAN, COHEN, FLEISS, ICC_2_1, ICC_1_1 = (
    "mean",
    "Cohen's kappa",
    "Fleiss' kappa",
    "ICC(2,1)",
    "ICC(1,1)",
)

Patients = Sequence[Hashable]  # one for each case


class Estimate(NamedTuple):
    statistic: str
    cases: int
    value: float | None = None
    interval: tuple[float, float] | None = None  # 95%


def mean(values: Sequence[float], patients: Patients) -> Estimate:
    terms = [(value, 1.0) for value in values]
    return _estimate(MEAN, terms, patients, lambda sums: sums[0] / sums[1])


def cohen_kappa(pairs: Sequence[Sequence[Hashable]], patients: Patients) -> Estimate:
    kinds = list(dict.fromkeys(each for pair in pairs for each in pair))
    terms = [[1, a == b, *(a == k for k in kinds), *(b == k for k in kinds)] for a, b in pairs]

    def kappa(sums: Floats) -> Floats:
        first, second = np.split(sums[2:] / sums[0], 2)
        return _beyond_chance(sums[1] / sums[0], (first * second).sum(axis=0))

    return _estimate(COHEN, terms, patients, kappa)


def fleiss_kappa(ratings: Sequence[Sequence[Hashable]], patients: Patients) -> Estimate:
    """Cases may have different numbers of readers, from two up. Each case counts the same."""
    kinds, terms = list(dict.fromkeys(each for case in ratings for each in case)), []
    for case in ratings:
        counts, total = [case.count(kind) for kind in kinds], len(case)
        agreeing = sum(count * (count - 1) for count in counts) / (total * (total - 1))
        terms.append([1, agreeing, *(count / total for count in counts)])

    def kappa(sums: Floats) -> Floats:
        return _beyond_chance(sums[1] / sums[0], np.square(sums[2:] / sums[0]).sum(axis=0))

    return _estimate(FLEISS, terms, patients, kappa)


def icc_two_way(table: Sequence[Sequence[float]], patients: Patients) -> Estimate:
    """Absolute agreement of single readings, where every reader has measured every case."""
    rows, readers = _standardised(table), len(table[0]) if table else 0
    terms = [[1, row.mean() ** 2, np.square(row).sum(), *row] for row in rows]

    def icc(sums: Floats) -> Floats:
        cases, by_reader = sums[0], sums[3:]
        correction = by_reader.sum(axis=0) ** 2 / (cases * readers)
        of_cases = readers * sums[1] - correction
        of_readers = np.square(by_reader).sum(axis=0) / cases - correction
        error = (sums[2] - correction - of_cases - of_readers) / ((cases - 1) * (readers - 1))
        between, bias = of_cases / (cases - 1), of_readers / (readers - 1)
        return _ratio(
            between - error, between + (readers - 1) * error + readers * (bias - error) / cases
        )

    return _estimate(ICC_2_1, terms, patients, icc)


def icc_one_way(table: Sequence[Sequence[float]], patients: Patients) -> Estimate:
    """Where cases have different readers, or different numbers of them."""
    terms = [
        [1, len(row), len(row) ** 2, row.sum(), row.sum() ** 2 / len(row), np.square(row).sum()]
        for row in _standardised(table)
    ]

    def icc(sums: Floats) -> Floats:
        cases, readings, squared_counts, total, of_cases, squares = sums
        between = (of_cases - total**2 / readings) / (cases - 1)
        within = (squares - of_cases) / (readings - cases)
        typical = (readings - squared_counts / readings) / (cases - 1)
        return _ratio(between - within, between + (typical - 1) * within)

    return _estimate(ICC_1_1, terms, patients, icc)


def _standardised(table: Sequence[Sequence[float]]) -> list[Floats]:
    """Sums of squares of large numbers would lose their digits."""
    every = np.array([each for row in table for each in row] or [0.0])
    centre, spread = every.mean(), every.std() or 1.0
    return [(np.array(row) - centre) / spread for row in table]


def _beyond_chance(observed: Floats, expected: Floats) -> Floats:
    return _ratio(observed - expected, 1 - expected)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.where(whole > TINY, part / whole, np.nan)


def _estimate(
    name: str,
    terms: Sequence[Sequence[float]],
    patients: Patients,
    statistic: Callable[[Floats], Floats],
) -> Estimate:
    """`statistic` takes the sums of the terms as rows, with a column for each sample."""
    if not terms:
        return Estimate(name, 0)
    places = {patient: place for place, patient in enumerate(dict.fromkeys(patients))}
    count, cases = len(places), np.array(terms, np.float64)
    sums = np.zeros((count, cases.shape[1]))
    np.add.at(sums, [places[each] for each in patients], cases)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(sums.sum(axis=0)[:, None])[0])
        if not np.isfinite(value):
            return Estimate(name, len(terms))
        if count < MIN_PATIENTS:
            return Estimate(name, len(terms), value)
        random, batches = np.random.default_rng(0), []
        for _ in range(RESAMPLES // RESAMPLES_AT_ONCE):
            drawn = random.integers(count, size=(RESAMPLES_AT_ONCE, count))
            times = np.array([np.bincount(each, minlength=count) for each in drawn], np.float64)
            batches.append(statistic((times @ sums).T))
    resampled = np.concatenate(batches)
    defined = resampled[np.isfinite(resampled)]
    if len(defined) < MIN_DEFINED_SHARE * RESAMPLES:
        return Estimate(name, len(terms), value)
    low, high = np.percentile(defined, [2.5, 97.5]).tolist()
    return Estimate(name, len(terms), value, (low, high))
