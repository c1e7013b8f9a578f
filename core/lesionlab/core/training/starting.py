"""A run's first weights: an earlier model's, or an encoder from pretrained weights."""

import warnings
from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.devices import mixed_precision
from lesionlab.core.models.ds_transunet import DSTransUNet
from lesionlab.core.models.encoders import CONV_STAGES, CAFormerEncoder, SwinEncoder
from lesionlab.core.models.hybrid import PATCH, POSITION_GRID, HybridEncoder
from lesionlab.core.models.library import Model
from lesionlab.core.models.m2unet import Encoder
from lesionlab.core.models.network import Network
from lesionlab.core.models.weights import create_network, load_network
from lesionlab.core.training.batches import Batches
from lesionlab.core.training.recipe import Recipe

# Resizing attention windows warns of timm's own use of torch, which no user can act on.
warnings.filterwarnings("ignore", module=r"timm\.layers\.interpolate")

GRAFT_RATE = 2e-3
GRAFT_BATCH_SIZE = 4
MIN_SHARED = 0.8  # a graft and a Swin differ only in the mixers of two stages
HYBRID_START = "A hybrid encoder starts from an M²UNet `model` and a `second_backbone`."


def starting_network(
    recipe: Recipe, parent: Model | None, batches: Batches, device: torch.device
) -> Network:
    torch.manual_seed(recipe.schedule.seed)
    network, start = create_network(recipe.network, recipe.preprocessing.size), recipe.start
    if recipe.network.encoder.startswith("hybrid") and start.second_backbone is not None:
        _start_hybrid(network, parent, start.second_backbone)
    elif parent is not None and not start.only_encoder:
        if not recipe.network.extends(parent.manifest.network):
            raise LesionLabError(f"The recipe's [network] differs from that of {parent.folder}.")
        _take_weights(network, load_network(parent.folder, parent.manifest).state_dict())
    elif parent is not None or start.backbone is not None:
        encoder = _primary_encoder(network)
        if parent is not None:
            source = _trained_encoder(parent, type(encoder), recipe.preprocessing.size)
        else:
            source = _pretrained_encoder(encoder, recipe)
        _take_weights(encoder, source.state_dict())
        if source.state_dict().keys() != encoder.state_dict().keys():
            assert isinstance(encoder, SwinEncoder) and isinstance(source, SwinEncoder)
            _fit_first_stages(encoder.to(device), source.to(device).eval(), recipe, batches, device)
        if isinstance(network, DSTransUNet) and network.encoder.second is not None:
            _start_second_branch(network.encoder.second, encoder, start.second_backbone)
    return network


def average_weights(network: Network, others: Sequence[Model]) -> None:
    """In place. The mean of runs from one start often does better at a new clinic than any of them.

    A part that a model lacks, such as a presence output, is averaged over the rest.
    """
    own = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    counts = dict.fromkeys(own, 1)
    for other in others:
        for name, value in load_network(other.folder, other.manifest).state_dict().items():
            if value.is_floating_point():
                if name not in own or own[name].shape != value.shape:
                    raise LesionLabError(f"The recipe's [network] differs from {other.folder}'s.")
                counts[name] += 1
                own[name].lerp_(value.to(own[name].device), 1 / counts[name])


def _start_hybrid(network: Network, parent: Model | None, backbone: str) -> None:
    """The convolutional stages and the decoder are the parent's; the rest is the backbone."""
    encoder, own = _primary_encoder(network), network.state_dict()
    if parent is None or not isinstance(encoder, HybridEncoder):
        raise LesionLabError(HYBRID_START)
    trained = load_network(parent.folder, parent.manifest)
    early = next((each for each in trained.modules() if isinstance(each, SwinEncoder)), trained)
    _take_weights(encoder.early, early.state_dict())
    _take_weights(encoder.late, _vit_weights(backbone))
    decoder = {
        name: value
        for name, value in trained.state_dict().items()
        if name in own and own[name].shape == value.shape and not name.startswith("encoder.")
    }
    network.load_state_dict(decoder, strict=False)


def _primary_encoder(network: Network) -> Encoder:
    return next(each for each in network.modules() if isinstance(each, Encoder))


def _trained_encoder(parent: Model, kind: type[Encoder], size: int) -> Encoder:
    """It has learnt lesions, even where the rest of its network is another."""
    resized = create_network(parent.manifest.network, size)
    if not isinstance(encoder := _primary_encoder(resized), kind):
        raise LesionLabError(f"The recipe's encoder differs from that of {parent.folder}.")
    _take_weights(resized, load_network(parent.folder, parent.manifest).state_dict())
    return encoder


