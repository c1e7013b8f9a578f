"""DS-TransUNet's encoder: two Swin branches, and the fusion of their features at each stage."""

import math

import torch
from timm.layers import LayerNorm2d, Mlp
from torch import Tensor, nn
from torch.nn import functional as F

from lesionlab.core.models.encoders import SwinEncoder

MAX_GROUPS = 32


def convolutions(in_width: int, width: int, count: int = 2, stride: int = 1) -> nn.Sequential:
    """`count` times: 3x3, GroupNorm, ReLU."""
    layers: list[nn.Module] = []
    for _ in range(count):
        groups = math.gcd(MAX_GROUPS, max(1, width // 4))
        layers += [nn.Conv2d(in_width, width, 3, stride, 1, bias=False)]
        layers += [nn.GroupNorm(math.gcd(groups, width), width), nn.ReLU(inplace=True)]
        in_width, stride = width, 1
    return nn.Sequential(*layers)


def joined(coarse: Tensor, skip: Tensor) -> Tensor:
    return torch.cat([F.interpolate(coarse, skip.shape[2:]), skip.to(coarse.dtype)], 1)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    # In bfloat16, a CPU's fused kernel takes twice as long as the plain products.
    if query.is_cpu and query.dtype == torch.bfloat16:
        return (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
    return F.scaled_dot_product_attention(query, key, value)


class InteractiveFusion(nn.Module):
    """One side of TIF: a Transformer layer over a branch's tokens and a summary of the other's."""

    def __init__(self, width: int, other: int, heads: int, head_width: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.other_norm, self.summarise = nn.LayerNorm(other), nn.Linear(other, width)
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * heads * head_width, bias=False)
        self.project = nn.Linear(heads * head_width, width)
        self.mlp = Mlp(width, hidden)

    def forward(self, features: Tensor, other: Tensor) -> Tensor:
        """(B, C, H, W) and (B, C', H', W') -> (B, C, H, W)."""
        tokens = features.flatten(2).transpose(1, 2)
        summary = self.summarise(
            self.other_norm(other.flatten(2).transpose(1, 2)).mean(1, keepdim=True)
        )
        sequence = self.attention_norm(torch.cat([summary.to(tokens.dtype), tokens], 1))
        query, key, value = self.qkv(sequence).unflatten(2, (3, self.heads, -1)).unbind(2)
        # The summary's own output is dropped, so it needs no query.
        attended = _attend(*(each.transpose(1, 2) for each in (query[:, 1:], key, value)))
        tokens = tokens + self.project(attended.transpose(1, 2).flatten(2))
        tokens = tokens + self.mlp(self.mlp_norm(tokens))
        return tokens.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)


class StageFusion(nn.Module):
    """Merges the two branches' features at one stage. Without TIF it is only convolutions."""

    def __init__(self, first: int, second: int, width: int, *, interactive: bool) -> None:
        super().__init__()
        self.first_norm, self.second_norm = LayerNorm2d(first), LayerNorm2d(second)
        self.first = InteractiveFusion(first, second, 1, 64, 256) if interactive else None
        self.second = InteractiveFusion(second, first, 3, 32, 128) if interactive else None
        self.merge = convolutions(first + second, width)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        first, second = self.first_norm(first), self.second_norm(second)
        if self.first and self.second:
            first, second = self.first(first, second), self.second(second, first)
        return self.merge(joined(second, first))


class Branches(nn.Module):
    """The pretrained part: patches of 4 and, in the dual variants, patches of 8."""

    def __init__(self, primary: SwinEncoder, second: SwinEncoder | None) -> None:
        super().__init__()
        self.primary, self.second = primary, second

    def forward(self, images: Tensor) -> list[tuple[Tensor, ...]]:
        """For each stage, the features of each branch."""
        return list(zip(*(branch(images) for branch in self.children()), strict=True))
