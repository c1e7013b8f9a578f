"""What goes into a study and what comes out of it. These are plain values, with no way back in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.fields import Scope, Values
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.objects import NO_FINDINGS, Findings, Lesions
from lesionlab.core.prediction import DEFAULT_THRESHOLD
from lesionlab.core.states import REVIEWED, Draft, Origin, Progress, State, Status
from lesionlab.core.study.revisions import Protocol as Protocol
from lesionlab.core.study.revisions import Sighting

RULER, DICOM = "ruler", "dicom"
MAX_READERS = 20
TRAINING, HELD_OUT = "training", "held out"


class ImageRecord(NamedTuple):
    """What is known of one image, without any pixels."""

    name: str
    status: Status = Status()
    conflicts: tuple[str, ...] = ()  # the kinds of fact on which people disagree
    rival_ids: tuple[str, ...] = ()  # the masks that conflict with its own
    is_undecided: bool = False  # its masks conflict, and neither was there first
    is_replaced: bool = False  # a mask was drawn on another picture of this name
    content_hash: str | None = None
    mask_id: str | None = None
    draft_id: str | None = None
    draft_model_id: str | None = None
    confidence: float | None = None
    model_name: str | None = None
    reviewer: str | None = None
    saved_at: str | None = None
    changed: float | None = None  # 1 - Dice against the draft
    seconds_spent: float = 0.0
    note: str = ""
    patient: str | None = None
    mm_per_pixel: tuple[float, float] | None = None
    calibration: str | None = None
    split: str | None = None
    clip: str | None = None
    frame: int | None = None
    learned_from: int | None = None  # how many decisions its draft followed
    fields: Values = {}
    lesion_fields: tuple[Values, ...] = ()  # one for each lesion; none where no lesion has any
    readings: int = 0  # finished ones that are kept apart. A blinded reader is told of none.
    is_waiting: bool = False  # for others: a reader's turn is past, an adjudicator's is to come
    frames: tuple[int, int] | None = None  # of a clip: those reviewed, and all (0 if not counted)
    is_in_clip: bool = False  # a frame that is reached only through its clip

    @property
    def state(self) -> State:
        return State.CONFLICT if self.is_undecided and not self.status.aside else self.status.state

    @property
    def is_clip(self) -> bool:
        return self.frames is not None

    @property
    def origin(self) -> Origin | None:
        return self.status.origin

    @property
    def mask_version(self) -> tuple[object, ...]:
        """Differs whenever the image or its mask may."""
        return self.name, self.content_hash, self.draft_id, self.mask_id, self.state

    @property
    def is_reviewed(self) -> bool:
        return self.state in REVIEWED

    @property
    def is_to_do(self) -> bool:
        return not (self.status.aside or self.is_reviewed or self.is_waiting)

    def values_of(self, scope: Scope) -> Sequence[Values]:
        """One for the image, or one for each lesion. One that is not done may show a lesion."""
        if scope == Scope.IMAGE:
            return [self.fields]
        return [] if self.status.progress == Progress.NO_LESION else self.lesion_fields or [{}]

    @property
    def ruler_scale(self) -> float | None:
        return self.mm_per_pixel[0] if self.mm_per_pixel and self.calibration == RULER else None


class SourceClip(NamedTuple):
    sighting: Sighting
    subjects: list[str]


@dataclass(frozen=True)
class SourceImage:
    """An image as it was when it was read."""

    name: str
    picture: Picture
    sighting: Sighting
    subjects: list[str]  # under which it is recorded; the first write adds one if there is none
    clip: SourceClip | None = None  # that its pixels were decoded from


@dataclass
class Basis:
    """What a person had before them when they made a change. Each save brings it up to date."""

    mask_ids: tuple[str, ...] = ()
    signature: object = None
    aside: State | None = None
    fields: Values = field(default_factory=dict)
    span_id: str | None = None  # the track or range that a frame's mask came from


@dataclass(frozen=True)
class Stored:
    """What a study holds for a source."""

    status: Status
    mask: Mask | None
    draft: Draft | None
    basis: Basis
    threshold: float = DEFAULT_THRESHOLD
    findings: Findings = NO_FINDINGS
    numbers_near: Sequence[int] | None = None  # in a clip: of the lesions in the frames around

    def shown_mask(self) -> Mask | None:
        if self.mask is not None or self.draft is None:
            return self.mask
        return self.draft.mask()


@dataclass(frozen=True)
class Annotation:
    """One image as a person or an import has left it."""

    source: SourceImage
    status: Status
    mask: Mask
    draft: Draft | None = None
    basis: Basis = field(default_factory=Basis)
    threshold: float = DEFAULT_THRESHOLD
    visit: str = ""  # edits with the same visit show as one version
    findings: Findings = NO_FINDINGS
    keeps_credit: bool = False  # only fields have changed, so the review is still its reviewer's
    in_bulk: bool = False


class ReaderWork(NamedTuple):
    """One reader's finished reading of one image."""

    reader: str
    record: ImageRecord
    mask: Mask | None  # None if they have excluded the image
    lesions: Lesions
    is_blinded: bool  # made here, under a protocol, before its reader had seen anyone else's


class Version(NamedTuple):
    """One line of an image's history."""

    id: str
    created: str
    state: State
    origin: Origin | None  # None where it holds no mask
    reviewer: str
    model_name: str | None = None
    changed: float | None = None
    learned_from: int | None = None
    of_earlier_file: bool = False


class Choice(NamedTuple):
    """One side of a conflict."""

    id: str
    reviewer: str
    created: str
    value: object  # for a mask, its state
    has_mask: bool
    lesion_fields: tuple[Values, ...] = ()


class Backup(NamedTuple):
    path: Path
    description: str

    @property
    def name(self) -> str:
        return self.path.stem


class Colleague(NamedTuple):
    """Another open window."""

    name: str
    image: str | None
    upcoming: tuple[str, ...]  # where its Enter will lead
    has_priority: bool  # over ours, where both would go to the same image
