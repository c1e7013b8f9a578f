"""`lesionlab models`."""

from typing import Annotated

import typer


def models(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME_OR_PATH]", help="Show this model's card.")
    ] = None,
) -> None:
    """List the models on this computer, or show one's card."""
    from lesionlab.core.finetuning.cards import card_of
    from lesionlab.core.models.library import find_model, list_models

    if name:
        print(
            *(f"{heading}: {text}" for heading, text in card_of(find_model(name)).items()), sep="\n"
        )
        return
    for model in list_models():
        place = "bundled" if model.is_bundled else model.folder
        print(f"{model.manifest.name:<24}{model.manifest.created[:10]}  {place}")
