"""Whether fine-tuning helped. It holds figures only, so it may travel with the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from lesionlab.core.finetuning.holdout import MIN_HELD_OUT
from lesionlab.core.models.manifest import REPORT_FILE

MIN_GROUPS = 5
MIN_USEFUL_DICE = 0.5
RESAMPLES = 4000

Outcome = Literal["better", "worse", "no clear difference", "not learned", "too few"]


class Judged(NamedTuple):
    """One held-out image."""

    group: int
    old_dice: float
    new_dice: float
    chance_dice: float  # the new model's mask against another image's truth
    is_accepted_draft: bool


class Comparison(msgspec.Struct, frozen=True):
    images: int
    old_dice: float
    new_dice: float


class Verdict(msgspec.Struct, frozen=True):
    recommended: bool
    outcome: Outcome
    sentence: str
    notes: list[str]
    training_images: int
    held_out_groups: int
    patients_known: bool
    new_kind_of_image: bool
    held_out: Comparison | None
    corrected: Comparison | None
    accepted: Comparison | None
    difference_interval: tuple[float, float] | None  # 95%, new less old


def judge(
    judged: Sequence[Judged], training_images: int, patients_known: bool, new_kind: bool
) -> Verdict:
    groups = len({each.group for each in judged})
    overall, interval = _compare(judged), None
    outcome: Outcome = "too few"
    if overall and len(judged) >= MIN_HELD_OUT and groups >= MIN_GROUPS:
        interval = _interval(judged, [each.new_dice - each.old_dice for each in judged])
        # On masks that do not match their images, a blob in the middle also "improves".
        over_chance = _interval(judged, [each.new_dice - each.chance_dice for each in judged])
        if interval[1] < 0:
            outcome = "worse"
        elif overall.new_dice < MIN_USEFUL_DICE or over_chance[0] <= 0:
            outcome = "not learned"
        else:
            outcome = "better" if interval[0] > 0 else "no clear difference"
    accepted = _compare([each for each in judged if each.is_accepted_draft])
    notes = {
        "Use the new model only for this kind of image: the old one was not made for it.": new_kind,
        "Patients were not known for every image. If one patient is on both sides of the split, "
        "the new model looks better than it is.": bool(judged) and not patients_known,
        "Drafts accepted unchanged favour the model that drew them.": accepted is not None,
    }
    return Verdict(
        recommended=outcome == "better",
        outcome=outcome,
        sentence=_sentence(outcome, overall),
        notes=[note for note, applies in notes.items() if applies],
        training_images=training_images,
        held_out_groups=groups,
        patients_known=patients_known,
        new_kind_of_image=new_kind,
        held_out=overall,
        corrected=_compare([each for each in judged if not each.is_accepted_draft]),
        accepted=accepted,
        difference_interval=interval,
    )


def read_verdict(model: Path) -> Verdict | None:
    try:
        return msgspec.json.decode((model / REPORT_FILE).read_bytes(), type=Verdict)
    except (OSError, msgspec.DecodeError):
        return None


def _compare(judged: Sequence[Judged]) -> Comparison | None:
    if not judged:
        return None
    old, new = np.mean([(each.old_dice, each.new_dice) for each in judged], axis=0).tolist()
    return Comparison(len(judged), old, new)


def _interval(judged: Sequence[Judged], values: list[float]) -> tuple[float, float]:
    """A bootstrap over whole groups, since one patient's images are not independent."""
    groups = np.unique([each.group for each in judged], return_inverse=True)[1]
    sums, sizes = np.bincount(groups, values), np.bincount(groups)
    draws = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
    low, high = np.percentile(sums[draws].sum(axis=1) / sizes[draws].sum(axis=1), [2.5, 97.5])
    return float(low), float(high)


def _sentence(outcome: Outcome, overall: Comparison | None) -> str:
    if outcome == "too few" or overall is None:
        return (
            "There are too few images to tell whether the new model is better: review more, "
            "from other patients, and fine-tune again."
        )
    figures = (
        f"Dice went from {overall.old_dice:.3f} to {overall.new_dice:.3f} "
        f"on {overall.images} images that neither model trained on"
    )
    return {
        "better": f"The new model is better: {figures}.",
        "worse": f"The new model is worse, so keep the old one: {figures}.",
        "no clear difference": f"The new model is not clearly better: {figures}.",
        "not learned": f"The new model has not learned your masks, so check that they match "
        f"their images: {figures}.",
    }[outcome]
