"""Carries the lesions that a person has outlined in some frames through the other frames."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter
from lesionlab.core.io.clips import Clip
from lesionlab.core.masks.geometry import Views
from lesionlab.core.masks.shapes import Outlines, Shape
from lesionlab.core.tracking.follower import Follower
from lesionlab.core.tracking.frames import Footage, Frame
from lesionlab.core.tracking.search import Example, Search
from lesionlab.core.tracking.sightings import SAME_PLACE, UNSURE, Sighting, reconciled

EXAMPLES = 2  # of frames that show the lesion
OVERLAP = 6  # frames that each direction goes beyond the middle
SHORT_STRETCH = 8
MAX_PIECES = 6  # of one lesion in one frame; any smaller ones are not followed

Piece = tuple[int, Sighting]  # with its lesion's id
Followers = list[tuple[int, Follower, range]]  # each with its lesion's id, and the way that it goes


class TrackedFrame(NamedTuple):
    number: int
    outlines: Outlines
    confidence: float
    fingerprint: bytes = b""  # of its pixels; empty if they are damaged

    @property
    def is_unsure(self) -> bool:
        return self.confidence < UNSURE


class Tracker:
    """A given frame with no outlines says that no lesion is there."""

    def __init__(
        self,
        predictor: Predictor,
        prompter: Prompter,
        clip: Clip,
        given: Mapping[int, Outlines],
        views: Views,
        advance: Callable[[int], object] = lambda _: None,
    ) -> None:
        """`advance` is told the number of each frame that is worked on, and may raise to stop."""
        self._prompter, self._given, self._advance = prompter, given, advance
        self._ids = {number: {each for each, _ in given[number]} for number in sorted(given)}
        self._footage = Footage(clip, predictor, views, given)
        self._given_frame = lru_cache(2 * EXAMPLES + 2)(self._footage.frame)

    def stretches(self) -> list[range]:
        """Of the frames that are not given."""
        ends = pairwise([-1, *self._ids, len(self._footage)])
        return [range(before + 1, after) for before, after in ends if after > before + 1]

    def through(self, stretch: range, patience: int | None = None) -> Iterator[TrackedFrame]:
        """One of the `stretches`, in order.

        With `patience`, it gives up after that many frames in a row without a lesion, and leaves
        out the frames that it has not reached.
        """
        before, after = stretch.start - 1, stretch.stop
        at_start, at_end = self._ids.get(before, set()), self._ids.get(after, set())
        half, backwards = len(stretch) // 2 + OVERLAP, stretch[::-1]
        forward = {each: stretch[:half] if each in at_end else stretch for each in at_start}
        backward = {each: backwards[:half] if each in at_start else backwards for each in at_end}
        for absent in set().union(*self._ids.values()) - at_start - at_end:
            if before >= 0:
                forward[absent] = stretch
            else:
                backward[absent] = backwards
        is_short = len(stretch) <= SHORT_STRETCH
        expected = at_start & at_end if is_short else set()
        shared = list(self._footage.frames(stretch)) if is_short else None
        for frame in shared or ():  # they may be stills, between which flow is no help
            frame.is_thorough = True
        behind = dict(self._pass(self._followers(after, backward, expected), shared, patience))
        overlap = backwards[:half][-1] - 1, stretch[:half][-1] + 1
        with closing(
            self._pass(self._followers(before, forward, expected), shared, patience)
        ) as ahead:
            coming = next(ahead, None)
            for number in stretch:
                pieces = []
                if coming and coming[0] == number:
                    pieces, coming = coming[1], next(ahead, None)
                if pieces or number in behind:
                    nearness = float(np.interp(number, overlap, (1, 0)))
                    yield self._result(number, pieces, behind.pop(number, []), nearness)
                elif patience is None:  # it is damaged, unless there is nothing to follow
                    yield TrackedFrame(number, (), 0.0 if forward or backward else 1.0)

    def _pass(
        self, followers: Followers, shared: list[Frame] | None, patience: int | None
    ) -> Generator[tuple[int, list[Piece]]]:
        """In the order of the followers' way."""
        if not followers:
            return
        way = max((each for _, _, each in followers), key=len)
        frames = self._footage.frames(way)
        if shared is not None:
            frames = (each for each in shared[:: way.step] if each.number in way)
        last_seen = way[0]
        with closing(frames):
            for number, pieces in self._settled(followers, frames):
                yield number, pieces
                if any(each.shape for _, each in pieces):
                    last_seen = number
                elif patience is not None and abs(number - last_seen) >= patience:
                    return

    def _settled(
        self, followers: Followers, frames: Iterable[Frame]
    ) -> Iterator[tuple[int, list[Piece]]]:
        """Each frame once all its followers have answered, which they do some frames late."""
        pieces: dict[int, list[Piece]] = {}

        def note(lesion_id: int, settled: dict[int, Sighting]) -> None:
            for number, sighting in settled.items():
                pieces[number].append((lesion_id, sighting))

        for frame in frames:
            self._advance(frame.number)
            pieces[frame.number] = []
            for lesion_id, follower, way in followers:
                if frame.number in way:
                    note(lesion_id, follower.add(frame, is_last=frame.number == way[-1]))
            for number in list(pieces):
                if len(pieces[number]) < sum(number in way for _, _, way in followers):
                    break
                yield number, pieces.pop(number)
        for lesion_id, follower, _ in followers:
            note(lesion_id, follower.finish())
        yield from pieces.items()

    def _followers(self, start: int, ways: Mapping[int, range], expected: set[int]) -> Followers:
        """One for each piece of each lesion in the frame `start`, or one to look out for it."""
        followers: Followers = []
        for lesion_id, way in ways.items():
            search = Search(self._examples(lesion_id, start, way.step))
            nearest = search.examples[0]
            starts = nearest.templates if nearest.frame.number == start else []
            for template in starts or (None,):
                if template and len(starts) > 1:  # or they would all find the same piece
                    search = Search([Example(template.frame, [template.shape])])
                follower = Follower(
                    search, self._prompter, template, is_expected=lesion_id in expected
                )
                followers.append((lesion_id, follower, way))
        return followers

    def _examples(self, lesion_id: int, start: int, step: int) -> list[Example]:
        """The nearest given frames that show it, and then one that does not."""
        end = next((each for each in list(self._ids)[::step] if (each - start) * step > 0), None)
        nearest = sorted(self._ids, key=lambda each: (each not in (start, end), abs(each - start)))
        showing = [each for each in nearest if lesion_id in self._ids[each]][:EXAMPLES]
        lacking = [each for each in nearest if lesion_id not in self._ids[each]][:1]
        to_frame, examples = np.linalg.inv(self._footage.to_picture), []
        for number in showing + lacking:
            shapes = [each.moved(to_frame) for one, each in self._given[number] if one == lesion_id]
            frame = self._given_frame(number)
            frame.is_thorough = True
            examples.append(Example(frame, shapes[:MAX_PIECES]))
        return examples

    def _result(
        self, number: int, ahead: list[Piece], behind: list[Piece], nearness: float
    ) -> TrackedFrame:
        pieces: list[Piece] = []
        for lesion_id in dict.fromkeys(each for each, _ in ahead + behind):
            forward, backward = (
                [each for one, each in side if one == lesion_id] for side in (ahead, behind)
            )
            pieces += [(lesion_id, each) for each in reconciled(forward, backward, nearness)]
        kept: list[tuple[int, Shape]] = []
        for lesion_id, (shape, _) in sorted(pieces, key=lambda each: -each[1].confidence):
            if shape and all(shape.dice(other) < SAME_PLACE for _, other in kept):
                kept.append((lesion_id, shape))
        return TrackedFrame(
            number,
            tuple((lesion_id, shape.moved(self._footage.to_picture)) for lesion_id, shape in kept),
            min(each.confidence for _, each in pieces),
            self._footage.fingerprints.pop(number, b""),
        )
