import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, strategies
from msgspec.structs import replace
from timm.models import VisionTransformer

from lesionlab.core.errors import LesionLabError
from lesionlab.core.models.library import Model, find_model
from lesionlab.core.models.manifest import weights_digest, write_manifest
from lesionlab.core.models.seen import read_seen, write_seen
from lesionlab.core.models.weights import load_network, save_weights
from lesionlab.core.system.locations import resource
from lesionlab.core.training import run as training
from lesionlab.core.training.augmentation import augment, cut_patches, without_lesion
from lesionlab.core.training.batches import Batches
from lesionlab.core.training.loop import Trainer
from lesionlab.core.training.ranks import Ranks
from lesionlab.core.training.recipe import Augmentation, Schedule, Start, read_recipe
from lesionlab.core.training.sources import read_pool
from lesionlab.core.training.starting import starting_network
from tests.helpers import load, picture

TINY_DUAL = """
extends = "tiny.toml"
name = "dual"
start = {model = "MODEL", only_encoder = true, graft_steps = 10}
augmentation = {scales = [1, 1.5]}
schedule = {steps = 60, batch_size = 4, validate_every = 30}

[network]
architecture = "ds-transunet"
second_width = 16
second_depths = [1, 1, 1, 1]
"""


def tiny_run(tiny_model, **schedule):
    recipe = replace(read_recipe(tiny_model.parent / "tiny.toml"), schedule=Schedule(**schedule))
    pools = [read_pool(recipe.data[0], tiny_model.parent)]
    return training.Run(recipe, pools, None, torch.device("cpu"))


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_an_interrupted_run_resumes_exactly(tiny_model, tmp_path, optimiser):
    def interrupt(progress):
        if progress.step == 5:
            raise KeyboardInterrupt

    run = tiny_run(tiny_model, steps=9, validate_every=3, optimiser=optimiser)
    whole, steps = training.train(run, tmp_path / "whole", lambda _: None), []
    with pytest.raises(KeyboardInterrupt):
        training.train(run, tmp_path / "resumed", interrupt)
    resumed = training.train(run, tmp_path / "resumed", lambda done: steps.append(done.step))
    assert steps == [4, 5, 6, 7, 8, 9]
    assert resumed.manifest.id == whole.manifest.id
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "whole"]


def test_training_stops_early_and_keeps_the_best_weights(tiny_model, tmp_path, monkeypatch):
    scores, heads, steps = iter([0.5, 0.8, 0.7, 0.8, 0.9]), [], []

    def validate(trainer, pool, batches):
        heads.append(trainer._average.head.weight.clone())
        return next(scores)

    monkeypatch.setattr(Trainer, "_validate", validate)
    run = tiny_run(tiny_model, steps=100, validate_every=2, patience=2)
    model = training.train(run, tmp_path / "model", lambda done: steps.append(done.step))
    assert steps[-1] == 8
    assert torch.equal(load_network(model.folder, model.manifest).head.weight, heads[1])


def test_ranks_share_each_batch_without_overlap(tiny_model):
    run = tiny_run(tiny_model, steps=3)
    batches = Batches(run.pools, run.recipe, 3)
    for rank in (0, 1):
        assert torch.equal(batches.at(2, Ranks(rank, 2))[0], batches.at(2)[0][rank::2])


