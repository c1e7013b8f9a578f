"""Derives a model's OpenVINO form from its torch network."""

from pathlib import Path

import torch
from torch import Tensor, nn

from lesionlab.core.inference.looks import FEATURE_LEVELS
from lesionlab.core.inference.openvino_runtime import REFINER_FILE, network_file
from lesionlab.core.inference.quiet_openvino import openvino
from lesionlab.core.inference.torch_runtime import FlatOutputs
from lesionlab.core.io.atomic import replacing
from lesionlab.core.models.hints import HINT_CHANNELS
from lesionlab.core.models.library import Model
from lesionlab.core.models.weights import load_network, load_refiner


@torch.no_grad()
def derive(model: Model, folder: Path) -> None:
    network = FlatOutputs(load_network(model.folder, model.manifest)).eval()
    with replacing(folder, durable=True) as staged:
        staged.mkdir()
        for size in model.manifest.preprocessing.sizes:
            image = torch.zeros(1, size, size, 3)
            _save(network, [image], staged / network_file(size))
        if refiner := load_refiner(model.folder, model.manifest):
            features = network(image)[-FEATURE_LEVELS:]
            hints = torch.zeros(1, HINT_CHANNELS, *features[0].shape[2:])
            _save(refiner, [hints, *features], staged / REFINER_FILE)


def _save(module: nn.Module, inputs: list[Tensor], file: Path) -> None:
    program = torch.export.export(module, tuple(inputs))
    shapes = [list(each.shape) for each in inputs]  # OpenVINO would leave them open, and be slower
    openvino.save_model(openvino.convert_model(program, input=shapes), file)
