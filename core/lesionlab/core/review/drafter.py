"""Makes a study's drafts: the model's, as changed by what the latest decisions have taught.

Nothing learned is stored. It follows from the study, so what is undone or erased leaves no trace.
"""

from collections.abc import Hashable

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.learning.learner import MAX_LESSONS, Learner, Lesson, Seen
from lesionlab.core.review.decisions import Decision
from lesionlab.core.review.review import Review
from lesionlab.core.states import Draft
from lesionlab.core.study.records import SourceImage

MAX_SEEN = MAX_LESSONS + 16


class Drafter:
    """For one thread at a time."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self.learner = Learner()
        self._basis: object = None  # what every lesson depends on
        self._lessons: dict[Decision, Lesson | None] = {}  # None if its image cannot be read
        self._learned: list[Decision] = []
        self._seen: dict[Hashable, Seen] = {}

    def learn_next(self, predictor: Predictor) -> bool:
        """Takes in, or forgets, one decision. Returns False if it was up to date."""
        review = self._review
        wanted = review.latest_decisions(MAX_LESSONS) if review.is_learning else []
        basis = predictor.model.manifest.id, dict(review.views), review.viewpoint
        if basis != self._basis:
            self._basis, self._lessons = basis, {}
            self.learner, self._learned = Learner(), []
            return True
        new = [each for each in wanted if each not in self._learned]
        if [*self._learned, *new][-MAX_LESSONS:] != wanted:
            self.learner, self._learned = Learner(), []
            return True
        if not new:
            self._lessons = {each: self._lessons[each] for each in wanted}
            return False
        if new[0] not in self._lessons:
            self._lessons[new[0]] = self._lesson_of(new[0], predictor)
        if lesson := self._lessons[new[0]]:
            self.learner = self.learner.after(lesson)
        self._learned = [*self._learned, new[0]][-MAX_LESSONS:]
        return True

    def catch_up(self, predictor: Predictor) -> None:
        while self.learn_next(predictor):
            pass

    def see(self, source: SourceImage, predictor: Predictor) -> Seen:
        key = predictor.model.manifest.id, source.sighting.content, source.picture.drawn_view
        seen = self._seen.pop(key, None) or Seen.of(predictor.analyse(source.picture))
        self._seen[key] = seen
        if len(self._seen) > MAX_SEEN:
            del self._seen[next(iter(self._seen))]
        return seen

    def draft(
        self, source: SourceImage, predictor: Predictor, learner: Learner | None = None
    ) -> Draft:
        """With `learner`, it is what that one would draft."""
        manifest, learner = predictor.model.manifest, learner or self.learner
        is_current = self._basis == (manifest.id, self._review.views, self._review.viewpoint)
        if not (self._review.is_learning and is_current and learner.is_ahead):
            key = manifest.id, source.sighting.content, source.picture.drawn_view
            seen = self._seen.get(key)
            plain = seen.prediction if seen else predictor.predict(source.picture)
            return Draft(plain, manifest.id, manifest.name)
        prediction = learner.draft(self.see(source, predictor))
        return Draft(prediction, manifest.id, manifest.name, len(learner.memories))

    def _lesson_of(self, decision: Decision, predictor: Predictor) -> Lesson | None:
        try:
            source = self._review.read_source(decision.name, predictor.min_side)
            mask = self._review.read_version(decision.mask_id)
        except LesionLabError:  # whoever opens that image is told why
            return None
        if mask.shape != (source.picture.height, source.picture.width):
            return None
        seen = self.see(source, predictor)
        return Lesson.of(seen, mask, is_accepted_draft=decision.is_accepted_draft)
