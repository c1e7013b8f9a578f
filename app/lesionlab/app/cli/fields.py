"""`lesionlab fields`."""

from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.progress import progress_bar


def fields(
    folder: Annotated[Path, typer.Argument(help="The images.")],
    table: Annotated[
        Path | None,
        typer.Argument(help="A CSV file with the column image, and one for each field."),
    ] = None,
    add: Annotated[
        str | None, typer.Option(metavar="SET", help="A ready set: colonoscopy or dermoscopy.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also where a field has another value.")
    ] = False,
    reader: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Fill this reader's readings, not the final answers."),
    ] = None,
) -> None:
    """List a study's clinical fields, add a ready set, or fill them from a table."""
    from lesionlab.core.fields import with_ready_set
    from lesionlab.core.review.review import Review

    review = Review(folder, unblinded=True)
    for warning in review.sync():
        print(warning)
    setup = review.setup
    if add is not None:
        setup.set_fields(with_ready_set(setup.fields, add), setup.fields)
    if table:
        with progress_bar("Filling") as advance:
            filled = review.transfers.fill_fields(table, advance, replace=replace, reader=reader)
        print(*filled.lines, sep="\n")
        raise typer.Exit(1 if filled.problems else 0)
    for each in setup.fields:
        needed = ", required" if each.required else ""
        print(
            f"{each.title}, for each {each.scope}{needed}: {', '.join(each.choices) or each.type}"
        )
    if not setup.fields:
        print("The study has no fields.")
