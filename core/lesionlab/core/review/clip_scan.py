"""Asks a model about a clip's frames at even steps, to show where a lesion may be."""

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.clips import Clip
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.review.clip_review import ClipReview
from lesionlab.core.study.revisions import Kind
from lesionlab.core.study.spans import Scan, runs_of

SHORT_SECONDS = 60
SHORT_LOOKS_A_SECOND, LOOKS_A_SECOND = 4, 2
MIN_LOOKS = 16
SAVED_TOGETHER = 40
LIKELY = 0.5


class ClipScan:
    """What it has done is kept in the study, so anyone can go on from there."""

    def __init__(self, clip: ClipReview, model_id: str) -> None:
        self._clip, self.model_id = clip, model_id
        is_short = clip.length <= SHORT_SECONDS * clip.frame_rate
        step = round(clip.frame_rate / (SHORT_LOOKS_A_SECOND if is_short else LOOKS_A_SECOND))
        self.step = max(1, min(step, clip.length // MIN_LOOKS))
        # How likely a lesion is at every step, and NaN where it has not looked yet.
        self.levels: Floats = np.full(-(-clip.length // self.step), np.nan, np.float32)
        self._unsaved: list[int] = []
        self._frames: Clip | None = None
        for scan in clip.study.scans(clip.name, model_id):
            if scan.step == self.step:
                known = self.levels[scan.first // scan.step :][: len(scan.percents)]
                known[:] = np.array(scan.percents[: len(known)]) / 100

    @property
    def done(self) -> int:
        return int(np.isfinite(self.levels).sum())

    @property
    def is_finished(self) -> bool:
        return self.done == len(self.levels)

    def sightings(self) -> list[int]:
        """For each stretch in which a lesion is likely, the frame where it is likeliest."""
        runs = runs_of(np.flatnonzero(self.levels >= LIKELY))
        return [self.step * (first + int(self.levels[first:end].argmax())) for first, end in runs]

    # These two are for one thread.

    def look_at_next(self, predictor: Predictor) -> None:
        if self.is_finished:
            return
        place = int(np.isnan(self.levels).argmax())
        self._frames = self._frames or self._clip.reader.another()
        try:
            picture = self._frames.frame(place * self.step)
        except LesionLabError:  # whoever goes to a damaged frame is told so
            level = 0.0
        else:
            prediction = predictor.predict(picture.with_view_from(self._clip.study.settings.views))
            level = prediction.lesion_probability or float((prediction.logits > 0).any())
        self.levels[place] = round(level, 2)
        self._unsaved.append(place)
        if len(self._unsaved) >= SAVED_TOGETHER:
            self._save()
        if self.is_finished:
            self.rest()

    def rest(self) -> None:
        """Saves, and lets go of the file."""
        if self._frames:
            self._frames.close()
            self._frames = None
        self._save()

    def _save(self) -> None:
        runs, self._unsaved = runs_of(self._unsaved), []
        scans = [
            Scan(self.model_id, first * self.step, self.step, _percents(self.levels[first:end]))
            for first, end in runs
        ]
        if scans:
            self._clip.save([(Kind.SCAN, each, None) for each in scans])


def _percents(levels: Floats) -> tuple[int, ...]:
    return tuple(round(100 * each) for each in levels.tolist())
