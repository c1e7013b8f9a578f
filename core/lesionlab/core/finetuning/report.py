"""The illustrated verdict. It shows images and file names, so it never goes in a model's folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.finetuning.fair_test import Judged
from lesionlab.core.finetuning.verdict import Verdict
from lesionlab.core.io import html
from lesionlab.core.io.datasets import Example, refuse_inside_dataset
from lesionlab.core.models.library import Model
from lesionlab.core.prediction import Prediction
from lesionlab.core.study.study import Study

SHOWN_EACH_WAY = 3
PICTURE_SIDE = 240


class Case(NamedTuple):
    example: Example
    old: Prediction
    new: Prediction
    judged: Judged


def check_report_path(report: Path | None, model_folder: Path) -> None:
    if report:
        refuse_inside_dataset(report)
        if report.resolve().is_relative_to(model_folder.resolve()):
            raise LesionLabError("The report shows images, so it cannot go in the model's folder.")
        if report.suffix.lower() not in (".html", ".htm"):
            raise LesionLabError("The report's name must end in .html.")


def report_path(study: Study, model: Model) -> Path:
    return study.report_path(model.manifest.id)


def write_report(path: Path, verdict: Verdict, cases: Sequence[Case]) -> None:
    parts = [html.element("h3", verdict.sentence)]
    parts += [html.element("p", line) for line in verdict.lines[1:]]
    compared = {
        "All that neither trained on": verdict.held_out,
        "Corrected or drawn": verdict.corrected,
        "Accepted unchanged": verdict.accepted,
    }
    rows = [
        (name, each.images, f"{each.old_dice:.3f}", f"{each.new_dice:.3f}")
        for name, each in compared.items()
        if each
    ]
    if rows:
        parts.append(html.table([("", "Images", "Old Dice", "New Dice"), *rows]))
    facts = f"Trained on {verdict.training_images} images. Dice is 1 for a perfect match."
    if verdict.accepted:
        facts += (
            " A draft that was accepted gives its own model a Dice of 1, so the verdict counts "
            "only the differences that someone would have corrected."
        )
    if interval := verdict.difference_interval:
        facts += f" The 90% interval of the gain is {interval[0]:+.3f} to {interval[1]:+.3f}."
    parts.append(html.element("p", facts))
    ranked = sorted(cases, key=lambda case: -case.judged.gain)
    for title, shown in (
        ("Where the new model does better", [case for case in ranked if case.judged.gain > 0]),
        ("Where it does worse", [case for case in reversed(ranked) if case.judged.gain < 0]),
    ):
        if shown:
            parts.append(html.element("h3", title))
            parts.append(html.markup_table(map(_side_by_side, shown[:SHOWN_EACH_WAY])))
    html.write_page(path, "Did fine-tuning help?", parts)


def _side_by_side(case: Case) -> list[str]:
    picture, truth = case.example.load(PICTURE_SIDE)
    masks = {
        f"Your mask: {case.example.name}": truth,
        f"Old model: {case.judged.old_dice:.2f}": case.old.mask(),
        f"New model: {case.judged.new_dice:.2f}": case.new.mask(),
    }
    return html.mask_figures(picture.pixels, masks, PICTURE_SIDE)
