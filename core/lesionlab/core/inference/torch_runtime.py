"""Runs a model in torch, on any device."""

import threading
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lesionlab.core.inference.batching import Batcher
from lesionlab.core.inference.cuda_graphs import Forward, Graphed
from lesionlab.core.inference.devices import fast_dtype, mixed_precision
from lesionlab.core.inference.looks import Look
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.models.library import Model
from lesionlab.core.models.network import Network, NetworkOutput
from lesionlab.core.models.weights import load_network

GPU_BATCH_SIZE = 8


class FlatOutputs(nn.Module):
    """A network as runtimes take it: (B, S, S, C) -> what `Look.from_outputs` reads."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        output: NetworkOutput = self.network(images.permute(0, 3, 1, 2))
        presence = () if output.presence is None else (output.presence,)
        return output.logits, *presence, output.features


class TorchRuntime:
    def __init__(self, model: Model, device: str | torch.device, *, float32: bool = False) -> None:
        self._device, self._float32 = torch.device(device), float32
        self._network = FlatOutputs(load_network(model.folder, model.manifest)).to(self._device)
        is_cuda = self._device.type == "cuda"
        # On a CPU, torch spreads one image over every core already.
        largest = 1 if self._device.type == "cpu" else GPU_BATCH_SIZE
        self._batchers, self._turn = {}, threading.Lock()
        for size in model.manifest.preprocessing.sizes:
            forward: Forward = Graphed(self._eager, self._device) if is_cuda else self._eager
            self._batchers[size] = Batcher(partial(self._segment_batch, forward), largest)
        precision = torch.float32 if float32 else fast_dtype(self._device)
        self.device = str(self._device)
        self.description = f"torch on {self._device}, {str(precision).removeprefix('torch.')}"

    def segment(self, image: Floats, with_features: bool) -> Look:
        return self._batchers[image.shape[1]]((image, with_features))

    @torch.no_grad()
    def _segment_batch(self, forward: Forward, asked: list[tuple[Floats, bool]]) -> list[Look]:
        images, with_features = zip(*asked, strict=True)
        with self._turn:
            outputs = list(forward(torch.from_numpy(np.concatenate(images))))
            if not any(with_features):  # they are not worth fetching from a GPU
                outputs[-1] = torch.empty(0)
            arrays = [each.cpu().numpy() for each in outputs]
        return [
            Look.from_outputs([array[index : index + 1] for array in arrays], wanted)
            for index, wanted in enumerate(with_features)
        ]

    def _eager(self, images: Tensor) -> list[Tensor]:
        with nullcontext() if self._float32 else mixed_precision(self._device):
            outputs = self._network(images.to(self._device))
        return [each.float() for each in outputs]
