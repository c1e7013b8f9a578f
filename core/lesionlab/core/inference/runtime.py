"""Chooses what runs a model: torch on a GPU, and a form derived for OpenVINO on the CPU."""

import os
from functools import partial

from lesionlab.core.inference.fallback import FallbackRuntime, Option
from lesionlab.core.inference.runtime_protocol import Runtime
from lesionlab.core.models.library import Model
from lesionlab.core.system.graphics_card import usable_gpu

__all__ = ["Runtime", "means_cpu", "start_runtime"]


def start_runtime(model: Model, device: str, *, for_batch: bool) -> Runtime:
    """Only under `auto` does the work move from a failing GPU to the CPU."""
    options = []
    if not means_cpu(device):
        from lesionlab.core.inference.gpu_trial import gpu_options

        options += gpu_options(model, device)
    if device in ("auto", "cpu"):
        if os.environ.get("LESIONLAB_RUNTIME") != "torch":
            options.append(Option("the processor", partial(_openvino, model, for_batch)))
        options.append(Option("the processor's slow path", partial(_torch_on_cpu, model)))
    return FallbackRuntime(options)


def means_cpu(device: str) -> bool:
    if device != "auto" or not usable_gpu():
        return device in ("auto", "cpu")
    from lesionlab.core.inference import devices

    return devices.choose_device() == devices.CPU


def _openvino(model: Model, for_batch: bool) -> Runtime:
    from lesionlab.core.inference.openvino_runtime import OpenVinoRuntime

    return OpenVinoRuntime(model, for_batch=for_batch)


def _torch_on_cpu(model: Model) -> Runtime:
    from lesionlab.core.inference.torch_runtime import TorchRuntime

    return TorchRuntime(model, "cpu")
