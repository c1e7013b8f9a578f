"""The file is used as another program would use it: by its metadata alone."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import find_model
from lesionlab.core.prediction import STEPS_PER_LOGIT
from tests.forms import FIXTURES
from tests.helpers import picture


def logits_from(session, pixels):
    facts = session.get_modelmeta().custom_metadata_map
    size, mean, std = (json.loads(facts[key]) for key in ("size", "mean", "std"))
    square = cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)
    image = ((square / 255 - mean) / std).transpose(2, 0, 1)[None].astype(np.float32)
    return session.run(["logits"], {"image": image})[0][0, 0] - float(facts["threshold"])


def exported(run, name, file):
    assert run("models", name, "--onnx", file) == (0, f"The model is in {file}.\n", "")
    assert os.fsencode(Path(cv2.__file__).parent.parent) not in file.read_bytes()
    model = find_model(str(name))
    ours = Predictor(model, TorchRuntime(model, "cpu", float32=True))
    return onnxruntime.InferenceSession(file.read_bytes()), ours


def pictures():
    """Plain lesions, faint ones that take the second look, and tissue with none."""
    for seed in range(4):
        pixels, truth = picture(seed, (480, 400))
        tissue = cv2.inpaint(pixels, cv2.dilate(truth, np.ones((25, 25))), 3, cv2.INPAINT_TELEA)
        yield from (pixels, cv2.addWeighted(pixels, 0.3, tissue, 0.7, 0))
    yield np.full((400, 480, 3), (200, 130, 120), np.uint8)


def test_onnx_runtime_gets_our_mask(run, tmp_path):
    session, ours = exported(run, "m2unet", tmp_path / "模型.onnx")
    for pixels in pictures():
        mask = cv2.resize(logits_from(session, pixels), pixels.shape[1::-1]) > 0
        assert dice(mask, ours.predict(Picture.of(pixels)).mask()) > 0.99


def test_a_model_with_one_look_and_no_presence_gives_our_logits(run, tmp_path):
    session, ours = exported(run, FIXTURES / "model-v1", tmp_path / "first.onnx")
    pixels = picture(0, (ours.min_side, ours.min_side))[0]
    expected, rounding = ours.predict(Picture.of(pixels)).logits, 0.5 / STEPS_PER_LOGIT
    assert np.abs(logits_from(session, pixels) - expected).max() < rounding + 1e-3


def test_onnx_replaces_no_file_and_needs_a_name(run, tmp_path):
    (file := tmp_path / "theirs.onnx").write_text("theirs")
    assert "exists already" in run("models", "m2unet", "--onnx", file)[2]
    assert "Name the model" in run("models", "--onnx", file)[2]
    assert file.read_text() == "theirs"
