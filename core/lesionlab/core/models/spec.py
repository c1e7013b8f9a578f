"""The shape of a network, as a recipe and `model.json` give it."""

from typing import Annotated, Literal

import msgspec

Width = Annotated[int, msgspec.Meta(ge=1, le=1024)]
Depth = Annotated[int, msgspec.Meta(ge=1, le=32)]
Depths = tuple[Depth, Depth, Depth, Depth]
Storage = Literal["int8", "float16"]

# DS-TransUNet's Table VIII, in order: each adds one part to the one before.
Variant = Literal["base", "swin-unet", "swin-decoder", "multi-scale", "whole"]


class NetworkSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults give a Swin-T grafted into a MetaFormer. Format 1 models rely on them."""

    architecture: Literal["m2unet", "ds-transunet"] = "m2unet"
    encoder_width: Width = 96
    encoder_depths: Depths = (2, 2, 6, 2)
    window: Depth | None = None  # by default size / 32, so that no stage needs padding
    # From stride 32 to 4 in M²UNet, and from 16 to 2 in DS-TransUNet.
    decoder_widths: tuple[Width, Width, Width, Width] = (128, 96, 64, 48)
    presence: bool = False  # whether it also gives the probability that there is a lesion

    # M²UNet only.
    encoder: Literal["graft", "hybrid", "caformer_s18"] = "graft"
    full_size: bool = False
    upsamplers: Literal[0, 1, 2] = 2
    upsampling: Literal["multi-scale", "plain"] = "multi-scale"

    # DS-TransUNet only.
    variant: Variant = "whole"
    second_width: Width = 96
    second_depths: Depths = (2, 2, 6, 2)
    merge_width: Width | None = None  # at the first stage; by default the encoder's

    def extends(self, earlier: "NetworkSpec") -> bool:
        """Whether it is that network, at most with a presence output added."""
        return self in (earlier, msgspec.structs.replace(earlier, presence=True))

    @property
    def feature_widths(self) -> tuple[int, int, int]:
        """Of what the network gives the click refiner, at strides 4, 8 and 16."""
        if self.architecture == "m2unet":
            _, coarse, middle, fine = self.decoder_widths
            return fine + 3, middle, 2 * coarse
        coarse, middle, fine, _ = self.decoder_widths
        return fine + 3, middle, coarse
