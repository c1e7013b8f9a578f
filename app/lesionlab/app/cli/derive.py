"""`lesionlab derive`, which the program runs for itself, and the build for the bundled models."""

from pathlib import Path


def derive(model: Path, folder: Path) -> None:
    """Write a model's fast form for the CPU."""
    from lesionlab.core.inference import deriving
    from lesionlab.core.models.library import Model

    deriving.derive(Model.at(model), folder)
