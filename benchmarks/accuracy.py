"""What the fast path loses against torch in float32: python benchmarks/accuracy.py DATA."""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from lesionlab.core.evaluation import score_model
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.models.library import find_model


def mean_dice(predictor: Predictor, folder: Path) -> float:
    scored = score_model(predictor, read_dataset(folder).examples, 0)
    return float(np.mean([each.scores.dice for each in scored]))


model = find_model(None)
fast, plain = Predictor.start(model, for_batch=True), Predictor(model, TorchRuntime(model, "cpu"))
for name in ("new-site/bkai/val", "skin/isic2017/val"):
    with patch("lesionlab.core.inference.devices.fast_dtype", lambda _: torch.float32):
        exact = mean_dice(plain, Path(sys.argv[1], name))
    ours = mean_dice(fast, Path(sys.argv[1], name))
    print(f"{name}: float32 {exact:.4f}; {fast.runtime.description} {ours:.4f}")
