"""What a person who helps a user needs to know of the computer. None of it is patient data."""

import os
import platform
import sys
from collections.abc import Iterator
from importlib.metadata import version

from lesionlab.core.system.graphics_card import has_nvidia_driver, how_to_use_the_card
from lesionlab.core.system.locations import cache, home, resource
from lesionlab.core.system.log import log_file

LIBRARIES = (
    "torch",
    "timm",
    "openvino",
    "PySide6-Essentials",
    "opencv-python-headless",
    "pydicom",
    "scikit-image",
)


def facts() -> Iterator[tuple[str, str]]:
    build = "frozen build" if getattr(sys, "frozen", False) else "pip install"
    yield "LesionLab", f"{version('lesionlab')}, {build}"
    yield "System", f"{platform.platform()}, Python {platform.python_version()}"
    yield "Libraries", ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    yield "Bundled models", str(resource("models"))
    yield "Your models and settings", str(home())
    yield "Cache", str(cache())
    yield "Log", str(log_file())
    yield "Studies", "in the folder .lesionlab beside your images"
    try:
        yield from _devices()
    except (ImportError, OSError, RuntimeError) as error:
        yield "Devices", f"torch cannot start: {error}"


def _devices() -> Iterator[tuple[str, str]]:
    import torch  # last, since it takes seconds

    from lesionlab.core.inference.devices import choose_device, fast_dtype

    precision = fast_dtype(torch.device("cpu"))
    yield (
        "Processor",
        f"{os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}, {precision}",
    )
    device = choose_device()
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        yield "GPU", f"{card.name}, {card.total_memory / 2**30:.0f} GB, {fast_dtype(device)}"
    elif device.type == "mps":
        yield "GPU", "Apple's"
    elif not has_nvidia_driver():
        yield "GPU", "not used, since there is no NVIDIA driver and no Apple GPU"
    elif advice := how_to_use_the_card():
        yield "GPU", f"not used, since this is a CPU build. {advice}"
    elif os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        yield "GPU", "not used, since CUDA_VISIBLE_DEVICES hides it"
    else:
        yield (
            "GPU",
            f"not used: the driver has no card, or is too old for CUDA {torch.version.cuda}",
        )
