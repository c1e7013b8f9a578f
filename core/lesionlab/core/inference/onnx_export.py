"""Writes a model as one ONNX file, from which another program gets LesionLab's draft."""

import importlib.util
import logging
import warnings
from pathlib import Path

import cv2
import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference import looks
from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.models.library import Model
from lesionlab.core.models.network import NetworkOutput
from lesionlab.core.models.weights import load_network
from lesionlab.core.prediction import OUTSIDE_VIEW, UNLIKELY

OPSET = 18
INPUT, OUTPUTS = "image", ("logits", "lesion_probability")
MISSING = 'Writing ONNX needs an optional part. In a clone of LesionLab: pip install ".[onnx]"'


class Drafting(nn.Module):
    """The network with the rules of `looks`, as tensor operations that a file can hold.

    It leaves out only the removal of specks, which needs connected components.
    """

    shrinking: Tensor

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network = load_network(model.folder, model.manifest)
        preprocessing = model.manifest.preprocessing
        size, first = preprocessing.size, preprocessing.sizes[0]
        self._looks_twice = first != size
        # ONNX has no resizing by area, but that is a matrix product along each axis.
        shares = cv2.resize(np.eye(size, dtype="f"), (size, first), interpolation=cv2.INTER_AREA)
        self.register_buffer("shrinking", torch.from_numpy(shares))

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        full: NetworkOutput = self.network(image)
        logits, presence = full.logits, full.presence
        if self._looks_twice:
            first: NetworkOutput = self.network(self.shrinking @ image @ self.shrinking.T)
            small = F.interpolate(first.logits, logits.shape[2:], mode="bilinear")
            is_enough = _is_enough(first)
            logits = torch.where(is_enough, small, small.lerp(logits, looks.SECOND_LOOK_WEIGHT))
            if presence is not None and first.presence is not None:
                presence = torch.where(is_enough, first.presence, presence.maximum(first.presence))
        if presence is None:
            return (logits,)
        by_doubt = (looks.WIDENING_BY_DOUBT * (1 - _soft_dice(logits))).clamp(
            max=looks.MAX_WIDENING
        )
        logits = logits + by_doubt.maximum(looks.CANDIDATE_PEAK - logits.max())
        probability = presence.sigmoid()
        return torch.where(probability < UNLIKELY, OUTSIDE_VIEW, logits), probability


def export_onnx(model: Model, target: Path) -> None:
    if target.exists():
        raise LesionLabError(f"{target} exists already. Give the file another name.")
    if not importlib.util.find_spec("onnxscript"):
        raise LesionLabError(MISSING)
    size, has_presence = model.manifest.preprocessing.size, model.manifest.network.presence
    # The exporter's remarks are about torch's own insides, and nothing that a user could act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Drafting(model).eval(),
            (torch.zeros(1, 3, size, size),),
            input_names=[INPUT],
            output_names=OUTPUTS[: 1 + has_presence],
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this user's folders in them
    program.model.metadata_props.update(_metadata(model))
    write_atomically(target, program.model_proto.SerializeToString())


def _metadata(model: Model) -> dict[str, str]:
    manifest, size = model.manifest, model.manifest.preprocessing.size
    view = "Crop to the picture, without borders or side panels. "
    return {
        "name": manifest.name,
        "id": manifest.id,
        "size": str(size),
        "mean": msgspec.json.encode(manifest.preprocessing.mean).decode(),
        "std": msgspec.json.encode(manifest.preprocessing.std).decode(),
        "channels": "RGB",
        "threshold": "0",
        "preprocessing": (view if manifest.preprocessing.trim_borders else "")
        + f"Stretch to {size} x {size}, averaging by area when shrinking. Divide RGB by 255, "
        f"subtract mean, and divide by std. The input is float32, (1, 3, {size}, {size}).",
        "postprocessing": "Stretch logits bilinearly over the same part of the image. "
        "The mask is where they are above threshold.",
        "card": msgspec.json.encode(manifest.card).decode(),
    }


def _is_enough(first: NetworkOutput) -> Tensor:
    is_large = (first.logits > 0).float().mean() > looks.LARGE_SHARE
    sure = torch.where(is_large, looks.SURE_LARGE_OUTLINE, looks.SURE_OUTLINE)
    is_plain = _soft_dice(first.logits) >= sure
    if first.presence is None:
        return is_plain
    return is_plain & (first.presence >= looks.SURE_PRESENCE)


def _soft_dice(logits: Tensor) -> Tensor:
    probability = F.interpolate(logits, scale_factor=2.0, mode="bilinear").sigmoid()
    inside = (probability > 0.5).float()
    dice = 2 * (probability * inside).sum() / (probability.sum() + inside.sum())
    return torch.where(inside.sum() > 0, dice, 0.5 - probability.max())
