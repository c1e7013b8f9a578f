"""Chooses what runs a model: torch on a GPU, and a form derived for OpenVINO on the CPU."""

import ctypes
import logging
import os
import platform
import sys
from collections.abc import Sequence
from typing import Protocol

from lesionlab.core.inference.looks import Look
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.models.library import Model

log = logging.getLogger(__name__)


class Runtime(Protocol):
    """Several threads may call one at once."""

    description: str

    def segment(self, image: Floats, with_features: bool) -> Look:
        """Takes (1, S, S, 3), at any of the model's sizes."""

    def refine(self, hints: Floats, features: Sequence[Floats]) -> Floats: ...


def start_runtime(model: Model, device: str, *, for_batch: bool) -> Runtime:
    if os.environ.get("LESIONLAB_RUNTIME") != "torch" and means_cpu(device):
        try:
            from lesionlab.core.inference.openvino_runtime import OpenVinoRuntime

            return OpenVinoRuntime(model, for_batch=for_batch)
        except (ImportError, OSError, RuntimeError) as error:
            log.warning("The fast CPU path did not start, so torch is used: %s", error)
    from lesionlab.core.inference.torch_runtime import TorchRuntime

    return TorchRuntime(model, device)


def means_cpu(device: str) -> bool:
    if device != "auto" or not has_gpu_driver():
        return device in ("auto", "cpu")
    from lesionlab.core.inference.devices import choose_device

    return choose_device().type == "cpu"


def has_gpu_driver() -> bool:
    """Spares a computer with no GPU driver the seconds that importing torch takes."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True
