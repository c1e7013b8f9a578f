"""M²UNet: a MetaFormer encoder under a U-Net decoder with multi-scale upsampling (MU)."""

from itertools import pairwise

import torch
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F

from lesionlab.core.models.encoders import CAFormerEncoder, SwinEncoder, graft
from lesionlab.core.models.hybrid import LARGE_WIDTH, HybridEncoder
from lesionlab.core.models.network import Network, NetworkOutput
from lesionlab.core.models.presence import PresenceHead
from lesionlab.core.models.spec import NetworkSpec

Encoder = SwinEncoder | HybridEncoder | CAFormerEncoder


class MultiScaleUpsampling(nn.Module):
    """Nearest x4, then the sum of a 3x3 and a 7x7 convolution, computed at the low resolution.

    Each of the 16 output positions in a cell sees at most 3x3 input cells, so the whole block
    equals one 3x3 convolution with 16 times the outputs, then a pixel shuffle.
    """

    taps: Tensor

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.small = nn.Conv2d(in_width, out_width, 3, padding=1, bias=False)
        self.large = nn.Conv2d(in_width, out_width, 7, padding=3, bias=False)
        # cells[p, k]: the input cell (0 to 2) under tap k, for output position p in its cell.
        cells = (torch.arange(4)[:, None] + torch.arange(7) + 1) // 4
        along_axis = F.one_hot(cells, 3).float()
        taps = torch.einsum("pka,qlb->klpqab", along_axis, along_axis).reshape(49, 144)
        self.register_buffer("taps", taps, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        """(B, C, H, W) -> (B, C', 4H, 4W)."""
        kernel = self.large.weight + F.pad(self.small.weight, (2, 2, 2, 2))
        out_width, in_width = kernel.shape[:2]
        folded = (kernel.flatten(2) @ self.taps).view(out_width, in_width, 16, 3, 3)
        folded = folded.transpose(1, 2).reshape(out_width * 16, in_width, 3, 3)
        return F.pixel_shuffle(F.conv2d(features, folded, padding=1), 4)


class DecoderStep(nn.Module):
    """Doubles the resolution, adds the skip and any MU branch, and refines the sum."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.upsample = nn.ConvTranspose2d(in_width, width, 2, stride=2, bias=False)
        self.refine = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
        )

    def forward(self, coarse: Tensor, added: Tensor | float = 0.0) -> Tensor:
        return self.refine(self.upsample(coarse) + added)


def _plain_upsampling(in_width: int, out_width: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(in_width, out_width, 1, bias=False), nn.Upsample(scale_factor=4))


def _create_encoder(spec: NetworkSpec, size: int) -> Encoder:
    if spec.encoder == "graft":
        return graft(SwinEncoder(spec.encoder_width, spec.encoder_depths, size, spec.window))
    if spec.encoder == "caformer_s18":
        return CAFormerEncoder()
    global_width = LARGE_WIDTH if spec.encoder == "hybrid-large" else 4 * spec.encoder_width
    return HybridEncoder(spec.encoder_width, global_width, spec.encoder_depths, size, spec.window)


class M2UNet(Network):
    def __init__(self, spec: NetworkSpec, size: int) -> None:
        super().__init__()
        self.encoder = _create_encoder(spec, size)
        widths = spec.decoder_widths
        self.skips = nn.ModuleList(
            nn.Sequential(LayerNorm2d(source), nn.Conv2d(source, width, 1))
            for source, width in zip(reversed(self.encoder.widths), widths, strict=True)
        )
        self.steps = nn.ModuleList(DecoderStep(*pair) for pair in pairwise(widths))
        upsampler = MultiScaleUpsampling if spec.upsampling == "multi-scale" else _plain_upsampling
        self.upsamplers = nn.ModuleList(
            upsampler(widths[index], widths[index + 2]) for index in range(spec.upsamplers)
        )
        self.to_full_size = nn.Sequential(
            *(DecoderStep(widths[-1], widths[-1]) for _ in range(2 * spec.full_size))
        )
        self.head = nn.Conv2d(widths[-1], 1, 1)
        deep_widths = self.encoder.widths[:1:-1]
        self.presence = PresenceHead(deep_widths) if spec.presence else None

    def forward(self, images: Tensor) -> NetworkOutput:
        encoded = self.encoder(images)
        logits = self.head(self.to_full_size(self.decode(self.skips_of(encoded))))
        presence = self.presence(logits, encoded[:1:-1]) if self.presence else None
        return NetworkOutput(logits, presence, encoded[2])

    def skips_of(self, encoded: list[Tensor]) -> list[Tensor]:
        """From stride 32 to 4."""
        return [skip(level) for skip, level in zip(self.skips, reversed(encoded), strict=True)]

    def decode(self, skips: list[Tensor]) -> Tensor:
        levels = [skips[0]]
        for index, step in enumerate(self.steps):
            added = skips[index + 1]
            if 0 < index <= len(self.upsamplers):
                added = added + self.upsamplers[index - 1](levels[-2])
            levels.append(step(levels[-1], added))
        return levels[-1]
