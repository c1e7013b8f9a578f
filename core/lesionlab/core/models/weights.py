"""Builds networks, and stores their weights. Nothing is ever unpickled."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from lesionlab.core.errors import LesionLabError
from lesionlab.core.models.ds_transunet import DSTransUNet
from lesionlab.core.models.m2unet import M2UNet
from lesionlab.core.models.manifest import WEIGHTS_FILE, Manifest, check_weights
from lesionlab.core.models.network import Network
from lesionlab.core.models.prompted import PromptedM2UNet
from lesionlab.core.models.spec import NetworkSpec, Storage

ARCHITECTURES = {"m2unet": M2UNet, "ds-transunet": DSTransUNet, "m2unet-prompts": PromptedM2UNet}
SCALE_SUFFIX = ":scale"
MIN_QUANTISED_VALUES = 20_000  # smaller tensors save nothing and are the most sensitive


def create_network(spec: NetworkSpec, size: int) -> Network:
    return ARCHITECTURES[spec.architecture](spec, size)


def load_network(folder: Path, manifest: Manifest) -> Network:
    check_weights(folder, manifest)
    network = create_network(manifest.network, manifest.preprocessing.size)
    _load_weights(network, folder / WEIGHTS_FILE)
    return network


def save_weights(module: nn.Module, file: Path, storage: Storage) -> None:
    file.write_bytes(safetensors.torch.save(_narrow(module.state_dict(), storage)))


def _load_weights(module: nn.Module, file: Path) -> None:
    try:
        module.eval().load_state_dict(_widen(safetensors.torch.load_file(file)))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise LesionLabError(f"The model's weights {file} are damaged: {cause}") from error


def _narrow(state: dict[str, Tensor], storage: Storage) -> dict[str, Tensor]:
    stored = {}
    for name, value in state.items():
        value = value.detach().cpu().contiguous()
        # A leading 1, as in a table of positions, would give all its values one coarse scale.
        if value.ndim < 2 or len(value) == 1 or value.numel() < MIN_QUANTISED_VALUES:
            stored[name] = value
        elif storage == "float16":
            stored[name] = value.half()
        else:
            per_channel = value.abs().amax(dim=tuple(range(1, value.ndim)), keepdim=True)
            scale = per_channel.clamp_min(1e-12) / 127
            stored[name] = (value / scale).round().to(torch.int8)
            stored[name + SCALE_SUFFIX] = scale
    return stored


def _widen(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: value * stored[name + SCALE_SUFFIX] if name + SCALE_SUFFIX in stored else value
        for name, value in stored.items()
        if not name.endswith(SCALE_SUFFIX)
    }
