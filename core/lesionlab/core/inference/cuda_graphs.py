"""Replays a network as CUDA graphs. A small network spends its time launching kernels otherwise."""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Forward = Callable[[Tensor], Sequence[Tensor]]

WARM_UP_CALLS = 3
MAX_DISAGREEING_SHARE = 0.01
log = logging.getLogger(__name__)


class _Graph:
    def __init__(self, forward: Forward, example: Tensor) -> None:
        self._input, self._graph = example, torch.cuda.CUDAGraph()
        side_stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side_stream):
            for _ in range(WARM_UP_CALLS):
                expected = forward(example)[0]
        torch.cuda.current_stream().wait_stream(side_stream)
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._outputs = forward(example)
        self._graph.replay()
        if ((self._outputs[0] > 0) != (expected > 0)).float().mean() > MAX_DISAGREEING_SHARE:
            raise RuntimeError("the graph's answer differs from the network's")

    def replay(self, images: Tensor) -> list[Tensor]:
        self._input[: len(images)].copy_(images, non_blocking=True)
        self._graph.replay()
        return [output[: len(images)] for output in self._outputs]


class Graphed:
    """Keeps a graph for each power of two. Its outputs last only until the next call."""

    def __init__(self, forward: Forward, device: torch.device) -> None:
        self._forward, self._device = forward, device
        self._graphs: dict[int, _Graph] | None = {}

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        size, images = 1 << (len(images) - 1).bit_length(), images.pin_memory()
        with torch.cuda.device(self._device):
            if self._graphs is not None and size not in self._graphs:
                try:
                    example = images[torch.arange(size) % len(images)].to(self._device)
                    self._graphs[size] = _Graph(self._forward, example)
                except RuntimeError as error:
                    log.warning("CUDA graphs did not start, so they are not used: %s", error)
                    self._graphs = None
            if self._graphs is None:
                return self._forward(images.to(self._device, non_blocking=True))
            return self._graphs[size].replay(images)
