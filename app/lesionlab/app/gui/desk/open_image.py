"""An image that has been decoded for the screen, with its mask."""

import uuid
from dataclasses import dataclass, field

import cv2
import numpy as np

from lesionlab.core.arrays import Pixels
from lesionlab.core.editing.document import Document
from lesionlab.core.inference.predictor import Analysis
from lesionlab.core.prediction import Prediction
from lesionlab.core.study.records import Entry, Source
from lesionlab.core.study.study import Study

SMALLEST_LEVEL = 700


@dataclass(eq=False)
class OpenImage:
    source: Source
    document: Document
    pyramid: list[Pixels]  # each level half the size of the one before
    stale: bool
    analysis: Analysis | None = None
    analysed_by: str | None = None
    offered_by: str | None = None  # the model whose draft the document has been offered
    second_opinion: Prediction | None = None
    has_been_painted: bool = False  # the present draft has reached the screen
    visit: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def id(self) -> int:
        return self.source.image_id

    @property
    def size(self) -> tuple[int, int]:
        return self.source.picture.width, self.source.picture.height

    @classmethod
    def read(cls, study: Study, entry: Entry) -> "OpenImage":
        source = study.read_source(entry)
        stored, pyramid = study.stored(source), [source.picture.pixels]
        while max(pyramid[-1].shape) > 2 * SMALLEST_LEVEL and min(pyramid[-1].shape[:2]) > 4:
            pyramid.append(
                cv2.resize(pyramid[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            )
        blank = np.zeros(pyramid[0].shape[:2], np.uint8)
        document = Document(
            blank if stored.mask is None else stored.mask, stored.status, stored.draft
        )
        if stored.draft:
            document.offer_draft(stored.draft)
        return cls(source, document, pyramid, stored.stale)
