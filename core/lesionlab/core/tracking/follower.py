"""Follows one lesion in one direction.

Optical flow carries it from frame to frame. The networks cost fifty times as much, so they look
only now and then. The frames between two looks get a mix of what is carried from each side.
"""

from typing import NamedTuple

import numpy as np

from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.masks.shapes import Shape
from lesionlab.core.prediction import Prediction
from lesionlab.core.tracking.frames import Frame
from lesionlab.core.tracking.motion import BROKEN_FIT, STILL, Carried, Carrier, Template
from lesionlab.core.tracking.search import Search
from lesionlab.core.tracking.sightings import (
    MAYBE_UNSEEN,
    SAME_PLACE,
    UNSEEN,
    Sighting,
    joined,
    weight_of,
)

FRAMES_A_LOOK, SAVED_LOOKS = 12, 5  # looks that are not needed are saved for a hard stretch
CHANCE_FIT, PROVING_FIT, SURE_FIT = 0.55, 0.7, 0.86  # unrelated tissue often reaches the first
STEADY_FIT = 0.75
CONFIRMING_DICE = 0.85  # between a look and what was carried to it
MIN_VISIBLE_TO_ALIGN = 0.5
PART_TRUST = 0.3  # in an outline of which more has come into the picture
MAX_CARRIED_TRUST = 0.35  # in its own earlier outline, or a mistake would last for ever
PROMPT_WEIGHT = 0.5
# The likeness that the lesion must have to be found: when it has been away, when it was seen just
# now, and when a person has seen it just before and just after.
LIKENESS_AWAY, LIKENESS_SEEN, LIKENESS_BETWEEN = 0.58, 0.45, 0.25
SURE_LIKENESS = 0.8


class Expectation(NamedTuple):
    """What motion alone says."""

    shape: Shape = Shape()
    trust: float = 0.0  # in the outline
    proof: float = 0.0  # that the lesion is there at all


