"""Runs a model in torch, on any device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lesionlab.core.arrays import Floats
from lesionlab.core.inference.batching import Batcher
from lesionlab.core.inference.cuda_graphs import Forward, Graphed
from lesionlab.core.inference.devices import choose_device, fast_dtype, mixed_precision
from lesionlab.core.models.library import Model
from lesionlab.core.models.weights import load_network, load_refiner

GPU_BATCH_SIZE = 8


class TorchRuntime:
    def __init__(self, model: Model, device: str) -> None:
        self._device = choose_device(device)
        self._network = load_network(model.folder, model.manifest).to(self._device)
        refiner = load_refiner(model.folder, model.manifest)
        self._refiner = refiner and refiner.to(self._device)
        is_cuda = self._device.type == "cuda"
        self._forward: Forward = Graphed(self._eager, self._device) if is_cuda else self._eager
        # On a CPU, torch spreads one image over every core already.
        largest = 1 if self._device.type == "cpu" else GPU_BATCH_SIZE
        self._batcher = Batcher(self._segment_batch, largest)
        self.description = f"torch on {self._device}, {fast_dtype(self._device)}"

    def segment(self, image: Floats, with_features: bool) -> list[Floats]:
        return self._batcher((image, with_features))

    def refine(self, hints: Floats, features: Sequence[Floats]) -> Floats:
        assert self._refiner is not None
        with self._batcher.turn, torch.no_grad():
            inputs = [torch.from_numpy(each).to(self._device) for each in (hints, *features)]
            logits: Floats = self._refiner(*inputs).cpu().numpy()
        return logits

    @torch.no_grad()
    def _segment_batch(self, asked: list[tuple[Floats, bool]]) -> list[list[Floats]]:
        images, with_features = zip(*asked, strict=True)
        outputs = self._forward(torch.from_numpy(np.concatenate(images)))
        arrays = [each.cpu().numpy() for each in outputs[: None if any(with_features) else 1]]
        return [
            [array[index : index + 1] for array in arrays[: None if wanted else 1]]
            for index, wanted in enumerate(with_features)
        ]

    def _eager(self, images: Tensor) -> list[Tensor]:
        with mixed_precision(self._device):
            outputs = self._network(images.to(self._device).permute(0, 3, 1, 2))
        return [each.float() for each in outputs]
