"""What training, inference and the click refiner expect of every architecture."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Network(nn.Module):
    """Takes images (B, 3, S, S).

    In training it returns the logits (B, 1, h, h) of each head that `head_weights` weighs.
    Otherwise it returns the first head's, then features at strides 4, 8 and 16 for the refiner.
    Pretrained weights are those under `encoder`.
    """

    head_weights: tuple[float, ...] = (1.0,)


def with_colours(features: Tensor, images: Tensor) -> Tensor:
    """Stride-4 features, and the image itself, so that a click can follow an edge it shows."""
    return torch.cat([features, F.avg_pool2d(images, 4).to(features.dtype)], 1)
