"""What the window remembers from one day to the next, on this computer."""

import hashlib
import re
from functools import cache
from pathlib import Path

from PySide6.QtCore import QSettings

from lesionlab.core.review.reader import reader_name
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


def remember_progress(folder: Path, reader: str, reviewed: int, total: int) -> None:
    """So that the welcome screen need not read a share. A blinded reader's count is their own."""
    settings().setValue(_key("progress", str(folder), reader), f"{reviewed}/{total}")


def remembered_progress(folder: str) -> list[int]:
    """Reviewed and in all, or nothing."""
    counts = str(settings().value(_key("progress", folder, reader_name()), ""))
    return [int(each) for each in counts.split("/")] if re.fullmatch(r"\d+/\d+", counts) else []


def is_ticked(choice: str, *, at_first: bool) -> bool:
    return bool(settings().value(choice, at_first, bool))


def remembered_number(choice: str, *, at_first: int) -> int:
    text = str(settings().value(choice))
    return int(text) if text.isdecimal() else at_first


def _key(group: str, *parts: object) -> str:
    return f"{group}/{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"


def is_first_time(*occasion: object) -> bool:
    key = _key("met", *occasion)
    is_first = not settings().contains(key)
    settings().setValue(key, True)
    return is_first


def chosen_device() -> str:
    """A card that has gone since it was chosen leaves the choice to the program."""
    device = str(settings().value("device", "auto"))
    return device if device in ("cpu", usable_gpu()) else "auto"


def remember_device(device: str) -> None:
    settings().setValue("device", device)
