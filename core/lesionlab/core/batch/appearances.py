"""When each lesion is in sight in a video, from the masks of its frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lesionlab.core.batch.journal import Record
from lesionlab.core.masks.geometry import Box

APPEARANCE_COLUMNS = (
    "image",
    "lesion",
    "first_frame",
    "last_frame",
    "first_time",
    "last_time",
    "best_frame",
    "confidence",
)
MIN_SECONDS = 0.07  # from first to last: three frames at 25 a second, and never only one
MAX_GAP_SECONDS = 0.5


class Seen(NamedTuple):
    frame: int
    seconds: float
    box: Box
    confidence: float


@dataclass
class Appearance:
    first: Seen
    last: Seen
    best: Seen

    def extend(self, later: "Appearance") -> None:
        self.last = later.last
        self.best = max(self.best, later.best, key=lambda each: each.confidence)

    def as_row(self) -> dict[str, object]:
        return {
            "first_frame": self.first.frame,
            "last_frame": self.last.frame,
            "first_time": round(self.first.seconds, 3),
            "last_time": round(self.last.seconds, 3),
            "best_frame": self.best.frame,
            "confidence": self.best.confidence,
        }


def appearances(frames: Iterable[Record]) -> list[Appearance]:
    """In the order in which they begin. Flickers are dropped, and then short gaps are closed."""
    runs = [run for run in _runs(frames) if run.last.seconds - run.first.seconds >= MIN_SECONDS]
    found: list[Appearance] = []
    recent: list[Appearance] = []
    for run in sorted(runs, key=lambda each: each.first.frame):
        recent = [
            each for each in recent if run.first.seconds - each.last.seconds <= MAX_GAP_SECONDS
        ]
        ended = [each for each in recent if each.last.frame < run.first.frame]
        if ended:
            min(ended, key=lambda each: _distance(each.last.box, run.first.box)).extend(run)
        else:
            found.append(run)
            recent.append(run)
    return found


def _runs(frames: Iterable[Record]) -> Iterator[Appearance]:
    """Each is a lesion that stays in about one place from every frame to the next."""
    going: list[Appearance] = []
    for record in frames:
        unmatched, going = going, []
        for edges in record.boxes:
            seen = Seen(record.frame or 0, record.seconds or 0, Box(*edges), record.confidence or 0)
            run = Appearance(seen, seen, seen)
            nearest = min(
                unmatched, key=lambda each: _distance(each.last.box, seen.box), default=None
            )
            if nearest and _distance(nearest.last.box, seen.box) < 1:
                unmatched.remove(nearest)
                nearest.extend(run)
                run = nearest
            going.append(run)
        yield from unmatched
    yield from going


def _distance(one: Box, other: Box) -> float:
    """Between their middles, as a share of the larger one's size."""
    across = abs(one.left + one.right - other.left - other.right) / max(one.width, other.width)
    down = abs(one.top + one.bottom - other.top - other.bottom) / max(one.height, other.height)
    return max(across, down) / 2
