"""`lesionlab finetune`. The window's Fine-tune button runs this same command."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.options import DeviceOption, ModelOption
from lesionlab.app.cli.progress import say, training_bar
from lesionlab.app.cli.verdict import FoldersArgument, ForWindowOption, ReportOption, print_result
from lesionlab.core.system.subprocesses import end_when_input_closes, lower_priority


def finetune(
    folders: FoldersArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="The new model's folder.")],
    model: ModelOption = None,
    device: DeviceOption = "auto",
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Train more of the model, for much longer.")
    ] = False,
    report: ReportOption = None,
    for_window: ForWindowOption = False,
) -> None:
    """Train on reviewed masks, and say whether the new model is better."""
    if for_window:
        lower_priority()
        end_when_input_closes()
    from lesionlab.core.finetuning import finetune as core
    from lesionlab.core.models.library import find_model

    request = core.Request(folders, find_model(model), output, device, thorough, report)
    with nullcontext(_send) if for_window else training_bar() as progress:
        result = core.finetune(request, progress, _send if for_window else say)
    if not for_window:
        print_result(result)
        print(f"The model is in {output}.")


def _send(message: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
    sys.stdout.buffer.flush()
