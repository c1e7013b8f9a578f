import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from lesionlab import api
from lesionlab.core.masks.metrics import dice
from tests.helpers import awkward_mask, load, make_images, picture, save, synced


@pytest.fixture
def folder(tmp_path):
    return make_images(tmp_path / "photos", range(3))


def test_the_examples_in_the_manual_run(folder, pytestconfig, monkeypatch, capsys):
    page = (pytestconfig.rootpath / "docs/api.md").read_text("utf-8")
    monkeypatch.chdir(folder.parent)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    said = capsys.readouterr().out
    assert "pixels of lesion" in said and "Exported 3 of 3" in said and "B was first" in said
    assert len(json.loads((folder.parent / "photos.json").read_text())["images"]) == 3
    assert synced(folder).record("1.png").reviewer == "A"


def test_importing_it_is_quiet(tmp_path):
    code = (
        "import sys; from lesionlab import api;"
        "sys.exit(', '.join({'torch', 'PySide6', 'openvino', 'typer'} & set(sys.modules)) or None)"
    )
    places = {"LESIONLAB_HOME": str(tmp_path / "home"), "LESIONLAB_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, env=os.environ | places
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


def test_a_path_an_array_the_command_and_the_study_give_one_mask(folder, run, tmp_path):
    model = api.load_model()
    result = model.segment(folder / "1.png")
    assert dice(result.mask, picture(1)[1]) > 0.85 and 0 <= result.confidence <= 1
    assert np.array_equal(result.mask, result.probabilities > 0.5)
    assert np.array_equal(result.mask, model.segment(picture(1)[0]).mask)
    run("segment", folder, "-o", tmp_path / "out")
    assert dice(result.mask, load(tmp_path / "out/masks/1.png")) > 0.99
    with api.open_study(str(folder)) as study:
        draft = study.draft("1.png")
        assert np.array_equal(draft.mask, result.mask)
        assert draft.lesion_probability == result.lesion_probability
        assert (study.state("1.png"), study.mask("1.png")) == ("draft", None)
        study.accept("1.png", draft.mask > 0)
        assert study.state("1.png") == "accepted"
        assert np.array_equal(study.mask("1.png"), result.mask)


def test_a_stale_decision_replaces_nothing(folder):
    with api.open_study(folder, "A") as a, api.open_study(folder, "B") as b:
        b.draft("0.png")
        for name in ("0.png", "1.png"):
            a.accept(name, awkward_mask(0))
            assert b.state(name) == "corrected"
            for decide in (b.accept, b.no_lesion):
                with pytest.raises(api.Conflict, match="changed by A"):
                    decide(name)
            assert np.array_equal(b.mask(name), awkward_mask(0))
            b.no_lesion(name)
        assert not a.mask("0.png").any() and a.conflicts() == []


def test_an_open_conflict_is_settled_only_by_someone_who_has_seen_it(folder, tmp_path, run):
    copy = make_images(tmp_path / "copy", range(3))
    for seed, each in enumerate((folder, copy)):
        with api.open_study(each, f"reader {seed}") as study:
            study.accept("0.png", awkward_mask(seed) * 255)
    run("import", folder, copy)
    with api.open_study(folder, "lead") as study:
        assert (study.conflicts(), study.mask("0.png")) == (["0.png"], None)
        with pytest.raises(api.Conflict, match="history"):
            study.accept("0.png")
        study.accept("0.png", study.history("0.png")[1].mask)
        assert study.conflicts() == [] and np.array_equal(study.mask("0.png"), awkward_mask(1))


def test_bad_input_gets_a_clear_error_and_saves_nothing(folder, tmp_path):
    (folder / "ruined.png").write_bytes(b"ruined")
    model, mask = api.load_model(), awkward_mask(0)
    with api.open_study(folder) as study:
        for words, call in {
            "no image 'a.png'": lambda: study.state("a.png"),
            "ruined.png: The file is not an image": lambda: study.draft("ruined.png"),
            "192 x 257": lambda: study.accept("0.png", mask.T),
            "2D array": lambda: study.accept("0.png", picture(0)[0]),
            "has 0.5": lambda: study.accept("0.png", mask / 2),
            "no_lesion": lambda: study.accept("0.png", mask * 0),
            "no format": lambda: study.export("pdf", tmp_path / "out"),
            "RGB array": lambda: model.segment(mask),
            "cannot be opened": lambda: model.segment("nowhere.png"),
            "no model": lambda: api.load_model("nonsense"),
            "no folder": lambda: api.open_study(tmp_path / "nowhere"),
        }.items():
            with pytest.raises(api.Error, match=words):
                call()
        assert study.state("0.png") == "unseen"
        save(folder / "new.png", picture(7)[0])
        assert "new.png" in study.names()
