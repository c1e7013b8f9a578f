"""`lesionlab protocol`."""

from pathlib import Path
from typing import Annotated

import typer


def protocol(
    folder: Annotated[Path, typer.Argument(help="The images.")],
    readers: Annotated[
        int | None,
        typer.Option("--readers", metavar="N", help="Independent readings of each image."),
    ] = None,
    share: Annotated[
        float | None,
        typer.Option(metavar="FRACTION", help="Only this random share needs them; the rest, one."),
    ] = None,
    drafts: Annotated[
        bool | None, typer.Option("--drafts/--no-drafts", help="Whether the model helps readers.")
    ] = None,
    instructions: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Shown to each reader, and in the report.")
    ] = None,
) -> None:
    """Set how a study is read, or show that. What is not given stays as it is."""
    from msgspec.structs import replace

    from lesionlab.core.review.review import Review

    review = Review(folder)
    warnings, setup = review.sync(), review.setup
    given = {"readers": readers, "share": share, "drafts": drafts, "instructions": instructions}
    changes = {key: value for key, value in given.items() if value is not None}
    if readers == 1:
        changes.setdefault("share", 1.0)
    if changes:
        lines = setup.save_protocol(replace(setup.protocol, **changes))
    else:
        lines = setup.describe_protocol()
    if setup.protocol.instructions:
        lines.append(f"Instructions: {setup.protocol.instructions}")
    print(*lines, *warnings, sep="\n")
