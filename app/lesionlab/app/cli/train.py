"""`lesionlab train`."""

from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.options import DeviceOption
from lesionlab.app.cli.progress import training_bar
from lesionlab.core.errors import LesionLabError


def train(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or the name of a bundled recipe.")],
    data: Annotated[
        Path | None, typer.Option(help="Where the recipe's data paths start. Default: its folder.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Default: the recipe's name.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train a model from a recipe. After an interruption, the same command resumes."""
    from lesionlab.core.inference.devices import choose_device
    from lesionlab.core.models.library import find_model, resource_folder
    from lesionlab.core.training import run
    from lesionlab.core.training.recipe import read_recipe
    from lesionlab.core.training.sources import read_pool

    bundled = resource_folder("recipes") / f"{recipe}.toml"
    is_bundled = not Path(recipe).is_file() and bundled.is_file()
    settings = read_recipe(bundled if is_bundled else Path(recipe))
    if not settings.data:
        raise LesionLabError(f"The recipe {recipe} has no [[data]] to train on.")
    root = data or (Path.cwd() if is_bundled else Path(recipe).parent)
    pools = [read_pool(source, root) for source in settings.data]
    parent = find_model(settings.start.model) if settings.start.model else None
    with training_bar() as report:
        job = run.Run(settings, pools, parent, choose_device(device))
        model = run.train(job, output or Path(settings.name), report)
    print(f"The model is in {model.folder}.")