class Follower:
    def __init__(
        self, search: Search, prompter: Prompter, start: Template | None, *, is_expected: bool
    ) -> None:
        """`is_expected` says that the lesion is given again within a few frames."""
        self._search, self._prompter, self._is_expected = search, prompter, is_expected
        self._carrier = Carrier(start) if start else None
        # The person's template that was last of use, and its motion to where the carrier began.
        self._given: tuple[Template, Floats] | None = (start, STILL) if start else None
        self._carries_given = self._was_seen = start is not None
        self._confidence = 1.0  # at the last look
        self._looks = float(SAVED_LOOKS)
        self._waiting: list[tuple[Frame, Carried | None]] = []

    def add(self, frame: Frame, *, is_last: bool) -> dict[int, Sighting]:
        """Returns the frames that are now settled."""
        self._looks = min(SAVED_LOOKS, self._looks + 1 / FRAMES_A_LOOK)
        carried = self._carrier.step(frame) if self._carrier else None
        if self._carrier and not carried:
            self._was_seen &= not self._carrier.has_left
            self._carrier = None
        is_sure = carried is not None and self._carries_given and _trust(carried) == 1
        is_slipping = self._was_seen and (carried is None or carried.fit < CHANCE_FIT)
        is_urgent = (is_slipping or self._is_expected) and self._looks >= 1
        is_steady = carried is not None and carried.fit >= STEADY_FIT
        is_due = len(self._waiting) + 1 >= (2 if is_steady else 1) * FRAMES_A_LOOK
        if is_sure or not (is_last or is_urgent or is_due):
            self._waiting.append((frame, carried))
            return self.finish() if is_sure else {}
        sighting = self._look(frame, carried)
        if carried and carried.shape.dice(sighting.shape) >= CONFIRMING_DICE:
            settled = self._mend(carried, sighting)
        else:
            settled = self._settle(frame, sighting)
        self._confidence, self._was_seen = sighting.confidence, bool(sighting.shape)
        return settled | {frame.number: _in_picture(frame, sighting)}

    def finish(self) -> dict[int, Sighting]:
        """Settles the waiting frames by what has been carried to them."""
        waiting, self._waiting = self._waiting, []
        return {
            frame.number: _in_picture(frame, _sighting(carried, self._confidence))
            for frame, carried in waiting
        }

    def _look(self, frame: Frame, carried: Carried | None) -> Sighting:
        template, aligned = self._align(frame, carried) or (None, None)
        if template and aligned and _trust(aligned) == 1:
            self._carrier, self._given = Carrier(template, aligned, frame), (template, STILL)
            self._carries_given = True
            return Sighting(aligned.shape, 1.0)
        self._looks = max(0, self._looks - 1)
        sighting = self._outline(frame, self._expectation(carried, aligned))
        self._carrier = Carrier(Template(frame, sighting.shape)) if sighting.shape else None
        self._given, self._carries_given = None, False
        if template and aligned and aligned.shape.dice(sighting.shape) > SAME_PLACE:
            self._given = template, aligned.affine
        return sighting

    def _align(self, frame: Frame, carried: Carried | None) -> tuple[Template, Carried] | None:
        """A person's outline is better than any network's, wherever it still fits."""
        options = []
        if carried and self._given:
            template, motion = self._given
            options.append((template, template.align(frame, carried.affine @ motion)))
        if not options or _trust(options[0][1]) < 1:
            known = carried.shape if carried and _trust(carried) else None
            options += [
                (template, aligned)
                for template, aligned in self._search.alignments(frame)
                if aligned.visible >= MIN_VISIBLE_TO_ALIGN
                and (known is None or known.dice(aligned.shape) > SAME_PLACE)
            ]
        return max(options, key=lambda each: each[1].fit, default=None)

    def _expectation(self, carried: Carried | None, aligned: Carried | None) -> Expectation:
        options = [Expectation()]
        if carried:
            most = self._confidence * (1 if self._carries_given else MAX_CARRIED_TRUST)
            proof = self._confidence * _proof(carried)
            options.append(Expectation(carried.shape, most * _trust(carried), proof))
        if aligned:
            options.append(Expectation(aligned.shape, _trust(aligned), _proof(aligned)))
        best = max(options, key=lambda each: each.trust)
        return best._replace(proof=max(each.proof for each in options))

    def _outline(self, frame: Frame, expected: Expectation) -> Sighting:
        found = self._search.best_place(frame, expected.shape, expected.trust)
        needed = LIKENESS_SEEN if self._was_seen else LIKENESS_AWAY
        if self._is_expected:
            needed = LIKENESS_BETWEEN
        elif found.lead < 0:  # it is more like something that the person left out
            needed = SURE_LIKENESS
        rough = Shape.of(found.logits, frame.box)
        if not rough or found.likeness < needed * (1 - expected.proof):
            is_close = found.likeness > LIKENESS_SEEN and found.lead > 0
            return MAYBE_UNSEEN if is_close or self._is_expected or self._was_seen else UNSEEN
        size = frame.box.width, frame.box.height
        boxed = self._prompter.glance(Scene(frame.box, frame.pixels, *size), rough.box)
        logits = PROMPT_WEIGHT * boxed.logits_in(boxed.view)
        logits += (1 - PROMPT_WEIGHT) * Prediction(found.logits, frame.box, *size).logits_in(
            boxed.view
        )
        confidence = max(expected.proof, _share(found.likeness, LIKENESS_SEEN, SURE_LIKENESS))
        seen = Sighting(Shape.of(logits, boxed.view) or rough, confidence)
        sighting = joined(Sighting(expected.shape, expected.trust), seen, expected.trust)
        return MAYBE_UNSEEN if sighting.shape.box.within(frame.box).is_empty else sighting

    def _mend(self, reached: Carried, end: Sighting) -> dict[int, Sighting]:
        """The waiting frames, where a look has confirmed the motion. That spares the way back."""
        waiting, self._waiting = self._waiting, []
        at_start, settled = end.shape.moved(np.linalg.inv(reached.affine)), {}
        for place, (frame, forward) in enumerate(waiting, 1):
            assert forward
            ahead = _sighting(forward, self._confidence)
            behind = end._replace(shape=at_start.moved(forward.affine))
            weight = weight_of([ahead], [behind], 1 - place / (len(waiting) + 1))
            settled[frame.number] = _in_picture(frame, joined(ahead, behind, weight))
        return settled

    def _settle(self, after: Frame, end: Sighting) -> dict[int, Sighting]:
        """The waiting frames, now that the one after them has been looked at."""
        waiting, self._waiting = self._waiting, []
        carrier = Carrier(Template(after, end.shape)) if end.shape else None
        is_gap = end is MAYBE_UNSEEN or (self._was_seen and bool(end.shape))
        settled = {}
        for place, (frame, forward) in reversed(list(enumerate(waiting, 1))):
            sighting = MAYBE_UNSEEN if is_gap or forward else UNSEEN
            if forward and (end.shape or _trust(forward)):
                sighting = _sighting(forward, self._confidence)
            if carrier and (back := carrier.step(frame)):
                behind, nearness = _sighting(back, end.confidence), 1 - place / (len(waiting) + 1)
                sighting = joined(sighting, behind, weight_of([sighting], [behind], nearness))
            elif carrier:
                if not (carrier.has_left or sighting.shape):  # blur hides where it came from
                    sighting = MAYBE_UNSEEN
                carrier = None
            settled[frame.number] = _in_picture(frame, sighting)
        return settled


def _sighting(carried: Carried | None, confidence: float) -> Sighting:
    if carried is None:
        return MAYBE_UNSEEN
    return Sighting(carried.shape, confidence * _share(carried.fit, BROKEN_FIT, PROVING_FIT))


def _in_picture(frame: Frame, sighting: Sighting) -> Sighting:
    return sighting._replace(shape=frame.cropped(sighting.shape))


def _trust(carried: Carried) -> float:
    return _share(carried.fit, CHANCE_FIT, SURE_FIT) * (1 if carried.is_whole else PART_TRUST)


def _proof(carried: Carried) -> float:
    return _share(carried.fit, PROVING_FIT, SURE_FIT)


def _share(value: float, none: float, whole: float) -> float:
    return float(np.interp(value, (none, whole), (0, 1)))
