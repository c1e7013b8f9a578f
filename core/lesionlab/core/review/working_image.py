"""An image that is being reviewed: its pixels, its mask, and what its reviewer has seen."""

from dataclasses import dataclass, field

import numpy as np

from lesionlab.core.editing.document import Document, Patch
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.states import Origin, Progress, Status
from lesionlab.core.study.records import Annotation, Basis, SourceImage, Stored
from lesionlab.core.study.revisions import new_id


@dataclass(eq=False)
class WorkingImage:
    source: SourceImage
    document: Document
    basis: Basis
    visit: str = field(default_factory=new_id)

    @classmethod
    def of(cls, source: SourceImage, stored: Stored) -> "WorkingImage":
        picture, mask = source.picture, stored.mask
        if mask is None:
            mask = np.zeros((picture.height, picture.width), np.uint8)
        document = Document(mask, stored.status, stored.draft, stored.threshold)
        if stored.draft:
            document.offer_draft(stored.draft)
        return cls(source, document, stored.basis)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def size(self) -> tuple[int, int]:
        return self.source.picture.width, self.source.picture.height

    def restore(self, mask: Mask, origin: Origin) -> bool:
        """Takes an earlier version's mask. What it held until now stays in the history too."""
        self.visit = new_id()
        status = Status(Progress.EDITED, origin, self.document.status.aside)
        return self.document.apply(Patch.whole(mask), status)

    def snapshot(self) -> Annotation:
        document = self.document
        return Annotation(
            self.source,
            document.status,
            document.mask.copy(),
            document.draft,
            self.basis,
            document.threshold,
            self.visit,
        )
