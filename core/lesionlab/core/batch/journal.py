"""What a batch has finished. Each worker appends to its own file, so a kill costs one line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from lesionlab.core.io.discovery import JOURNAL_FOLDER

Key = tuple[str, int | None]  # the file, and the frame within it


@dataclass(frozen=True)
class Record:
    image: str
    frame: int | None
    written_ns: int
    stamp: str  # of the input file
    model_id: str
    model: str
    message: str = ""
    mask: str = ""
    mask_checksum: int | None = None
    files: list[str] = field(default_factory=list)
    confidence: float | None = None
    lesions: list[dict[str, object]] = field(default_factory=list)
    frames: int | None = None  # how many the clip has
    lesion_probability: float | None = None
    seconds: float | None = None  # these two are a frame's: its time, and where its lesions are
    boxes: list[list[int]] = field(default_factory=list)

    @property
    def is_ok(self) -> bool:
        return not self.message


class Journal:
    """Holds only where each record is, so memory stays small however many there are."""

    def __init__(self, output: Path) -> None:
        self._folder = output / JOURNAL_FOLDER
        self._streams = [file.open("rb") for file in sorted(self._folder.glob("*.jsonl"))]
        self._places: dict[Key, tuple[int, BinaryIO, int]] = {}
        self.model_names: dict[str, str] = {}
        for stream in self._streams:
            for offset, record in _records_in(stream):
                key = record.image, record.frame
                if key not in self._places or record.written_ns >= self._places[key][0]:
                    self._places[key] = record.written_ns, stream, offset
        for key in self._places:
            if (latest := self.get(key)) and latest.is_ok:
                self.model_names[latest.model_id] = latest.model

    def get(self, key: Key) -> Record | None:
        if key not in self._places:
            return None
        _, stream, offset = self._places[key]
        stream.seek(offset)
        return Record(**json.loads(stream.readline()))

    def files(self) -> list[str]:
        return list(dict.fromkeys(image for image, _ in self._places))

    def one_for_each_file(self) -> Iterator[Record]:
        return filter(None, (self.get(key) for key in self._places if not key[1]))

    def close(self) -> None:
        for stream in self._streams:
            stream.close()


def append(stream: BinaryIO, record: Record) -> None:
    # The line break comes first, so that half a line left by a kill spoils no later record.
    stream.write(b"\n" + json.dumps(vars(record)).encode())
    stream.flush()


def total_size(output: Path) -> int:
    return sum(file.stat().st_size for file in (output / JOURNAL_FOLDER).glob("*.jsonl"))


def _records_in(stream: BinaryIO) -> Iterator[tuple[int, Record]]:
    offset = 0
    for line in stream:
        with suppress(ValueError, TypeError):
            yield offset, Record(**json.loads(line))
        offset += len(line)
