"""`lesionlab train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.options import DeviceOption
from lesionlab.app.cli.progress import say, training_bar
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
    from lesionlab.core.models.library import find_model
    from lesionlab.core.system.locations import resource
    from lesionlab.core.training import run
    from lesionlab.core.training.fallback import on_working_device
    from lesionlab.core.training.ranks import joined_ranks
    from lesionlab.core.training.recipe import find_recipe, read_recipe
    from lesionlab.core.training.sources import read_pool

    file = find_recipe(recipe)
    settings = read_recipe(file)
    if not settings.data:
        raise LesionLabError(f"The recipe {recipe} has no [[data]] to train on.")
    root = data or (Path.cwd() if file.is_relative_to(resource("recipes")) else file.parent)
    pools = [read_pool(source, root) for source in settings.data]
    parent = find_model(settings.start.model) if settings.start.model else None
    if parent:
        settings = settings.going_on_from(parent.manifest.network)
    teachers = [find_model(name) for name in settings.teachers]
    averaged_with = [find_model(name) for name in settings.start.averaged_with]
    output = output or Path(settings.name)
    with joined_ranks(choose_device(device)) as (ranks, own_device):
        job = run.Run(settings, pools, parent, own_device, ranks, teachers, averaged_with)
        if ranks.rank:
            run.assist(job, output)
            return
        with training_bar() as report:
            if ranks.count > 1:  # no rank can change its device or precision alone
                model = run.train(job, output, report)
            else:
                model = on_working_device(
                    device,
                    parent or find_model(None),
                    lambda working: run.train(replace(job, device=working), output, report),
                    say,
                )
    print(f"The model is in {model.folder}.")
