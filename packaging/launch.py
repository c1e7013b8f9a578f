"""Runs LesionLab from a clone, setting up whatever is missing first.

python3 packaging/launch.py [ARGUMENTS]           the program
python3 packaging/launch.py --test [ARGUMENTS]    the tests
"""

import ctypes.util
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 11)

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


def install_system_packages() -> None:
    missing = [
        package for name, package in QT_LIBRARIES.items() if not ctypes.util.find_library(name)
    ]
    if not PYTHON.exists() and not importlib.util.find_spec("ensurepip"):
        missing.append("python3-venv")
    if not missing:
        return
    print("LesionLab needs these system packages:", *missing, file=sys.stderr)
    if shutil.which("apt-get"):
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        subprocess.run([*apt, "update", "-qq"], check=True, stdout=sys.stderr)
        subprocess.run([*apt, "install", "-y", "-qq", *missing], check=True, stdout=sys.stderr)


def install_project(extras: str) -> None:
    stamp, wanted = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Setting up LesionLab. The first time takes a few minutes.", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    subprocess.run(install, cwd=ROOT, check=True, stdout=sys.stderr)
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("LesionLab needs Python 3.11 or newer.")
    testing = arguments[:1] == ["--test"]
    try:
        if sys.platform == "linux":
            install_system_packages()
        install_project("[dev]" if testing else "")
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"Setting up failed: {error}")
    if testing:
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return subprocess.call([PYTHON, "-P", "-m", "lesionlab.app", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
