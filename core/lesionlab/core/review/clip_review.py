"""The rules for reviewing one clip: what has been played, and decisions on ranges of frames."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from lesionlab.core.editing.document import MissingFieldError
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import Scope, lacking
from lesionlab.core.io.clip_reader import ClipReader
from lesionlab.core.io.video import Counting
from lesionlab.core.review.write_queue import Write
from lesionlab.core.states import Progress
from lesionlab.core.study.revisions import Kind, Revision
from lesionlab.core.study.spans import Scan, Span, encode_outlines, frames_in, runs_of
from lesionlab.core.study.study import Study
from lesionlab.core.study.timeline import (
    NOTHING,
    OPEN_TO_TRACKING,
    REVIEWED_MARKS,
    Mark,
    Part,
    Timeline,
)

Frames = NDArray[np.intp]
Value = tuple[str, Span | Scan, bytes | None]

UNPLAYED = -1


class Decided(NamedTuple):
    frames: int
    untracked: int = 0  # frames that were left, since they have no outline to accept
    kept: int = 0  # and since a person's work on them stays


class ClipReview:
    """Making one may take long, and so may the methods of `reader`."""

    def __init__(
        self, study: Study, name: str, submit: Callable[[Write], object], counting: Counting
    ) -> None:
        self.study, self.name, self._submit = study, name, submit
        reader, self._sighting = study.clip_files.get(name, counting)
        study.notice(self._sighting)
        self.length, self.frame_rate, self.seconds = len(reader), reader.frame_rate, reader.seconds
        first = study.read_source(name).picture
        self.size = first.width, first.height
        # What each frame showed when it was seen, as a code for each track or range.
        self._played = np.full(self.length, UNPLAYED)
        self._codes: defaultdict[str | None, int] = defaultdict(count().__next__)
        self._decisions: list[list[Revision]] = []
        self._timeline: tuple[Timeline, Timeline] | None = None  # the study's, and at full length

    @property
    def reader(self) -> ClipReader:
        reader, seen = self.study.clip_files.get(self.name)
        if seen.content != self._sighting.content:
            raise LesionLabError(f"{self.name} has been replaced by another video.")
        return reader

    @property
    def timeline(self) -> Timeline:
        known, kept = self.study.timeline(self.name), self._timeline
        if known.length >= self.length:
            return known
        if kept is None or kept[0] is not known:
            self._timeline = kept = known, Timeline(self.length, known.parts, known.own)
        return kept[1]

    # Where keys jump to

    def unsure_frames(self) -> list[int]:
        """The middle of each such stretch, where a correction does most good."""
        return [(first + end) // 2 for first, end in runs_of(np.flatnonzero(self.timeline.unsure))]

    def reviewed_frames(self) -> list[int]:
        """Each that has an outline of its own, and the first of each stretch of others."""
        whole = range(self.length)
        runs = (runs_of(self._marked(whole, mark)) for mark in (Mark.ACCEPTED, Mark.NO_LESION))
        own = self._marked(whole, Mark.OUTLINED, Mark.BEGUN).tolist()
        return sorted([*own, *(first for each in runs for first, _ in each)])

    def unreviewed_frames(self) -> list[int]:
        """The first of each such stretch."""
        is_open = ~np.isin(self.timeline.marks, REVIEWED_MARKS)
        return [first for first, _ in runs_of(np.flatnonzero(is_open))]

    # What has been played

    def note_played(self, number: int, span_id: str | None) -> None:
        """`span_id` is of the track or range whose outline was on screen."""
        self._played[number] = self._codes[span_id]

    def played(self) -> NDArray[np.bool_]:
        """The frames that have been seen as they now are. A new track calls for a new look."""
        timeline = self.timeline
        sources, marks = timeline.sources[: self.length], timeline.marks[: self.length]
        span_ids = [*(part.revision.id for part in timeline.parts), None]  # the last, for NOTHING
        shown = np.array([self._codes[each] for each in span_ids])
        is_open = np.isin(marks, (Mark.TRACKED, Mark.TRACKED_EMPTY, Mark.CONFLICT))
        return np.asarray(
            np.where(is_open, self._played == shown[sources], self._played != UNPLAYED)
        )

    def played_around(self, number: int) -> range:
        gaps = np.flatnonzero(~self.played())
        gaps = gaps[gaps != number]
        return range(
            int(gaps[gaps < number].max(initial=-1)) + 1,
            int(gaps[gaps > number].min(initial=self.length)),
        )

    # Decisions

    def accept(self, chosen: range) -> Decided:
        """The tracked frames, as they have been played. Where tracking saw nothing, no lesion."""
        timeline = self.timeline
        frames = self._marked(chosen, Mark.TRACKED, Mark.TRACKED_EMPTY, Mark.CONFLICT)
        untracked = len(self._marked(chosen, Mark.UNSEEN))
        if not len(frames):
            raise LesionLabError(
                "These frames have not been tracked. Outline the lesion in one, and press Enter."
                if untracked
                else "There are no tracked frames left to accept here."
            )
        if unplayed := frames[~self.played()[frames]].tolist():
            raise LesionLabError(
                f"Play the range first: {len(unplayed):,} of its frames have not been shown as "
                f"they now are, from frame {unplayed[0]:,} on."
            )
        places = np.unique(timeline.sources[frames]).tolist()
        groups = [
            (timeline.parts[each], frames[timeline.sources[frames] == each]) for each in places
        ]
        for part, own in groups:
            is_outlined = bool(np.isin(own, frames_in(part.span.outlined)).any())
            self._check_required(int(own[0]), part.span.labels if is_outlined else ())
        self._decide(partial(self._accepting, timeline, groups))
        return Decided(len(frames), untracked, len(self._marked(chosen, Mark.BEGUN)))

    def doubts_about_no_lesion(self, chosen: range) -> list[str]:
        """What a person should know before they say that these frames show nothing."""
        frames = self._marked(chosen, Mark.CONFLICT, *OPEN_TO_TRACKING)
        counts = {
            "have not been played": int((~self.played()[frames]).sum()),
            "have an outline": len(self._marked(chosen, Mark.TRACKED, Mark.CONFLICT)),
        }
        return [f"{many:,} of these frames {what}." for what, many in counts.items() if many]

    def mark_no_lesion(self, chosen: range) -> Decided:
        frames = self._marked(chosen, Mark.CONFLICT, *OPEN_TO_TRACKING)
        if not len(frames):
            raise LesionLabError("There are no frames left to decide here.")
        self._check_required(chosen[0], ())
        span = self._span(self.timeline, frames, Progress.NO_LESION)
        self._decide(lambda: [(Kind.RANGE, span, None)])
        return Decided(
            len(frames), 0, len(self._marked(chosen, Mark.BEGUN, Mark.ACCEPTED, Mark.OUTLINED))
        )

    def reopen(self, chosen: range) -> Decided:
        """Takes back the decisions on ranges. Frames that were reviewed by themselves stay so."""
        timeline = self.timeline
        decided = self._marked(chosen, Mark.NO_LESION, Mark.ACCEPTED, Mark.CONFLICT, Mark.OUTLINED)
        frames = decided[timeline.sources[decided] != NOTHING]
        if not len(frames):
            raise LesionLabError("No range has been decided here.")
        span = self._span(timeline, frames, Progress.UNTOUCHED)
        self._decide(lambda: [(Kind.RANGE, span, None)])
        return Decided(len(frames), 0, len(decided) - len(frames))

    def undo(self) -> bool:
        """The latest of those three. Returns whether there was one."""
        if self._decisions:
            self._submit(Write(partial(self.study.withdraw, self._decisions.pop()), self.name))
            return True
        return False

    def forget_undo(self) -> None:
        self._decisions = []

    def save(self, values: Sequence[Value]) -> list[Revision]:
        """At once."""
        return self.study.write_to_clip(self.name, self._sighting, values)

    def _decide(self, values: Callable[[], Iterable[Value]]) -> None:
        written: list[Revision] = []
        self._submit(Write(lambda: written.extend(self.save(list(values()))), self.name))
        self._decisions.append(written)

    def _accepting(self, timeline: Timeline, groups: list[tuple[Part, Frames]]) -> Iterator[Value]:
        """Each gets a copy of its outlines, so that it depends on no track."""
        for part, frames in groups:
            stored = self.study.outlines_of(part.revision.id)
            kept = [(number, stored[number]) for number in frames.tolist()]
            span = replace(
                self._span(timeline, frames, Progress.ACCEPTED),
                labels=part.span.labels,
                outlined=runs_of(number for number, each in kept if each.outlines),
                model_name=part.span.model_name,
            )
            yield Kind.RANGE, span, encode_outlines(kept)

    def _span(self, timeline: Timeline, frames: Frames, progress: Progress) -> Span:
        over = timeline.ranges_over(frames)
        return Span(
            runs_of(frames), self.length, progress, over, self.size, serial=timeline.next_serial
        )

    def _marked(self, chosen: range, *marks: Mark) -> Frames:
        within = self.timeline.marks[chosen.start : min(chosen.stop, self.length)]
        return np.flatnonzero(np.isin(within, marks)) + chosen.start

    def _check_required(self, frame: int, lesions: Iterable[int]) -> None:
        fields, timeline = self.study.settings.fields, self.timeline
        for number in lesions:
            values = timeline.lesion_fields(frame).get(number, {})
            if missing := lacking(fields, Scope.LESION, values):
                raise MissingFieldError(missing[0], number)
        if missing := lacking(fields, Scope.IMAGE, timeline.image_fields(frame)):
            raise MissingFieldError(missing[0], None)
