"""No GPU runs these. "cpu:0" stands in for one: it computes, and is not the device "cpu"."""

import numpy as np
import pytest
import torch

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.fallback import state_of
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import Model, find_model
from lesionlab.core.system import graphics_card
from lesionlab.core.system.parallel import map_in_order
from lesionlab.core.training.loop import Trainer
from tests.faulty_card import CARD, NO_KERNELS, not_a_number, refuse, upside_down
from tests.helpers import TINY_RECIPE, make_dataset, make_images, picture


def drafts_well(predictor):
    pixels, truth = picture(0)
    return dice(predictor.predict(Picture.of(pixels)).mask(), truth) > 0.8


def test_a_sound_card_passes_the_trial_with_the_bundled_model(card):
    predictor = Predictor.start(find_model(None))
    assert drafts_well(predictor)
    assert state_of(predictor.runtime) == ("cpu:0", "torch on cpu:0, bfloat16", None)


@pytest.mark.parametrize(
    ("fault", "in_float32_too", "ends_as", "cause"),
    [
        (not_a_number, False, "torch on cpu:0, float32", "not a number"),
        (upside_down, False, "torch on cpu:0, float32", "differs from the processor's"),
        (refuse, True, "OpenVINO", f"{NO_KERNELS}. It now runs on the processor."),
    ],
)
def test_a_card_that_fails_the_trial_is_passed_over(
    card, tiny_model, fault, in_float32_too, ends_as, cause
):
    card.spoil(fault, in_float32_too)
    predictor = Predictor.start(Model.at(tiny_model))
    state = state_of(predictor.runtime)
    assert state.description.startswith(ends_as) and cause in state.setback
    assert drafts_well(predictor)


@pytest.mark.parametrize("fault", [not_a_number, refuse])
def test_a_card_that_fails_later_loses_no_image(card, tiny_model, fault, caplog):
    predictor = Predictor.start(Model.at(tiny_model))
    assert drafts_well(predictor) and predictor.runtime.device == "cpu:0"
    card.spoil(fault, in_float32_too=True)
    assert all(map_in_order(lambda _: drafts_well(predictor), range(6)))
    assert predictor.runtime.description.startswith("OpenVINO")
    assert caplog.text.count("It now runs on") == 2


def test_a_card_that_was_asked_for_is_not_swapped_for_the_processor(card, tiny_model):
    card.spoil(refuse, in_float32_too=True)
    with pytest.raises(LesionLabError, match=f"{NO_KERNELS}. Choose the processor"):
        Predictor.start(Model.at(tiny_model), "cuda")


def test_a_batch_says_why_the_card_is_not_used(card, run, tiny_model, tmp_path):
    card.spoil(refuse, in_float32_too=True)
    images = make_images(tmp_path / "images", range(3))
    status, _, errors = run("segment", images, "-o", tmp_path / "out", "--model", tiny_model)
    assert status == 0 and NO_KERNELS in errors
    assert len(list((tmp_path / "out/masks").iterdir())) == 3


@pytest.mark.parametrize(
    ("fault", "in_float32_too", "last_step", "said"),
    [
        (not_a_number, False, (CARD, torch.float32), "not a number. It goes on in float32."),
        (refuse, True, (torch.device("cpu"), torch.float32), "It goes on with the processor."),
    ],
)
def test_fine_tuning_goes_on_when_the_card_fails_midway(
    card, run, tiny_model, tmp_path, monkeypatch, fault, in_float32_too, last_step, said
):
    steps, take_step = [], Trainer._take_step

    def step(trainer, images, target):
        steps.append((trainer._device, card.precision(trainer._device)))
        is_spoiled = trainer._device == CARD and (in_float32_too or steps[-1][1] != torch.float32)
        if is_spoiled and len(steps) > 2:
            images = fault(images)
        return take_step(trainer, images, target)

    monkeypatch.setattr(Trainer, "_take_step", step)
    data = make_dataset(tmp_path / "data", range(4))
    status, _, errors = run("finetune", data, "-o", tmp_path / "new", "--model", tiny_model)
    assert status == 0 and said in errors
    assert steps[0] == (CARD, torch.bfloat16) and steps[-1] == last_step
    assert drafts_well(Predictor.start(Model.at(tmp_path / "new"), "cuda"))


def test_a_recipe_that_diverges_in_float32_too_is_blamed(card, run, tmp_path, monkeypatch):
    take_step = Trainer._take_step
    monkeypatch.setattr(
        Trainer, "_take_step", lambda self, x, y: take_step(self, not_a_number(x), y)
    )
    make_dataset(tmp_path / "data", range(6))
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)
    status, _, errors = run("train", tmp_path / "tiny.toml", "-o", tmp_path / "new")
    assert status == 2 and "Lower the rates" in errors and "processor" not in errors


def test_another_error_that_mentions_memory_is_not_taken_for_a_lack_of_it(
    run, tiny_model, tmp_path, monkeypatch
):
    def fail(*_):
        raise RuntimeError("an illegal memory access was encountered")

    monkeypatch.setattr(Trainer, "_take_step", fail)
    data = make_dataset(tmp_path / "data", range(4))
    status, _, errors = run("finetune", data, "-o", tmp_path / "new", "--model", tiny_model)
    assert status == 2 and "memory" not in errors.lower()


def test_a_checkpoint_from_float32_resumes_in_float16(tiny_model, tmp_path):
    from lesionlab.core.models.weights import load_network
    from lesionlab.core.training.recipe import Recipe

    model = Model.at(tiny_model)
    saver, resumer = (
        Trainer(load_network(model.folder, model.manifest), Recipe(name="tiny"), CARD)
        for _ in range(2)
    )
    saver._step, resumer._scaler = 7, torch.GradScaler("cpu")
    saver._save(tmp_path / "checkpoint")
    resumer._restore(tmp_path / "checkpoint")
    assert resumer._step == 7 and np.isfinite(resumer._scaler.get_scale())


def test_a_build_without_cuda_tells_a_card_s_owner_and_uses_the_processor(monkeypatch):
    assert graphics_card.is_cuda_build() == torch.backends.cuda.is_built()
    monkeypatch.setattr(graphics_card, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(graphics_card, "is_cuda_build", lambda: False)
    assert graphics_card.usable_gpu() != "cuda"
    assert "--cuda" in graphics_card.how_to_use_the_card()
    monkeypatch.setattr(graphics_card, "is_cuda_build", lambda: True)
    assert graphics_card.how_to_use_the_card() is None


def test_doctor_fails_when_the_fast_path_is_lost(tmp_path, monkeypatch):
    from lesionlab.core.doctor.self_test import self_test

    monkeypatch.setattr(torch.export, "export", refuse)
    checks = self_test()
    name, passed, _ = next(each for each in checks if not each[1] or "fast form" in each[0])
    assert "fast form" in name and not passed
