import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from lesionlab.core.inference import looks
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import largest_first
from lesionlab.core.models.library import Model
from lesionlab.core.models.weights import load_network
from lesionlab.core.prediction import UNLIKELY, Prediction, from_bytes_grid, to_bytes_grid
from lesionlab.core.training.calibration import fit_line
from lesionlab.core.training.pasting import paste
from tests.helpers import load, make_dataset, picture, read_csv, save

RECIPE = """
name = "presence"
calibration_views = 200
start.model = "MODEL"
network.presence = true
preprocessing = {size = 96, first_size = 64}
augmentation = {geometry = 0.5, zoom = [0.9, 1.2], colour = 0.3, sharpness = 0, scales = [0.67, 1]}
schedule = {steps = 300, encoder_rate = 2e-3, decoder_rate = 6e-3, averaging = 0.9}
data = [
    {path = "with", validation = 0.2},
    {path = "without", validation = 0.2, donors = ["with"]},
]
"""


def plain_tissue(seed):
    pixels, mask = picture(seed, (400, 200))
    middle = np.argwhere(mask)[:, 1].mean()
    return np.ascontiguousarray(pixels[:, :100] if middle > 200 else pixels[:, -100:])


def make_lesion_free(folder, seeds):
    for seed in seeds:
        save(folder / f"images/free-{seed}.png", pixels := plain_tissue(seed))
        save(folder / f"masks/free-{seed}.png", np.zeros_like(pixels[..., 0]))
    return folder


@pytest.fixture(scope="module")
def model(tiny_model, tmp_path_factory):
    from lesionlab.app.main import main

    folder = tmp_path_factory.mktemp("presence")
    make_dataset(folder / "with", range(100, 124))
    make_lesion_free(folder / "without", range(200, 224))
    (folder / "recipe.toml").write_text(RECIPE.replace("MODEL", tiny_model.as_posix()))
    with pytest.raises(SystemExit) as ended:
        main(["train", str(folder / "recipe.toml"), "-o", str(folder / "model")])
    assert ended.value.code == 0
    return Model.at(folder / "model")


def test_a_model_that_gains_presence_leaves_plain_tissue_empty(model, tiny_model, tmp_path, run):
    images = make_lesion_free(make_dataset(tmp_path / "in", range(4)), range(4)) / "images"
    assert run("segment", images, "-o", tmp_path / "out", "--model", model.folder)[0] == 0
    for row in read_csv(tmp_path / "out/results.csv"):
        has_lesion = not row["image"].startswith("free")
        assert (float(row["lesion_probability"]) > 0.5) == has_lesion
        assert load(tmp_path / "out" / row["mask"]).any() == has_lesion
    assert run("segment", images, "-o", tmp_path / "plain", "--model", tiny_model)[0] == 0
    assert {row["lesion_probability"] for row in read_csv(tmp_path / "plain/results.csv")} == {""}


def test_the_second_look_is_for_doubt_and_features_do_not_change_the_draft(model, monkeypatch):
    predictor, sizes = Predictor(model, TorchRuntime(model, "cpu")), []
    segment, image = predictor.runtime.segment, Picture.of(picture(0)[0])
    predictor.runtime.segment = lambda x, wanted: sizes.append(x.shape[1]) or segment(x, wanted)
    for is_enough, expected in (True, [64]), (False, [64, 96]):
        monkeypatch.setattr(looks, "is_enough", lambda _, answer=is_enough: answer)
        sizes.clear()
        draft = predictor.predict(image)
        assert sizes == expected and dice(draft.mask(), picture(0)[1]) > 0.8
        analysis = predictor.analyse(image)
        assert np.array_equal(analysis.prediction.logits, draft.logits)
        assert analysis.features.shape[-1] == 96 // 16


def test_only_a_plain_lesion_is_settled_by_the_first_look():
    plain = np.pad(np.full((20, 20), 12, np.float32), 14, constant_values=-12)
    assert looks.is_enough(looks.Look(plain, 8.0))
    assert not looks.is_enough(looks.Look(plain / 8, 8.0))
    assert not looks.is_enough(looks.Look(plain, 0.0))


