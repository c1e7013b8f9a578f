"""Makes the double-click app under dist/: python3 packaging/build.py [--cuda].

It builds for the system that it runs on, in an environment of its own under build/.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import environments
import installers
from environments import ROOT, run

# PyPI's torch for Linux is a CUDA build of 5 GB. This one needs neither CUDA nor MKL.
CONDA_LOCK = ROOT / "packaging/conda-torch.txt"
WINDOWS_CUDA = "cu132"  # as in PyPI's torch for Linux; its torch for Windows has no CUDA


def prepare_environment(folder: Path, *, cuda: bool) -> Path:
    """Returns its Python."""
    options: list[object] = ["--reinstall-package", "lesionlab"]
    if sys.platform == "linux" and not cuda:
        if not shutil.which("micromamba"):
            sys.exit("The CPU build for Linux needs micromamba, to get torch from conda-forge.")
        if not folder.exists():
            run("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "-f", CONDA_LOCK)
        (folder / "from-conda.txt").write_text("torch\ntorchvision\n", "utf-8")
        options += ["--excludes", folder.relative_to(ROOT) / "from-conda.txt"]
    elif os.name == "nt" and cuda:
        options += ["--torch-backend", WINDOWS_CUDA]
    python = environments.make_environment(folder)
    environments.install_locked("--python", python, *options, ".[build]")
    return python


def strip_conda_libraries(environment: Path) -> None:
    """Their symbols are 150 MB. Wheels' libraries are left alone, as stripping can break them."""
    for pattern in (
        "libtorch*.so",
        "libpython3.*.so.1.0",
        "libstdc++.so.6.*",
        "libgfortran.so.5.*",
    ):
        for library in (environment / "lib").glob(pattern):
            stripped = library.with_name("stripped")  # the file itself is a link into conda's cache
            run("strip", "-o", stripped, library)
            stripped.replace(library)


def freeze(python: Callable[..., None], work: Path, dist: Path) -> Path:
    """Returns the program's folder."""
    shutil.rmtree(work / "fast", ignore_errors=True)
    for model in (ROOT / "resources/lesionlab/resources/models").iterdir():
        python("-m", "lesionlab.app", "derive", model, work / "fast" / model.name)
    options = ["--noconfirm", "--log-level=WARN", "--workpath", work, "--distpath", dist]
    python("-m", "PyInstaller", *options, "packaging/lesionlab.spec", "--", work)
    return dist / "lesionlab"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", action="store_true", help="include CUDA, for NVIDIA GPUs")
    cuda = parser.parse_args().cuda
    environments.check_python()
    environments.install_qt_libraries()  # the build takes them from this system
    work = ROOT / "build" / ("cuda" if cuda else "cpu")
    python = prepare_environment(work / "environment", cuda=cuda)
    strip_conda_libraries(work / "environment")
    freeze(partial(run, python), work, ROOT / "dist")
    for file in installers.make(ROOT / "dist", cuda=cuda):
        print(f"{file}: {file.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"The build failed: {error}")
