"""An image under review, with what only the window needs of it."""

from dataclasses import dataclass

import cv2

from lesionlab.core.editing.document import Document
from lesionlab.core.learning.learner import Learner
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.prediction import Prediction
from lesionlab.core.review.working_image import WorkingImage
from lesionlab.core.study.records import SourceImage

SMALLEST_LEVEL = 700


@dataclass(eq=False)
class OpenImage:
    working: WorkingImage
    pyramid: list[Pixels]  # each level half the size of the one before
    offered_by: str | None = None  # the model whose draft the document has been offered
    learner: Learner | None = None  # and what had been learned by then
    second_opinion: Prediction | None = None
    has_been_painted: bool = False  # the present draft has reached the screen

    @classmethod
    def of(cls, working: WorkingImage) -> "OpenImage":
        pyramid = [working.source.picture.pixels]
        while max(pyramid[-1].shape) > 2 * SMALLEST_LEVEL and min(pyramid[-1].shape[:2]) > 4:
            pyramid.append(
                cv2.resize(pyramid[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            )
        return cls(working, pyramid)

    @property
    def name(self) -> str:
        return self.working.name

    @property
    def size(self) -> tuple[int, int]:
        return self.working.size

    @property
    def source(self) -> SourceImage:
        return self.working.source

    @property
    def document(self) -> Document:
        return self.working.document
