"""Tracking, for scripts."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter
from lesionlab.core.io.clips import Clip
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Views
from lesionlab.core.masks.shapes import outlines_of, painted
from lesionlab.core.tracking.sightings import UNSURE
from lesionlab.core.tracking.tracker import Tracker

MAX_ID = 255


class Tracked:
    """The lesions in one frame. It keeps only their outlines, so a long video fits in memory."""

    def __init__(
        self, frame: int, confidence: float, is_given: bool, paint: Callable[[], Mask]
    ) -> None:
        self.frame, self.confidence, self.is_given = frame, confidence, is_given
        self._paint = paint

    @property
    def mask(self) -> NDArray[np.uint8]:
        """Each lesion has the value that it has in the given masks. It is made anew each time."""
        return self._paint()

    @property
    def is_unsure(self) -> bool:
        return self.confidence < UNSURE


def track(
    predictor: Predictor,
    prompter: Prompter,
    clip: Clip,
    masks: Mapping[int, NDArray[Any]],
    views: Views,
) -> list[Tracked]:
    if not isinstance(masks, Mapping) or not masks:
        raise LesionLabError("Give the mask of at least one frame, as {frame_number: mask}.")
    for number in masks:
        if not isinstance(number, Integral) or not 0 <= number < len(clip):
            raise LesionLabError(
                f"There is no frame {number!r}. The {len(clip)} frames are numbered from 0."
            )
    first = clip.frame(int(min(masks)))
    size = first.width, first.height
    given = {int(number): _checked(mask, *size) for number, mask in masks.items()}
    outlines = {number: outlines_of(mask) for number, mask in given.items()}
    tracker = Tracker(predictor, prompter, clip, outlines, views)
    results = [Tracked(number, 1.0, True, mask.copy) for number, mask in given.items()]
    results += [
        Tracked(each.number, each.confidence, False, partial(painted, each.outlines, *size))
        for stretch in tracker.stretches()
        for each in tracker.through(stretch)
    ]
    return sorted(results, key=lambda each: each.frame)


def _checked(given: NDArray[Any], width: int, height: int) -> Mask:
    mask = np.asarray(given)
    if mask.shape != (height, width):
        raise LesionLabError(
            f"A mask must have the frames' shape, {(height, width)}. This one has {mask.shape}."
        )
    if mask.dtype.kind not in "biuf" or not np.array_equal(mask, mask.clip(0, MAX_ID) // 1):
        raise LesionLabError(f"A mask must hold whole numbers from 0 to {MAX_ID}.")
    return np.array(mask, np.uint8, order="C")
