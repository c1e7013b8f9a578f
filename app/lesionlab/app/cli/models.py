"""`lesionlab models`."""

from pathlib import Path
from typing import Annotated

import typer

from lesionlab.core.errors import LesionLabError


def models(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME_OR_PATH]", help="Show this model's card.")
    ] = None,
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the model for other programs.")
    ] = None,
) -> None:
    """List the models on this computer, show one's card, or write one as ONNX."""
    from lesionlab.core.finetuning.cards import card_of
    from lesionlab.core.models.library import find_model, list_models

    if onnx:
        if not name:
            raise LesionLabError("Name the model too: lesionlab models NAME --onnx FILE")
        from lesionlab.core.inference.onnx_export import export_onnx

        export_onnx(find_model(name), onnx)
        print(f"The model is in {onnx}.")
        return
    if name:
        print(
            *(f"{heading}: {text}" for heading, text in card_of(find_model(name)).items()), sep="\n"
        )
        return
    for model in list_models():
        place = "bundled" if model.is_bundled else model.folder
        print(f"{model.manifest.name:<24}{model.manifest.created[:10]}  {place}")
