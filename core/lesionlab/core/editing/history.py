"""Undo and redo. A step keeps only the pixels that it changed, compressed."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.objects import Findings
from lesionlab.core.states import Status


@dataclass(frozen=True)
class Step:
    box: Box
    difference: bytes  # before XOR after, so applying it goes either way
    before: Status
    after: Status
    thresholds: tuple[float, float]  # the draft's, before and after
    findings: tuple[Findings, Findings]

    @staticmethod
    def pack(difference: Mask) -> bytes:
        return zlib.compress(difference.tobytes(), 1)

    def toggle(self, mask: Mask) -> None:
        difference = np.frombuffer(zlib.decompress(self.difference), np.uint8)
        mask[self.box.slices] ^= difference.reshape(self.box.height, self.box.width)


@dataclass
class History:
    done: list[Step] = field(default_factory=list)
    undone: list[Step] = field(default_factory=list)
    fits: object = None  # while it is kept apart from its mask: what that mask must be

    def record(self, step: Step) -> None:
        self.done.append(step)
        self.undone.clear()

    def __bool__(self) -> bool:
        return bool(self.done or self.undone)
