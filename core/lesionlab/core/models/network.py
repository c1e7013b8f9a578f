"""What training and inference expect of every architecture."""

from typing import NamedTuple

from torch import Tensor, nn


class NetworkOutput(NamedTuple):
    logits: Tensor  # (B, 1, h, h), of the outline
    presence: Tensor | None  # (B,), the logit of there being a lesion
    features: Tensor  # (B, C, S / 16, S / 16), by which parts of images are compared
    auxiliary: tuple[Tensor, ...] = ()  # coarser outlines, which only training uses


class Network(nn.Module):
    """Takes images (B, 3, S, S) and returns a `NetworkOutput`.

    Pretrained weights are those under `encoder`.
    """

    head_weights: tuple[float, ...] = (1.0,)  # in the loss: the outline's, then the auxiliary ones'
