"""Which model drafts a study's images."""

from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.models.library import RETIRED_MODELS, Model, current_id, find_model
from lesionlab.core.study import places
from lesionlab.core.study.records import ImageRecord
from lesionlab.core.study.study import Study

MODEL, EARLIER_MODEL = "model", "earlier_model"
LEARNING, TOLD = "learning", "told"


class ModelChoice(NamedTuple):
    model: Model
    earlier_id: str | None
    is_absent: bool  # the study's own model is not on this computer


def chosen_model(study: Study) -> ModelChoice:
    earlier = current_id(study.settings.get(EARLIER_MODEL))
    try:
        return ModelChoice(find_model(current_id(study.settings.get(MODEL))), earlier, False)
    except LesionLabError:
        return ModelChoice(find_model(None), earlier, True)


def take_upgrade(study: Study, records: list[ImageRecord]) -> str | None:
    """The name of the study's bundled model, the first time that this user meets its successor."""
    chosen = study.settings.get(MODEL)
    used = {chosen} if chosen else {record.draft_model_id for record in records}
    told = places.recall(study.folder, TOLD).split()
    retired = [key for key in RETIRED_MODELS if key in used and current_id(key) != key]
    if untold := [key for key in retired if key not in told]:
        places.remember(study.folder, TOLD, " ".join([*told, *untold]))
        return RETIRED_MODELS[untold[0]]
    return None
