"""A simulated reviewer, who accepts a draft that is good enough and corrects any other."""

from lesionlab.core.learning.learner import GOOD_ENOUGH, Learner, Lesson, Seen
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.metrics import dice


class SimulatedReview:
    def __init__(self) -> None:
        self.learner = Learner()

    def review(self, seen: Seen, truth: Mask) -> float:
        """Returns the Dice of the draft that was shown."""
        draft = self.learner.draft(seen).mask()
        score = dice(draft, truth)
        accepts = score >= GOOD_ENOUGH
        lesson = Lesson.of(seen, draft if accepts else truth, is_accepted_draft=accepts)
        self.learner = self.learner.after(lesson)
        return score
