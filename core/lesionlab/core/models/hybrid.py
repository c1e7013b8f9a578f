"""An encoder of CAFormer's shape: two ConvFormer stages, then two of global attention."""

from collections.abc import Iterator

import torch
from timm.layers import LayerNorm2d
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional as F

from lesionlab.core.models.encoders import CONV_STAGES, SwinEncoder, graft
from lesionlab.core.models.spec import Depths

PATCH = 16
POSITION_GRID = 20
PREFIX_TOKENS = 5  # DINOv2's class token and four registers
HEAD_WIDTH = 64
LARGE_WIDTH = 1024  # ViT-L's
# At the rate that suits the convolutions, DINOv2 forgets what it knew, its early blocks first.
LAST_BLOCK_RATE = 0.6
RATE_DECAY = 0.8


class GlobalStages(nn.Module):
    """A Vision Transformer whose last blocks work at half the resolution."""

    def __init__(self, width: int, depths: tuple[int, int]) -> None:
        super().__init__()
        self._fine_depth = depths[0]
        self.patches = nn.Conv2d(3, width, PATCH, stride=PATCH)
        self.positions = nn.Parameter(torch.zeros(1, width, POSITION_GRID, POSITION_GRID))
        self.prefix = nn.Parameter(torch.zeros(1, PREFIX_TOKENS, width))
        self.blocks = nn.Sequential(*(_global_block(width) for _ in range(sum(depths))))

    def forward(self, images: Tensor, added: Tensor) -> list[Tensor]:
        for block in self.blocks:
            # For a few hundred tokens on a CPU, plain matrix products take half the time.
            block.get_submodule("attn").fused_attn = images.is_cuda  # type: ignore[assignment]
        positions = F.interpolate(self.positions, added.shape[-2:], mode="bilinear")
        grid = self.patches(images) + added + positions
        prefix = self.prefix.expand(images.shape[0], -1, -1)
        prefix, fine = _attend(self.blocks[: self._fine_depth], prefix, grid)
        _, coarse = _attend(self.blocks[self._fine_depth :], prefix, F.avg_pool2d(fine, 2))
        return [fine, coarse]

    def rate_shares(self) -> Iterator[tuple[Tensor, float]]:
        """Each parameter, with its share of the encoder's learning rate."""
        embedding = [*self.patches.parameters(), self.positions, self.prefix]
        layers = [embedding, *(block.parameters() for block in self.blocks)]
        for from_last, layer in enumerate(reversed(layers)):
            for parameter in layer:
                yield parameter, LAST_BLOCK_RATE * RATE_DECAY**from_last


def _global_block(width: int) -> Block:
    return Block(width, max(1, width // HEAD_WIDTH), qkv_bias=True, init_values=1.0)


def _attend(blocks: nn.Module, prefix: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """Prefix tokens (B, P, C) and a grid (B, C, H, W), through the blocks as one sequence."""
    tokens = blocks(torch.cat([prefix, grid.flatten(2).transpose(1, 2)], 1))
    cells = tokens[:, PREFIX_TOKENS:].unflatten(1, grid.shape[-2:])
    return tokens[:, :PREFIX_TOKENS], cells.permute(0, 3, 1, 2)


class HybridEncoder(nn.Module):
    def __init__(
        self, width: int, global_width: int, depths: Depths, size: int, window: int | None
    ) -> None:
        super().__init__()
        self.early = graft(SwinEncoder(width, depths[:CONV_STAGES], size, window))
        self.late = GlobalStages(global_width, (depths[2], depths[3]))
        # Silent at first, so that the pretrained blocks begin with the patches that they know.
        downsample = nn.Conv2d(2 * width, global_width, 2, stride=2, bias=False)
        self.join = nn.Sequential(norm := LayerNorm2d(2 * width), downsample)
        nn.init.zeros_(norm.weight)
        self.widths = [*self.early.widths, global_width, global_width]

    def forward(self, images: Tensor, added: Tensor | None = None) -> list[Tensor]:
        """`added` goes onto the tokens before the first attention block."""
        early: list[Tensor] = self.early(images)
        joined = self.join(early[-1])
        return [*early, *self.late(images, joined if added is None else joined + added)]
