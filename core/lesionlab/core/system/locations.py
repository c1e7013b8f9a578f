"""Where LesionLab keeps a user's own files."""

import os
from pathlib import Path

import platformdirs

from lesionlab import resources


def home() -> Path:
    """Holds fine-tuned models, settings, the log, and the studies of read-only folders."""
    chosen = os.environ.get("LESIONLAB_HOME")
    return Path(chosen) if chosen else platformdirs.user_data_path("LesionLab", appauthor=False)


def resource(name: str) -> Path:
    """A file or folder that comes with the program."""
    return Path(resources.__file__).with_name(name)


def demo_folder() -> Path:
    return home() / "Synthetic demo"


def cache() -> Path:
    """Holds only what can be made again: the fast forms of models."""
    chosen = os.environ.get("LESIONLAB_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("LesionLab", appauthor=False)
