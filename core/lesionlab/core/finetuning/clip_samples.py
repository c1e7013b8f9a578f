"""The frames that stand for a clip in fine-tuning. Neighbours are alike, so a few say it all."""

import numpy as np
from numpy.typing import NDArray

from lesionlab.core.io.names import frame_name
from lesionlab.core.study.study import Study
from lesionlab.core.study.timeline import Mark

MAX_WITH_LESION, MAX_WITHOUT = 16, 4
MIN_GAP = 12  # frames, between one that was reviewed with a range and any other


def sample_frames(study: Study, clip: str) -> list[str]:
    """Those that a person outlined come first. Frames of the list count by themselves."""
    timeline = study.timeline(clip)
    own = [
        number
        for number in sorted(timeline.own)
        if not study.index.is_listed(frame_name(clip, number))
    ]
    chosen: list[int] = []
    for by_itself, with_range, most in (
        (Mark.OUTLINED, Mark.ACCEPTED, MAX_WITH_LESION),
        (Mark.NO_LESION, Mark.NO_LESION, MAX_WITHOUT),
    ):
        drawn = [n for n in own if timeline.marks[n] == by_itself and not timeline.part_at(n)]
        first = _spread(np.array(drawn, int), most)
        is_free = (timeline.marks == with_range) & (timeline.sources >= 0)
        for number in timeline.own:
            is_free[max(0, number - MIN_GAP + 1) : number + MIN_GAP] = False
        chosen += first + _spread(np.flatnonzero(is_free)[::MIN_GAP], most - len(first))
    return [frame_name(clip, number) for number in sorted(chosen)]


def _spread(numbers: NDArray[np.intp], most: int) -> list[int]:
    places = np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round().astype(int)
    return numbers[places].tolist()
