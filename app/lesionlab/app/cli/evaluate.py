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
    per_image: Annotated[
        Path | None, typer.Option(help="Write each image's scores to this new CSV file.")
    ] = None,
    worst: Annotated[
        Path | None, typer.Option(help="Show the worst cases in this new HTML file.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model against a data set's masks."""
    from lesionlab.core.evaluation import score_files, score_model, summarise, write_contact_sheet
    from lesionlab.core.inference.predictor import Predictor
    from lesionlab.core.io.datasets import read_dataset, refuse_inside_dataset
    from lesionlab.core.io.tables import write_table
    from lesionlab.core.models.library import find_model

    if predictions and (model or clicks):
        raise LesionLabError("--predictions cannot be combined with --model or --clicks.")
    if worst and (worst == per_image or worst.suffix.lower() not in (".html", ".htm")):
        raise LesionLabError("--worst needs a file of its own, whose name ends in .html.")
    for file in filter(None, (per_image, worst)):
        refuse_inside_dataset(file)
        if file.exists():
            raise LesionLabError(f"{file} exists already. Choose another name.")
    data = read_dataset(dataset)
    say_left_out(data.left_out)
    if predictions:
        scoring = score_files(predictions, data.examples)
    else:
        predictor = Predictor.start(find_model(model), device, for_batch=True)
        scoring = score_model(predictor, data.examples, clicks)
    scored = []
    with progress_bar("Scoring") as advance:
        for each in scoring:
            scored.append(each)
            advance(len(scored), len(data.examples))
    if per_image:
        rows = [each.as_row() for each in scored]
        write_table(per_image, list(rows[0]), rows, "utf-8")
    if worst:
        write_contact_sheet(worst, scored)
    summary = summarise(scored)
    print(
        json.dumps(summary)
        if as_json
        else "\n".join(f"{k:<22}{_shown(v)}" for k, v in summary.items())
    )


def _shown(value: object) -> str:
    if isinstance(value, list):
        return "  ".join(map(_shown, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)
