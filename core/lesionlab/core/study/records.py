"""What goes into a study and what comes out of it."""

from dataclasses import dataclass
from typing import NamedTuple

from lesionlab.core.arrays import Mask
from lesionlab.core.io.picture import Picture
from lesionlab.core.review import REVIEWED, SET_ASIDE, Draft, Origin, State, Status


class Entry(NamedTuple):
    """One image's row, without any pixels."""

    id: int
    name: str
    state: State
    origin: Origin | None
    stale: bool  # the file has changed since its mask was saved
    confidence: float | None
    draft_model_id: str | None
    model_name: str | None
    reviewer: str | None
    saved_at: str | None
    changed: float | None  # 1 - Dice against the draft
    seconds_spent: float
    note: str
    patient: str | None
    mm_across: float | None
    mm_down: float | None
    calibration: str | None
    split: str | None
    clip: str | None
    frame: int | None
    content_hash: str | None
    revision_id: int | None

    @property
    def status(self) -> Status:
        return Status(self.state, self.origin)

    @property
    def mask_version(self) -> tuple[object, ...]:
        """Differs whenever the image or its mask may."""
        return self.id, self.content_hash, self.draft_model_id, self.revision_id, self.saved_at

    @property
    def is_reviewed(self) -> bool:
        return self.state in REVIEWED and not self.stale

    @property
    def is_to_do(self) -> bool:
        return not self.is_reviewed and self.state not in SET_ASIDE

    @property
    def mm_per_pixel(self) -> tuple[float, float] | None:
        return (self.mm_across, self.mm_down) if self.mm_across and self.mm_down else None


@dataclass(frozen=True)
class Source:
    """An image as it was when it was read."""

    image_id: int
    picture: Picture
    content_hash: str
    file_size: int
    modified_ns: int


@dataclass(frozen=True)
class Stored:
    """What a study holds for a source."""

    status: Status
    mask: Mask | None
    draft: Draft | None
    stale: bool

    def shown_mask(self) -> Mask | None:
        if self.mask is not None or self.draft is None:
            return self.mask
        return self.draft.prediction.mask()


@dataclass(frozen=True)
class Work:
    """One image as a person or an import has left it."""

    source: Source
    status: Status
    mask: Mask
    draft: Draft | None
    reviewer: str
    visit: str = ""  # edits with the same visit become one revision


class Revision(NamedTuple):
    id: int
    image_id: int
    created: str
    state: str
    origin: str | None
    reviewer: str
    model_name: str | None
    changed: float | None
