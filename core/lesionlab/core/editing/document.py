"""One image's mask while it is being reviewed. Every change is one undoable step."""

import zlib
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.editing.history import History, Step
from lesionlab.core.errors import LesionLabError
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import NOWHERE, Box
from lesionlab.core.masks.outlines import bounds, labels_in, lesions_of
from lesionlab.core.prediction import DEFAULT_THRESHOLD, Prediction
from lesionlab.core.states import REVIEWED, Draft, Origin, Progress, State, Status


class Patch(NamedTuple):
    """New values for a rectangle of the mask. Every tool's result is one of these."""

    box: Box
    values: Mask

    @classmethod
    def whole(cls, mask: Mask) -> "Patch":
        return cls(Box(0, 0, mask.shape[1], mask.shape[0]), mask)


NO_CHANGE = Patch(NOWHERE, np.zeros((0, 0), np.uint8))


def growing(mask: Mask, patch: Patch) -> Patch:
    """The patch, with each area that it adds given the label of the lesion that this touches."""
    box = patch.box.grown(1).clipped(mask.shape[1], mask.shape[0])
    before = mask[box.slices]
    if patch.box.is_empty or not before.any():
        return patch
    values = before.copy()
    values[patch.box.moved(-box.left, -box.top).slices] = patch.values
    if len({*labels_in(before), *labels_in(values)}) > 1:
        for area in lesions_of(((values > 0) & (before == 0)).view(np.uint8)):
            around = area.box.grown(1).clipped(box.width, box.height)
            inside = np.zeros((around.height, around.width), np.uint8)
            inside[area.box.moved(-around.left, -around.top).slices] = area.inside
            touched = np.bincount(before[around.slices][cv2.dilate(inside, None) > 0], minlength=2)
            if touched[1:].any():
                values[around.slices][inside > 0] = touched[1:].argmax() + 1
    return Patch(box, values)


def _keeps_outline(after: Mask, difference: Mask) -> bool:
    """The first row is tried alone, since it nearly always tells."""
    return all(
        np.array_equal(after[rows] > 0, (after[rows] ^ difference[rows]) > 0)
        for rows in (slice(1), slice(None))
    )


class EmptyMaskError(LesionLabError):
    def __init__(self) -> None:
        super().__init__("The mask is empty. If there is no lesion, press N.")


class Document:
    """Methods that change the mask return the rectangle to repaint."""

    def __init__(
        self, mask: Mask, status: Status, draft: Draft | None, threshold: float = DEFAULT_THRESHOLD
    ) -> None:
        self.mask, self.status, self.draft = mask, status, draft
        self.history, self.threshold = History(), threshold
        self._before_gesture: Mask | None = None
        self._touched = NOWHERE

    @property
    def in_gesture(self) -> bool:
        return self._before_gesture is not None

    @property
    def settled_mask(self) -> Mask:
        """The mask without the gesture that is under way."""
        return self.mask if self._before_gesture is None else self._before_gesture

    def offer_draft(self, draft: Draft, mask: Mask | None = None) -> bool:
        """Shows the draft, unless a person has done anything here. Returns whether it did.

        `mask` is the draft's, where another thread has made it already.
        """
        is_worked_on = bool(self.history) or self.in_gesture
        if is_worked_on or not self.status.is_open_to_drafts:
            if is_worked_on and self.status.origin != Origin.IMPORTED:
                self.draft = self.draft or draft  # for "back to the draft"
            return False
        self.draft, self.mask = draft, draft.mask() if mask is None else mask
        self.status = self.status._replace(origin=Origin.MODEL)
        return True

    def detach_history(self) -> History:
        """For keeping after the mask has left memory."""
        self.history.fits = self._signature() if self.history else None
        return self.history

    def attach_history(self, history: History) -> None:
        """Ignored if an import or another window has changed the mask meanwhile."""
        if history.fits == self._signature():
            self.history = history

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

    def end_stroke(self) -> bool:
        """Ends a gesture whose new pixels grow the lesions that they touch."""
        if self.in_gesture and not self._touched.is_empty:
            box = self._touched
            self.paint(growing(self.settled_mask, Patch(box, self.mask[box.slices])))
        return self.end_gesture()

    def end_gesture(self, status: Status | None = None, threshold: float | None = None) -> bool:
        """Returns whether anything changed."""
        touched = self._touched
        difference = self.mask[touched.slices] ^ self.settled_mask[touched.slices]
        self._before_gesture, self._touched = None, NOWHERE
        changed = NOWHERE if touched.is_empty else bounds(difference)
        if status is None and changed.is_empty:
            status = self.status
        elif status is None:
            after = self.mask[touched.slices][changed.slices]
            is_relabelled = _keeps_outline(after, difference[changed.slices])
            origin = self.status.origin if is_relabelled else Origin.PERSON
            status = Status(Progress.EDITED, origin, self.status.aside)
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
        if self.status.progress == Progress.NO_LESION:  # and set aside since
            return self.end_gesture(self.status._replace(aside=None))
        if not self.mask.any():
            raise EmptyMaskError
        return self.end_gesture(Status(Progress.ACCEPTED, self.status.origin))

    def mark_no_lesion(self) -> bool:
        origin = Origin.PERSON if self.mask.any() else self.status.origin or Origin.PERSON
        return self.apply(Patch.whole(np.zeros_like(self.mask)), Status(Progress.NO_LESION, origin))

    def toggle_aside(self, state: State) -> bool:
        """Flags or excludes the image, or takes that back. Its review stays as it was."""
        aside = None if self.status.aside == state else state
        return self.end_gesture(self.status._replace(aside=aside))

    def back_to_draft(self) -> bool:
        if self.draft is None:
            raise LesionLabError("This image has no draft.")
        self.paint(Patch.whole(self.draft.mask()))
        return self.end_gesture(
            Status(Progress.UNTOUCHED, Origin.MODEL, self.status.aside), DEFAULT_THRESHOLD
        )

    @property
    def candidate(self) -> Prediction | None:
        """The outline behind a draft that is empty because a lesion is unlikely."""
        if self.draft and self.draft.prediction.is_unlikely and self.status.is_open_to_drafts:
            return self.draft.prediction.candidate()
        return None

    def take_candidate(self, label: int) -> bool:
        if (candidate := self.candidate) is None:
            raise LesionLabError("There is no dashed outline to take.")
        status = Status(Progress.EDITED, Origin.MODEL, self.status.aside)
        return self.apply(Patch.whole(candidate.mask() * np.uint8(label)), status)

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
