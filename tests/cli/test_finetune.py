import json
import shutil

import pytest
import torch
from msgspec.structs import replace

from lesionlab.core.models import library
from lesionlab.core.models.manifest import write_manifest
from lesionlab.core.system.locations import resource
from lesionlab.core.training.loop import Trainer
from lesionlab.core.training.recipe import read_recipe
from tests.helpers import (
    contents,
    make_dataset,
    make_images,
    new_task,
    picture,
    records,
    review,
    save,
    synced,
)


def report_of(model):
    return json.loads((model / "report.json").read_text())


def test_a_new_task_is_learned_and_the_model_holds_nothing_of_the_images(run, tmp_path, tiny_model):
    data = tmp_path / "data"
    for seed in range(40):
        pixels, truth = new_task(seed)
        save(data / f"images/secret-{seed}.png", pixels)
        save(data / f"masks/secret-{seed}.png", truth * 255)
    before, model, page = contents(data), tmp_path / "new", tmp_path / "page.html"
    status, said, _ = run("finetune", data, "-o", model, "--model", tiny_model, "--report", page)
    report = report_of(model)
    assert status == 0 and "is better" in said and "only for this kind" in said
    assert report["recommended"] is True and report["patients_known"] is False
    assert report["held_out"]["new_dice"] > 0.8 > 0.4 > report["held_out"]["old_dice"]
    assert not any(b"secret" in (model / file).read_bytes() for file in contents(model))
    assert "secret" in page.read_text("utf-8") and contents(data) == before
    scores = json.loads(run("evaluate", data, "--model", model, "--clicks", 1, "--json")[1])
    assert scores["dice_by_clicks"][1] > scores["dice_by_clicks"][0] > 0.8
    assert library.is_for_another_kind(library.Model.at(model))
    assert not library.is_for_another_kind(library.Model.at(tiny_model))


def test_shuffled_masks_are_not_recommended(run, tmp_path, tiny_model):
    data = make_dataset(tmp_path / "data", range(40))
    for seed in range(40):
        save(data / f"masks/{seed}.png", picture((seed + 7) % 40)[1] * 255)
    assert run("finetune", data, "-o", tmp_path / "new", "--model", tiny_model)[0] == 0
    report = report_of(tmp_path / "new")
    assert report["recommended"] is False and report["held_out"]["images"] >= 8


def test_nothing_crosses_from_training_into_the_hold_out(run, tmp_path, tiny_model):
    folder, model, trained, held_out = tmp_path / "study", tiny_model, set(), set()
    for number, seeds in enumerate([range(26), range(26, 44), range(44, 60)]):
        study = synced(make_images(folder, [*seeds, 999]))
        for seed in seeds:
            review(study, f"{seed}.png", picture(seed)[1])
        if trained:  # a copy of a trained-on image, under a new name
            shutil.copy(folder / min(trained), folder / f"copy{number}.png")
            review(synced(folder), f"copy{number}.png", picture(0)[1])
            trained.add(f"copy{number}.png")
        # The second round starts over from the first model, which knows nothing of round one.
        parent, model = tiny_model if number == 1 else model, tmp_path / f"round{number}"
        assert run("finetune", folder, "-o", model, "--model", parent)[0] == 0
        splits = {name: record.split for name, record in records(synced(folder)).items()}
        now_held = {name for name, split in splits.items() if split == "held out"}
        assert splits["999.png"] is None
        assert now_held >= held_out and not now_held & trained
        assert report_of(model)["held_out"]["images"] == len(now_held) >= 8
        trained |= {name for name, split in splits.items() if split == "training"}
        held_out = now_held
    assert len(list(folder.glob(".lesionlab/reports/*.html"))) == 3


def test_too_few_images_get_a_count_or_an_honest_verdict(run, tmp_path, tiny_model):
    few, more = (
        make_dataset(tmp_path / "few", range(3)),
        make_dataset(tmp_path / "more", range(3, 6)),
    )
    status, _, said = run("finetune", few, "-o", tmp_path / "new", "--model", tiny_model)
    assert status == 2 and "Review 1 more" in said
    status, said, _ = run("finetune", few, more, "-o", tmp_path / "new", "--model", tiny_model)
    assert status == 0 and "too few images to tell" in said
    assert report_of(tmp_path / "new")["training_images"] == 6
    assert run("finetune", few, more, "-o", tmp_path / "new", "--model", tiny_model)[0] == 2


@pytest.mark.parametrize(("room", "status"), [(2, 0), (1, 2)])
def test_out_of_memory_retries_smaller(run, tmp_path, tiny_model, monkeypatch, room, status):
    def cramped(trainer, images, target):
        if len(images) > room:
            raise torch.OutOfMemoryError
        return take_step(trainer, images, target)

    take_step = Trainer._take_step
    monkeypatch.setattr(Trainer, "_take_step", cramped)
    data = make_dataset(tmp_path / "data", range(4))
    result = run("finetune", data, "-o", tmp_path / "new", "--model", tiny_model)
    assert result[0] == status and "Out of memory" in result[2]
    assert (tmp_path / "new").exists() == (status == 0)


def test_a_run_that_ends_early_uses_up_no_image(run, tmp_path, tiny_model, monkeypatch):
    study = synced(make_images(tmp_path / "study", range(5)))
    for seed in range(5):
        review(study, f"{seed}.png", picture(seed)[1])
    monkeypatch.setattr(Trainer, "_take_step", lambda *_: 1 / 0)
    assert run("finetune", study.folder, "-o", tmp_path / "new", "--model", tiny_model)[0] == 2
    assert {record.split for record in synced(study.folder).records()} == {None}


def test_an_import_does_not_take_the_place_or_name_of_a_run_under_way(tmp_path, tiny_model):
    coming, copy = library.next_model_folder(), shutil.copytree(tiny_model, tmp_path / "copy")
    write_manifest(copy, replace(library.Model.at(copy).manifest, name=coming.name))
    library.export_model(library.Model.at(copy), tmp_path / "a.lesionlab-model")
    imported = library.import_model(tmp_path / "a.lesionlab-model")
    assert imported.manifest.name != coming.name and library.next_model_folder() == coming


def test_no_recipe_carries_scores_into_a_model_that_has_not_earned_them():
    recipes = list(resource("recipes").rglob("*.toml"))
    assert recipes and not any("Scores" in read_recipe(file).card for file in recipes)
