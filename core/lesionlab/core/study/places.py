"""Where a study's files lie, and who may write there."""

import hashlib
import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from lesionlab.core.io.atomic import sync_folder, write_atomically
from lesionlab.core.io.discovery import mark_as_output
from lesionlab.core.study.revisions import FORMAT
from lesionlab.core.system.locations import home

STUDY_FOLDER = ".lesionlab"
# For those who may write beside the images, but not in a study folder that a colleague made.
SECOND_STUDY_FOLDER = ".lesionlab-2"
VERSION_FILE = "study.sqlite"  # format 1 was this file, so earlier releases look for it
RECORDS_FOLDER = "records"
FRAMES_FOLDER = "frames"
BACKUPS_FOLDER = "backups"
PRESENCE_FOLDER = "present"
REPORTS_FOLDER = "reports"
KEY_FILE = "neutral-names.csv"
APPLICATION_ID = int.from_bytes(b"LsLb")
MAX_KNOWN_FOLDERS = 50
BUFFER_BYTES = 1 << 20  # on a share, each read or write is a round trip


def own_places(folder: Path) -> list[Path]:
    return [folder / STUDY_FOLDER, folder / SECOND_STUDY_FOLDER]


def stray_places(folder: Path) -> list[Path]:
    """A sync client's second copies of the study folder, such as `.lesionlab (1)`."""
    found = (each for each in folder.glob(f"{STUDY_FOLDER}?*") if (each / VERSION_FILE).exists())
    return sorted(set(found) - set(own_places(folder)))


def has_study(folder: Path) -> bool:
    return any(map(os.path.isdir, own_places(folder))) or bool(places_elsewhere(folder))


def prepare(place: Path) -> None:
    make_for_all(place)
    make_for_all(place / RECORDS_FOLDER)
    if not (place / VERSION_FILE).exists():
        write_version_file(place)


def version_of(file: Path) -> int:
    """0 for an empty file."""
    with file.open("rb") as stream:
        header = stream.read(72)
    if int.from_bytes(header[68:]) == APPLICATION_ID:
        return max(1, int.from_bytes(header[60:64]))
    return 1 if header else 0


def raise_version(place: Path) -> None:
    """Before the first write: an earlier release would drop fields, and unblind its reader."""
    with suppress(FileNotFoundError):
        if 1 < version_of(place / VERSION_FILE) < FORMAT:
            write_version_file(place)


def write_version_file(place: Path) -> None:
    """Its version makes earlier releases ask for an update. They would fill one with no table."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE see_the_records_folder (unused)")
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT}")
        write_for_all(place / VERSION_FILE, db.serialize())


# Whatever the maker's umask, what a study holds is as open as the folder of images.


def make_for_all(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)
    _share(folder, 0o3777)


def open_for_all(file: Path) -> BinaryIO:
    """For appending."""
    stream = file.open("ab", buffering=BUFFER_BYTES)
    if not stream.tell():
        _share(file, 0o666)
    return stream


def write_for_all(file: Path, data: bytes, *, durable: bool = False) -> None:
    write_atomically(file, data, durable=durable)
    _share(file, 0o666)


def try_writing(folder: Path) -> None:
    """Not with `tempfile`, which on Windows retries a refusal for ever."""
    probe = folder / f".{os.urandom(6).hex()}.partial"
    probe.touch()
    probe.unlink()


def _share(path: Path, bits: int) -> None:
    if os.name == "nt":  # Windows passes a folder's rights on by itself
        return
    parent = path.parent.stat()
    with suppress(OSError):  # only its owner may, and not on every kind of share
        os.chown(path, -1, parent.st_gid)
    with suppress(OSError):
        path.chmod((parent.st_mode | stat.S_IRWXU) & bits)


# What this computer remembers.


def places_elsewhere(folder: Path) -> list[Path]:
    """Where work went that could not be written beside the images. The last is in use."""
    return _read_paths(local_file(folder, ".place"))


def add_place_elsewhere(folder: Path, parent: Path) -> Path:
    place = parent / f"{folder.name}-{os.urandom(3).hex()}{STUDY_FOLDER}"
    mark_as_output(place)
    _write_paths(local_file(folder, ".place"), [*places_elsewhere(folder), place])
    return place


def known_folders() -> list[Path]:
    """Those whose studies have lately been worked in on this computer."""
    return _read_paths(local_folder() / "known")


def remember_folder(folder: Path) -> None:
    known = list(dict.fromkeys([folder, *known_folders()]))
    with suppress(OSError):
        _write_paths(local_folder() / "known", known[:MAX_KNOWN_FOLDERS])


def recall(folder: Path, topic: str) -> str:
    try:
        return local_file(folder, f".{topic}").read_text("utf-8", "replace")
    except OSError:
        return ""


def remember(folder: Path, topic: str, text: str) -> None:
    """For what is no loss if it fails."""
    with suppress(OSError):
        write_atomically(local_file(folder, f".{topic}"), text.encode())


def local_folder() -> Path:
    return home() / "studies"


def local_file(folder: Path, suffix: str) -> Path:
    return local_folder() / f"{digest(folder)}{suffix}"


def digest(text: str | Path) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


def _read_paths(file: Path) -> list[Path]:
    try:
        return [Path(os.fsdecode(each)) for each in file.read_bytes().split(b"\0") if each]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _write_paths(file: Path, paths: list[Path]) -> None:
    write_atomically(file, b"\0".join(map(os.fsencode, paths)), durable=True)
