"""Makes the double-click app under dist/: python3 packaging/build.py [--cuda].

It builds for the system that it runs on, in an environment of its own under build/.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import installers
from launch import ROOT, install_system_packages

# PyPI's torch for Linux is a CUDA build of 5 GB. This one needs neither CUDA nor MKL.
CONDA_PACKAGES = [
    "python=3.11",
    "pip",
    "pytorch>=2.13",
    "pytorch=*=cpu_generic*",
    "torchvision=*=cpu*",
]
WINDOWS_CUDA_INDEX = "https://download.pytorch.org/whl/cu130"


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, cwd=ROOT)


def prepare_environment(folder: Path, *, cuda: bool) -> Path:
    """Returns its Python."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    install = [python, "-m", "pip", "install", "--quiet"]
    if sys.platform != "linux" or cuda:
        run(sys.executable, "-m", "venv", folder)
    elif not python.exists():
        if not shutil.which("micromamba"):
            sys.exit("The CPU build for Linux needs micromamba, to get torch from conda-forge.")
        run("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *CONDA_PACKAGES)
    if os.name == "nt" and cuda:
        run(*install, "torch", "torchvision", "--index-url", WINDOWS_CUDA_INDEX)
    run(*install, "pyinstaller", ".")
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


def derive_fast_forms(python: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    for model in (ROOT / "resources/lesionlab/resources/models").iterdir():
        run(python, "-m", "lesionlab.app", "derive", model, target / model.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", action="store_true", help="include CUDA, for NVIDIA GPUs")
    cuda = parser.parse_args().cuda
    if sys.platform == "linux":
        install_system_packages()  # the build takes Qt's libraries from this system
    work = ROOT / "build" / ("cuda" if cuda else "cpu")
    python = prepare_environment(work / "environment", cuda=cuda)
    derive_fast_forms(python, work / "fast")
    strip_conda_libraries(work / "environment")
    freeze = [python, "-m", "PyInstaller", "--noconfirm", "--log-level=WARN", "--workpath", work]
    run(*freeze, "packaging/lesionlab.spec", "--", work)
    for file in installers.make(ROOT / "dist", cuda=cuda):
        print(f"{file}: {file.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"The build failed: {error}")
