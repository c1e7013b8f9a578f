"""`lesionlab evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.options import DeviceOption, ModelOption
from lesionlab.app.cli.progress import progress_bar, say_left_out
from lesionlab.core.errors import LesionLabError


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A folder with images/ and masks/.")],
    model: ModelOption = None,
    device: DeviceOption = "auto",
    predictions: Annotated[
        Path | None, typer.Option(help="Score these masks or probability maps instead.")
    ] = None,
    clicks: Annotated[
        int, typer.Option(min=0, max=50, help="Simulate this many smart clicks.")
    ] = 0,
    boxes: Annotated[
        bool, typer.Option("--boxes", help="Score a box around each lesion, exact and imprecise.")
    ] = False,
    learning: Annotated[
        bool, typer.Option("--learning", help="Simulate a review, with drafts that learn from it.")
    ] = False,
    per_image: Annotated[
        Path | None, typer.Option(help="Write each image's scores to this new CSV file.")
    ] = None,
    worst: Annotated[
        Path | None, typer.Option(help="Show the worst cases in this new HTML file.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model against a data set's masks."""
    from lesionlab.core import evaluation
    from lesionlab.core.inference.predictor import Predictor
    from lesionlab.core.inference.prompter import Prompter
    from lesionlab.core.io.datasets import read_dataset, refuse_inside_dataset
    from lesionlab.core.io.tables import write_table
    from lesionlab.core.models.library import find_model

    if predictions and (model or clicks or boxes or learning):
        raise LesionLabError(
            "--predictions scores files, so it takes no option that needs a model."
        )
    if learning and (clicks or boxes):
        raise LesionLabError("--learning cannot be combined with --clicks or --boxes.")
    if worst and (worst == per_image or worst.suffix.lower() not in (".html", ".htm")):
        raise LesionLabError("--worst needs a file of its own, whose name ends in .html.")
    for file in filter(None, (per_image, worst)):
        refuse_inside_dataset(file)
        if file.exists():
            raise LesionLabError(f"{file} exists already. Choose another name.")
    data = read_dataset(dataset)
    say_left_out(data.left_out)
    if predictions:
        scoring = evaluation.score_files(predictions, data.examples)
    else:
        predictor = Predictor.start(find_model(model), device, for_batch=True)
        prompting = None
        if clicks or boxes:
            prompting = evaluation.Prompting(Prompter.start(for_batch=True), clicks, boxes)
        if learning:
            scoring = evaluation.score_learning(predictor, data.examples)
        else:
            scoring = evaluation.score_model(predictor, data.examples, prompting)
    scored = []
    with progress_bar("Scoring") as advance:
        for each in scoring:
            scored.append(each)
            advance(len(scored), len(data.examples))
    if per_image:
        rows = [each.as_row() for each in scored]
        write_table(per_image, list(rows[0]), rows, "utf-8")
    if worst:
        evaluation.write_contact_sheet(worst, scored)
    summary = evaluation.summarise(scored)
    print(
        json.dumps(summary)
        if as_json
        else "\n".join(f"{k:<22}{_shown(v)}" for k, v in summary.items())
    )


def _shown(value: object) -> str:
    if isinstance(value, list):
        return "  ".join(map(_shown, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)
