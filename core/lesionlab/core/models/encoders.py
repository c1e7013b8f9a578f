"""Four-stage MetaFormer encoders: two ConvFormer stages, then two Transformer stages."""

from timm.models.swin_transformer import SwinTransformer, SwinTransformerBlock
from torch import Tensor, nn

CONV_STAGES = 2


class ConvFormerBlock(nn.Module):
    """A Swin block's norms and MLP around a separable convolution, in place of attention."""

    def __init__(self, donor: SwinTransformerBlock) -> None:
        super().__init__()
        width = donor.dim
        self.norm1, self.norm2, self.mlp = donor.norm1, donor.norm2, donor.mlp
        self.expand = nn.Linear(width, width)
        self.activation = nn.GELU()
        self.depthwise = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.project = nn.Linear(width, width)
        # A mixer that starts silent leaves the pretrained MLP path intact.
        nn.init.zeros_(self.project.weight)
        nn.init.zeros_(self.project.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, H, W, C) -> (B, H, W, C)."""
        mixed = self.activation(self.expand(self.norm1(tokens)))
        mixed = self.depthwise(mixed.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        tokens = tokens + self.project(mixed)
        return tokens + self.mlp(self.norm2(tokens))


class GraftedEncoder(nn.Module):
    """A pretrained Swin made into a MetaFormer. `training.graft` fits the new mixers."""

    def __init__(self, swin: SwinTransformer) -> None:
        super().__init__()
        self.stem = swin.patch_embed
        self.stages = swin.layers
        self.widths: list[int] = [info["num_chs"] for info in swin.feature_info]
        for stage in self.stages[:CONV_STAGES]:
            stage.blocks = nn.Sequential(*(ConvFormerBlock(block) for block in stage.blocks))

    def forward(self, images: Tensor) -> list[Tensor]:
        """(B, 3, S, S) -> features (B, C, S / stride, S / stride) at strides 4, 8, 16, 32."""
        tokens = self.stem(images)
        features = []
        for stage in self.stages:
            tokens = stage(tokens)
            features.append(tokens.permute(0, 3, 1, 2))
        return features
