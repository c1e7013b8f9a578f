"""Tracks from a frame that a person has decided, as far as the next ones that are reviewed."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter
from lesionlab.core.io.names import frame_name
from lesionlab.core.masks.shapes import Outlines, Shape
from lesionlab.core.review.clip_review import ClipReview
from lesionlab.core.study.revisions import Kind
from lesionlab.core.study.spans import FrameOutlines, Span, encode_outlines, runs_of
from lesionlab.core.study.timeline import OPEN_TO_TRACKING, Mark
from lesionlab.core.tracking.tracker import TrackedFrame, Tracker

PATIENCE_SECONDS = 10  # it stops when the lesion has been away for so long
FURTHER_FRAMES, FURTHER_SECONDS = 2, 60  # outlined frames that also show it how the lesion looks
SAVED_TOGETHER = 25  # frames


def track_from(
    clip: ClipReview,
    number: int,
    predictor: Predictor,
    prompter: Prompter,
    advance: Callable[[int], object],
) -> Iterator[list[int]]:
    """Saves as it goes, and each time yields which frames. It changes no review."""
    given, labels = _given(clip, number)
    if not labels:
        return
    study, patience = clip.study, round(PATIENCE_SECONDS * clip.frame_rate)
    with closing(clip.reader.another()) as frames:
        tracker = Tracker(predictor, prompter, frames, given, study.settings.views, advance)
        beside = [e for e in tracker.stretches() if number in (e.start - 1, e.stop)]
        for stretch in reversed(beside):  # first the frames that will be played first
            tracked = tracker.through(stretch, patience)
            while batch := list(islice(tracked, SAVED_TOGETHER)):
                save_track(clip, batch, labels, predictor.model.manifest.name)
                yield [each.number for each in batch]


def _given(clip: ClipReview, number: int) -> tuple[dict[int, Outlines], dict[int, str]]:
    """The frames to track between, and the id of each lesion's label."""
    study, marks = clip.study, clip.timeline.marks[: clip.length]
    fixed = np.flatnonzero(~np.isin(marks, OPEN_TO_TRACKING))
    if number not in fixed:
        raise LesionLabError("Outline the lesion and accept the frame first. Tracking then starts.")
    outlined = np.flatnonzero(marks == Mark.OUTLINED)
    outlined = outlined[np.abs(outlined - number) <= FURTHER_SECONDS * clip.frame_rate]
    further = outlined[np.abs(outlined - number).argsort()[: FURTHER_FRAMES + 1]]
    bounds = [*fixed[fixed < number][-1:], *fixed[fixed > number][:1]]
    given: dict[int, Outlines] = {}
    labels: dict[int, str] = {}
    for each in sorted(map(int, {number, *bounds, *further}), key=lambda n: -abs(n - number)):
        if version := study.record(frame_name(clip.name, each)).mask_id:
            mask, lesions = study.version_with_lesions(version)
            ids = study.settings.labels.ids_in(mask)
            labels |= {one.number: ids[one.label] for one in lesions}
            given[each] = tuple((e.number, Shape.of_mask(e.region.inside, e.box)) for e in lesions)
        else:  # readers' outlines, which await an adjudicator
            given[each] = ()
    return given, labels


def save_track(
    clip: ClipReview, batch: list[TrackedFrame], labels: dict[int, str], model: str
) -> None:
    seen = {lesion for each in batch for lesion, _ in each.outlines}
    span = Span(
        runs_of(each.number for each in batch),
        clip.length,
        size=clip.size,
        labels={number: labels[number] for number in seen or labels},
        outlined=runs_of(each.number for each in batch if each.outlines),
        unsure=runs_of(each.number for each in batch if each.is_unsure),
        model_name=model,
        serial=clip.timeline.next_serial,
    )
    outlines = [(each.number, FrameOutlines(each.fingerprint, each.outlines)) for each in batch]
    clip.save([(Kind.TRACK, span, encode_outlines(outlines))])
