"""Scores a model, or a folder of ready-made predictions, against a data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lesionlab.core.editing.clicking import deepest_error
from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.inference.predictor import Analysis, Predictor
from lesionlab.core.io import html
from lesionlab.core.io.datasets import Example
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.masks import check_fits, read_probabilities
from lesionlab.core.io.pairing import pair
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.metrics import Scores, dice, score
from lesionlab.core.study.views import with_drawn_views
from lesionlab.core.system.parallel import map_in_order

WORST_SHOWN = 20
SHEET_SIDE = 320


@dataclass(frozen=True)
class Scored:
    example: Example
    scores: Scores
    mask: Callable[[], Mask]  # makes it again, since keeping every one would take too much memory
    confidence: float | None = None
    dice_by_clicks: Sequence[float] = ()

    def as_row(self) -> dict[str, object]:
        clicked = {f"dice_{count}_clicks": value for count, value in enumerate(self.dice_by_clicks)}
        return {
            "image": self.example.name,
            **asdict(self.scores),
            "confidence": self.confidence,
            **clicked,
        }


def score_model(predictor: Predictor, examples: Sequence[Example], clicks: int) -> Iterator[Scored]:
    def mask(example: Example) -> Mask:
        return predictor.predict(example.load(predictor.min_side)[0]).mask()

    def scored(example: Example) -> Scored:
        picture, truth = example.load(predictor.min_side)
        analysis = predictor.analyse(picture, for_clicks=clicks > 0)
        prediction = analysis.prediction
        by_clicks = _simulate_clicks(predictor, analysis, truth, clicks) if clicks else []
        scores = score(prediction.probabilities(), truth)
        return Scored(example, scores, partial(mask, example), prediction.confidence, by_clicks)

    return map_in_order(scored, with_drawn_views(examples))


def score_files(folder: Path, examples: Sequence[Example]) -> Iterator[Scored]:
    found = scan(folder)
    files = pair([example.name for example in examples], found.masks or found.images).mask_of
    if missing := [example.name for example in examples if example.name not in files]:
        raise LesionLabError(
            f"{folder} has no prediction for {len(missing)} of the images, such as {missing[0]}."
        )

    def mask(example: Example) -> Mask:
        return (read_probabilities(folder / files[example.name]) >= 128).view(np.uint8)

    def scored(example: Example) -> Scored:
        with concerning(files[example.name]):
            truth, levels = example.read_mask(), read_probabilities(folder / files[example.name])
            check_fits(levels, truth.shape[1], truth.shape[0])
        return Scored(example, score(levels, truth), partial(mask, example))

    return map_in_order(scored, examples)


def summarise(scored: Sequence[Scored]) -> dict[str, object]:
    """Means over images."""
    rows = [asdict(each.scores) for each in scored]
    summary: dict[str, object] = {"images": len(scored)}
    summary |= {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    if scored[0].dice_by_clicks:
        summary["dice_by_clicks"] = np.mean([each.dice_by_clicks for each in scored], 0).tolist()
    return summary


def write_contact_sheet(path: Path, scored: Sequence[Scored]) -> None:
    """The images with the lowest Dice, each with its true and its predicted mask."""
    parts = []
    for each in sorted(scored, key=lambda each: each.scores.dice)[:WORST_SHOWN]:
        picture, truth = each.example.load(SHEET_SIDE)
        masks = {each.example.name: truth, f"Predicted: Dice {each.scores.dice:.2f}": each.mask()}
        parts.append(html.markup_table([html.mask_figures(picture.pixels, masks, SHEET_SIDE)]))
    html.write_page(path, "The worst cases", parts)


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
