"""`lesionlab restore`."""

from pathlib import Path
from typing import Annotated

import typer

from lesionlab.core.errors import LesionLabError
from lesionlab.core.plurals import counted


def restore(
    folder: Annotated[Path, typer.Argument(help="The images.")],
    backup: Annotated[str | None, typer.Argument(help="A name from the list.")] = None,
) -> None:
    """List a study's backups, or go back to one."""
    from lesionlab.core.review.reader import reader_name
    from lesionlab.core.study import backups, upkeep

    known = {each.name: each for each in backups.list_backups(folder)}
    if not known:
        raise LesionLabError(f"{folder} has no backups.")
    if backup is None:
        print(*(f"{name}  {each.description}" for name, each in known.items()), sep="\n")
    elif backup in known:
        count = upkeep.restore(folder, known[backup], reader_name())
        changed = counted(count, "image")
        print(f"Restored the backup of {known[backup].description}. {changed} changed.")
    else:
        raise LesionLabError(f"There is no backup {backup}. Leave the name out for a list.")
