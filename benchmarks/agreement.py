"""Compares the agreement statistics with independent libraries, and times a large reader study.

It needs `pip install medpy pingouin scikit-learn statsmodels`, which LesionLab itself does not.
"""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas
import pingouin
from medpy.metric import binary
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from lesionlab.core import synthetic
from lesionlab.core.agreement import statistics
from lesionlab.core.exchange.importing import ImportOptions
from lesionlab.core.masks.distances import boundary_distance
from lesionlab.core.review.review import Review
from lesionlab.core.study.records import Protocol
from tests.core.test_agreement import COHEN, FOURTEEN_RATERS, SHROUT_FLEISS, pairs_of, value

TABLES, IMAGES = 30, 2000


def iccs(table):
    cells = [(case, reader, x) for case, row in enumerate(table) for reader, x in enumerate(row)]
    frame = pandas.DataFrame(cells, columns=["case", "reader", "x"])
    return pingouin.intraclass_corr(frame, "case", "reader", "x")["ICC"].tolist()[:2]


def compare():
    random = np.random.default_rng(0)
    sizes = [(random.integers(8, 60), random.integers(2, 6)) for _ in range(TABLES)]
    numbers = [random.normal(500, 9, (n, 1)) + random.normal(0, 5, (n, k)) for n, k in sizes]
    numbers = [SHROUT_FLEISS, *(each.tolist() for each in numbers)]
    choices = [(np.array(each) // 8).astype(int).tolist() for each in numbers[1:]]
    many = [[np.repeat(range(5), each).tolist() for each in FOURTEEN_RATERS], *choices]
    two = [pairs_of(COHEN), *([row[:2] for row in each] for each in choices)]
    masks = [[synthetic.draw(2 * n + k, 320, 240)[1] for k in (0, 1)] for n in range(TABLES)]
    masks = [each for each in masks if each[0].any() and each[1].any()]
    results = {
        "Cohen's kappa, scikit-learn": [
            (value(statistics.cohen_kappa, each), cohen_kappa_score(*np.transpose(each)))
            for each in two
        ],
        "Fleiss' kappa, statsmodels": [
            (
                value(statistics.fleiss_kappa, each),
                inter_rater.fleiss_kappa(inter_rater.aggregate_raters(np.array(each))[0]),
            )
            for each in many
        ],
        "ICC(1,1), pingouin": [(value(statistics.icc_one_way, e), iccs(e)[0]) for e in numbers],
        "ICC(2,1), pingouin": [(value(statistics.icc_two_way, e), iccs(e)[1]) for e in numbers],
        "Mean distance, MedPy": [(boundary_distance(*e).mean, binary.assd(*e)) for e in masks],
        "HD95, MedPy": [(boundary_distance(*e).hd95, binary.hd95(*e)) for e in masks],
    }
    for name, pairs in results.items():
        largest = np.abs(np.diff(pairs)).max()
        print(
            f"{name}: first {pairs[0][0]:.6f}; {len(pairs)} cases differ by {largest:.1e} at most"
        )


def time_a_study(root):
    pixels, mask = synthetic.draw(0, 640, 480)
    for folder in "images", "A", "B":
        (root / folder).mkdir()
    for number in range(IMAGES):
        pixels[0, :8] = number % 256, number // 256, 0
        cv2.imwrite(str(root / f"images/{number}.jpg"), pixels)
        for reader, shift in ("A", 0), ("B", number % 20):
            cv2.imwrite(str(root / f"{reader}/{number}.png"), np.roll(mask, shift, 1) * 255)
    review = Review(root / "images", "lead", unblinded=True)
    review.sync()
    review.setup.save_protocol(Protocol(readers=2))
    for reader in "AB":
        review.transfers.import_from(ImportOptions(root / reader, reader=reader), lambda *_: None)
    steps = {
        "Listing": review.records,
        "Agreement": lambda: review.adjudication.read_agreement(lambda *_: None),
        "Agreement again": lambda: review.adjudication.read_agreement(lambda *_: None),
    }
    for name, step in steps.items():
        start = time.perf_counter()
        step()
        print(
            f"{name}, {IMAGES} images of 640 x 480, read twice: {time.perf_counter() - start:.2f} s"
        )


if __name__ == "__main__":
    compare()
    with tempfile.TemporaryDirectory() as scratch:
        time_a_study(Path(scratch))
