"""An image that is being reviewed: its pixels, its mask, and what its reviewer has seen."""

from dataclasses import dataclass, field

import numpy as np

from lesionlab.core.editing.document import Document
from lesionlab.core.fields import Values
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.objects import Lesions
from lesionlab.core.states import Origin
from lesionlab.core.study.records import Annotation, Basis, SourceImage, Stored
from lesionlab.core.study.revisions import new_id


@dataclass(eq=False)
class WorkingImage:
    source: SourceImage
    document: Document
    basis: Basis
    visit: str = field(default_factory=new_id)
    values_before_any_mask: Values = field(default_factory=dict)  # as from a table

    @classmethod
    def of(cls, source: SourceImage, stored: Stored) -> "WorkingImage":
        picture, mask = source.picture, stored.mask
        if mask is None:
            mask = np.zeros((picture.height, picture.width), np.uint8)
        document = Document(
            mask,
            stored.status,
            stored.draft,
            stored.threshold,
            stored.findings,
            stored.numbers_near,
        )
        if stored.draft:
            document.offer_draft(stored.draft)
        given = stored.findings.fields if stored.mask is None else {}
        return cls(source, document, stored.basis, values_before_any_mask=given)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def size(self) -> tuple[int, int]:
        return self.source.picture.width, self.source.picture.height

    def restore(self, mask: Mask, lesions: Lesions, origin: Origin) -> bool:
        """Takes an earlier version's mask. What it held until now stays in the history too."""
        self.visit = new_id()
        return self.document.take(mask, self.document.findings._replace(lesions=lesions), origin)

    def snapshot(self) -> Annotation:
        document = self.document
        findings = document.findings
        if self.source.clip:  # a draft's lesions have their tracks' numbers too
            findings = findings._replace(lesions=document.lesions)
        return Annotation(
            self.source,
            document.status,
            document.mask.copy(),
            document.draft,
            self.basis,
            document.threshold,
            self.visit,
            findings,
        )
