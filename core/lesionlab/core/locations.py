"""Where LesionLab keeps a user's own files."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """Holds fine-tuned models, settings, the log, and the studies of read-only folders."""
    chosen = os.environ.get("LESIONLAB_HOME")
    return Path(chosen) if chosen else platformdirs.user_data_path("LesionLab", appauthor=False)


def demo_folder() -> Path:
    return home() / "Synthetic demo"


def cache() -> Path:
    """Holds only what can be made again: the fast forms of models."""
    chosen = os.environ.get("LESIONLAB_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("LesionLab", appauthor=False)
