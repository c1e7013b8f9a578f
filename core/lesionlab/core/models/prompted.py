"""The prompt network: an M²UNet that is also told of a box, of clicks and of the current mask."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lesionlab.core.models.hints import HINT_CHANNELS
from lesionlab.core.models.m2unet import M2UNet
from lesionlab.core.models.network import NetworkOutput
from lesionlab.core.models.spec import NetworkSpec

FINE, MIDDLE, COARSE = 24, 48, 96


def _silent(layer: nn.Conv2d) -> nn.Conv2d:
    """Training then begins with the network that it starts from."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class HintEncoder(nn.Module):
    """Hints (B, C, S, S) -> what is added to the tokens, and to the skips at strides 16, 8, 4."""

    def __init__(self, token_width: int, skip_widths: tuple[int, ...]) -> None:
        super().__init__()
        self.fine = nn.Conv2d(HINT_CHANNELS, FINE, 5, padding=2)
        self.middle = nn.Conv2d(FINE, MIDDLE, 4, stride=2, padding=1)
        self.coarse = nn.Conv2d(MIDDLE, COARSE, 4, stride=2, padding=1)
        self.direct = _silent(nn.Conv2d(HINT_CHANNELS, token_width, 4, stride=4))
        self.to_tokens = _silent(nn.Conv2d(COARSE, token_width, 1))
        self.to_skips = nn.ModuleList(
            _silent(nn.Conv2d(source, width, 1))
            for source, width in zip((COARSE, MIDDLE, FINE), skip_widths, strict=True)
        )

    def forward(self, hints: Tensor) -> tuple[Tensor, list[Tensor]]:
        hints = F.avg_pool2d(hints, 4)
        fine = F.gelu(self.fine(hints))
        middle = F.gelu(self.middle(fine))
        coarse = F.gelu(self.coarse(middle))
        levels = zip(self.to_skips, (coarse, middle, fine), strict=True)
        return self.direct(hints) + self.to_tokens(coarse), [to(level) for to, level in levels]


class PromptedM2UNet(M2UNet):
    """Takes (B, 3 + HINT_CHANNELS, S, S). The hints enter before the attention blocks."""

    def __init__(self, spec: NetworkSpec, size: int) -> None:
        super().__init__(spec, size)
        self.hints = HintEncoder(self.encoder.widths[2], spec.decoder_widths[1:])
        width = spec.decoder_widths[-1]
        self.finish = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=2, dilation=2, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            _silent(nn.Conv2d(width, width, 3, padding=1)),
        )

    def forward(self, inputs: Tensor) -> NetworkOutput:
        images, hints = (
            each.contiguous(memory_format=torch.channels_last)
            for each in (inputs[:, :3], inputs[:, 3:])
        )
        to_tokens, to_skips = self.hints(hints)
        encoded = self.encoder(images, to_tokens)
        skips = self.skips_of(encoded)
        skips[1:] = [skip + added for skip, added in zip(skips[1:], to_skips, strict=True)]
        decoded = self.decode(skips)
        logits = self.head(self.to_full_size(decoded + self.finish(decoded)))
        return NetworkOutput(logits, None, encoded[2])
