"""What a clip's revisions add up to, frame by frame. This alone decides what each frame shows.

A frame's own mask comes first, then a decision on a range that holds it, then the latest track.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.fields import Values
from lesionlab.core.states import Origin, Progress, State, Status
from lesionlab.core.study.records import ImageRecord, Version
from lesionlab.core.study.revisions import Kind, Reading, Revision
from lesionlab.core.study.spans import Runs, Span, frames_in, span_of

NEARBY_FRAMES = 150
NOTHING = -1


class Mark(IntEnum):
    """How far one frame has come."""

    UNSEEN = 0
    TRACKED_EMPTY = 1
    TRACKED = 2
    BEGUN = 3  # it has work of its own, which awaits a decision
    CONFLICT = 4  # between ranges
    NO_LESION = 5
    ACCEPTED = 6  # with a range
    OUTLINED = 7  # reviewed by itself


OPEN_TO_TRACKING = (Mark.UNSEEN, Mark.TRACKED_EMPTY, Mark.TRACKED)
REVIEWED_MARKS = (Mark.NO_LESION, Mark.ACCEPTED, Mark.OUTLINED)


class Part(NamedTuple):
    """A track, or a decision on a range."""

    revision: Revision
    span: Span
    original: Revision  # which has the credit, if a restore has brought it back

    @classmethod
    def of(cls, revision: Revision, original: Revision) -> "Part":
        return cls(revision, span_of(revision.value), original)

    def status_at(self, frame: int) -> Status:
        if not self.revision.blob:
            return Status(Progress.NO_LESION, Origin.PERSON)
        if self.span.progress == Progress.ACCEPTED and not _holds(self.span.outlined, frame):
            return Status(Progress.NO_LESION, Origin.TRACKED)
        return Status(self.span.progress, Origin.TRACKED)

    def version_at(self, frame: int) -> Version:
        status, original = self.status_at(frame), self.original
        return Version(
            f"{self.revision.id}:{frame}",
            original.time_to_the_second,
            status.state,
            status.origin,
            original.author,
            self.span.model_name,
        )


class OwnFrame(NamedTuple):
    """A frame that has a subject."""

    record: ImageRecord
    reading: Reading

    @property
    def stands(self) -> bool:
        """A tracked outline that has only been looked at gives way to a newer one."""
        status = self.record.status
        is_tracked = (status.progress, status.origin) == (Progress.UNTOUCHED, Origin.TRACKED)
        return bool(self.record.readings) or not (status.is_open_to_drafts or is_tracked)

    @property
    def numbers(self) -> list[int]:
        plain = [1] if self.reading.labels else []
        return [each.number for each in self.reading.lesions.values()] or plain


class Timeline:
    """It never changes. `parts` are those that its viewpoint may see, oldest first."""

    def __init__(self, length: int, parts: Sequence[Part], own: Mapping[int, OwnFrame]) -> None:
        length = max([length, *(each.span.length for each in parts), *(n + 1 for n in own)])
        self.length, self.parts, self.own = length, parts, own
        self.marks: NDArray[np.uint8] = np.zeros(length, np.uint8)
        self.unsure = np.zeros(length, bool)
        self.sources = np.full(length, NOTHING)  # the place in `parts` of what each frame shows
        for place, part in enumerate(parts):
            if part.revision.kind == Kind.TRACK:
                frames = frames_in(part.span.frames)
                self._show(place, frames, Mark.TRACKED_EMPTY, Mark.TRACKED)
                self.unsure[frames] = _within(part.span.unsure, frames)
        self._take_ranges()
        for number, frame in own.items():
            if frame.stands:
                self.sources[number], self.marks[number] = NOTHING, _mark_of(frame.record)
        self.unsure &= np.isin(self.marks, OPEN_TO_TRACKING)
        self.reviewed = int(np.isin(self.marks, REVIEWED_MARKS).sum())

    def part_at(self, frame: int) -> Part | None:
        place = self.sources[frame] if frame < self.length else NOTHING
        return None if place == NOTHING else self.parts[place]

    @property
    def next_serial(self) -> int:
        return self.parts[-1].span.serial + 1 if self.parts else 1

    def ranges_at(self, frame: int) -> Iterator[Part]:
        """Every decision that has been made on it with others."""
        for part in self.parts:
            if part.span.progress != Progress.UNTOUCHED and _holds(part.span.frames, frame):
                yield part

    def ranges_over(self, frames: NDArray[np.intp]) -> tuple[str, ...]:
        """What a new decision on these frames replaces. They are in order."""
        least, most = int(frames[0]), int(frames[-1])
        return tuple(
            part.original.id
            for part in self.parts
            if part.revision.kind == Kind.RANGE
            and any(first <= most and least < end for first, end in part.span.frames)
            and _within(part.span.frames, frames).any()
        )

    @property
    def status(self) -> Status:
        """Of the whole clip."""
        if not self.length or self.reviewed < self.length:
            is_begun = not np.isin(self.marks, OPEN_TO_TRACKING).all()
            return Status(Progress.EDITED, Origin.PERSON) if is_begun else Status()
        if (self.marks == Mark.NO_LESION).all():
            return Status(Progress.NO_LESION, Origin.PERSON)
        is_drawn = any(each.record.state == State.CORRECTED for each in self.own.values())
        return Status(Progress.ACCEPTED, Origin.PERSON if is_drawn else Origin.TRACKED)

    # A lesion's number is its track's id, so what one frame says of it holds for the others.

    @property
    def highest_number(self) -> int:
        tracked = (number for part in self.parts for number in part.span.labels)
        return max([0, *tracked, *(n for each in self.own.values() for n in each.numbers)])

    def numbers_near(self, frame: int) -> list[int]:
        """Of the lesions that a new outline in this frame is likely to be, the nearest first."""
        part, nearest = self.part_at(frame), self._nearest_first(frame)
        drawn = (each.numbers for number, each in nearest if abs(number - frame) <= NEARBY_FRAMES)
        tracked = part.span.labels if part else ()
        return list(dict.fromkeys([*(number for each in drawn for number in each), *tracked]))

    def lesion_fields(self, frame: int) -> dict[int, Values]:
        """By the lesions' numbers. Where frames differ, the nearest one counts."""
        fields: dict[int, Values] = {}
        for _, each in self._nearest_first(frame):
            for lesion in each.reading.lesions.values():
                fields[lesion.number] = {**lesion.fields, **fields.get(lesion.number, {})}
        return fields

    def image_fields(self, frame: int) -> Values:
        nearest_last = reversed(self._nearest_first(frame))
        return {key: value for _, each in nearest_last for key, value in each.record.fields.items()}

    def _nearest_first(self, frame: int) -> list[tuple[int, OwnFrame]]:
        return sorted(self.own.items(), key=lambda each: abs(each[0] - frame))

    def _take_ranges(self) -> None:
        ranges = {n: part for n, part in enumerate(self.parts) if part.revision.kind == Kind.RANGE}
        replaced: dict[str, list[Runs]] = {}
        for part in ranges.values():
            for earlier in part.span.over:
                replaced.setdefault(earlier, []).append(part.span.frames)
        answers = np.full(self.length, NOTHING)  # a checksum of the outlines, or 0 for no lesion
        is_contested = np.zeros(self.length, bool)
        for place, (revision, span, original) in ranges.items():
            if span.progress == Progress.UNTOUCHED:  # it only takes others back
                continue
            frames = frames_in(span.frames)
            for later in replaced.get(original.id, ()):
                frames = frames[~_within(later, frames)]
            checksum = 1 + revision.blob.checksum if revision.blob else 0
            own, before = np.where(_within(span.outlined, frames), checksum, 0), answers[frames]
            is_contested[frames[(before != NOTHING) & (before != own)]] = True
            is_shown = (before == NOTHING) | (own > before)  # an outline, rather than none
            self._show(place, frames[is_shown], Mark.NO_LESION, Mark.ACCEPTED)
            answers[frames[is_shown]] = own[is_shown]
        self.marks[is_contested] = Mark.CONFLICT

    def _show(self, place: int, frames: NDArray[np.intp], empty: Mark, outlined: Mark) -> None:
        has_lesion = _within(self.parts[place].span.outlined, frames)
        self.sources[frames], self.marks[frames] = place, np.where(has_lesion, outlined, empty)


def is_of_span(version_id: str) -> bool:
    """Such an id is a revision's, a colon, and a frame's number."""
    return ":" in version_id


def _mark_of(record: ImageRecord) -> Mark:
    if not record.is_reviewed:
        return Mark.BEGUN
    return Mark.NO_LESION if record.state == State.NO_LESION else Mark.OUTLINED


def _within(runs: Runs, frames: NDArray[np.intp]) -> NDArray[np.bool_]:
    edges = np.array(runs, int).ravel()
    return (edges.searchsorted(frames, "right") & 1).astype(bool)


def _holds(runs: Runs, frame: int) -> bool:
    return any(first <= frame < end for first, end in runs)
