"""DS-TransUNet: dual Swin branches under a U-Net decoder of Swin blocks, with its ablations."""

from timm.layers import LayerNorm2d
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn
from torch.nn import functional as F

from lesionlab.core.models.encoders import SwinEncoder
from lesionlab.core.models.fusion import Branches, StageFusion, convolutions, joined
from lesionlab.core.models.network import Network, NetworkOutput
from lesionlab.core.models.presence import PresenceHead
from lesionlab.core.models.spec import NetworkSpec

DECODER_HEADS = (8, 4, 2)


class DecoderStage(nn.Module):
    """Doubles the resolution, joins the skip if it has one, and mixes by convolutions and Swin."""

    def __init__(self, in_width: int, width: int, blocks: list[SwinTransformerBlock]) -> None:
        super().__init__()
        self.mix = convolutions(in_width, width)
        self.blocks = nn.Sequential(*blocks)

    def forward(self, coarse: Tensor, skip: Tensor | None) -> Tensor:
        doubled = F.interpolate(coarse, scale_factor=2.0) if skip is None else joined(coarse, skip)
        return self.blocks(self.mix(doubled).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _swin_pair(width: int, heads: int, side: int, window: int) -> list[SwinTransformerBlock]:
    return [
        SwinTransformerBlock(
            width, (side, side), heads, window_size=window, shift_size=shift, dynamic_mask=True
        )
        for shift in (0, window // 2)
    ]


class DSTransUNet(Network):
    head_weights = (0.6, 0.2, 0.2)

    def __init__(self, spec: NetworkSpec, size: int) -> None:
        super().__init__()
        primary = SwinEncoder(spec.encoder_width, spec.encoder_depths, size, spec.window)
        if spec.variant in ("multi-scale", "whole"):
            second = SwinEncoder(spec.second_width, spec.second_depths, size, spec.window, patch=8)
            widths = [(spec.merge_width or spec.encoder_width) * 2**stage for stage in range(4)]
            self.encoder = Branches(primary, second)
            self.fusions = nn.ModuleList(
                StageFusion(*each, interactive=spec.variant == "whole")
                for each in zip(primary.widths, second.widths, widths, strict=True)
            )
        else:
            widths = primary.widths[3:] if spec.variant == "base" else primary.widths
            self.encoder = Branches(primary, None)
            self.fusions = nn.ModuleList(LayerNorm2d(width) for width in widths)

        self.stages = nn.ModuleList()
        *skips, width = widths
        self.deep_head = nn.Conv2d(width, 1, 1)
        for index, heads in enumerate(DECODER_HEADS):
            in_width, width = width + (skips.pop() if skips else 0), spec.decoder_widths[index]
            blocks = []
            if spec.variant not in ("base", "swin-unet"):
                blocks = _swin_pair(width, heads, size * 2**index // 16, spec.window or size // 32)
            self.stages.append(DecoderStage(in_width, width, blocks))
        self.decoder_head = nn.Conv2d(width, 1, 1)

        half = spec.decoder_widths[3]
        full = max(1, half // 2)
        self.shallow_full = convolutions(3, full, count=1)
        self.shallow_half = convolutions(full, half, count=1, stride=2)
        self.to_half = convolutions(width + half, half, count=1)
        self.to_full = convolutions(half + full, full, count=1)
        self.head = nn.Conv2d(full, 1, 1)
        deep_widths = widths[-1], spec.decoder_widths[0]
        self.presence = PresenceHead(deep_widths) if spec.presence else None

    def forward(self, images: Tensor) -> NetworkOutput:
        encoded = self.encoder(images)[-len(self.fusions) :]
        *skips, deepest = (fuse(*each) for fuse, each in zip(self.fusions, encoded, strict=True))
        levels = [deepest]
        for stage in self.stages:
            levels.append(stage(levels[-1], skips.pop() if skips else None))
        full = self.shallow_full(images)
        half = self.to_half(joined(levels[3], self.shallow_half(full)))
        coarse = self.decoder_head(levels[3])
        # The few shallow channels learn a correction far sooner than they learn a whole mask.
        logits = self.head(self.to_full(joined(half, full)))
        logits = logits + F.interpolate(coarse, images.shape[2:], mode="bilinear")
        return NetworkOutput(
            logits,
            presence=self.presence(logits, levels[:2]) if self.presence else None,
            features=levels[1],
            auxiliary=(self.deep_head(deepest), coarse),
        )
