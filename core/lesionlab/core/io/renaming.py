"""Undoes what other tools do to a file's name when it is uploaded or exported."""

import re
from collections.abc import Iterable
from posixpath import basename
from urllib.parse import unquote

from lesionlab.core.io.names import without_suffix

# Label Studio's: a UUID or its first 8 digits; in a YOLO export, two underscores follow.
_UPLOAD_PREFIX = re.compile(
    r"([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[-_]|([0-9a-f]{8})(?:-|__)"
)
ROBOFLOW_ENDING = re.compile(r"([_-](jpe?g|png|bmp|tiff?|webp))*\.rf\.[0-9a-z]{16,}", re.IGNORECASE)


def has_upload_prefixes(names: Iterable[str]) -> bool:
    """Digits alone are more likely a date or a patient's number."""
    prefixes = (_UPLOAD_PREFIX.match(basename(name).lower()) for name in names)
    return any(each and not (each[2] or "").isdigit() for each in prefixes)


def original_stem(stem: str, is_upload: bool) -> str:
    while is_upload and (prefix := _UPLOAD_PREFIX.match(stem)):
        stem = stem[prefix.end() :]
        is_upload = has_upload_prefixes([stem])  # it may have been uploaded twice
    return ROBOFLOW_ENDING.sub("", stem)


def loosely(stem: str) -> str:
    """Equal for names that differ in the punctuation that uploads replace."""
    return re.sub(r"[\W_]+", "_", unquote(stem).casefold()).strip("_") or stem


def original_of(name: str) -> str:
    """The same for all the augmented copies that Roboflow has made of one picture."""
    return ROBOFLOW_ENDING.sub("", without_suffix(name))
