"""The log. It holds where in the code a fault arose, never a message that may name a file."""

import logging
import traceback
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.system.locations import home

MAX_BYTES = 1 << 20
SHARING_VIOLATIONS = (32, 33)  # Windows' error numbers
log = logging.getLogger("lesionlab")


def log_file() -> Path:
    return home() / "lesionlab.log"


def start_logging() -> None:
    with suppress(OSError):  # a cluster's read-only home must not stop a batch
        home().mkdir(parents=True, exist_ok=True)
    handler = RotatingFileHandler(log_file(), "a", MAX_BYTES, 2, "utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    for earlier in log.handlers:
        earlier.close()
    log.handlers = [handler]
    # Why a model runs more slowly than it might is said on standard error too.
    assert logging.lastResort
    logging.getLogger("lesionlab.core.inference").handlers = [logging.lastResort]


def describe(error: BaseException) -> str:
    """What to tell the user. An unexpected error is logged too."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return _in_plain_words(error)
    if isinstance(error, LesionLabError | OSError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    places = "".join(f"\n  {Path(f.filename).name}:{f.lineno} in {f.name}" for f in frames)
    log.error("%s%s", type(error).__name__, places)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs and try again."
    return f"LesionLab met a fault ({type(error).__name__}). Please report it, with {log_file()}."


def _in_plain_words(error: OSError) -> str:
    """Without the error's number, and without the name of a temporary file."""
    name = error.filename2 or error.filename
    if getattr(error, "winerror", None) in SHARING_VIOLATIONS:
        return f"{name} is open in another program. Close it and try again."
    return f"{name}: {str(error.strerror).rstrip('.')}."
