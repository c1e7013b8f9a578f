"""`lesionlab import`."""

from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.progress import progress_bar


def import_masks(
    folder: Annotated[Path, typer.Argument(help="The images.")],
    source: Annotated[
        Path,
        typer.Argument(
            help="Masks or outlines, as a file, folder or zip; or another copy of the folder."
        ),
    ],
    accepted: Annotated[
        bool, typer.Option("--accepted", help="Count the masks as reviewed.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also where an image has been worked on.")
    ] = False,
    unannotated_as_empty: Annotated[
        bool,
        typer.Option(
            "--unannotated-as-empty", help="Images that are listed with no outline have no lesion."
        ),
    ] = False,
    background: Annotated[
        str | None,
        typer.Option(
            "--background", help="black or white, where mask pictures leave that in doubt."
        ),
    ] = None,
    reader: Annotated[
        str | None,
        typer.Option(
            "--reader", metavar="NAME", help="The masks are this reader's finished readings."
        ),
    ] = None,
) -> None:
    """Bring existing masks, or the work done in another copy, into a folder's study."""
    from lesionlab.core.exchange import importing
    from lesionlab.core.review.review import Review

    options = importing.ImportOptions(
        source, accepted, replace, unannotated_as_empty, background, reader
    )
    with progress_bar("Importing") as advance:
        result = Review(folder).transfers.import_from(options, advance)
    print(*result.lines, sep="\n")
    raise typer.Exit(1 if set(result.problems.values()) - {importing.KEPT} else 0)
