"""`lesionlab erase`."""

from pathlib import Path
from typing import Annotated

import typer


def erase(
    folder: Annotated[Path, typer.Argument(help="A folder that has been reviewed.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Images, videos or subfolders in it, even if they have been deleted."),
    ] = None,
    patient: Annotated[
        list[str] | None, typer.Option("--patient", help="Every image of this patient.")
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Every image whose file has gone.")
    ] = False,
) -> None:
    """Remove all that a study and its backups hold on some images. It cannot be undone."""
    from lesionlab.core.review.review import Review

    print(*Review(folder).transfers.erase(names or (), patient or (), missing=missing), sep="\n")
