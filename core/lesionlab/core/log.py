"""The log. It holds where in the code a fault arose, never a message that may name a file."""

import logging
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path

from lesionlab.core.locations import home

MAX_BYTES = 1 << 20
log = logging.getLogger("lesionlab")


def log_file() -> Path:
    return home() / "lesionlab.log"


def start_logging() -> None:
    home().mkdir(parents=True, exist_ok=True)
    handler = RotatingFileHandler(log_file(), "a", MAX_BYTES, 2, "utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)


def describe_unexpected(error: BaseException) -> str:
    """Logs the fault, and returns what to tell the user."""
    frames = traceback.extract_tb(error.__traceback__)
    places = "".join(f"\n  {Path(f.filename).name}:{f.lineno} in {f.name}" for f in frames)
    log.error("%s%s", type(error).__name__, places)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs and try again."
    return f"LesionLab met a fault ({type(error).__name__}). Please report it, with {log_file()}."