def test_two_ranks_train_a_ds_transunet_from_another_models_encoder(tiny_model, tmp_path, run):
    recipe, model = tiny_model.parent / "dual.toml", tmp_path / "dual"
    recipe.write_text(TINY_DUAL.replace("MODEL", tiny_model.as_posix()))
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", "-m", "lesionlab.app", "train", recipe, "-o", model]
    subprocess.run([sys.executable, *command], check=True, timeout=280)
    log = [json.loads(line) for line in (model / "metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in log] == [30, 60]
    assert Model.at(model).manifest.lineage == (Model.at(tiny_model).manifest.id,)
    data, sheet = tiny_model.parent / "data", tmp_path / "worst.html"
    said = run("evaluate", data, "--model", model, "--clicks", 1, "--worst", sheet, "--json")[1]
    assert min(json.loads(said)["dice_by_clicks"]) > 0.7
    assert sheet.read_text().count("<img") == 40
    assert run("segment", data / "images/100.png", "-o", tmp_path / "out", "--model", model)[0] == 0
    assert load(tmp_path / "out/masks/100.png").any()


def test_a_hybrid_starts_as_its_model_and_backbone_and_its_early_blocks_learn_slowest(
    tiny_model, monkeypatch
):
    torch.manual_seed(0)
    vit = VisionTransformer(
        img_size=320,
        embed_dim=64,
        depth=3,
        num_heads=1,
        init_values=0.5,
        reg_tokens=4,
        no_embed_class=True,
    )
    monkeypatch.setattr("timm.create_model", lambda *_, **__: vit)
    run = tiny_run(tiny_model, steps=2, weight_decay=0, frozen=("encoder.early",))
    parent, spec = Model.at(tiny_model), run.recipe.network
    recipe = replace(
        run.recipe,
        network=replace(spec, encoder="hybrid", encoder_depths=(*spec.encoder_depths[:2], 2, 1)),
        start=Start(model="tiny", second_backbone="vit"),
    )
    batches, images = Batches(run.pools, recipe, 2), torch.randn(1, 3, 320, 320)
    network = starting_network(recipe, parent, batches, run.device)
    trained = load_network(parent.folder, parent.manifest)
    assert torch.equal(network.head.weight, trained.head.weight)
    expected = vit.forward_intermediates(images, [1], intermediates_only=True)[0]
    assert torch.allclose(network.encoder(images)[2], expected, atol=1e-4)

    Trainer(network, recipe, run.device)._take_step(*batches.at(0))
    moved = [
        (ours.mlp.fc1.weight - theirs.mlp.fc1.weight).abs().max().item()
        for ours, theirs in zip(network.encoder.late.blocks, vit.blocks, strict=True)
    ]
    assert 0 < moved[0] < moved[1] < moved[2] < recipe.schedule.encoder_rate
    assert torch.allclose(network.encoder(images)[1], trained.encoder(images)[1], atol=1e-4)
    for start in Start(backbone="swin"), Start(second_backbone="vit"):
        with pytest.raises(LesionLabError, match="second_backbone"):
            starting_network(replace(recipe, start=start), None, batches, run.device)
    with pytest.raises(LesionLabError, match="encoder differs"):
        from_hybrid = replace(run.recipe, start=Start(model="m2unet", only_encoder=True))
        starting_network(from_hybrid, find_model("m2unet"), batches, run.device)
    with pytest.raises(LesionLabError, match="freezes"):
        Trainer(trained, recipe, run.device)


def test_a_recipe_that_goes_on_from_a_model_takes_its_network(tiny_model, tmp_path, run):
    (recipe := tmp_path / "more.toml").write_text(
        f'name = "more"\nstart.model = "{tiny_model.as_posix()}"\n'
        'schedule.steps = 2\npreprocessing.size = 64\ndata = [{path = "data"}]'
    )
    assert run("train", recipe, "--data", tiny_model.parent, "-o", tmp_path / "more")[0] == 0
    assert Model.at(tmp_path / "more").manifest.network == Model.at(tiny_model).manifest.network


def test_a_recipe_starts_from_the_mean_of_several_models(tiny_model, tmp_path, run):
    other = Model.at(shutil.copytree(tiny_model, tmp_path / "other"))
    network = load_network(other.folder, other.manifest)
    network.head.bias.data += 3
    save_weights(network, other.folder / "weights.safetensors", "float16")
    write_manifest(other.folder, replace(other.manifest, id=weights_digest(other.folder)))
    (recipe := tmp_path / "mean.toml").write_text(
        f'name = "mean"\nstart = {{model = "{tiny_model.as_posix()}", averaged_with = '
        f'["{tiny_model.as_posix()}", "{other.folder.as_posix()}"]}}\n'
        'schedule.steps = 0\npreprocessing.size = 64\ndata = [{path = "data"}]'
    )
    assert run("train", recipe, "--data", tiny_model.parent, "-o", tmp_path / "mean")[0] == 0
    mean = Model.at(tmp_path / "mean")
    assert torch.allclose(load_network(mean.folder, mean.manifest).head.bias, network.head.bias - 2)


def test_a_run_that_ends_halfway_moves_half_as_far_and_can_keep_its_statistics(
    tiny_model, tmp_path
):
    parent, states = Model.at(tiny_model), []
    for halfway in False, True:
        run = tiny_run(tiny_model, steps=4, fixed_statistics=True, ends_halfway=halfway)
        run = training.Run(run.recipe, run.pools, parent, run.device)
        model = training.train(run, tmp_path / str(halfway), lambda progress: None)
        states.append(load_network(model.folder, model.manifest).state_dict())
    start = load_network(parent.folder, parent.manifest).state_dict()
    whole, half = (state["head.weight"] - start["head.weight"] for state in states)
    assert whole.abs().max() > 1e-4 and torch.allclose(half, whole / 2, atol=1e-6)
    statistics = [name for name in start if "running_" in name]
    assert statistics and all(torch.equal(states[0][name], start[name]) for name in statistics)


def test_teachers_pull_a_model_towards_their_answers_and_pass_on_what_they_saw(
    tiny_model, tmp_path, run
):
    parent = Model.at(tiny_model)
    teacher = Model.at(shutil.copytree(tiny_model, tmp_path / "teacher"))
    network = load_network(parent.folder, parent.manifest)
    network.head.bias.data += 30  # it calls everything a lesion
    save_weights(network, teacher.folder / "weights.safetensors", "float16")
    write_manifest(teacher.folder, replace(teacher.manifest, id=weights_digest(teacher.folder)))
    write_seen(teacher.folder, seen := read_seen(tiny_model)[:1] ^ 255)

    def recipe(name, line):
        (file := tmp_path / f"{name}.toml").write_text(
            f'name = "{name}"\n{line}\nstart.model = "{tiny_model.as_posix()}"\n'
            "schedule = {steps = 20, decoder_rate = 0.02, averaging = 0}\n"
            'preprocessing.size = 64\ndata = [{path = "data", validation = 0}]'
        )
        return "train", file, "--data", tiny_model.parent, "-o", tmp_path / name

    teachers, excess = f'teachers = ["{teacher.folder.as_posix()}"]', {}
    for name, line in ("alone", ""), ("taught", teachers):
        assert run(*recipe(name, line))[0] == 0
        said = run("evaluate", tiny_model.parent / "data", "--model", tmp_path / name, "--json")[1]
        excess[name] = json.loads(said)["recall"] - json.loads(said)["precision"]
    assert excess["taught"] > excess["alone"] + 0.2
    assert (read_seen(tmp_path / "taught") == seen).all(1).any()
    code, *said = run(*recipe("other", f"{teachers}\npreprocessing.mean = [0, 0, 0]"))
    assert code != 0 and "another `mean`" in "".join(said)


@given(strategies.integers(0, 10_000))
def test_degrading_changes_the_picture_but_does_not_move_it(seed):
    coverage = picture(seed % 5, (64, 64))[1] * np.uint8(255)
    pixels = np.dstack([coverage] * 3)
    settings = Augmentation(geometry=0, colour=0, sharpness=0, flips=False, degradation=1)
    degraded, mask = augment(pixels, coverage, 64, settings, np.random.default_rng(seed))
    assert np.array_equal(mask, coverage) and not np.array_equal(degraded, pixels)
    centres = [np.argwhere(each > 100).mean(0) for each in (degraded[..., 1], coverage)]
    assert np.allclose(*centres, atol=1)


@given(strategies.integers(0, 10_000))
def test_augmentation_keeps_image_and_mask_together(seed):
    random, coverage = np.random.default_rng(seed), picture(seed % 5, (80, 80))[1] * np.uint8(255)
    settings = Augmentation(
        colour=0, sharpness=0, lesion_free=0.3, distortion=0.5, cut_out=0.5, cut_mix=0.5
    )
    pairs = [augment(np.dstack([coverage] * 3), coverage, 64, settings, random) for _ in range(3)]
    squares, masks = (np.stack(part) for part in zip(*pairs, strict=True))
    cut_patches(squares, masks, settings, random)
    assert np.abs(squares[..., 0].astype(int) - masks).max() <= 2


@pytest.mark.parametrize("turns", range(4))
def test_a_lesion_free_view_shows_none_of_the_lesion(turns):
    coverage = np.zeros((50, 50), np.uint8)
    coverage[5:45, 2:20] = 255
    coverage = np.ascontiguousarray(np.rot90(coverage, turns))
    pixels, emptied = without_lesion(np.dstack([coverage] * 3), coverage)
    assert pixels.shape == (50, 50, 3) and not pixels.any() and not emptied.any()


def test_every_bundled_recipe_reads():
    files = list(resource("recipes").rglob("*.toml"))
    assert [read_recipe(file).name for file in files] == [file.stem for file in files] != []


def test_a_recipe_that_extends_itself_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "a.toml"')
    with pytest.raises(LesionLabError, match="itself"):
        read_recipe(tmp_path / "a.toml")
