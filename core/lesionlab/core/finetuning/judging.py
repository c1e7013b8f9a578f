"""Compares a fine-tuned model with its parent, on reviewed images that neither has seen."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lesionlab.core.errors import LesionLabError
from lesionlab.core.finetuning import holdout
from lesionlab.core.finetuning.fair_test import Judged
from lesionlab.core.finetuning.material import Examined, Item, examine
from lesionlab.core.finetuning.report import Case, report_path, write_report
from lesionlab.core.finetuning.verdict import (
    Verdict,
    judge,
    read_verdict,
    with_votes,
    write_verdict,
)
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import Model, current_id, find_model
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.models.seen import read_seen
from lesionlab.core.study.study import Study

CHANCE_SIDE = 128


class Result(NamedTuple):
    verdict: Verdict
    report: Path | None


class Training(NamedTuple):
    """What a verdict says of the run."""

    images: int
    is_new_kind: bool


def conclude(
    old: Predictor,
    new: Predictor,
    reviewed: Examined,
    groups: Sequence[Sequence[int]],
    training: Training,
    report: Path | None,
) -> Result:
    """Writes the verdict into the new model's folder. `groups` are indices of reviewed items."""
    items, model = reviewed.items, new.model
    chosen = [
        (group, items[i]) for group, members in enumerate(holdout.bounded(groups)) for i in members
    ]
    cases, known = _compare(old, new, chosen), all(item.patient for item in items)
    verdict = judge([case.judged for case in cases], training.images, known, training.is_new_kind)
    earlier = read_verdict(model.folder)
    verdict = with_votes(
        replace(verdict, reviewed_images=reviewed.offered), earlier.blind if earlier else None
    )
    write_verdict(model.folder, verdict)
    if report is None and Study.exists_for(reviewed.first_folder):
        report = report_path(Study(reviewed.first_folder), model)
    if report:
        write_report(report, verdict, cases)
    return Result(verdict, report)


def judge_again(
    model: Model, folders: Sequence[Path], report: Path | None, say: Callable[[str], None]
) -> Result:
    """With the images that have been reviewed since."""
    earlier = read_verdict(model.folder)
    if earlier is None:
        raise LesionLabError(f"{model.manifest.name} was not made by fine-tuning.")
    parent, reviewed = parent_of(model), examine(folders, say)
    groups = holdout.unseen(
        reviewed.items, reviewed.prints, read_seen(model.folder), reviewed.trained_patients
    )
    if earlier.held_out and sum(map(len, groups)) < min(
        earlier.held_out.images, holdout.MIN_HELD_OUT
    ):
        raise LesionLabError("Too few of these images are new to the model. Its verdict stays.")
    old, new = (Predictor.start(each, "cpu") for each in (parent, model))
    training = Training(earlier.training_images, earlier.new_kind_of_image)
    return conclude(old, new, reviewed, groups, training, report)


def parent_of(model: Model) -> Model:
    try:
        return find_model(current_id(model.manifest.lineage[-1]))
    except (LesionLabError, IndexError):
        raise LesionLabError(
            f"The model that {model.manifest.name} was trained from is not on this computer."
        ) from None


def _compare(old: Predictor, new: Predictor, chosen: Sequence[tuple[int, Item]]) -> list[Case]:
    cases = []
    for index, (group, item) in enumerate(chosen):
        picture, truth = item.example.load(max(old.min_side, new.min_side))
        before, after = old.predict(picture), new.predict(picture)
        mask, stranger = after.mask(), chosen[(index + len(chosen) // 2) % len(chosen)][1].example
        chance = dice(to_square(mask, CHANCE_SIDE), to_square(stranger.read_mask(), CHANCE_SIDE))
        scores = dice(before.mask(), truth), dice(mask, truth), chance
        cases.append(Case(item.example, before, after, Judged(group, *scores, item.changed)))
    return cases
