"""Four-stage encoders. Each maps (B, 3, S, S) to features (B, C, S / stride, S / stride)."""

import timm
from timm.models.swin_transformer import SwinTransformer, SwinTransformerBlock
from torch import Tensor, nn

CONV_STAGES = 2
HEAD_WIDTH = 32


class SwinEncoder(nn.Module):
    """Strides are 1, 2, 4 and 8 patches. It takes other sizes than `size`, with some padding."""

    def __init__(
        self, width: int, depths: tuple[int, ...], size: int, window: int | None, patch: int = 4
    ) -> None:
        super().__init__()
        heads = max(1, width // HEAD_WIDTH)
        swin = SwinTransformer(
            img_size=size,
            patch_size=patch,
            window_size=window or size // 32,
            embed_dim=width,
            depths=depths,
            num_heads=tuple(heads * 2**stage for stage in range(len(depths))),
            num_classes=0,
            strict_img_size=False,
        )
        self.stem, self.stages = swin.patch_embed, swin.layers
        self.widths = [width * 2**stage for stage in range(len(depths))]

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self.stem(images)
        features = []
        for stage in self.stages:
            tokens = stage(tokens)
            features.append(tokens.permute(0, 3, 1, 2))
        return features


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


def graft(encoder: SwinEncoder) -> SwinEncoder:
    """Makes a Swin into a MetaFormer, in place. `training.starting` fits the new mixers."""
    for stage in encoder.stages[:CONV_STAGES]:
        stage.blocks = nn.Sequential(*(ConvFormerBlock(block) for block in stage.blocks))
    return encoder


class CAFormerEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model("caformer_s18", features_only=True)
        self.widths: list[int] = self.backbone.feature_info.channels()

    def forward(self, images: Tensor) -> list[Tensor]:
        features: list[Tensor] = self.backbone(images)
        return features