def _pretrained_encoder(like: Encoder, recipe: Recipe) -> Encoder:
    """With the backbones' own mixers, where `like` has grafted ones."""
    spec, size, backbone = recipe.network, recipe.preprocessing.size, recipe.start.backbone
    assert backbone is not None
    if isinstance(like, HybridEncoder):
        raise LesionLabError(HYBRID_START)
    if isinstance(like, CAFormerEncoder):
        caformer = CAFormerEncoder()
        _take_weights(caformer.backbone, _download(backbone, features_only=True))
        return caformer
    swin = SwinEncoder(spec.encoder_width, spec.encoder_depths, size, spec.window)
    _take_weights(swin, _swin_weights(backbone))
    return swin


def _start_second_branch(branch: SwinEncoder, primary: Encoder, backbone: str | None) -> None:
    state = _swin_weights(backbone) if backbone else primary.state_dict()
    # A patch of 8 then gives what a patch of 4 gives on the image at half the size.
    kernel = state["stem.proj.weight"].repeat_interleave(2, 2).repeat_interleave(2, 3) / 4
    _take_weights(branch, state | {"stem.proj.weight": kernel})


def _download(backbone: str, **settings: Any) -> dict[str, Tensor]:
    try:
        return timm.create_model(backbone, pretrained=True, **settings).state_dict()
    except (OSError, RuntimeError, TypeError) as error:
        raise LesionLabError(f"The backbone {backbone} cannot be used: {error}") from error


def _swin_weights(backbone: str) -> dict[str, Tensor]:
    return {
        name.replace("patch_embed.", "stem.").replace("layers.", "stages."): value
        for name, value in _download(backbone).items()
    }


def _vit_weights(backbone: str) -> dict[str, Tensor]:
    state = _download(backbone, patch_size=PATCH, img_size=PATCH * POSITION_GRID)
    if "reg_token" not in state:
        raise LesionLabError(f"{backbone} is not a DINOv2 with registers.")
    positions = state["pos_embed"].mT
    return state | {
        "patches.weight": state["patch_embed.proj.weight"],
        "patches.bias": state["patch_embed.proj.bias"],
        "positions": positions.reshape(1, -1, POSITION_GRID, POSITION_GRID),
        "prefix": torch.cat([state["cls_token"], state["reg_token"]], 1),
    }


def _take_weights(module: nn.Module, state: dict[str, Tensor]) -> None:
    """Takes each weight that `module` has a place for, resized to its attention windows."""
    shared = {name: state[name] for name in module.state_dict() if name in state}
    try:
        for name, table in shared.items():
            if name.endswith(".relative_position_bias_table"):
                attention = module.get_submodule(name.rpartition(".")[0])
                shared[name] = timm.layers.resize_rel_pos_bias_table(
                    table, attention.window_size, attention.relative_position_bias_table.shape
                )
        module.load_state_dict(shared, strict=False)
    except (RuntimeError, AssertionError):
        shared = {}
    sizes = {name: value.numel() for name, value in module.state_dict().items()}
    if sum(sizes[name] for name in shared) < sum(sizes.values()) * MIN_SHARED:
        raise LesionLabError("The starting weights do not fit the recipe's [network].")


def _fit_first_stages(
    encoder: SwinEncoder,
    teacher: SwinEncoder,
    recipe: Recipe,
    batches: Batches,
    device: torch.device,
) -> None:
    """Teaches stages with other mixers to give what the teacher's gave. Needs no masks."""
    stages, steps = encoder.stages[:CONV_STAGES], recipe.start.graft_steps
    optimiser = torch.optim.AdamW(stages.parameters(), GRAFT_RATE, weight_decay=0)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = GRAFT_RATE * min((step + 1) / 30, 1 - step / steps)
        images = batches.at(step)[0][:GRAFT_BATCH_SIZE].to(device)
        unexplained = torch.zeros((), device=device)
        with mixed_precision(device):
            with torch.no_grad():
                wanted = given = teacher.stem(images)
            for stage, example in zip(stages, teacher.stages, strict=False):
                with torch.no_grad():
                    wanted = example(wanted)
                given = stage(given)
                unexplained += (given - wanted).float().square().mean() / wanted.float().var()
        optimiser.zero_grad()
        torch.autograd.backward(unexplained)
        optimiser.step()
