"""Scores a model, or a folder of ready-made predictions, against a data set."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from lesionlab.core.arrays import Mask
from lesionlab.core.editing.clicking import deepest_error
from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.inference.predictor import Analysis, Predictor
from lesionlab.core.io.datasets import Example
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.masks import check_fits, read_probabilities
from lesionlab.core.io.pairing import pair
from lesionlab.core.metrics import Scores, dice, score
from lesionlab.core.parallel import map_in_order


@dataclass(frozen=True)
class Scored:
    image: str
    scores: Scores
    confidence: float | None = None
    dice_by_clicks: Sequence[float] = ()

    def as_row(self) -> dict[str, object]:
        clicked = {f"dice_{count}_clicks": value for count, value in enumerate(self.dice_by_clicks)}
        return {
            "image": self.image,
            **asdict(self.scores),
            "confidence": self.confidence,
            **clicked,
        }


def score_model(predictor: Predictor, examples: Sequence[Example], clicks: int) -> Iterator[Scored]:
    def scored(example: Example) -> Scored:
        picture, truth = example.load(predictor.min_side)
        analysis = predictor.analyse(picture, for_clicks=clicks > 0)
        prediction = analysis.prediction
        by_clicks = _simulate_clicks(predictor, analysis, truth, clicks) if clicks else []
        scores = score(prediction.probabilities(), truth)
        return Scored(example.name, scores, prediction.confidence, by_clicks)

    return map_in_order(scored, examples)


def score_files(folder: Path, examples: Sequence[Example]) -> Iterator[Scored]:
    found = scan(folder)
    files = pair([example.name for example in examples], found.masks or found.images).mask_of
    if missing := [example.name for example in examples if example.name not in files]:
        raise LesionLabError(
            f"{folder} has no prediction for {len(missing)} of the images, such as {missing[0]}."
        )

    def scored(example: Example) -> Scored:
        with concerning(files[example.name]):
            truth, levels = example.read_mask(), read_probabilities(folder / files[example.name])
            check_fits(levels, truth.shape[1], truth.shape[0])
        return Scored(example.name, score(levels, truth))

    return map_in_order(scored, examples)


def summarise(scored: Sequence[Scored]) -> dict[str, object]:
    """Means over images."""
    rows = [asdict(each.scores) for each in scored]
    summary: dict[str, object] = {"images": len(scored)}
    summary |= {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    if scored[0].dice_by_clicks:
        summary["dice_by_clicks"] = np.mean([each.dice_by_clicks for each in scored], 0).tolist()
    return summary


def _simulate_clicks(
    predictor: Predictor, analysis: Analysis, truth: Mask, count: int
) -> list[float]:
    mask, clicks = analysis.prediction.mask(), []
    dices = [dice(mask, truth)]
    for _ in range(count):
        if click := deepest_error(mask, truth):
            clicks.append(click)
            patch = predictor.click(analysis, mask, clicks)
            mask[patch.box.slices] = patch.values
        dices.append(dice(mask, truth))
    return dices
