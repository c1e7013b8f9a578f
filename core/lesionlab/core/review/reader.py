"""The name that is recorded with this user's work."""

from pathlib import Path

from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.study.journal import login_name
from lesionlab.core.system.locations import home


def given_name() -> str | None:
    """None until they have been asked."""
    try:
        return _file().read_text("utf-8", "replace").strip() or None
    except OSError:
        return None


def reader_name() -> str:
    return given_name() or login_name()


def remember_name(name: str) -> None:
    write_atomically(_file(), name.encode())


def _file() -> Path:
    return home() / "reader.txt"
