"""Whether fine-tuning helped. It holds figures only, so it may travel with the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from lesionlab.core.finetuning.fair_test import Judged, interval, is_clear_majority
from lesionlab.core.finetuning.holdout import MAX_JUDGED, MIN_HELD_OUT
from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.models.manifest import REPORT_FILE

MIN_GROUPS = 5
MIN_USEFUL_DICE, MIN_OVER_CHANCE = 0.5, 0.03
MIN_NEW_IMAGES, MIN_GROWTH = 20, 0.3  # before the window weighs the evidence again by itself

Outcome = Literal["better", "worse", "no clear difference", "not learned", "too few"]
UNDECIDED = ("no clear difference", "too few")
GO_ON = "Go on reviewing, since each new image counts, or compare the two models blind."
NEXT_STEPS: dict[Outcome, str] = {
    "better": "Use the new model.",
    "worse": "Keep the old model.",
    "no clear difference": GO_ON,
    "too few": GO_ON,
    "not learned": "Check that the masks match their images, and fine-tune again.",
}


class Comparison(msgspec.Struct, frozen=True):
    images: int
    old_dice: float
    new_dice: float


class Votes(msgspec.Struct, frozen=True):
    """Whose outline a person preferred, without knowing whose it was."""

    new: int
    old: int
    neither: int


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
    difference_interval: tuple[float, float] | None  # of the mean of `Judged.gain`
    next_step: str = ""
    reviewed_images: int = 0  # when it was made
    blind: Votes | None = None

    @property
    def lines(self) -> list[str]:
        return list(filter(None, [self.sentence, self.next_step, *self.notes]))

    @property
    def is_undecided(self) -> bool:
        return self.outcome in UNDECIDED

    def is_due(self, reviewed_images: int) -> bool:
        """At steps that grow, so that all the checks together cost about as much as the last."""
        judged = self.held_out.images if self.held_out else 0
        added = reviewed_images - self.reviewed_images
        least = max(MIN_NEW_IMAGES, MIN_GROWTH * judged, self.reviewed_images / 10)
        return self.is_undecided and judged < MAX_JUDGED and added >= least


def judge(
    judged: Sequence[Judged], training_images: int, patients_known: bool, new_kind: bool
) -> Verdict:
    groups = [each.group for each in judged]
    overall, gain = _compare(judged), None
    outcome: Outcome = "too few"
    if overall and len(judged) >= MIN_HELD_OUT and len(set(groups)) >= MIN_GROUPS:
        gain = interval([each.gain for each in judged], groups)
        # On masks that do not match their images, a blob in the middle also "improves".
        over_chance = interval([each.new_dice - each.chance_dice for each in judged], groups)
        if gain[1] < 0:
            outcome = "worse"
        elif overall.new_dice < MIN_USEFUL_DICE or np.mean(over_chance) < MIN_OVER_CHANCE:
            outcome = "not learned"
        else:
            outcome = "better" if min(gain[0], over_chance[0]) > 0 else "no clear difference"
    notes = {
        "Use the new model only for this kind of image: the old one was not made for it.": new_kind,
        "Patients were not known for every image. If the model was tested on a patient whom it "
        "had learned from, it looks better than it is.": bool(judged) and not patients_known,
    }
    return Verdict(
        recommended=outcome == "better",
        outcome=outcome,
        sentence=_sentence(outcome, judged),
        notes=[note for note, applies in notes.items() if applies],
        training_images=training_images,
        held_out_groups=len(set(groups)),
        patients_known=patients_known,
        new_kind_of_image=new_kind,
        held_out=overall,
        corrected=_compare([each for each in judged if each.changed != 0]),
        accepted=_compare([each for each in judged if each.changed == 0]),
        difference_interval=gain,
        next_step=NEXT_STEPS[outcome],
    )


def with_votes(verdict: Verdict, votes: Votes | None) -> Verdict:
    """A clear preference settles what the reviewed masks have left open."""
    if votes is None:
        return verdict
    said = f"Blind, you chose the new model {votes.new} times and the old one {votes.old} times."
    most, least = max(votes.new, votes.old), min(votes.new, votes.old)
    if not (verdict.is_undecided and is_clear_majority(most, least)):
        return replace(verdict, blind=votes, notes=[*verdict.notes, said])
    outcome: Outcome = "better" if votes.new > votes.old else "worse"
    return replace(
        verdict,
        blind=votes,
        recommended=outcome == "better",
        outcome=outcome,
        sentence=f"The new model is {outcome}. {said}",
        next_step=NEXT_STEPS[outcome],
    )


def read_verdict(model: Path) -> Verdict | None:
    try:
        return msgspec.json.decode((model / REPORT_FILE).read_bytes(), type=Verdict)
    except (OSError, msgspec.DecodeError):
        return None


def write_verdict(model: Path, verdict: Verdict) -> None:
    write_atomically(model / REPORT_FILE, msgspec.json.format(msgspec.json.encode(verdict)))


def _compare(judged: Sequence[Judged]) -> Comparison | None:
    if not judged:
        return None
    old, new = np.mean([(each.old_dice, each.new_dice) for each in judged], axis=0).tolist()
    return Comparison(len(judged), old, new)


def _sentence(outcome: Outcome, judged: Sequence[Judged]) -> str:
    overall = _compare(judged)
    if outcome == "too few" or overall is None:
        return "There are too few images to tell whether the new model is better."
    images = f"{overall.images} images that neither model trained on"
    figures = f"Dice went from {overall.old_dice:.3f} to {overall.new_dice:.3f} on {images}"
    if any(each.changed is not None for each in judged):  # their Dice flatters whoever drafted
        closer = sum(each.gain > 0 for each in judged)
        further = sum(each.gain < 0 for each in judged)
        figures = (
            f"on {images}, it would have needed less correcting on {closer} and more on {further}"
        )
    return {
        "better": f"The new model is better: {figures}.",
        "worse": f"The new model is worse: {figures}.",
        "no clear difference": f"The new model is not clearly better: {figures}.",
        "not learned": f"The new model has not learned your masks: {figures}.",
    }[outcome]
