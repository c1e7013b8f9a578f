"""One clip for several threads that each want frames from a different part of it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.clips import Clip
from lesionlab.core.io.picture import Picture

MAX_DECODERS = 2
NEAR = 30  # frames
KEPT_BYTES = 200_000_000
MAX_KEPT = 64
PASSED_AHEAD, PASSED_BEHIND = 8, 12  # frames on the way that are kept, since they are wanted next


@dataclass(eq=False)
class _Decoder:
    clip: Clip
    wanted: int = -1
    reached: int = -1
    lock: threading.Lock = field(default_factory=threading.Lock)


class ClipReader(Clip):
    """Keeps the latest frames, and a decoder in each place, so that few requests need a seek."""

    def __init__(self, clip: Clip) -> None:
        self._length, self.frame_rate = len(clip), clip.frame_rate
        self._first, self._decoders = clip, [_Decoder(clip)]  # the last used comes last
        self._kept: dict[int, Picture] = {}  # likewise
        self._spare: _Decoder | None = None  # for `prepare`
        self._lock, self._is_closed = threading.Lock(), False

    def __len__(self) -> int:
        return self._length

    def seconds(self, index: int) -> float:
        return self._first.seconds(index)

    def another(self) -> Clip:
        return self._first.another()

    def frame(self, index: int) -> Picture:
        """Its pixels are shared, and must not be changed."""
        if picture := self._recall(index):
            return picture
        decoder = self._decoder_for(index)
        with decoder.lock:
            if picture := self._recall(index):
                return picture
            if self._is_closed:
                with self.another() as clip:
                    return clip.frame(index)
            first = max(0, index - 1)
            if 0 < index - decoder.reached <= PASSED_AHEAD:
                first = decoder.reached + 1
            elif index + 1 in self._kept:  # someone is stepping backwards
                first = max(0, index - PASSED_BEHIND)
            decoder.reached = index
            for passed in range(first, index):
                with suppress(LesionLabError):
                    self._keep(passed, decoder.clip.frame)
            return self._keep(index, decoder.clip.frame)

    def prepare(self, index: int) -> None:
        """Has a frame ready, without moving the decoders that are in use. For one thread."""
        with self._lock:
            if self._is_closed:
                return
            spare = self._spare = self._spare or _Decoder(self.another())
        with spare.lock:
            if not (self._is_closed or self._recall(index)):
                self._keep(index, spare.clip.frame)

    def close(self) -> None:
        """A thread that is still at work on it gets its frames slowly."""
        with self._lock:
            self._is_closed, decoders = True, [*self._decoders, self._spare]
            self._kept.clear()
        for decoder in filter(None, decoders):
            with decoder.lock:
                decoder.clip.close()

    def _decoder_for(self, index: int) -> _Decoder:
        with self._lock:
            decoder = min(self._decoders, key=lambda each: abs(index - each.wanted))
            is_far = decoder.wanted >= 0 and abs(index - decoder.wanted) > NEAR
            if is_far and len(self._decoders) < MAX_DECODERS and not self._is_closed:
                decoder = _Decoder(self.another())
            else:
                decoder = self._decoders[0] if is_far else decoder
                self._decoders.remove(decoder)
            self._decoders.append(decoder)
            decoder.wanted = index
            return decoder

    def _recall(self, index: int) -> Picture | None:
        with self._lock:
            if picture := self._kept.pop(index, None):
                self._kept[index] = picture
            return picture

    def _keep(self, index: int, decode: Callable[[int], Picture]) -> Picture:
        picture = decode(index)
        with self._lock:
            self._kept[index] = picture
            while len(self._kept) > min(MAX_KEPT, max(2, KEPT_BYTES // picture.pixels.nbytes)):
                del self._kept[next(iter(self._kept))]
        return picture
