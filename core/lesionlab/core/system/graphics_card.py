"""Whether there is a graphics card to use, found without the seconds that importing torch takes."""

import ctypes
import importlib.util
import os
import platform
import sys
from pathlib import Path


def usable_gpu() -> str | None:
    """The kind of device that both this computer and this build of torch have."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    return "cuda" if has_nvidia_driver() and is_cuda_build() else None


def how_to_use_the_card() -> str | None:
    """For a person who has an NVIDIA card that this build cannot use."""
    if not has_nvidia_driver() or is_cuda_build():
        return None
    if getattr(sys, "frozen", False):
        step = 'install the LesionLab file that has "cuda" in its name'
    else:
        step = 'start LesionLab once with "python packaging/launch.py --cuda"'
    return f"This computer has an NVIDIA graphics card. To use it, {step}."


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def is_cuda_build() -> bool:
    torch = importlib.util.find_spec("torch")
    folders = torch.submodule_search_locations if torch else None
    return any(any(Path(folder, "lib").glob("*torch_cuda*")) for folder in folders or ())
