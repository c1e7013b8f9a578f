"""One image's mask while it is being reviewed. Every change is one undoable step."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.editing.history import History, Step
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import Field, Scope, Value, lacking, with_value
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import NOWHERE, Box
from lesionlab.core.masks.objects import (
    NO_FINDINGS,
    Findings,
    Lesions,
    followed,
    in_order,
    numbered,
)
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


class MissingFieldError(LesionLabError):
    def __init__(self, field: Field, lesion: int | None) -> None:
        whose = "the image" if lesion is None else f"lesion {lesion}"
        super().__init__(f"{field.name} is required for {whose}.")
        self.field, self.lesion = field, lesion


class Document:
    """Methods that change the mask return the rectangle to repaint."""

    def __init__(
        self,
        mask: Mask,
        status: Status,
        draft: Draft | None,
        threshold: float = DEFAULT_THRESHOLD,
        findings: Findings = NO_FINDINGS,
        numbers_near: Sequence[int] | None = None,
    ) -> None:
        """In a clip, a new lesion takes one of the `numbers_near` before it gets a new one."""
        self._numbers_near = numbers_near
        self.mask, self.status, self.draft = mask, status, draft
        self.history, self.threshold, self.findings = History(), threshold, findings
        self.fields: Sequence[Field] = ()  # the study's; a decision needs the required ones
        self.outline_changes = 0
        self._before_gesture: Mask | None = None
        self._touched = NOWHERE

    @property
    def lesions(self) -> Lesions:
        """Of the settled mask. They are found when first wanted, so that opening stays quick."""
        if (lesions := self.findings.lesions) is None:
            lesions = self._numbered(numbered(self.settled_mask), ())
            self.findings = self.findings._replace(lesions=lesions)
        return lesions

    def _numbered(self, lesions: Lesions, before: Lesions) -> Lesions:
        """In a clip, a number stands for one lesion in every frame."""
        if self._numbers_near is None:
            return lesions
        earlier = {each.number for each in before}
        kept = [each for each in lesions if each.number in earlier]
        taken = {each.number for each in kept}
        unused = count(max(self.findings.issued, *taken, *self._numbers_near, 0) + 1)
        free = chain((each for each in self._numbers_near if each not in taken), unused)
        new = [replace(each, number=next(free)) for each in lesions if each.number not in earlier]
        return in_order([*kept, *new])

    @property
    def issued(self) -> int:
        """The highest lesion number that may have gone into a table."""
        accepted = self.lesions if self.status.progress == Progress.ACCEPTED else ()
        return max([self.findings.issued, *(each.number for each in accepted)])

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
        self.findings = self.findings._replace(lesions=None)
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
        described = [each for each in self.findings.lesions or () if each.stays_apart]
        pixels = zlib.crc32(self.mask.data), self.mask.shape
        return pixels, self.status, self.findings.fields, described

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

    def end_gesture(
        self,
        status: Status | None = None,
        threshold: float | None = None,
        findings: Findings | None = None,
    ) -> bool:
        """Returns whether anything changed. Without `findings`, the lesions follow the mask."""
        touched = self._touched
        difference = self.mask[touched.slices] ^ self.settled_mask[touched.slices]
        changed = NOWHERE if touched.is_empty else bounds(difference)
        box = changed.moved(touched.left, touched.top)
        if findings is None and not changed.is_empty:
            lesions = followed(self.lesions, self.mask, box, self.issued)
            lesions = self._numbered(lesions, self.lesions)
            findings = Findings(lesions, self.findings.fields, self.issued)
        findings = findings or self.findings
        self._before_gesture, self._touched = None, NOWHERE
        if status is None and changed.is_empty:
            status = self.status
        elif status is None:
            after = self.mask[touched.slices][changed.slices]
            is_relabelled = _keeps_outline(after, difference[changed.slices])
            origin = self.status.origin if is_relabelled else Origin.PERSON
            status = Status(Progress.EDITED, origin, self.status.aside)
        if changed.is_empty and (status, findings) == (self.status, self.findings):
            self.threshold = threshold or self.threshold
            return False
        thresholds = self.threshold, threshold or self.threshold
        packed = Step.pack(difference[changed.slices])
        step = Step(box, packed, self.status, status, thresholds, (self.findings, findings))
        self.history.record(step)
        self._arrive(step, forwards=True)
        return True

    def apply(self, patch: Patch, status: Status | None = None) -> bool:
        self.paint(patch)
        return self.end_gesture(status)

    def take(self, mask: Mask, findings: Findings, origin: Origin) -> bool:
        """An earlier version's, or a reader's, in place of all that is there."""
        findings = findings._replace(issued=self.issued)
        self.paint(Patch.whole(mask))
        return self.end_gesture(Status(Progress.EDITED, origin, self.status.aside), None, findings)

    # Lesions and fields

    def regroup(self, lesions: Lesions) -> bool:
        """Ends a gesture that has split or joined lesions."""
        status = self.status._replace(progress=Progress.EDITED)
        return self.end_gesture(status, None, Findings(lesions, self.findings.fields, self.issued))

    def renumber(self, old: int, new: int) -> bool:
        """Tells a clip's tracks which lesion this is. Any that has the number gets the old one."""
        swapped = {old: new, new: old}
        lesions = (replace(e, number=swapped.get(e.number, e.number)) for e in self.lesions)
        return old != new and self.regroup(in_order(lesions))

    def set_value(self, field: Field, value: Value | None, lesion: int | None = None) -> bool:
        """A reviewed image stays reviewed, since histology comes weeks after the outline."""
        if field.scope == Scope.IMAGE:
            values = with_value(self.findings.fields, field.id, value)
            return self.end_gesture(findings=self.findings._replace(fields=values))
        if not any(each.number == lesion for each in self.lesions):
            raise LesionLabError(f"{field.name} belongs to a lesion, and there is no such lesion.")
        lesions = tuple(
            replace(each, fields=with_value(each.fields, field.id, value))
            if each.number == lesion
            else each
            for each in self.lesions
        )
        if lesions == self.lesions:
            return False
        status = self.status
        if status.progress == Progress.UNTOUCHED:  # no later draft may take the value away
            status = status._replace(progress=Progress.EDITED)
        return self.end_gesture(status, None, self.findings._replace(lesions=lesions))

    def _check_required(self, *, of_lesions: bool) -> None:
        if of_lesions and lacking(self.fields, Scope.LESION, {}):
            for lesion in self.lesions:
                if missing := lacking(self.fields, Scope.LESION, lesion.fields):
                    raise MissingFieldError(missing[0], lesion.number)
        if missing := lacking(self.fields, Scope.IMAGE, self.findings.fields):
            raise MissingFieldError(missing[0], None)

    # Decisions

    def accept(self) -> bool:
        if self.status.state in REVIEWED:
            return False
        if self.status.progress == Progress.NO_LESION:  # and set aside since
            return self.end_gesture(self.status._replace(aside=None))
        if not cv2.hasNonZero(self.mask):  # it stops at the first, where `any` reads them all
            raise EmptyMaskError
        self._check_required(of_lesions=True)
        return self.end_gesture(Status(Progress.ACCEPTED, self.status.origin))

    def mark_no_lesion(self) -> bool:
        self._check_required(of_lesions=False)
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
        status = Status(Progress.UNTOUCHED, Origin.MODEL, self.status.aside)
        self.findings = self.findings._replace(lesions=self.lesions)
        drafted = self.findings._replace(lesions=self._numbered(numbered(self.mask), ()))
        return self.end_gesture(status, DEFAULT_THRESHOLD, drafted)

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
        self._arrive(step, forwards=False)
        return True

    def redo(self) -> bool:
        self.end_gesture()
        if not self.history.undone:
            return False
        step = self.history.undone.pop()
        step.toggle(self.mask)
        self.history.done.append(step)
        self._arrive(step, forwards=True)
        return True

    def _arrive(self, step: Step, *, forwards: bool) -> None:
        end = 1 if forwards else 0
        self.status = step.after if forwards else step.before
        self.threshold, self.findings = step.thresholds[end], step.findings[end]
        if not step.box.is_empty:
            self.outline_changes += 1
