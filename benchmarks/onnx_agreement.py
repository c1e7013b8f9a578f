"""ONNX Runtime's masks against our own: python benchmarks/onnx_agreement.py FOLDER_OF_IMAGES..."""

import os
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime

from lesionlab.core.inference.onnx_export import export_onnx
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.images import load_picture
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import find_model

IMAGES = 50  # of each folder

model = find_model(None)
preprocessing, ours = model.manifest.preprocessing, Predictor.start(model, "cpu")
with tempfile.TemporaryDirectory() as name:
    export_onnx(model, file := Path(name, "model.onnx"))
    session = onnxruntime.InferenceSession(file.read_bytes())

for folder in sys.argv[1:]:
    scores = []
    for path in sorted(Path(folder).iterdir())[:IMAGES]:
        view, pixels = preprocessing.crop(picture := load_picture(path))
        square = cv2.resize(pixels, [preprocessing.size] * 2, interpolation=cv2.INTER_AREA)
        image = preprocessing.normalise(square).transpose(2, 0, 1)[None].copy()
        (logits,) = session.run(["logits"], {"image": image})
        mask = cv2.resize(logits[0, 0], (view.width, view.height)) > 0
        scores.append(dice(mask, ours.predict(picture).mask()[view.slices]))
    print(f"{folder}: mean Dice {np.mean(scores):.4f}, lowest {min(scores):.4f}")
