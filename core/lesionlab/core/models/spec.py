"""The shape of a network, as a recipe and `model.json` give it."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from lesionlab.core.models.hints import HINT_CHANNELS

Width = Annotated[int, msgspec.Meta(ge=1, le=1024)]
Depth = Annotated[int, msgspec.Meta(ge=1, le=32)]
Depths = tuple[Depth, Depth, Depth, Depth]
Storage = Literal["int8", "float16"]

# DS-TransUNet's Table VIII, in order: each adds one part to the one before.
Variant = Literal["base", "swin-unet", "swin-decoder", "multi-scale", "whole"]


class NetworkSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults give a Swin-T grafted into a MetaFormer. Format 1 models rely on them."""

    architecture: Literal["m2unet", "ds-transunet", "m2unet-prompts"] = "m2unet"
    encoder_width: Width = 96
    encoder_depths: Depths = (2, 2, 6, 2)
    window: Depth | None = None  # by default size / 32, so that no stage needs padding
    # From stride 32 to 4 in M²UNet, and from 16 to 2 in DS-TransUNet.
    decoder_widths: tuple[Width, Width, Width, Width] = (128, 96, 64, 48)
    presence: bool = False  # whether it also gives the probability that there is a lesion

    # M²UNet only.
    encoder: Literal["graft", "hybrid", "hybrid-large", "caformer_s18"] = "graft"
    full_size: bool = False
    upsamplers: Literal[0, 1, 2] = 2
    upsampling: Literal["multi-scale", "plain"] = "multi-scale"

    # DS-TransUNet only.
    variant: Variant = "whole"
    second_width: Width = 96
    second_depths: Depths = (2, 2, 6, 2)
    merge_width: Width | None = None  # at the first stage; by default the encoder's

    def __post_init__(self) -> None:
        if self.takes_prompts and (self.encoder != "hybrid" or self.presence):
            raise ValueError("m2unet-prompts needs the hybrid encoder, and has no presence output")

    @property
    def takes_prompts(self) -> bool:
        return self.architecture == "m2unet-prompts"

    @property
    def input_channels(self) -> int:
        return 3 + HINT_CHANNELS * self.takes_prompts

    def extends(self, earlier: "NetworkSpec") -> bool:
        """Whether it is that network, at most with a presence output or prompts added."""
        if self.takes_prompts and earlier.architecture == "m2unet":
            return replace(self, architecture="m2unet", presence=earlier.presence) == earlier
        return replace(self, presence=self.presence and earlier.presence) == earlier
