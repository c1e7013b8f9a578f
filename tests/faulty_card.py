"""A stand-in for a graphics card, with the faults that real ones have."""

import torch

from lesionlab.app.gui import preferences
from lesionlab.app.gui.panels import device as device_panel
from lesionlab.core.inference import devices, runtime, torch_runtime
from lesionlab.core.inference.torch_runtime import TorchRuntime

CARD = torch.device("cpu", 0)
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


def not_a_number(images):
    return images * torch.nan


def upside_down(images):
    return images.flip(1)


def refuse(*_):
    raise RuntimeError(f"{NO_KERNELS}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")


class Card:
    def __init__(self, monkeypatch):
        self._fault, self._in_float32_too = None, False
        eager = TorchRuntime._eager

        def spoiled(own, images):
            if self._fault and own._device == CARD and (self._in_float32_too or not own._float32):
                images = self._fault(images)
            return eager(own, images)

        monkeypatch.setattr(TorchRuntime, "_eager", spoiled)
        monkeypatch.setattr(
            devices, "choose_device", lambda name="auto": devices.CPU if name == "cpu" else CARD
        )
        for module in (devices, torch_runtime):
            monkeypatch.setattr(module, "fast_dtype", self.precision)
        for module in (runtime, preferences, device_panel):
            monkeypatch.setattr(module, "usable_gpu", lambda: "cuda")

    def precision(self, device):
        is_half = device == CARD and device not in devices._held_to_float32
        return torch.bfloat16 if is_half else torch.float32

    def spoil(self, fault, in_float32_too=False):
        self._fault, self._in_float32_too = fault, in_float32_too
