"""One image's mask while it is being reviewed. Every change is one undoable step."""

import zlib
from typing import NamedTuple

import numpy as np

from lesionlab.core.arrays import Mask
from lesionlab.core.editing.history import History, Step
from lesionlab.core.errors import LesionLabError
from lesionlab.core.geometry import NOWHERE, Box
from lesionlab.core.outlines import bounds
from lesionlab.core.prediction import DEFAULT_THRESHOLD, Prediction
from lesionlab.core.review import REVIEWED, SET_ASIDE, Draft, Origin, State, Status


class Patch(NamedTuple):
    """New values for a rectangle of the mask. Every tool's result is one of these."""

    box: Box
    values: Mask

    @classmethod
    def whole(cls, mask: Mask) -> "Patch":
        return cls(Box(0, 0, mask.shape[1], mask.shape[0]), mask)


NO_CHANGE = Patch(NOWHERE, np.zeros((0, 0), np.uint8))


class Document:
    """Methods that change the mask return the rectangle to repaint."""

    def __init__(self, mask: Mask, status: Status, draft: Draft | None) -> None:
        self.mask, self.status, self.draft = mask, status, draft
        self.history, self.threshold = History(), DEFAULT_THRESHOLD
        self._before_gesture: Mask | None = None
        self._touched = NOWHERE

    @property
    def in_gesture(self) -> bool:
        return self._before_gesture is not None

    @property
    def settled_mask(self) -> Mask:
        """The mask without the gesture that is under way."""
        return self.mask if self._before_gesture is None else self._before_gesture

    def offer_draft(self, draft: Draft) -> bool:
        """Shows the draft, unless a person has done anything here. Returns whether it did."""
        is_worked_on = bool(self.history) or self.in_gesture
        if is_worked_on or not self.status.is_open_to_drafts:
            if is_worked_on and self.status.origin != Origin.IMPORTED:
                self.draft = self.draft or draft  # for "back to the draft"
            return False
        self.draft, self.mask = draft, draft.prediction.mask()
        state = self.status.state if self.status.state in SET_ASIDE else State.DRAFT
        self.status = Status(state, Origin.MODEL)
        return True

    def detach_history(self) -> History:
        """For keeping after the mask has left memory."""
        self.history.fits = self._signature() if self.history else None
        return self.history

    def attach_history(self, history: History) -> None:
        """Ignored if an import or another window has changed the mask meanwhile."""
        if history.fits == self._signature():
            self.history = history
            self.threshold = history.done[-1].thresholds[1] if history.done else DEFAULT_THRESHOLD

    def _signature(self) -> object:
        return zlib.crc32(self.mask.data), self.mask.shape, self.status

    # A gesture is any number of patches, and one step.

    def paint(self, patch: Patch) -> Box:
        if self._before_gesture is None:
            self._before_gesture = self.mask.copy()
        self.mask[patch.box.slices] = patch.values
        self._touched = self._touched.joined(patch.box)
        return patch.box

    def preview(self, patch: Patch) -> Box:
        """Paints in place of the gesture's earlier patches."""
        touched = self._touched
        self.mask[touched.slices] = self.settled_mask[touched.slices]
        return touched.joined(self.paint(patch))

    def end_gesture(self, status: Status | None = None, threshold: float | None = None) -> bool:
        """Returns whether anything changed."""
        touched = self._touched
        difference = self.mask[touched.slices] ^ self.settled_mask[touched.slices]
        self._before_gesture, self._touched = None, NOWHERE
        changed = NOWHERE if touched.is_empty else bounds(difference)
        if status is None:
            state = self.status.state if self.status.state in SET_ASIDE else State.EDITED
            status = self.status if changed.is_empty else Status(state, Origin.PERSON)
        if changed.is_empty and status == self.status:
            self.threshold = threshold or self.threshold
            return False
        box = changed.moved(touched.left, touched.top)
        thresholds = self.threshold, threshold or self.threshold
        packed = Step.pack(difference[changed.slices])
        self.history.record(Step(box, packed, self.status, status, thresholds))
        self.status, self.threshold = status, thresholds[1]
        return True

    def apply(self, patch: Patch, status: Status | None = None) -> bool:
        self.paint(patch)
        return self.end_gesture(status)

    # Decisions

    def accept(self) -> bool:
        if self.status.state in REVIEWED:
            return False
        if not self.mask.any():
            raise LesionLabError("The mask is empty. If there is no lesion, press N.")
        state = State.CORRECTED if self.status.origin == Origin.PERSON else State.ACCEPTED
        return self.end_gesture(Status(state, self.status.origin))

    def mark_no_lesion(self) -> bool:
        origin = Origin.PERSON if self.mask.any() else self.status.origin or Origin.PERSON
        return self.apply(Patch.whole(np.zeros_like(self.mask)), Status(State.NO_LESION, origin))

    def toggle_aside(self, state: State) -> bool:
        """Flags or excludes the image, or takes that back."""
        if self.status.state == state:
            plain = {None: State.UNSEEN, Origin.PERSON: State.EDITED}
            state = plain.get(self.status.origin, State.DRAFT)
        return self.end_gesture(Status(state, self.status.origin))

    def back_to_draft(self) -> bool:
        if self.draft is None:
            raise LesionLabError("This image has no draft.")
        self.paint(Patch.whole(self.draft.prediction.mask()))
        return self.end_gesture(Status(State.DRAFT, Origin.MODEL), DEFAULT_THRESHOLD)

    @property
    def candidate(self) -> Prediction | None:
        """The outline behind a draft that is empty because a lesion is unlikely."""
        if self.draft and self.draft.prediction.is_unlikely and self.status.is_open_to_drafts:
            return self.draft.prediction.candidate()
        return None

    def take_candidate(self, label: int) -> bool:
        if (candidate := self.candidate) is None:
            raise LesionLabError("There is no dashed outline to take.")
        return self.apply(Patch.whole(candidate.mask() * np.uint8(label)))

    def undo(self) -> bool:
        self.end_gesture()
        if not self.history.done:
            return False
        step = self.history.done.pop()
        step.toggle(self.mask)
        self.history.undone.append(step)
        self.status, self.threshold = step.before, step.thresholds[0]
        return True

    def redo(self) -> bool:
        self.end_gesture()
        if not self.history.undone:
            return False
        step = self.history.undone.pop()
        step.toggle(self.mask)
        self.history.done.append(step)
        self.status, self.threshold = step.after, step.thresholds[1]
        return True
