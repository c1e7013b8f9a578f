"""LesionLab for scripts: segment images, and review a study. See `docs/api.md`."""

from lesionlab.api.models import Model, Segmentation, load_model
from lesionlab.api.studies import Draft, Study, Version, open_study
from lesionlab.api.tracking import Tracked
from lesionlab.core.errors import LesionLabError as Error
from lesionlab.core.states import State
from lesionlab.core.study.errors import Conflict

__all__ = [
    "Conflict",
    "Draft",
    "Error",
    "Model",
    "Segmentation",
    "State",
    "Study",
    "Tracked",
    "Version",
    "load_model",
    "open_study",
]
