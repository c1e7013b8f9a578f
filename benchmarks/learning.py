"""Simulated reviews: python benchmarks/learning.py DATA [learning] [verdict]."""

import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from lesionlab.core.finetuning.fair_test import Judged
from lesionlab.core.finetuning.verdict import judge
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.learning.learner import GOOD_ENOUGH, Seen
from lesionlab.core.learning.simulation import SimulatedReview
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import find_model

SEEDS = range(3)
LOOSER_BY = 0.15  # of the lesion's radius
REVIEWS, REVIEWED, LOOKS_EVERY = 300, 200, 20
SIDE = 192


def looser(mask: np.ndarray) -> np.ndarray:
    distance = cv2.distanceTransform((mask == 0).view(np.uint8), cv2.DIST_L2, 5)
    return (distance <= LOOSER_BY * np.sqrt(np.count_nonzero(mask) / np.pi)).view(np.uint8)


def shuffled(items: list, seed: int) -> list:
    return [items[index] for index in np.random.default_rng(seed).permutation(len(items))]


def without_repeats(folder: Path) -> list:
    """ColonDB has some frames twice."""
    kept, small = [], []
    for example in read_dataset(folder).examples:
        pixels = cv2.resize(
            example.load()[0].pixels, (32, 32), interpolation=cv2.INTER_AREA
        ).astype(int)
        if all(np.abs(pixels - other).mean() > 0.5 for other in small):
            kept.append(example)
            small.append(pixels)
    return kept


def review(name: str, orders: list[list], wrong_masks: int = 0) -> None:
    """With `wrong_masks`, the first images get another's mask, and are not scored."""
    plain, learned, seconds = [], [], 0.0
    for order in orders:
        simulated, start = SimulatedReview(), time.process_time()
        for seen, truth in order[:wrong_masks]:
            simulated.review(seen, cv2.flip(cv2.resize(order[-1][1], truth.shape[::-1]), -1))
        learned.append(np.mean([simulated.review(*each) for each in order[wrong_masks:]]))
        seconds += (time.process_time() - start) / len(order) / len(orders)
        plain.append(
            np.mean([dice(seen.prediction.mask(), truth) for seen, truth in order[wrong_masks:]])
        )
    gain, each = np.mean(learned) - np.mean(plain), np.subtract(learned, plain)
    print(
        f"{name} ({len(orders[0])}): {np.mean(plain):.4f} to {np.mean(learned):.4f}, "
        f"{gain / (1 - np.mean(plain)):.0%} of the error; by order {np.round(each, 4)}; "
        f"{1000 * seconds:.0f} CPU ms a decision",
        flush=True,
    )


def learning(data: Path) -> None:
    predictor = Predictor.start(find_model(None))

    def seen(examples: list) -> list:
        loaded = (example.load() for example in examples)
        return [(Seen.of(predictor.analyse(picture)), truth) for picture, truth in loaded]

    frames = seen(without_repeats(data / "polyp/colondb/test"))
    third = len(frames) // 3
    review(
        "ColonDB as filed, backwards, and from a third in",
        [frames, frames[::-1], frames[third:] + frames[:third]],
    )
    review("ColonDB, shuffled", [shuffled(frames, seed) for seed in SEEDS])
    for name in ("new-site/bkai/test", "new-site/polypgen/val", "skin/isic2017/test"):
        images = seen(read_dataset(data / name).examples)
        review(name, [shuffled(images, seed) for seed in SEEDS])
        review(
            f"{name}, after ten wrong masks", [shuffled(images, seed)[:200] for seed in SEEDS], 10
        )
    loose = [(each, looser(truth)) for each, truth in images]
    review("ISIC, looser", [shuffled(loose, seed)[:200] for seed in SEEDS])


def corrected(draft: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Thin errors are left as they are, if the result is good enough."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    solid = cv2.morphologyEx((draft != truth).view(np.uint8), cv2.MORPH_OPEN, disc)
    mask = np.where(cv2.dilate(solid, disc, iterations=2), truth, draft)
    return mask if dice(mask, truth) >= GOOD_ENOUGH else truth


def improved(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With the quarter of its wrong pixels that lie furthest from the true outline put right."""
    wrong = np.flatnonzero(mask != truth)
    depth = sum(
        cv2.distanceTransform(each, cv2.DIST_L2, 3).clip(max=SIDE) for each in (truth, 1 - truth)
    )
    better, furthest = mask.copy(), wrong[np.argsort(-depth.flat[wrong])[: len(wrong) // 4]]
    better.flat[furthest] = truth.flat[furthest]
    return better


def first_decisions(images: list[tuple], accepted_from: float) -> Counter:
    judged, random, outcomes = [], np.random.default_rng(0), Counter()
    for old, new, truth in images:
        mask = old if dice(old, truth) >= accepted_from else corrected(old, truth)
        judged.append(Judged(0, dice(old, mask), dice(new, mask), 0.2, 1 - dice(old, mask)))
    for _ in range(REVIEWS):
        drawn = [
            judged[i]._replace(group=n)
            for n, i in enumerate(random.integers(len(judged), size=REVIEWED))
        ]
        verdicts = (
            judge(drawn[:n], 80, True, False) for n in range(LOOKS_EVERY, REVIEWED + 1, LOOKS_EVERY)
        )
        outcomes[next((each.outcome for each in verdicts if not each.is_undecided), "open")] += 1
    outcomes["accepted"] = REVIEWS * np.mean([each.changed == 0 for each in judged])
    return outcomes


def verdict(data: Path) -> None:
    """The two bundled models take turns as the old one, which makes them equally good."""
    predictors = [Predictor.start(find_model(name)) for name in ("m2unet", "ds-transunet")]
    for name in ("new-site/bkai/test", "polyp/kvasir/test", "skin/ham10000/val"):
        equal = []
        for example in read_dataset(data / name).examples:
            picture, truth = example.load()
            small = (each.predict(picture).mask() for each in predictors)
            one, other, truth = (
                cv2.resize(each, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
                for each in (*small, (truth > 0).view(np.uint8))
            )
            equal += [(one, other, truth), (other, one, truth)]
        cases = {
            "equal": equal,
            "the old one improved": [(old, improved(old, truth), truth) for old, _, truth in equal],
            "the other improved": [(old, improved(new, truth), truth) for old, new, truth in equal],
        }
        for case, images in cases.items():
            old, new = (
                np.mean([1 - dice(each[side], each[2]) for each in images]) for side in (0, 1)
            )
            for level in (0.95, 0.9):
                shares = ", ".join(
                    f"{k} {v / REVIEWS:.0%}" for k, v in first_decisions(images, level).items()
                )
                print(
                    f"{name}, {case} ({1 - new / old:.0%} less error),",
                    f"accepting from {level}: {shares}",
                    flush=True,
                )


if __name__ == "__main__":
    for part in sys.argv[2:] or ["learning", "verdict"]:
        {"learning": learning, "verdict": verdict}[part](Path(sys.argv[1]))
