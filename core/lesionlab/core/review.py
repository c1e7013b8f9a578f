"""The words of review: what state an image is in, and where its mask came from."""

import getpass
from enum import StrEnum
from typing import NamedTuple

from lesionlab.core.prediction import Prediction


class State(StrEnum):
    UNSEEN = "unseen"
    DRAFT = "draft"
    EDITED = "edited"
    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    NO_LESION = "no lesion"
    FLAGGED = "flagged"
    EXCLUDED = "excluded"


class Origin(StrEnum):
    MODEL = "model"
    IMPORTED = "imported"
    PERSON = "person"


REVIEWED = frozenset([State.ACCEPTED, State.CORRECTED, State.NO_LESION])
SET_ASIDE = frozenset([State.FLAGGED, State.EXCLUDED])


class Status(NamedTuple):
    state: State
    origin: Origin | None  # None while there is no mask

    @property
    def is_open_to_drafts(self) -> bool:
        """Whether a model may replace the mask without taking anything from a person."""
        return self.origin is None or self == (State.DRAFT, Origin.MODEL)


def default_reviewer() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


class Draft(NamedTuple):
    prediction: Prediction
    model_id: str
    model_name: str
