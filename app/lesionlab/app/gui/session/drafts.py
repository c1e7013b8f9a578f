"""Has a draft ready for each image nearby, and keeps those off screen in step with learning."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from lesionlab.app.gui.jobs.inference_worker import LEARNING, NEARBY, ON_SCREEN, InferenceWorker
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.session import Session
from lesionlab.core.editing.history import Step
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.learning.learner import Learner, Lesson
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.review.drafter import Drafter
from lesionlab.core.states import REVIEWED, Draft, Origin, Progress
from lesionlab.core.study.records import HELD_OUT

PAUSE_MS = 100  # after an edit, before it works out what accepting it would teach


class _Made(NamedTuple):
    draft: Draft
    mask: Mask
    learner: Learner


class _Foreseen(NamedTuple):
    """The next image's draft, for each way in which this one may be decided."""

    image: OpenImage
    last_step: Step | None
    following: OpenImage
    drafts: dict[Progress, _Made]


class Drafts(QObject):
    answered = Signal()  # for the image on screen
    replaced = Signal()  # its mask
    learned = Signal()
    failed = Signal(str)

    def __init__(self, session: Session, inference: InferenceWorker) -> None:
        super().__init__(session)
        self._session, self._inference = session, inference
        self.drafter = Drafter(session.review)  # only the inference worker calls it
        self.learner = self.drafter.learner  # as of the last time that it had caught up
        self.all_on_screen = False  # the grid shows many drafts at once
        self._asked: list[tuple[str, str]] = []
        self._foreseen: _Foreseen | None = None
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._foresee)
        session.shown.connect(self.ask_about_nearby)
        session.cache.loaded.connect(self.ask_about_nearby)
        session.changed.connect(self._pause.start)
        session.leaving.connect(self._use_foreseen)
        session.saving_changed.connect(self.learn)

    def ask_about_nearby(self) -> None:
        session, model_id = self._session, self._inference.model.manifest.id
        for key in self._asked:
            self._inference.drop(key)
        self._asked = []
        for image in filter(None, map(session.cache.get, session.nearby())):
            is_outdated = image.learner is not self.learner and self._may_redraft(image)
            if image.source.clip and image is not session.image:
                continue  # tracking and playing need the processor more than a frame's neighbours
            if not self.is_allowed(image.name):
                image.offered_by = model_id
            elif image.offered_by != model_id or is_outdated:
                self._asked.append(("draft", image.name))
                self._inference.ask(
                    partial(self._make, image, None),
                    partial(self._offer, image),
                    self.failed.emit,
                    ON_SCREEN if image is session.image else NEARBY,
                    key=self._asked[-1],
                )
        self._pause.start()

    def is_allowed(self, name: str) -> bool:
        record = self._session.record_of(name)
        if record is None or record.origin == Origin.TRACKED:
            return False
        return self._session.review.may_draft(record, self._inference.model)

    def learn(self) -> None:
        """One decision at a time, so that the image on screen never waits for more than one."""
        if not self._session.gets_help:
            return
        self._inference.ask(self._learn_next, self._caught_up, None, LEARNING, key="learn")

    def _caught_up(self, learner: Learner | None) -> None:
        if learner is None:
            self.learn()
        elif learner is not self.learner:
            self.learner = learner
            self.learned.emit()
            self.ask_about_nearby()

    def _may_redraft(self, image: OpenImage) -> bool:
        is_on_screen = self.all_on_screen or image.name == self._session.current_name
        return not is_on_screen and image.document.status.is_open_to_drafts

    def _offer(self, image: OpenImage, made: _Made) -> None:
        session, model_id = self._session, self._inference.model.manifest.id
        if made.draft.model_id != model_id or session.cache.get(image.name) is not image:
            return
        if not self.is_allowed(image.name):
            return
        image.offered_by, image.learner = model_id, made.learner
        again = self._may_redraft(image)
        if session.review.offer_draft(image.working, made.draft, made.mask, again=again):
            image.has_been_painted = False
            session.show_at_once([image.name])
            if image is session.image:
                self.replaced.emit()
        if image is session.image:
            self.answered.emit()
        self._pause.start()

    # Enter shows the next image at once, so its draft is made before the decision is.

    def _foresee(self) -> None:
        session, self._foreseen = self._session, None
        image, record = session.image, session.record
        following = session.cache.get(session.following_name())
        if not (image and record and following and self._may_redraft(following)):
            return
        document = image.document
        if document.in_gesture or record.is_reviewed or not image.offered_by:
            return
        if record.split == HELD_OUT or not session.review.is_learning:
            return
        if not self.is_allowed(following.name):
            return
        mask, is_draft = document.mask.copy(), document.status.origin == Origin.MODEL
        foreseen = _Foreseen(image, next(reversed(document.history.done), None), following, {})

        def work(predictor: Predictor) -> _Foreseen:
            seen = self.drafter.see(image.source, predictor)
            lesson = Lesson.of(seen, mask, is_accepted_draft=is_draft)
            lessons = {Progress.NO_LESION: lesson}
            if lesson.truth.any():
                nothing = Lesson(seen, np.zeros_like(lesson.truth), is_accepted_draft=False)
                lessons = {Progress.ACCEPTED: lesson, Progress.NO_LESION: nothing}
            for progress, each in lessons.items():
                learner = self.drafter.learner.after(each)
                foreseen.drafts[progress] = self._make(following, learner, predictor)
            return foreseen

        done = partial(setattr, self, "_foreseen")
        self._inference.ask(work, done, None, LEARNING, key="foresee")

    def _use_foreseen(self) -> None:
        foreseen, self._foreseen = self._foreseen, None
        self._inference.drop("foresee")
        if foreseen is None or foreseen.image is not self._session.image:
            return
        document = foreseen.image.document
        progress, before = document.status.progress, next(iter(document.history.done[-2:-1]), None)
        is_as_foreseen = progress == Progress.NO_LESION or before is foreseen.last_step
        is_decided = document.status.state in REVIEWED and progress in foreseen.drafts
        if is_decided and is_as_foreseen:
            self._offer(foreseen.following, foreseen.drafts[progress])

    # On the inference worker's thread

    def _learn_next(self, predictor: Predictor) -> Learner | None:
        return None if self.drafter.learn_next(predictor) else self.drafter.learner

    def _make(self, image: OpenImage, learner: Learner | None, predictor: Predictor) -> _Made:
        if self._session.review.is_learning and image.name != self._session.current_name:
            self.drafter.see(image.source, predictor)  # one pass serves its draft and its lesson
        draft = self.drafter.draft(image.source, predictor, learner)
        return _Made(draft, draft.mask(), learner or self.drafter.learner)
