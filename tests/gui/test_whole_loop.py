import shutil
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtWidgets import QFileDialog

from lesionlab.app.gui.dialogs.models import ModelsDialog
from lesionlab.app.gui.dialogs.page import PageDialog
from lesionlab.app.gui.session.opening import open_study
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import (
    RETIRED_MODELS,
    Model,
    export_model,
    find_model,
    import_model,
    list_models,
    next_model_folder,
)
from lesionlab.core.models.manifest import write_manifest
from lesionlab.core.prediction import Prediction
from lesionlab.core.review.model_choice import EARLIER_MODEL, MODEL
from lesionlab.core.states import Draft
from tests.gui.user import wait_for_upkeep
from tests.helpers import PROGRAM, SIZE, contents, make_dataset, picture, review, synced


def test_open_draft_correct_accept_reopen_fine_tune_and_switch(launch, folder):
    sources = contents(folder)
    user = launch(folder)
    assert dice(user.mask, picture(0)[1]) > 0.85
    user.press("Ctrl+T")
    assert "Review 4 more" in user.message

    user.press("B")
    user.drag((10, 10), (40, 12))
    corrected = user.mask.copy()
    assert corrected[11, 25]
    for _ in range(4):
        user.wait_for_draft()
        user.press("Return")
    assert user.window.close()
    wait_for_upkeep()

    user = launch(folder)
    assert user.name == "4.png"
    assert user.states()[:5] == ["corrected", "accepted", "accepted", "accepted", "draft"]
    user.press("A", "A", "Left", "Left")
    user.wait_for_image()
    assert np.array_equal(user.mask, corrected)

    user.press("Ctrl+T")
    panel = user.workspace.model
    user.until(lambda: panel.curve.points)
    user.press("Ctrl+Shift+D")  # review goes on meanwhile
    user.wait_for_draft()
    user.until(lambda: not panel.job.is_running, 300)
    assert "too few images to tell" in panel.verdict.text.text()
    user.push(panel.verdict.report_button)
    report = user.dialog(PageDialog)
    assert "Trained on 4 images" in report.page.toPlainText()
    report.reject()

    user.push(panel.verdict.use_anyway_button)
    user.until(lambda: user.session.image.document.draft.model_name == "fine-tuned-1")
    assert dice(user.mask, picture(4)[1]) > 0.85
    user.press("V")
    user.until(lambda: user.session.image.second_opinion)
    assert "m2unet" in user.workspace.display.advice.text()
    user.smart_click((230, 20))
    assert user.mask[20, 230]
    assert user.window.close()

    user = launch(folder)
    assert user.workspace.model.model.currentText() == "fine-tuned-1"
    assert [record.model_name for record in user.session.listing.records()][:4] == ["m2unet"] * 4
    user.show_tab("Model")
    user.push(user.workspace.model.back_button)
    assert user.workspace.model.model.currentText() == "m2unet"
    assert contents(folder).items() >= sources.items()


@pytest.mark.parametrize(("retired", "name"), RETIRED_MODELS.items())
def test_a_study_and_a_model_that_name_a_retired_model_go_on_with_its_successor(
    launch, folder, tiny_model, run, retired, name
):
    own = Model.at(shutil.copytree(tiny_model, next_model_folder()))
    write_manifest(own.folder, replace(own.manifest, lineage=(retired,)))
    assert f"an earlier {name} → tiny" in run("models", "tiny")[1]
    study = synced(folder)
    study.settings.set(MODEL, own.manifest.id)
    study.settings.set(EARLIER_MODEL, retired)
    user = launch(folder)
    user.show_tab("Model")
    user.push(user.workspace.model.back_button)
    assert user.workspace.model.model.currentText() == name
    assert user.window.close()

    synced(folder).settings.set(MODEL, retired)
    first, second = open_study(folder), open_study(folder)
    assert first.model == second.model == find_model(name)
    assert f"a newer {name}" in first.warnings[0] and second.warnings == []


def test_a_newer_default_model_is_said_once(folder):
    study, retired = synced(folder), next(iter(RETIRED_MODELS))
    prediction = Prediction(np.ones((8, 8), np.float32), Box(0, 0, *SIZE), *SIZE)
    study.save_draft(study.read_source("0.png"), Draft(prediction, retired, "m2unet"))
    assert [len(open_study(folder).warnings) for _ in range(2)] == [1, 0]


