"""What is stored for many frames of a clip at once. See `docs/storage.md`."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from lesionlab.core.masks.shapes import Outlines, Shape
from lesionlab.core.states import Progress
from lesionlab.core.study.revisions import Kind, Revision, new_revision

STEPS_A_PIXEL = 4

Runs = tuple[tuple[int, int], ...]  # each a first frame, and the one after its last


class Span(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The value of a track, and of a decision on a range. Any outlines are in its blob."""

    frames: Runs = ()
    length: int = 0  # of the whole clip
    progress: Progress = Progress.UNTOUCHED
    over: tuple[str, ...] = ()  # the decisions that it replaces, on its own frames only
    size: tuple[int, int] = (0, 0)
    labels: dict[int, str] = {}  # the id of each lesion's label, by the lesion's number
    outlined: Runs = ()  # the frames that have a lesion
    unsure: Runs = ()
    model_name: str | None = None
    serial: int = 0  # one more than the highest that its author had seen on the clip


class Scan(msgspec.Struct, frozen=True, gc=False):
    """A model's answers for frames at even steps."""

    model_id: str
    first: int
    step: int
    percents: tuple[int, ...]  # how likely a lesion is


class FrameOutlines(NamedTuple):
    fingerprint: bytes
    outlines: Outlines


span_of = msgspec.json.Decoder(Span).decode
scan_of = msgspec.json.Decoder(Scan).decode
_packed_of = msgspec.msgpack.Decoder(dict[int, tuple[bytes, list[tuple[int, list[bytes]]]]]).decode


def withdrawal(decision: Revision, author: str) -> Revision:
    """After it, the decision is as if it had never been made."""
    return new_revision(decision.subject, Kind.RANGE, Span(), author, [decision], key=decision.key)


def runs_of(numbers: Iterable[int]) -> Runs:
    """`numbers` are in order."""
    every = np.fromiter(numbers, int)
    parts = np.split(every, np.flatnonzero(np.diff(every) != 1) + 1)
    return tuple((int(part[0]), int(part[-1]) + 1) for part in parts if len(part))


def frames_in(runs: Iterable[tuple[int, int]]) -> NDArray[np.intp]:
    return np.concatenate([np.arange(0), *(np.arange(*run) for run in runs)])


def encode_outlines(frames: Sequence[tuple[int, FrameOutlines]]) -> bytes:
    def corners(shape: Shape) -> list[bytes]:
        steps = ((ring * STEPS_A_PIXEL).round().clip(0, 0xFFFF) for ring in shape.rings)
        return [ring.astype("<u2").tobytes() for ring in steps]

    packed = {
        number: (fingerprint, [(lesion, corners(shape)) for lesion, shape in outlines])
        for number, (fingerprint, outlines) in frames
    }
    return zlib.compress(msgspec.msgpack.encode(packed))


def decode_outlines(data: bytes) -> dict[int, FrameOutlines]:
    def shape(rings: list[bytes]) -> Shape:
        steps = (np.frombuffer(ring, "<u2").reshape(-1, 2) for ring in rings)
        return Shape(tuple(ring.astype(np.float32) / STEPS_A_PIXEL for ring in steps))

    return {
        number: FrameOutlines(fingerprint, tuple((n, shape(rings)) for n, rings in lesions))
        for number, (fingerprint, lesions) in _packed_of(zlib.decompress(data)).items()
    }