def test_fine_tuning_trains_presence_and_keeps_both_sizes(model, tmp_path, run):
    data = make_lesion_free(make_dataset(tmp_path / "in", range(4)), range(2))
    assert run("finetune", data, "--model", model.folder, "-o", tmp_path / "tuned")[0] == 0
    tuned = Model.at(tmp_path / "tuned")
    assert tuned.manifest.preprocessing == model.manifest.preprocessing
    before, after = (load_network(each.folder, each.manifest).presence for each in (model, tuned))
    assert not torch.equal(before.peak_weight, after.peak_weight)


def test_fine_tuning_on_lesions_alone_does_not_teach_that_there_always_is_one(model, tmp_path, run):
    data = make_dataset(tmp_path / "in", range(4))
    assert run("finetune", data, "--model", model.folder, "-o", tmp_path / "tuned")[0] == 0
    tuned = Model.at(tmp_path / "tuned")
    before, after = (load_network(each.folder, each.manifest).presence for each in (model, tuned))
    assert torch.equal(before.judge[2].bias, after.judge[2].bias)
    assert Predictor.start(tuned).predict(Picture.of(plain_tissue(0))).is_unlikely


@given(strategies.floats(0, 1), strategies.integers(0, 1000))
def test_an_unlikely_draft_is_empty_and_keeps_its_candidate_when_stored(probability, seed):
    faint = np.random.default_rng(seed).normal(-9, 2, (12, 12)).astype(np.float32)
    outline = from_bytes_grid(to_bytes_grid(looks.outline_of(looks.Look(faint, 0.0))))
    made = Prediction(outline, Box(5, 5, 100, 90), 110, 100, probability)
    stored = Prediction.from_png(made.to_png(), made.view, 110, 100)
    assert stored.candidate().mask().any()
    assert stored.mask().any() == (probability >= UNLIKELY)
    assert np.array_equal(stored.probabilities() >= 128, made.mask())
    assert 0 <= stored.confidence == made.confidence <= 1


def test_a_faint_candidate_is_one_small_area():
    noise = np.random.default_rng(0).normal(-7, 0.5, (48, 48)).astype(np.float32)
    inside = (looks.outline_of(looks.Look(noise, -6.0)) > 0).view(np.uint8)
    assert len(largest_first(inside)) == 1 and inside.mean() < 0.05


def test_confidence_is_lowest_where_presence_is_in_doubt():
    outline = np.pad(np.full((8, 8), 12, np.float32), 4, constant_values=-12)
    none, doubtful, barely, sure = (
        Prediction(outline, Box(0, 0, 64, 64), 64, 64, probability).confidence
        for probability in (UNLIKELY / 100, UNLIKELY * 0.9, UNLIKELY * 1.1, 0.99)
    )
    assert max(doubtful, barely) < 0.5 and min(none, sure) > 0.9


def test_calibration_undoes_overconfidence_whatever_the_share_of_lesions():
    torch.manual_seed(0)
    truths = torch.rand(20_000) < 0.85
    honest = 2 * (torch.randn(20_000) + torch.where(truths, 1, -1))
    assert fit_line(3 * honest + 3, truths).tolist() == pytest.approx([1 / 3, -1], abs=0.06)


@given(strategies.integers(0, 1000), strategies.booleans())
def test_a_pasted_lesion_has_its_mask_and_a_decoy_has_none(seed, decoy):
    frame, outline = np.full((120, 120, 3), 150, np.uint8), np.zeros((120, 120), np.uint8)
    outline[20:44, 30:50] = 255
    donor = np.dstack([100 + outline // 5] * 3)
    pasted, coverage = paste(frame, donor, outline, np.random.default_rng(seed), decoy=decoy)
    assert (coverage == 255).any() != decoy
    assert (pasted[coverage == 255] > 200).all() and (pasted[coverage == 0] < 155).all()
    assert (frame == 150).all()
