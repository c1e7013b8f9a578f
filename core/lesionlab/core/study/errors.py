"""What can go wrong with a study."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from lesionlab.core.errors import LesionLabError

CAUSES = {
    errno.ENOSPC: "The disk is full.",
    errno.EDQUOT: "The disk is full.",
    errno.EROFS: "The folder is read-only.",
    errno.EACCES: "The folder is read-only.",
    errno.ENOENT: "The folder cannot be reached.",
}


class StorageError(LesionLabError):
    """The study could not be read or written. Trying again later, or elsewhere, may work."""


class DamagedStudyError(LesionLabError):
    """Only a backup can mend it."""


class NewerStudyError(LesionLabError):
    def __init__(self) -> None:
        super().__init__("This study was saved by a newer LesionLab. Please update.")


class Conflict(LesionLabError):  # noqa: N818 (scripts catch it by this name)
    """Someone else has changed the image since it was looked at. Nothing was replaced."""


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = CAUSES.get(error.errno or 0, "The folder cannot be reached.")
        raise StorageError(f"{cause} ({error})") from error


def is_refusal(error: OSError) -> bool:
    """Whether this user may not write there, as against a fault that may pass."""
    return isinstance(error, PermissionError) or error.errno == errno.EROFS
