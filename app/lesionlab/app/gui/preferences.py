"""What the window remembers from one day to the next, on this computer."""

import hashlib
from functools import cache
from pathlib import Path

from PySide6.QtCore import QSettings

from lesionlab.core.system.graphics_card import usable_gpu
from lesionlab.core.system.locations import home

MAX_RECENT = 8


def settings() -> QSettings:
    return _settings_in(home())


@cache
def _settings_in(folder: Path) -> QSettings:
    return QSettings(str(folder / "window.ini"), QSettings.Format.IniFormat)


def recent_folders() -> list[str]:
    return [each for each in str(settings().value("recent", "")).split("\n") if each]


def remember_folder(folder: Path) -> None:
    recent = dict.fromkeys([str(folder), *recent_folders()])
    settings().setValue("recent", "\n".join(list(recent)[:MAX_RECENT]))


def is_first_time(*occasion: object) -> bool:
    key = f"met/{hashlib.sha256(repr(occasion).encode()).hexdigest()[:16]}"
    is_first = not settings().contains(key)
    settings().setValue(key, True)
    return is_first


def chosen_device() -> str:
    """A card that has gone since it was chosen leaves the choice to the program."""
    device = str(settings().value("device", "auto"))
    return device if device in ("cpu", usable_gpu()) else "auto"


def remember_device(device: str) -> None:
    settings().setValue("device", device)
