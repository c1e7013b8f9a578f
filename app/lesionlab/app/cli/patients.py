"""`lesionlab patients`."""

from pathlib import Path
from typing import Annotated

import typer


def patients(
    folder: Annotated[Path, typer.Argument(help="The images.")],
    table: Annotated[Path, typer.Argument(help="A CSV file with the columns image and patient.")],
) -> None:
    """Say which patient each image is from, so that fine-tuning is judged on other patients."""
    from lesionlab.core.review.review import Review

    print(*Review(folder).transfers.import_patients(table), sep="\n")
