"""A graphics card is trusted only once it has given the processor's answer for one image.

`is_available()` is true for cards that torch has no kernels for, and some give NaN in float16.
"""

from functools import partial

import numpy as np
import torch

from lesionlab.core import synthetic
from lesionlab.core.inference import devices
from lesionlab.core.inference.fallback import NOT_A_NUMBER, Option
from lesionlab.core.inference.looks import Look, lesion_probability
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.models.library import Model

GPU, GPU_IN_FLOAT32 = "the graphics card", "the graphics card in float32"
# Of probabilities, which stay comparable where a model finds no lesion in the trial's image.
MAX_MEAN_DIFFERENCE, MAX_PRESENCE_DIFFERENCE = 0.01, 0.1


def gpu_options(model: Model, name: str) -> list[Option]:
    """In half precision where the card has it, then in float32."""
    device = devices.choose_device(name)
    options = [Option(GPU, partial(start_tried, model, device, float32=False), is_gpu=True)]
    if devices.fast_dtype(device) != torch.float32:
        start = partial(start_tried, model, device, float32=True)
        options.append(Option(GPU_IN_FLOAT32, start, is_gpu=True))
    return options


def start_tried(model: Model, device: torch.device, *, float32: bool) -> TorchRuntime:
    """Raises RuntimeError, as a driver does, if the card's answer is wrong."""
    preprocessing = model.manifest.preprocessing
    size = preprocessing.sizes[0]
    image = preprocessing.normalise(synthetic.draw(0, size, size)[0][None])
    runtime = TorchRuntime(model, device, float32=float32)
    answer = runtime.segment(image, False)
    expected = TorchRuntime(model, devices.CPU, float32=True).segment(image, False)
    if expected.is_finite:  # or the weights are at fault, which the predictor will say
        if not answer.is_finite:
            raise RuntimeError(NOT_A_NUMBER)
        if not _agree(answer, expected):
            raise RuntimeError("its answer differs from the processor's")
    return runtime


def _agree(one: Look, other: Look) -> bool:
    outlines = np.abs(np.tanh(one.logits / 2) - np.tanh(other.logits / 2)).mean() / 2
    presence = abs((lesion_probability(one) or 0) - (lesion_probability(other) or 0))
    return bool(outlines <= MAX_MEAN_DIFFERENCE and presence <= MAX_PRESENCE_DIFFERENCE)
