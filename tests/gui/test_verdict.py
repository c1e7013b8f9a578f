import shutil

import cv2
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from lesionlab.api import open_study
from lesionlab.app.gui.dialogs.blind_comparison import BlindComparisonDialog
from lesionlab.core.finetuning.verdict import read_verdict
from lesionlab.core.masks.overlay import colour_of
from lesionlab.core.models.library import find_model
from lesionlab.core.system.locations import home
from tests.helpers import PALE, new_task, save


@pytest.fixture
def folder(tmp_path, run, tiny_model):
    """Fine-tuned on too few images for a verdict, to outline pale squares."""
    folder = tmp_path / "study"
    for seed in range(40):
        save(folder / f"{seed}.png", new_task(seed)[0])
    shutil.copytree(tiny_model, home() / "models/tiny")
    accept(folder, range(20))
    assert run("finetune", folder, "-o", home() / "models/squares", "--model", "tiny")[0] == 0
    return folder


def accept(folder, seeds):
    with open_study(folder) as study:
        for seed in seeds:
            study.accept(f"{seed}.png", new_task(seed)[1])


def outline_along_the_square(pixels):
    """Less the outline that runs anywhere else."""
    is_near = cv2.dilate((pixels == PALE).all(axis=2).view(np.uint8), np.ones((11, 11))) > 0
    outline = (pixels == colour_of(1)).all(axis=2)
    return int((outline & is_near).sum()) - int((outline & ~is_near).sum())


def test_the_verdict_grows_with_the_images_reviewed_since(launch, folder):
    accept(folder, range(20, 39))
    user = launch(folder)
    user.show_tab("Model")
    panel = user.workspace.model.verdict
    user.until(panel.isVisible)
    assert "too few images" in panel.text.text() and not panel.job.is_running
    user.choose("Next unreviewed")
    user.wait_for_draft()
    user.press("Return")
    user.until(lambda: "Use the new model." in panel.next_step.text(), 200)
    verdict = read_verdict(find_model("squares").folder)
    assert verdict.recommended and 15 <= verdict.held_out.images <= 20
    user.push(panel.use_button)
    assert user.workspace.assistant.model.manifest.name == "squares"


def test_a_blind_comparison_settles_an_open_verdict(launch, folder):
    user = launch(folder)
    user.show_tab("Model")
    panel = user.workspace.model.verdict
    user.until(panel.isVisible)
    user.push(panel.blind_button)
    user.until(lambda: user.window.findChild(BlindComparisonDialog), 200)
    dialog = user.dialog(BlindComparisonDialog)
    pairs = dialog._pairs
    assert len(pairs) >= 10
    for _ in pairs:
        left, right = (outline_along_the_square(view.pixels) for view in dialog.views)
        QTest.keyClick(dialog, Qt.Key_Left if left > right else Qt.Key_Right)
    user.until(lambda: "you chose the new model" in panel.text.text())
    verdict = read_verdict(find_model("squares").folder)
    assert verdict.recommended and (verdict.blind.new, verdict.blind.old) == (len(pairs), 0)
