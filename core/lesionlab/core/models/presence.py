"""Says whether there is a lesion, so that the outline need not: it can always offer its best."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HIDDEN_WIDTH = 128
FOCUS = 0.5  # on the outline's logits: lower looks at more of the image than its likeliest spot
LOGIT_SCALE = 4.0


class PresenceHead(nn.Module):
    """Judges the features under the outline. Those of the whole image would tell the hospital."""

    calibration: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths)
        self.judge = nn.Sequential(
            nn.Linear(sum(widths), HIDDEN_WIDTH), nn.GELU(), nn.Linear(HIDDEN_WIDTH, 1)
        )
        self.peak_weight = nn.Parameter(torch.ones(1))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))  # a slope and an offset

    def forward(self, logits: Tensor, features: Sequence[Tensor]) -> Tensor:
        logits = logits.detach().float()
        weights = (FOCUS * logits).flatten(2).softmax(2).view_as(logits)
        pooled = []
        for norm, level in zip(self.norms, features, strict=True):
            factor = int(logits.shape[-1] // level.shape[-1])
            shares = F.avg_pool2d(weights, factor) * factor**2
            pooled.append(norm((level * shares).sum((2, 3))))
        peak = logits.amax((1, 2, 3)) / LOGIT_SCALE
        presence = self.judge(torch.cat(pooled, 1))[:, 0] + self.peak_weight * peak
        return self.calibration[0] * presence + self.calibration[1]
