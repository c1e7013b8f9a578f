"""Makes Python environments from the lock file, for the launcher, the builds and Wine."""

from __future__ import annotations

import ctypes.util
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "packaging/requirements-lock.txt"
LEFT_OUT = ROOT / "packaging/left-out.txt"
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 13)

# What Qt's wheel expects a Linux system to have, by library and Debian package.
QT_LIBRARIES = {
    "EGL": "libegl1",
    "GL": "libgl1",
    "glib-2.0": "libglib2.0-0",
    "dbus-1": "libdbus-1-3",
    "fontconfig": "libfontconfig1",
    "xkbcommon-x11": "libxkbcommon-x11-0",
    "xcb-cursor": "libxcb-cursor0",
    "xcb-icccm": "libxcb-icccm4",
    "xcb-keysyms": "libxcb-keysyms1",
    "xcb-shape": "libxcb-shape0",
    "X11-xcb": "libx11-xcb1",
}


def run(*command: object) -> None:
    """Its output goes to standard error, which leaves standard output to the program."""
    subprocess.run(list(map(str, command)), check=True, cwd=ROOT, stdout=sys.stderr)


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def check_python() -> None:
    if not OLDEST_PYTHON <= sys.version_info[:2] <= NEWEST_PYTHON:
        sys.exit(
            "LesionLab needs Python 3.11, 3.12 or 3.13, and this is "
            f"{sys.version_info.major}.{sys.version_info.minor}."
        )


def install_system_packages(packages: list[str]) -> None:
    if not packages:
        return
    print("These system packages are needed:", *packages, file=sys.stderr)
    if shutil.which("apt-get"):
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        run(*apt, "update", "-qq")
        run(*apt, "install", "-y", "-qq", "--no-install-recommends", *packages)


def install_qt_libraries() -> None:
    if sys.platform == "linux":
        found = ctypes.util.find_library
        install_system_packages([each for name, each in QT_LIBRARIES.items() if not found(name)])


def make_environment(folder: Path) -> Path:
    """Returns its Python."""
    if not python_of(folder).exists():
        if not importlib.util.find_spec("ensurepip"):
            install_system_packages(["python3-venv"])
        run(sys.executable, "-m", "venv", folder)
    return python_of(folder)


def uv(*arguments: object) -> None:
    """Unlike pip, it can leave a dependency out, and resolve and install for another system."""
    tools, pin = ROOT / "build/tools", locked("uv")
    python = make_environment(tools)
    if not (tools / pin).exists():
        run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", pin)
        (tools / pin).touch()
    run(python, "-m", "uv", "--quiet", "--system-certs", *arguments)


def install_locked(*arguments: object, lock: Path = LOCK) -> None:
    # By relative paths, since uv splits these two at a space.
    lock, left_out = (each.relative_to(ROOT) for each in (lock, LEFT_OUT))
    uv("pip", "install", "--constraints", lock, "--excludes", left_out, *arguments)


def locked(package: str) -> str:
    found = re.search(rf"^{package}==\S+", LOCK.read_text("utf-8"), re.MULTILINE)
    return found[0] if found else package