def test_a_study_keeps_a_retired_model_that_the_user_imported(
    folder, tiny_model, tmp_path, monkeypatch
):
    earlier = Model.at(shutil.copytree(tiny_model, tmp_path / "earlier"))
    write_manifest(earlier.folder, replace(earlier.manifest, name="m2unet"))
    monkeypatch.setitem(RETIRED_MODELS, earlier.manifest.id, "m2unet")
    export_model(earlier, tmp_path / "kept.lesionlab-model")
    kept = import_model(tmp_path / "kept.lesionlab-model")
    synced(folder).settings.set(MODEL, earlier.manifest.id)
    assert open_study(folder).model == kept
    assert find_model("m2unet").is_bundled


def test_cancelling_leaves_no_model_and_no_process(launch, folder):
    study = synced(folder)
    for seed in range(4):
        review(study, f"{seed}.png", picture(seed)[1])
    user = launch(folder)
    user.press("Ctrl+T")
    panel = user.workspace.model
    user.until(lambda: panel.curve.points)
    user.push(panel.cancel_button)
    assert not panel.job.is_running and "stopped" in panel.status.text()
    assert all(model.is_bundled for model in list_models())


def test_fine_tuning_ends_when_its_window_dies(tmp_path):
    command = [
        *PROGRAM,
        "finetune",
        make_dataset(tmp_path / "data", range(4)),
        "-o",
        tmp_path / "new",
    ]
    with subprocess.Popen(
        [*command, "--for-window"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        assert b"Training on 4" in child.stdout.readline()
        child.stdin.close()  # as the system does when the window's process ends
        assert child.wait(20) == 1
    assert not (tmp_path / "new").exists()


def test_the_model_manager(user, tiny_model, tmp_path, monkeypatch):
    archive, copy = tmp_path / "a.lesionlab-model", tmp_path / "b.lesionlab-model"
    export_model(Model.at(tiny_model), archive)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(archive), ""))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(copy), ""))
    monkeypatch.setattr("lesionlab.app.gui.dialogs.models.confirm", lambda *_: True)
    dialog = user.menu("Models", ModelsDialog)
    assert not dialog.delete_button.isEnabled()
    user.push(dialog.import_button)
    user.until(lambda: dialog.list.count() == 3)
    dialog.list.setCurrentRow(2)
    user.push(dialog.rename_button)
    user.answer("<b>Ours</b>")
    user.until(lambda: "Name: <b>Ours</b>" in dialog.card.toPlainText())
    user.push(dialog.export_button)
    user.dialog(ModelsDialog)
    assert copy.stat().st_size > 100_000
    user.push(dialog.delete_button)
    user.until(lambda: dialog.list.count() == 2)
    assert [model.manifest.name for model in list_models()] == ["m2unet", "ds-transunet"]


def test_the_welcome_screen(launch, tmp_path):
    user = launch()
    (tmp_path / "empty").mkdir()
    user.drop(tmp_path / "empty")
    assert "no images" in user.window.welcome.message.text()
    assert not list((tmp_path / "empty").iterdir())
    user.push(user.window.welcome.demo_button)
    user.wait_for_draft()
    assert "synthetic" in user.window.windowTitle() and user.mask.any()
    user.press("Ctrl+W")
    assert user.window.welcome.recent.item(0).text().endswith("Synthetic demo")


DEMO_UNTIL_DRAFTED = """
import sys
from lesionlab.app import main
from lesionlab.app.gui import window

def closing(self, show=window.Window._opened):
    def opened(result):
        show(self, result)
        self.workspace.assistant.answered.connect(lambda: window.Window.close(self))
    return opened

window.Window._opened = property(closing)
try:
    main.main(["demo"])
finally:
    print("openvino_telemetry.main" in sys.modules)
"""


def test_the_demo_command_drafts_without_telemetry():
    done = subprocess.run(
        [sys.executable, "-c", DEMO_UNTIL_DRAFTED], capture_output=True, timeout=120
    )
    assert (done.returncode, done.stdout.strip()) == (0, b"False")
