"""A run's first weights: an earlier model, or a pretrained Swin grafted into a MetaFormer."""

import copy

import timm
import torch
from timm.models.swin_transformer import SwinTransformer, checkpoint_filter_fn

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.devices import mixed_precision
from lesionlab.core.models.encoders import CONV_STAGES, GraftedEncoder
from lesionlab.core.models.library import Model
from lesionlab.core.models.m2unet import M2UNet
from lesionlab.core.models.weights import create_network, create_swin, load_network
from lesionlab.core.training.batches import Batches
from lesionlab.core.training.recipe import Recipe

GRAFT_RATE = 2e-3
GRAFT_BATCH_SIZE = 4


def starting_network(
    recipe: Recipe, parent: Model | None, batches: Batches, device: torch.device
) -> M2UNet:
    torch.manual_seed(recipe.schedule.seed)
    if parent is not None:
        return _from_model(recipe, parent)
    if recipe.start.backbone is not None:
        return _from_backbone(recipe, recipe.start.backbone, batches, device)
    return create_network(recipe.network, recipe.preprocessing.size)


def _from_model(recipe: Recipe, parent: Model) -> M2UNet:
    if parent.manifest.network != recipe.network:
        raise LesionLabError(f"The recipe's [network] differs from that of {parent.folder}.")
    network = create_network(recipe.network, recipe.preprocessing.size)
    earlier = load_network(parent.folder, parent.manifest).state_dict()
    network.load_state_dict(_with_resized_windows(earlier, network))
    return network


def _with_resized_windows(
    state: dict[str, torch.Tensor], network: M2UNet
) -> dict[str, torch.Tensor]:
    for name, table in state.items():
        if name.endswith(".relative_position_bias_table"):
            attention = network.get_submodule(name.rpartition(".")[0])
            state[name] = timm.layers.resize_rel_pos_bias_table(
                table, attention.window_size, attention.relative_position_bias_table.shape
            )
    return state


def _from_backbone(recipe: Recipe, backbone: str, batches: Batches, device: torch.device) -> M2UNet:
    swin = create_swin(recipe.network, recipe.preprocessing.size)
    try:
        pretrained = timm.create_model(backbone, pretrained=True, num_classes=0)
        swin.load_state_dict(checkpoint_filter_fn(pretrained.state_dict(), swin))
    except (OSError, RuntimeError) as error:
        raise LesionLabError(f"The backbone {backbone} cannot be used: {error}") from error
    encoder = GraftedEncoder(copy.deepcopy(swin))
    _fit_graft(encoder.to(device), swin.to(device).eval(), recipe, batches, device)
    return M2UNet(encoder, recipe.network.decoder_widths)


def _fit_graft(
    encoder: GraftedEncoder,
    swin: SwinTransformer,
    recipe: Recipe,
    batches: Batches,
    device: torch.device,
) -> None:
    """Teaches the ConvFormer stages to give what the attention stages gave. Needs no masks."""
    stages, steps = encoder.stages[:CONV_STAGES], recipe.start.graft_steps
    optimiser = torch.optim.AdamW(stages.parameters(), GRAFT_RATE, weight_decay=0)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = GRAFT_RATE * min((step + 1) / 30, 1 - step / steps)
        images = batches.at(step)[0][:GRAFT_BATCH_SIZE].to(device)
        unexplained = torch.zeros((), device=device)
        with mixed_precision(device):
            with torch.no_grad():
                wanted = given = swin.patch_embed(images)
            for stage, teacher in zip(stages, swin.layers, strict=False):
                with torch.no_grad():
                    wanted = teacher(wanted)
                given = stage(given)
                unexplained += (given - wanted).float().square().mean() / wanted.float().var()
        optimiser.zero_grad()
        torch.autograd.backward(unexplained)
        optimiser.step()
