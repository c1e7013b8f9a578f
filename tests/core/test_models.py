import json
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference import openvino_runtime
from lesionlab.core.inference.batching import Batcher
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.metrics import dice, score
from lesionlab.core.models import library
from lesionlab.core.models.library import Model, find_model
from lesionlab.core.models.m2unet import MultiScaleUpsampling
from lesionlab.core.models.manifest import weights_digest
from lesionlab.core.training.losses import _box_mean
from tests.forms import FIXTURES
from tests.helpers import picture


def test_the_folded_upsampling_equals_the_papers():
    torch.manual_seed(0)
    block, features = MultiScaleUpsampling(5, 3), torch.randn(2, 5, 6, 7)
    upsampled = F.interpolate(features, scale_factor=4)
    expected = block.small(upsampled) + block.large(upsampled)
    assert torch.allclose(block(features), expected, atol=1e-5)


def test_the_box_mean_equals_average_pooling():
    target = torch.rand(2, 1, 40, 50, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(_box_mean(target), F.avg_pool2d(target, 31, 1, 15), atol=1e-5)


def test_scores_of_a_known_case():
    truth, levels = np.array([[1, 1, 1, 0]], np.uint8), np.array([[255, 128, 127, 200]], np.uint8)
    scores = score(levels, truth)
    assert (scores.dice, scores.iou, scores.precision) == pytest.approx((2 / 3, 1 / 2, 2 / 3))
    assert scores.dice_over_thresholds == pytest.approx(
        np.mean([dice(levels >= t, truth) for t in range(256)])
    )
    assert score(0 * levels, 0 * truth).dice == 1


@pytest.mark.parametrize("name", ["m2unet", "ds-transunet"])
def test_a_bundled_model_finds_synthetic_lesions_alike_on_both_runtimes(name):
    model = find_model(name)
    assert model.manifest.id == weights_digest(model.folder)
    fast, plain = Predictor.start(model, "cpu"), Predictor(model, TorchRuntime(model, "cpu"))
    assert fast.runtime.description.startswith("OpenVINO")
    for seed in range(4):
        pixels, truth = picture(seed)
        masks = [each.predict(Picture.of(pixels)).mask() for each in (fast, plain)]
        assert dice(*masks) > 0.99
        assert dice(masks[0], truth) > 0.85


def test_torch_takes_over_when_the_fast_path_cannot_start(
    tiny_model, tmp_path, monkeypatch, caplog
):
    def refuse(*_):
        raise OSError("no room")

    monkeypatch.setenv("LESIONLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(openvino_runtime, "_derive_apart", refuse)
    assert Predictor.start(Model.at(tiny_model), "cpu").runtime.description.startswith("torch")
    assert "no room" in caplog.text


def test_a_model_travels_as_one_file_and_only_its_own_files_are_unpacked(tiny_model, tmp_path):
    archive = tmp_path / "tiny.lesionlab-model"
    library.export_model(Model.at(tiny_model), archive)
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("../extra.py", "")
    imported = library.import_model(archive)
    assert find_model("tiny") == imported
    assert not list(imported.folder.parent.parent.rglob("*.py"))
    with pytest.raises(LesionLabError, match="already"):
        library.import_model(archive)
    archive.write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(LesionLabError, match="damaged"):
        library.import_model(archive)


def test_damaged_and_newer_models_are_refused_with_the_cause(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    weights = folder / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-8] + b"bit rot!")
    with pytest.raises(LesionLabError, match="damaged"):
        TorchRuntime(Model.at(folder), "cpu")
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(LesionLabError, match="newer"):
        Model.at(folder)


@pytest.mark.parametrize("name", ["model-v1", "model-v2", "model-v3", "model-v4"])
def test_a_model_of_each_format_still_segments(name):
    model = Model.at(FIXTURES / name)
    pixels, truth = picture(0)
    assert (
        dice(Predictor(model, TorchRuntime(model, "cpu")).predict(Picture.of(pixels)).mask(), truth)
        > 0.8
    )


def test_calls_that_queue_up_run_as_one_batch_and_get_their_own_answers():
    sizes = []

    def run(numbers):
        sizes.append(len(numbers))
        return [number * 2 for number in numbers]

    batcher = Batcher(run, largest=4)
    with ThreadPoolExecutor(6) as pool:
        with batcher.turn:
            answers = pool.map(batcher, range(6))
            while len(batcher._waiting) < 6:
                time.sleep(0.001)
        assert (list(answers), sizes) == ([0, 2, 4, 6, 8, 10], [4, 2])
    with pytest.raises(TypeError):
        batcher(None)
