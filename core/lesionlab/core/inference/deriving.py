"""Derives a model's OpenVINO form from its torch network."""

from pathlib import Path

import torch

from lesionlab.core.inference.openvino_runtime import network_file
from lesionlab.core.inference.quiet_openvino import openvino
from lesionlab.core.inference.torch_runtime import FlatOutputs
from lesionlab.core.io.atomic import replacing
from lesionlab.core.models.library import Model
from lesionlab.core.models.weights import load_network


@torch.no_grad()
def derive(model: Model, folder: Path) -> None:
    network = FlatOutputs(load_network(model.folder, model.manifest)).eval()
    with replacing(folder, durable=True) as staged:
        staged.mkdir()
        for size in model.manifest.preprocessing.sizes:
            image = torch.zeros(1, size, size, model.manifest.network.input_channels)
            program = torch.export.export(network, (image,))
            # Without `input`, OpenVINO would leave the shape open, and be slower.
            converted = openvino.convert_model(program, input=[list(image.shape)])
            openvino.save_model(converted, staged / network_file(size))
