"""One writer's pair of files: a line for each revision, and the blobs. Both only grow.

So reading needs no lock, and whatever a crash or a sync client cuts short is only the last line.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import sync_file, sync_folder
from lesionlab.core.study.places import BUFFER_BYTES, open_for_all
from lesionlab.core.study.revisions import Blob, Change, Kind, Revision

# Not ".log", which people and cleaning programs delete.
LOG_SUFFIX, DATA_SUFFIX = ".revisions", ".blobs"
NAME_LENGTH = 20  # a sync client's conflicted copy adds its own words after these
BLANK = b" "
_decode = msgspec.json.Decoder(Revision).decode


class MissingBlobError(LesionLabError):
    def __init__(self) -> None:
        super().__init__("Its saved mask is damaged, or has not arrived on this computer yet.")


class Log:
    def __init__(self, path: Path, position: int = 0) -> None:
        self.path = path
        self.position = position  # how far it has been read
        self.damaged_lines = 0

    @property
    def place(self) -> Path:
        return self.path.parent.parent

    @property
    def data_path(self) -> Path:
        return self.path.with_suffix(DATA_SUFFIX)

    def read_on(self, kind: str | None = None) -> Iterator[Revision]:
        """What has been added since the last call."""
        wanted = kind and f'"kind":"{kind}"'.encode()
        size = self.path.stat().st_size
        if size == self.position:
            return
        if size < self.position:  # an older copy has been put in its place
            self.position = 0
        with self.path.open("rb", buffering=BUFFER_BYTES) as stream:
            stream.seek(self.position)
            for line in stream:
                if not line.endswith(b"\n"):
                    return
                if not wanted or wanted in line:
                    if revision := _parsed(line):
                        yield revision
                    elif not line.startswith(BLANK):
                        self.damaged_lines += 1
                self.position += len(line)

    def read_blob(self, revision: Revision) -> bytes:
        blob = revision.blob
        assert blob
        for path in self._data_files():
            try:
                with path.open("rb") as stream:
                    stream.seek(blob.offset)
                    data = stream.read(blob.size)
            except FileNotFoundError:
                continue
            if zlib.crc32(data) == blob.checksum:
                return data
        raise MissingBlobError

    def copy_on(self) -> Iterator[Change]:
        """As `read_on`, with the blobs. It stops before one that has not arrived yet."""
        with ExitStack() as stack:
            stream = None
            for revision in self.read_on():
                if (blob := revision.blob) is None:
                    yield Change(revision)
                    continue
                data = b""
                with suppress(FileNotFoundError):
                    stream = stream or stack.enter_context(self.data_path.open("rb", BUFFER_BYTES))
                    stream.seek(blob.offset)
                    data = stream.read(blob.size)
                try:
                    is_sound = zlib.crc32(data) == blob.checksum
                    yield Change(revision, data if is_sound else self.read_blob(revision))
                except MissingBlobError:
                    if len(data) < blob.size:
                        return

    def append(self, changes: Iterable[Change]) -> list[Revision]:
        """Returns once all is on the disk. The blobs go first, so that no line lacks its own."""
        written: list[Revision] = []
        with open_for_all(self.data_path) as stream:
            start = offset = stream.tell()
            for revision, data in changes:
                blob = None if data is None else Blob(offset, len(data), zlib.crc32(data))
                written.append(msgspec.structs.replace(revision, blob=blob))
                offset += stream.write(data or b"")
            if offset > start:
                sync_file(stream)
        with open_for_all(self.path) as stream:
            is_new = not stream.tell()
            for text in map(msgspec.json.encode, written):
                stream.write(b"%08x %s\n" % (zlib.crc32(text), text))
            sync_file(stream)
        if is_new:
            sync_folder(self.path.parent)
        return written

    def blank(self, subjects: Collection[str]) -> None:
        """Overwrites these subjects' lines and blobs in place, so that no offset changes."""
        lines, blobs, offset = [], [], 0
        with self.path.open("rb") as stream:
            for line in stream:
                revision = _parsed(line)
                if revision and revision.subject in subjects and revision.kind != Kind.ERASED:
                    lines.append((offset, len(line) - 1))
                    if revision.blob:
                        blobs.append((revision.blob.offset, revision.blob.size))
                offset += len(line)
        for path, stretches in ((self.data_path, blobs), (self.path, lines)):
            if stretches and path.exists():
                with path.open("r+b", buffering=0) as file:
                    for start, length in stretches:
                        file.seek(start)
                        file.write(BLANK * length)
                    sync_file(file)

    def _data_files(self) -> Iterator[Path]:
        yield self.data_path
        yield from self.path.parent.glob(f"{self.path.name[:NAME_LENGTH]}*{DATA_SUFFIX}")


def logs_in(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.suffix == LOG_SUFFIX)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _parsed(line: bytes) -> Revision | None:
    text = line[9:-1]
    try:
        return _decode(text) if int(line[:8], 16) == zlib.crc32(text) else None
    except (ValueError, msgspec.DecodeError):
        return None
