"""Runs a model in torch, on any device."""

import threading
from collections.abc import Sequence

import torch

from lesionlab.core.arrays import Floats
from lesionlab.core.inference.devices import choose_device, fast_dtype, mixed_precision
from lesionlab.core.models.library import Model
from lesionlab.core.models.weights import load_network, load_refiner


class TorchRuntime:
    def __init__(self, model: Model, device: str) -> None:
        self._device = choose_device(device)
        self._network = load_network(model.folder, model.manifest).to(self._device)
        refiner = load_refiner(model.folder, model.manifest)
        self._refiner = refiner and refiner.to(self._device)
        self._turn = threading.Lock()  # torch spreads one call over every core already
        self.description = f"torch on {self._device}, {fast_dtype(self._device)}"

    def segment(self, image: Floats, with_features: bool) -> list[Floats]:
        with self._turn, torch.no_grad(), mixed_precision(self._device):
            outputs = self._network(torch.from_numpy(image).to(self._device).permute(0, 3, 1, 2))
            return [each.float().cpu().numpy() for each in outputs[: None if with_features else 1]]

    def refine(self, hints: Floats, features: Sequence[Floats]) -> Floats:
        assert self._refiner is not None
        inputs = [torch.from_numpy(each).to(self._device) for each in (hints, *features)]
        with self._turn, torch.no_grad():
            logits: Floats = self._refiner(*inputs).cpu().numpy()
        return logits
