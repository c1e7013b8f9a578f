"""Runs LesionLab from a clone, setting up whatever is missing first.

python3 packaging/launch.py [ARGUMENTS]           the program
python3 packaging/launch.py --test [ARGUMENTS]    the tests

Before either, --cuda takes PyTorch's own build for this computer's NVIDIA card, and --cpu its
small build without CUDA. The choice is remembered.
"""

from __future__ import annotations

import subprocess
import sys

import environments
from environments import LOCK, ROOT

ENVIRONMENT = ROOT / ".venv"
TORCH_BACKENDS = {"--cuda": "auto", "--cpu": "cpu"}


def install_project(extras: str, backend: str | None) -> None:
    stamp, choice = ENVIRONMENT / f"installed{extras}", ENVIRONMENT / "torch-backend"
    wanted = (ROOT / "pyproject.toml").read_bytes() + LOCK.read_bytes()
    earlier = choice.read_text("utf-8") if choice.exists() else None
    backend = backend or earlier
    if backend == earlier and stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Setting up LesionLab. The first time takes a few minutes.", file=sys.stderr)
    options = ["--python", environments.make_environment(ENVIRONMENT)]
    if backend:
        options += ["--torch-backend", backend]
    if backend != earlier:
        options += ["--reinstall-package", "torch", "--reinstall-package", "torchvision"]
    environments.install_locked(*options, "--editable", f".{extras}")
    stamp.write_bytes(wanted)
    if backend:
        choice.write_text(backend, "utf-8")


def main(arguments: list[str]) -> int:
    environments.check_python()
    backend = None
    if arguments and arguments[0] in TORCH_BACKENDS:
        backend = TORCH_BACKENDS[arguments.pop(0)]
    testing = arguments[:1] == ["--test"]
    try:
        environments.install_qt_libraries()
        install_project("[dev]" if testing else "[onnx]" if "--onnx" in arguments else "", backend)
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"Setting up failed: {error}")
    python = environments.python_of(ENVIRONMENT)
    if testing:
        return subprocess.call([python, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return subprocess.call([python, "-P", "-m", "lesionlab.app", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
