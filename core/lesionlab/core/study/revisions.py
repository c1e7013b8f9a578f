"""Study format 3: what a revision is, and the value of each kind. See `docs/storage.md`."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from lesionlab.core.fields import Value
from lesionlab.core.masks.geometry import Box
from lesionlab.core.states import Origin, Progress

FORMAT = 3
STUDY = ""  # the subject of what concerns the whole study


class Kind:
    """Plain strings, since a kind that a later release adds must be kept and merged too."""

    FILE = "file"
    DRAFT = "draft"
    MASK = "mask"
    ASIDE = "aside"
    NOTE = "note"
    PATIENT = "patient"
    SCALE = "scale"
    SPLIT = "split"
    SECONDS = "seconds"
    NEUTRAL_NUMBER = "neutral number"
    ERASED = "erased"
    LABEL = "label"
    RECTANGLES = "rectangles"
    VIEW = "view"
    SETTING = "setting"
    FIELD = "field"
    VALUE = "value of "  # and the id of one of the image's fields
    PROTOCOL = "protocol"
    SAMPLED = "sampled"
    EXPERIENCE = "experience"
    UNBLINDED = "unblinded"
    TRACK = "track"  # these three are a clip's; see `spans`
    RANGE = "range"
    SCAN = "scan"


class Blob(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Where a revision's pixels or outlines lie in the data file beside its log."""

    offset: int
    size: int
    checksum: int


class Revision(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One value of one fact. It stands until another revision names it as a parent."""

    id: str
    subject: str
    kind: str
    value: msgspec.Raw
    key: str = ""  # tells apart several facts of one kind
    parents: tuple[str, ...] = ()
    author: str = ""
    time: str = ""
    blob: Blob | None = None
    late: bool = False  # another's revision had replaced its parents before it was written
    repeats: str = ""  # the earlier revision that it brings back
    twin: str = ""  # equal for copies of one format-1 row in related studies

    @property
    def time_to_the_second(self) -> str:
        return self.time[:19] + self.time[-6:] if len(self.time) > 25 else self.time


class Change(NamedTuple):
    """A revision on its way into a log, with the bytes of its blob."""

    revision: Revision
    data: bytes | None = None


class Sighting(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The file in which a subject's picture or clip was found."""

    name: str = ""
    content: str | None = None  # a digest of the bytes; None if they have never been read
    size: int = 0
    modified: int = 0
    picture: str | None = None  # a digest of the pixels, whatever their tags
    orientation: int = 1
    spacing: tuple[float, float] | None = None  # these two are from DICOM
    patient: str | None = None
    clip: str | None = None  # a frame has no name, but its clip's subject and its number
    frame: int | None = None
    fingerprint: str = ""  # of a frame whose pixels are only in its clip
    length: int = 0  # of that clip


class Proposal(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A draft. Its blob holds the logits, and the probability of a lesion."""

    content: str
    size: tuple[int, int]
    model_id: str
    model_name: str
    confidence: float
    view: Box
    drawn_view: Box | None = None  # the user's, when it was made
    learned_from: int = 0


class StoredLesion(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    number: int
    fields: dict[str, Value] = {}
    is_distinct: bool = False


class Reading(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A mask with its progress. With no origin there is no blob, and the draft stands."""

    progress: Progress = Progress.UNTOUCHED
    origin: Origin | None = None
    content: str = ""
    labels: dict[int, str] = {}  # the label that each of the blob's values stands for
    draft: str | None = None
    model_id: str | None = None
    model_name: str | None = None
    changed: float | None = None  # 1 - Dice against the draft
    threshold: float | None = None
    from_import: bool = False
    visit: str = ""  # the strokes of one visit show as one version
    learned_from: int | None = None  # of its draft
    lesions: dict[int, StoredLesion] = {}  # the lesion that each value stands for, if any does
    issued: int = 0  # the highest lesion number that has been accepted
    in_bulk: bool = False  # settled together with others on which the readers agree


class Label(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    place: int  # in the list of labels
    colour: tuple[int, int, int] | None = None
    merged_into: str = ""  # the id of the label that has taken its place


class Protocol(msgspec.Struct, frozen=True, omit_defaults=True):
    readers: int = 1  # independent readings of each image in the share
    share: float = 1.0  # the other images need one reading
    drafts: bool = True  # whether readers get the model's help
    instructions: str = ""
    serial: int = 0  # above that of every protocol that its author had seen

    @property
    def is_blinded(self) -> bool:
        return self.readers > 1


sighting_of = msgspec.json.Decoder(Sighting).decode
proposal_of = msgspec.json.Decoder(Proposal).decode
reading_of = msgspec.json.Decoder(Reading).decode
label_of = msgspec.json.Decoder(Label).decode
protocol_of = msgspec.json.Decoder(Protocol).decode


def value_of(revision: Revision) -> Any:
    return msgspec.json.decode(revision.value)


def encoded(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))


def new_id() -> str:
    return os.urandom(10).hex()


def new_revision(
    subject: str,
    kind: str,
    value: object,
    author: str,
    parents: Iterable[Revision] = (),
    *,
    key: str = "",
    late: bool = False,
    repeats: str = "",
) -> Revision:
    time = datetime.now(UTC).isoformat(timespec="microseconds")
    parent_ids = tuple(each.id for each in parents)
    return Revision(
        new_id(), subject, kind, encoded(value), key, parent_ids, author, time, None, late, repeats
    )


def size_key(width: int, height: int) -> str:
    return f"{width}x{height}"
