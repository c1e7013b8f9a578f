"""The model's part in review: drafts, smart clicks and a second opinion.

Whatever comes back is used only if its image and mask are still what was asked about.
"""

from collections import deque
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.inference_worker import CLICK, NEARBY, ON_SCREEN, InferenceWorker
from lesionlab.app.gui.jobs.segment_all import SegmentAll
from lesionlab.app.gui.preferences import remember_device
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.session import Session
from lesionlab.core.editing.clicking import Click
from lesionlab.core.editing.document import Patch
from lesionlab.core.inference.predictor import Analysis, Predictor
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box
from lesionlab.core.models.library import Model
from lesionlab.core.prediction import Prediction
from lesionlab.core.states import Draft


class Assistant(QObject):
    answered = Signal()  # for the image on screen
    model_changed = Signal()

    def __init__(self, session: Session, model: Model, earlier_model_id: str | None) -> None:
        super().__init__(session)
        self._session, self.inference = session, InferenceWorker(model, self)
        self.earlier_model_id = earlier_model_id
        self.second_model: Model | None = None
        self.segment_all = SegmentAll(session.review, self.inference, self)
        self.problem: str | None = None
        self._asked: list[tuple[str, str]] = []
        self._clicks: deque[tuple[Click, int]] = deque()  # the first is being answered
        self._answered: list[Click] = []  # since the last other change
        self._epoch = 0  # goes up whenever the mask on screen changes other than by a click
        session.shown.connect(self._moved_on)
        session.changed.connect(self._forget_clicks)
        session.cache.loaded.connect(self._ask_about_nearby)
        self.inference.ask(lambda _: None, None, self._failed, ON_SCREEN)  # loads while images do

    @property
    def model(self) -> Model:
        return self.inference.model

    @property
    def is_answering_clicks(self) -> bool:
        return bool(self._clicks)

    def use(self, model: Model) -> None:
        """Redrafts what no person has touched. Calling it with the earlier model goes back."""
        if model.manifest.id != self.model.manifest.id:
            self.earlier_model_id = self.model.manifest.id
            self._session.review.choose_model(model, self.earlier_model_id)
        self.inference.model, self.problem = model, None
        self._moved_on()
        everything = self.segment_all.is_running
        self.segment_all.start(
            e for e in self._session.listing.records() if everything or e.draft_model_id
        )
        self.model_changed.emit()

    def use_device(self, device: str) -> None:
        """The drafts that are there stay. Those that failed are tried again."""
        remember_device(device)
        self.inference.device, self.problem = device, None
        self.inference.ask(lambda _: None, None, self._failed, ON_SCREEN)
        self._ask_about_nearby()

    def set_view(self, size: tuple[int, int], view: Box | None) -> None:
        """Redrafts the images of that size that no person has touched."""
        session = self._session
        session.forget_images()
        drafted = {record.name for record in session.listing.records() if record.draft_model_id}

        def redraft() -> None:
            everything, records = self.segment_all.is_running, session.listing.records()
            self.segment_all.start(e for e in records if everything or e.name in drafted)

        session.review.set_view(size, view)
        if session.flush():
            session.reload(redraft)

    def show_second_opinion(self, model: Model | None) -> None:
        self.second_model = model
        self._ask_for_second_opinion()

    # Drafts

    def _moved_on(self) -> None:
        self._forget_clicks()
        self._ask_about_nearby()
        self._ask_for_second_opinion()

    def _ask_about_nearby(self) -> None:
        for key in self._asked:
            self.inference.drop(key)
        self._asked = []
        for name in self._session.nearby():
            image = self._session.cache.get(name)
            if image and image.offered_by != self.model.manifest.id:
                self._asked.append(("analyse", image.name))
                priority = ON_SCREEN if image is self._session.image else NEARBY
                done = partial(self._analysed, image, self.model)
                self.inference.ask(
                    partial(_analyse, image), done, self._failed, priority, key=self._asked[-1]
                )

    def _analysed(self, image: OpenImage, model: Model, analysis: Analysis) -> None:
        manifest = model.manifest
        if (
            manifest.id != self.model.manifest.id
            or self._session.cache.get(image.name) is not image
        ):
            return
        self.problem, image.offered_by = None, manifest.id
        draft = Draft(analysis.prediction, manifest.id, manifest.name)
        if self._session.review.offer_draft(image.working, draft):
            image.has_been_painted = False
            self._session.show_at_once([image.name])
            if image is self._session.image:
                self._forget_clicks()
        if image is self._session.image:
            self.answered.emit()

    def _failed(self, cause: str) -> None:
        self.problem = cause
        self.answered.emit()

    def _ask_for_second_opinion(self) -> None:
        if image := self._session.image:
            image.second_opinion = None
            if model := self.second_model:
                picture, done = (
                    image.source.picture,
                    partial(self._second_opinion_came, image, model),
                )
                self.inference.ask(
                    lambda predictor: predictor.predict(picture),
                    done,
                    self._session.message.emit,
                    NEARBY,
                    key="second opinion",
                    model=model,
                )

    def _second_opinion_came(self, image: OpenImage, model: Model, prediction: Prediction) -> None:
        if model is self.second_model:
            image.second_opinion = prediction
            self.answered.emit()

    # Clicks

    def click(self, click: Click, label: int) -> None:
        self._clicks.append((click, label))
        if len(self._clicks) == 1:
            self._send_click()

    def _forget_clicks(self) -> None:
        self._epoch, self._answered, self._clicks = self._epoch + 1, [], deque()

    def _send_click(self) -> None:
        if image := self._session.image:
            click, label = self._clicks[0]
            question = partial(
                _answer, image, image.document.mask.copy(), [*self._answered, click], label
            )
            self.inference.ask(
                question, partial(self._click_answered, self._epoch), self._click_failed, CLICK
            )

    def _click_answered(self, epoch: int, patch: Patch) -> None:
        image = self._session.image
        if epoch != self._epoch or image is None:
            return
        waiting = self._clicks
        answered = [*self._answered, waiting.popleft()[0]]
        if image.document.in_gesture:
            self._forget_clicks()
            return
        self._session.change(lambda document: document.apply(patch))
        self._answered, self._clicks = answered, waiting
        if waiting:
            self._send_click()

    def _click_failed(self, cause: str) -> None:
        self._forget_clicks()
        self._session.message.emit(cause)


def _analyse(image: OpenImage, predictor: Predictor) -> Analysis:
    """On the model's thread, the only one that writes these two fields."""
    if image.analysis is None or image.analysed_by != predictor.model.manifest.id:
        image.analysis = predictor.analyse(image.source.picture)
        image.analysed_by = predictor.model.manifest.id
    return image.analysis


def _answer(
    image: OpenImage, mask: Mask, clicks: list[Click], label: int, predictor: Predictor
) -> Patch:
    return predictor.click(_analyse(image, predictor), mask, clicks, label)
