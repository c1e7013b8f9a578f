"""Names of images and of the files made from them. A name is a relative path with slashes."""

import errno
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from posixpath import splitext

from lesionlab.core.io.kinds import KNOWN_SUFFIXES

_DIGITS = re.compile(r"[0-9]+")
_FRAME = re.compile(r"(.+)/([0-9]{6}|[1-9][0-9]{6,8})\.png", re.DOTALL)


def natural_order(name: str) -> str:
    """A sort key that puts 2 before 10."""
    return _DIGITS.sub(lambda number: number[0].zfill(20), name.casefold())


def comparable(name: str) -> str:
    """Equal for names that Windows or macOS would take for the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def without_suffix(name: str) -> str:
    """DICOM files are often named by a dotted number, whose last part is no suffix."""
    stem, suffix = splitext(name)
    return stem if suffix.lower() in KNOWN_SUFFIXES else name


def is_about_the_name(error: OSError) -> bool:
    """Rather than the disk. Windows reports a path over 260 characters as missing, or invalid."""
    causes = errno.ENAMETOOLONG, errno.ENOENT, errno.EINVAL, errno.EILSEQ
    return error.errno in (*causes, errno.EISDIR, errno.ENOTDIR, errno.EEXIST)


def frame_name(clip: str, index: int) -> str:
    """Frames are named as if the clip were a folder of pictures."""
    return f"{clip}/{index:06d}.png"


def clip_and_frame(name: str) -> tuple[str, int] | None:
    """What `frame_name` was given, if it could have made this name."""
    found = _FRAME.fullmatch(name)
    return (found[1], int(found[2])) if found else None


def output_stems(names: Iterable[str]) -> dict[str, str]:
    """What to call each image's mask, less its suffix: STEM, or NAME.EXT where STEM is shared."""
    stems = {name: without_suffix(name) for name in names}
    while True:
        uses = Counter(map(comparable, stems.values()))
        shared = [
            name for name, stem in stems.items() if stem != name and uses[comparable(stem)] > 1
        ]
        if not shared:
            return stems
        stems.update((name, name) for name in shared)
