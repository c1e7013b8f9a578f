"""`lesionlab agreement`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.progress import progress_bar


def agreement(
    folder: Annotated[Path, typer.Argument(help="A folder that several readers have read.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one object.")] = False,
) -> None:
    """Say how well the readers agree, overall and pair by pair."""
    from lesionlab.core.review.review import Review

    review = Review(folder, unblinded=True)
    for warning in review.sync():
        print(warning, file=sys.stderr)
    with progress_bar("Comparing") as advance:
        result = review.adjudication.read_agreement(advance)
    if as_json:
        print(json.dumps(result.as_json()))
    else:
        for heading, section in result.sections():
            print(heading)
            for title, statistic, value, cases in section.rows():
                print(f"  {title:38}{statistic:15}{value:32}n = {cases}")
    for name, cause in result.failures.items():
        print(f"Left out {name}: {cause}", file=sys.stderr)
    raise typer.Exit(1 if result.failures else 0)
