"""A run's first weights: an earlier model's, or an encoder from pretrained weights."""

import warnings

import timm
import torch
from torch import Tensor, nn

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.devices import mixed_precision
from lesionlab.core.models.ds_transunet import DSTransUNet
from lesionlab.core.models.encoders import CONV_STAGES, CAFormerEncoder, SwinEncoder
from lesionlab.core.models.library import Model
from lesionlab.core.models.network import Network
from lesionlab.core.models.weights import create_network, load_network
from lesionlab.core.training.batches import Batches
from lesionlab.core.training.recipe import Recipe

# Resizing attention windows warns of timm's own use of torch, which no user can act on.
warnings.filterwarnings("ignore", module=r"timm\.layers\.interpolate")

GRAFT_RATE = 2e-3
GRAFT_BATCH_SIZE = 4
MIN_SHARED = 0.8  # a graft and a Swin differ only in four mixers


def starting_network(
    recipe: Recipe, parent: Model | None, batches: Batches, device: torch.device
) -> Network:
    torch.manual_seed(recipe.schedule.seed)
    network = create_network(recipe.network, recipe.preprocessing.size)
    if parent is not None and not recipe.start.only_encoder:
        if parent.manifest.network != recipe.network:
            raise LesionLabError(f"The recipe's [network] differs from that of {parent.folder}.")
        _take_weights(network, load_network(parent.folder, parent.manifest).state_dict())
    elif parent is not None or recipe.start.backbone is not None:
        _start_encoder(network, recipe, parent, batches, device)
    return network


def _start_encoder(
    network: Network, recipe: Recipe, parent: Model | None, batches: Batches, device: torch.device
) -> None:
    spec, start = recipe.network, recipe.start
    encoder = _primary_encoder(network)
    if isinstance(encoder, CAFormerEncoder):
        if start.backbone is None:
            raise LesionLabError("A CAFormer encoder starts from a backbone, not another network.")
        _take_weights(encoder.backbone, _download(start.backbone, features_only=True))
        return
    teacher = SwinEncoder(
        spec.encoder_width, spec.encoder_depths, recipe.preprocessing.size, spec.window
    )
    if start.backbone is not None:
        _take_weights(teacher, _swin_weights(start.backbone))
        _take_weights(encoder, teacher.state_dict())
    if parent is not None:
        # Its encoder has learnt lesions, even where the rest of its network is another.
        resized = create_network(parent.manifest.network, recipe.preprocessing.size)
        _take_weights(resized, load_network(parent.folder, parent.manifest).state_dict())
        donor = _primary_encoder(resized)
        if not isinstance(donor, SwinEncoder):
            raise LesionLabError(f"The recipe's encoder differs from that of {parent.folder}.")
        _take_weights(encoder, (teacher := donor).state_dict())
    if teacher.state_dict().keys() != encoder.state_dict().keys():
        _fit_first_stages(encoder.to(device), teacher.to(device).eval(), recipe, batches, device)
    if isinstance(network, DSTransUNet) and network.encoder.second is not None:
        name = start.second_backbone
        state = _swin_weights(name) if name else encoder.state_dict()
        # A patch of 8 then gives what a patch of 4 gives on the image at half the size.
        kernel = state["stem.proj.weight"].repeat_interleave(2, 2).repeat_interleave(2, 3) / 4
        _take_weights(network.encoder.second, state | {"stem.proj.weight": kernel})


def _primary_encoder(network: Network) -> SwinEncoder | CAFormerEncoder:
    return next(m for m in network.modules() if isinstance(m, SwinEncoder | CAFormerEncoder))


def _download(backbone: str, **settings: bool) -> dict[str, Tensor]:
    try:
        return timm.create_model(backbone, pretrained=True, **settings).state_dict()
    except (OSError, RuntimeError) as error:
        raise LesionLabError(f"The backbone {backbone} cannot be used: {error}") from error


def _swin_weights(backbone: str) -> dict[str, Tensor]:
    return {
        name.replace("patch_embed.", "stem.").replace("layers.", "stages."): value
        for name, value in _download(backbone).items()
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
    if len(shared) < len(module.state_dict()) * MIN_SHARED:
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
