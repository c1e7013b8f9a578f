"""Wraps the frozen folder as each system installs programs."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from launch import QT_LIBRARIES, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ICON = ROOT / "resources/lesionlab/resources/icon.png"


def make(dist: Path, *, cuda: bool) -> list[Path]:
    kind = "cuda" if cuda else "cpu"
    stem = f"lesionlab-{PROJECT['version']}-{kind}-{platform.system()}-{platform.machine()}".lower()
    if sys.platform == "darwin":
        return [_disk_image(dist, dist / f"{stem}.dmg")]
    if os.name == "nt":
        settings = [f"/DVersion={PROJECT['version']}", f"/O{dist}", f"/F{stem}"]
        subprocess.run(["iscc", "/Q", *settings, ROOT / "packaging/lesionlab.iss"], check=True)
        return [dist / f"{stem}.exe"]
    archive = dist / f"{stem}.tar.gz"
    subprocess.run(
        ["tar", "--owner=0", "--group=0", "-czf", archive, "-C", dist, "lesionlab"], check=True
    )
    return [archive, _debian_package(dist, dist / f"{stem}.deb")]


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
        "Installed-Size": sum(file.lstat().st_size for file in root.rglob("*")) // 1024,
        "Depends": ", ".join(needed),
        "Description": f"{PROJECT['description']}\n A research tool, not a medical device.",
    }
    return "".join(f"{key}: {value}\n" for key, value in fields.items())
