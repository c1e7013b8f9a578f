"""Which processor runs a network, and at what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from lesionlab.core.errors import LesionLabError

CPU = torch.device("cpu")
_held_to_float32: set[torch.device] = set()


def choose_device(name: str = "auto") -> torch.device:
    has_cuda, has_apple = torch.cuda.is_available(), torch.backends.mps.is_available()
    if name == "auto":
        return torch.device("cuda" if has_cuda else "mps" if has_apple else "cpu")
    usable = ["cpu", *["mps"] * has_apple, *["cuda"] * has_cuda]
    usable += [f"cuda:{index}" for index in range(torch.cuda.device_count() if has_cuda else 0)]
    if name not in usable:
        choices = ", ".join(["auto", *usable])
        raise LesionLabError(f"This computer has no device '{name}'. Choose from: {choices}.")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it: emulated, it is slower than float32."""
    if device in _held_to_float32:
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


@contextmanager
def held_to_float32(device: torch.device) -> Iterator[None]:
    """For every part of a training run at once, on a card whose half precision has failed."""
    _held_to_float32.add(device)
    try:
        yield
    finally:
        _held_to_float32.discard(device)


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = fast_dtype(device)
    if dtype == torch.float32:
        return torch.autocast("cpu", enabled=False)
    # Cached casts would dangle inside a CUDA graph.
    return torch.autocast(device.type, dtype, cache_enabled=False)
