"""What training, inference and the click refiner expect of every architecture."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class NetworkOutput(NamedTuple):
    logits: Tensor  # (B, 1, h, h), of the outline
    presence: Tensor | None  # (B,), the logit of there being a lesion
    features: tuple[Tensor, ...]  # at strides 4, 8 and 16, for the click refiner
    auxiliary: tuple[Tensor, ...] = ()  # coarser outlines, which only training uses


class Network(nn.Module):
    """Takes images (B, 3, S, S) and returns a `NetworkOutput`.

    Pretrained weights are those under `encoder`.
    """

    head_weights: tuple[float, ...] = (1.0,)  # in the loss: the outline's, then the auxiliary ones'


def with_colours(features: Tensor, images: Tensor) -> Tensor:
    """Stride-4 features, and the image itself, so that a click can follow an edge it shows."""
    return torch.cat([features, F.avg_pool2d(images, 4).to(features.dtype)], 1)
