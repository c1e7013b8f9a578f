"""The model's part in review: drafts, prompts and a second opinion."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.inference_worker import NEARBY, ON_SCREEN, InferenceWorker
from lesionlab.app.gui.jobs.segment_all import SegmentAll
from lesionlab.app.gui.preferences import remember_device
from lesionlab.app.gui.session.drafts import Drafts
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.prompts import Prompts
from lesionlab.app.gui.session.session import Session
from lesionlab.core.masks.geometry import Box
from lesionlab.core.models.library import Model
from lesionlab.core.prediction import Prediction


class Assistant(QObject):
    answered = Signal()  # for the image on screen
    model_changed = Signal()

    def __init__(self, session: Session, model: Model, earlier_model_id: str | None) -> None:
        super().__init__(session)
        self._session, self.inference = session, InferenceWorker(model, self)
        self.earlier_model_id = earlier_model_id
        self.second_model: Model | None = None
        self.problem: str | None = None
        self.drafts = drafts = Drafts(session, self.inference)
        self.segment_all = SegmentAll(session.review, drafts.drafter, self.inference, self)
        self.prompts = Prompts(session, lambda: self.model)
        drafts.answered.connect(self._drafted)
        drafts.replaced.connect(self.prompts.mask_changed)
        drafts.failed.connect(self._failed)
        session.shown.connect(self._ask_for_second_opinion)
        session.viewpoint_changed.connect(self._stop_drafting)
        self.inference.ask(lambda _: None, None, self._failed, ON_SCREEN)  # loads while images do
        drafts.learn()

    @property
    def model(self) -> Model:
        return self.inference.model

    def use(self, model: Model) -> None:
        """Redrafts what no person has touched. Calling it with the earlier model goes back."""
        if model.manifest.id != self.model.manifest.id:
            self.earlier_model_id = self.model.manifest.id
            self._session.review.choose_model(model, self.earlier_model_id)
        self.inference.model, self.problem = model, None
        self.drafts.ask_about_nearby()
        self.drafts.learn()
        self._ask_for_second_opinion()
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
        self.drafts.ask_about_nearby()

    def set_view(self, size: tuple[int, int], view: Box | None) -> None:
        """Redrafts the images of that size that no person has touched."""
        session = self._session
        session.forget_images()
        drafted = {record.name for record in session.listing.records() if record.draft_model_id}

        def redraft() -> None:
            everything, records = self.segment_all.is_running, session.listing.records()
            self.segment_all.start(e for e in records if everything or e.name in drafted)

        session.review.setup.set_view(size, view)
        if session.flush():
            session.reload(redraft)

    def stop(self) -> None:
        self.inference.stop()
        self.prompts.stop()

    def show_second_opinion(self, model: Model | None) -> None:
        self.second_model = model
        self._ask_for_second_opinion()

    def _stop_drafting(self) -> None:
        if self.segment_all.is_running:
            self.segment_all.cancel()

    def _drafted(self) -> None:
        self.problem = None
        self.prompts.prepare()
        self.answered.emit()

    def _failed(self, cause: str) -> None:
        self.problem = cause
        self.answered.emit()

    def _ask_for_second_opinion(self) -> None:
        if image := self._session.image:
            image.second_opinion = None
            model, record = self.second_model, self._session.record
            if model and record and self._session.review.may_draft(record, model):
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
