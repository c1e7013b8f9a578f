"""The click refiner: a small U-Net on a network's features, so a click never reruns the encoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lesionlab.core.models.hints import HINT_CHANNELS

FINE, MIDDLE, COARSE = 24, 48, 64
MASK_LOGIT = 4.0


def _convolution(in_width: int, width: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(in_width, width, 3, stride, dilation, dilation, bias=False),
        nn.BatchNorm2d(width),
        nn.ReLU(),
    )


class ClickRefiner(nn.Module):
    def __init__(self, feature_widths: tuple[int, int, int]) -> None:
        super().__init__()
        fine, middle, coarse = feature_widths
        self.fine_in = nn.Conv2d(fine, FINE, 1)
        self.hints_in = nn.Conv2d(HINT_CHANNELS, FINE, 3, padding=1)
        self.middle_in = nn.Conv2d(middle, MIDDLE, 1)
        self.coarse_in = nn.Conv2d(coarse, COARSE, 1)
        self.to_middle = _convolution(FINE, MIDDLE, stride=2)
        self.middle = _convolution(MIDDLE, MIDDLE)
        self.to_coarse = _convolution(MIDDLE, COARSE, stride=2)
        self.context = nn.ModuleList(_convolution(COARSE, COARSE, dilation=d) for d in (1, 2, 4, 1))
        self.from_coarse = nn.Conv2d(COARSE, MIDDLE, 1)
        self.middle_out = _convolution(MIDDLE, FINE)
        self.fine_out = _convolution(FINE, FINE)
        self.head = nn.Conv2d(FINE, 1, 1)

    def forward(self, hints: Tensor, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
        """Hints (B, 7, G, G) and features at G, G / 2 and G / 4 -> logits (B, 1, G, G)."""
        fine = torch.relu(self.fine_in(fine) + self.hints_in(hints))
        middle = self.middle(self.to_middle(fine) + self.middle_in(middle))
        coarse = self.to_coarse(middle) + self.coarse_in(coarse)
        for layer in self.context:
            coarse = coarse + layer(coarse)
        middle = self.middle_out(middle + _doubled(self.from_coarse(coarse)))
        change = self.head(self.fine_out(fine + _doubled(middle)))
        # Starting from the current mask makes "change nothing" the easiest answer.
        return MASK_LOGIT * (change + hints[:, :1])


def _doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0, mode="bilinear")
