"""The words of review: how far an image has come, who drew its outline, and if it is set aside."""

from enum import StrEnum
from typing import NamedTuple

from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.metrics import dice
from lesionlab.core.prediction import Prediction

ALIKE_DICE = 0.99


class Progress(StrEnum):
    UNTOUCHED = "untouched"
    EDITED = "edited"
    ACCEPTED = "accepted"
    NO_LESION = "no lesion"


class Origin(StrEnum):
    """Who drew the outline. Giving it a label does not change that."""

    MODEL = "model"
    IMPORTED = "imported"
    PERSON = "person"
    TRACKED = "tracked"  # from other frames of its clip


class State(StrEnum):
    """What users are shown. It is never stored: `Status.state` derives it."""

    UNSEEN = "unseen"
    DRAFT = "draft"
    EDITED = "edited"
    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    NO_LESION = "no lesion"
    FLAGGED = "flagged"
    EXCLUDED = "excluded"
    CONFLICT = "conflict"


REVIEWED = frozenset([State.ACCEPTED, State.CORRECTED, State.NO_LESION])
SET_ASIDE = frozenset([State.FLAGGED, State.EXCLUDED])


class Status(NamedTuple):
    progress: Progress = Progress.UNTOUCHED
    origin: Origin | None = None  # None while there is no mask
    aside: State | None = None  # flagged or excluded

    @property
    def state(self) -> State:
        if self.aside:
            return self.aside
        if self.progress == Progress.UNTOUCHED:
            return State.DRAFT if self.origin else State.UNSEEN
        if self.progress == Progress.ACCEPTED:
            return State.CORRECTED if self.origin == Origin.PERSON else State.ACCEPTED
        return State.EDITED if self.progress == Progress.EDITED else State.NO_LESION

    @property
    def is_open_to_drafts(self) -> bool:
        """Whether a model may replace the mask without taking anything from a person."""
        return self.progress == Progress.UNTOUCHED and self.origin in (None, Origin.MODEL)


class Draft(NamedTuple):
    prediction: Prediction
    model_id: str
    model_name: str
    learned_from: int = 0  # how many decisions it follows; 0 for the plain model's

    def is_like(self, other: "Draft") -> bool:
        """Whether nobody would notice if one took the other's place."""
        mine, theirs = self.prediction, other.prediction
        kinds = [(each.model_id, bool(each.learned_from)) for each in (self, other)]
        if kinds[0] != kinds[1] or (mine.view, mine.is_unlikely) != (
            theirs.view,
            theirs.is_unlikely,
        ):
            return False
        return mine.outline.shape == theirs.outline.shape and (
            dice(mine.outline > 0, theirs.outline > 0) > ALIKE_DICE
        )

    def mask(self) -> Mask:
        return self.prediction.mask_without_specks()
