"""`lesionlab verdict`. The window runs this same command as more images are reviewed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lesionlab.app.cli.progress import say
from lesionlab.core.system.subprocesses import end_when_input_closes, lower_priority

if TYPE_CHECKING:
    from lesionlab.core.finetuning.judging import Result

FoldersArgument = Annotated[
    list[Path],
    typer.Argument(metavar="STUDY_OR_DATASET...", help="Reviewed folders, or data sets."),
]
ReportOption = Annotated[
    Path | None, typer.Option(help="Write the illustrated report to this HTML file.")
]
ForWindowOption = Annotated[bool, typer.Option("--for-window", hidden=True)]


def verdict(
    folders: FoldersArgument,
    model: Annotated[str, typer.Option(help="A fine-tuned model's name or folder.")],
    report: ReportOption = None,
    for_window: ForWindowOption = False,
) -> None:
    """Judge a fine-tuned model again, with the images reviewed since."""
    if for_window:
        lower_priority()
        end_when_input_closes()
    from lesionlab.core.finetuning.judging import judge_again
    from lesionlab.core.finetuning.report import check_report_path
    from lesionlab.core.models.library import find_model

    judged = find_model(model)
    check_report_path(report, judged.folder)
    result = judge_again(judged, folders, report, say)
    if not for_window:
        print_result(result)


def print_result(result: "Result") -> None:
    print(*result.verdict.lines, sep="\n")
    if result.report:
        print(f"The report is in {result.report}.")
