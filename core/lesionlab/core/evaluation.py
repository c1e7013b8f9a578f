"""Scores a model, or a folder of ready-made predictions, against a data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.io import html
from lesionlab.core.io.datasets import Example
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.masks import check_fits, read_probabilities
from lesionlab.core.io.pairing import pair
from lesionlab.core.learning.learner import Seen
from lesionlab.core.learning.simulation import SimulatedReview
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.metrics import Scores, score
from lesionlab.core.models.library import is_for_another_kind
from lesionlab.core.prediction import Prediction
from lesionlab.core.simulated_user import SimulatedUser, boxes_around
from lesionlab.core.study.views import with_drawn_views
from lesionlab.core.system.parallel import map_in_order

WORST_SHOWN = 20
SHEET_SIDE = 320
NOTICEABLE = 0.01  # a fall in Dice


@dataclass(frozen=True)
class Prompting:
    """What a simulated user does after the draft."""

    prompter: Prompter
    clicks: int
    boxes: bool


@dataclass(frozen=True)
class Scored:
    example: Example
    scores: Scores
    mask: Callable[[], Mask]  # makes it again, since keeping every one would take too much memory
    confidence: float | None = None
    dice_by_clicks: Sequence[float] = ()
    other_dice: dict[str, float | None] = field(default_factory=dict)  # by column

    def as_row(self) -> dict[str, object]:
        clicked = {f"dice_{count}_clicks": value for count, value in enumerate(self.dice_by_clicks)}
        return {
            "image": self.example.name,
            **asdict(self.scores),
            "confidence": self.confidence,
            **clicked,
            **self.other_dice,
        }


def score_model(
    predictor: Predictor, examples: Sequence[Example], prompting: Prompting | None = None
) -> Iterator[Scored]:
    is_guide = is_for_another_kind(predictor.model)

    def scored(example: Example) -> Scored:
        picture, truth = example.load(predictor.min_side)
        prediction = predictor.predict(picture)
        plain = _scored(predictor, example, prediction, truth)
        if prompting is None:
            return plain
        scene = Scene.of(example.load()[0], predictor.model.manifest.preprocessing)
        user = SimulatedUser(prompting.prompter, scene, truth, prediction if is_guide else None)
        boxes = boxes_around(truth, example.name) if prompting.boxes else {}
        return replace(
            plain,
            dice_by_clicks=user.dice_by_clicks(prediction.mask(), prompting.clicks)
            if prompting.clicks
            else (),
            other_dice={
                f"dice_{kind}": user.dice_of_boxes(each) if each else None
                for kind, each in boxes.items()
            },
        )

    return map_in_order(scored, with_drawn_views(examples))


def score_learning(predictor: Predictor, examples: Sequence[Example]) -> Iterator[Scored]:
    """In the examples' order. Each draft is scored before its true mask becomes known."""
    review = SimulatedReview()

    def seen(example: Example) -> tuple[Example, Seen, Mask]:
        picture, truth = example.load(predictor.min_side)
        return example, Seen.of(predictor.analyse(picture)), truth

    for example, each, truth in map_in_order(seen, with_drawn_views(examples)):
        plain = _scored(predictor, example, each.prediction, truth)
        yield replace(plain, other_dice={"dice_learning": review.review(each, truth)})


def _scored(predictor: Predictor, example: Example, prediction: Prediction, truth: Mask) -> Scored:
    def mask() -> Mask:
        return predictor.predict(example.load(predictor.min_side)[0]).mask()

    return Scored(example, score(prediction.probabilities(), truth), mask, prediction.confidence)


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
        dices = np.array([each.dice_by_clicks for each in scored])
        summary["dice_by_clicks"] = dices.mean(0).tolist()
        changes = np.diff(dices)[dices[:, :-1] < 1]
        summary["worse_after_click"] = float((changes < -NOTICEABLE).sum() / max(1, len(changes)))
    for name in scored[0].other_dice:
        values = [value for each in scored if (value := each.other_dice[name]) is not None]
        summary[name] = float(np.mean(values)) if values else None
    return summary


def write_contact_sheet(path: Path, scored: Sequence[Scored]) -> None:
    """The images with the lowest Dice, each with its true and its predicted mask."""
    parts = []
    for each in sorted(scored, key=lambda each: each.scores.dice)[:WORST_SHOWN]:
        picture, truth = each.example.load(SHEET_SIDE)
        masks = {each.example.name: truth, f"Predicted: Dice {each.scores.dice:.2f}": each.mask()}
        parts.append(html.markup_table([html.mask_figures(picture.pixels, masks, SHEET_SIDE)]))
    html.write_page(path, "The worst cases", parts)
