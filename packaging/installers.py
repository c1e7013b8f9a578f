"""Wraps the frozen folder as each system installs programs."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from environments import QT_LIBRARIES, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ICON = ROOT / "resources/lesionlab/resources/icon.png"
# NSIS for Windows makes only 32-bit installers, and Wine without its 32-bit half runs none.
NSIS_TARGET = "x86-unicode" if os.name == "nt" else "amd64-unicode"


def make(dist: Path, *, cuda: bool) -> list[Path]:
    kind = "cuda" if cuda else "cpu"
    stem = _stem(kind, f"{platform.system()}-{platform.machine()}")
    if sys.platform == "darwin":
        return [_disk_image(dist, dist / f"{stem}.dmg")]
    if os.name == "nt" and cuda:  # it is more than the 2 GB that an NSIS installer holds
        return [Path(shutil.make_archive(str(dist / stem), "zip", dist, "lesionlab"))]
    if os.name == "nt":
        return [windows_installer(dist / "lesionlab", dist, kind)]
    archive = dist / f"{stem}.tar.gz"
    subprocess.run(
        ["tar", "--owner=0", "--group=0", "-czf", archive, "-C", dist, "lesionlab"], check=True
    )
    return [archive, _debian_package(dist, dist / f"{stem}.deb")]


def windows_installer(folder: Path, dist: Path, kind: str) -> Path:
    """NSIS makes it on Linux as well as on Windows."""
    dist.mkdir(exist_ok=True)
    target = dist / f"{_stem(kind, 'windows-amd64')}.exe"
    names = {
        "VERSION": PROJECT["version"],
        "SOURCE": folder / "*",
        "KILOBYTES": _kilobytes(folder),
        "OUTPUT": target,
    }
    settings = [f"-D{name}={value}" for name, value in names.items()]
    script = ROOT / "packaging/lesionlab.nsi"
    subprocess.run(["makensis", "-V2", "-XTarget " + NSIS_TARGET, *settings, script], check=True)
    return target


def _stem(kind: str, system: str) -> str:
    return f"lesionlab-{PROJECT['version']}-{kind}-{system}".lower()


def _kilobytes(folder: Path) -> int:
    return sum(file.lstat().st_size for file in folder.rglob("*")) // 1024


def _disk_image(dist: Path, target: Path) -> Path:
    source = ["-srcfolder", dist / "LesionLab.app", "-volname", "LesionLab"]
    subprocess.run(["hdiutil", "create", "-ov", *source, target], check=True)
    return target


def _debian_package(dist: Path, target: Path) -> Path:
    with tempfile.TemporaryDirectory(dir=dist) as name:
        root = Path(name, "package")
        shutil.copytree(
            dist / "lesionlab", root / "opt/lesionlab", symlinks=True, copy_function=os.link
        )
        files = {
            "DEBIAN/control": _control(root).encode(),
            "usr/share/applications/lesionlab.desktop": (
                ROOT / "packaging/lesionlab.desktop"
            ).read_bytes(),
            "usr/share/icons/hicolor/256x256/apps/lesionlab.png": ICON.read_bytes(),
        }
        for path, data in files.items():
            (root / path).parent.mkdir(parents=True)
            (root / path).write_bytes(data)
        (root / "usr/bin").mkdir()
        (root / "usr/bin/lesionlab").symlink_to("/opt/lesionlab/lesionlab")
        subprocess.run(["dpkg-deb", "--root-owner-group", "-Zzstd", "-b", root, target], check=True)
    return target


def _control(root: Path) -> str:
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    needed = [f"libc6 (>= {platform.libc_ver()[1]})", *QT_LIBRARIES.values(), "fonts-dejavu-core"]
    fields = {
        "Package": "lesionlab",
        "Version": PROJECT["version"],
        "Architecture": architecture,
        "Maintainer": "LesionLab",
        "Section": "science",
        "Installed-Size": _kilobytes(root),
        "Depends": ", ".join(needed),
        "Description": f"{PROJECT['description']}\n A research tool, not a medical device.",
    }
    return "".join(f"{key}: {value}\n" for key, value in fields.items())
