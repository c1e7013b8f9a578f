import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from lesionlab.app.gui.canvas.rendering import CANDIDATE
from lesionlab.app.gui.dialogs.view import ViewDialog
from lesionlab.core.inference import looks
from lesionlab.core.masks.metrics import dice
from tests.helpers import SIZE, load, picture


def test_an_unlikely_lesion_is_dashed_until_one_key_takes_it(launch, folder, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(looks, "lesion_probability", lambda _: 0.001)
        user = launch(folder)
        assert user.window.close()
    user = launch(folder)  # the stored draft is still an unlikely one
    assert not user.mask.any()
    assert "nothing outlined" in user.workspace.decisions.state.text()
    dashed = (user.screen() == CANDIDATE).all(axis=2).sum()
    user.press("Return")
    assert user.name == "0.png" and "press N" in user.message
    user.press("Y")
    assert dice(user.mask, picture(0)[1]) > 0.85
    assert (user.screen() == CANDIDATE).all(axis=2).sum() < dashed - 200
    user.press("Ctrl+Z")
    assert not user.mask.any() and (user.screen() == CANDIDATE).all(axis=2).sum() == dashed


def test_a_drawn_view_holds_for_all_images_of_that_size_and_for_the_commands(
    user, folder, tmp_path, run
):
    assert run("segment", folder, "-o", tmp_path / "out")[0] == 0
    whole = load(tmp_path / "out/masks/1.png")
    accepted = user.mask.copy()
    user.press("Return")
    user.wait_for_draft()
    middle = int(np.argwhere(user.mask)[:, 1].mean())

    dialog = user.menu("Draw the view", ViewDialog)
    dialog.view.grab()
    start, end = (dialog.view.viewport.to_widget(p).toPoint() for p in ((0, 0), (middle, SIZE[1])))
    QTest.mousePress(dialog.view, Qt.LeftButton, pos=start)
    QTest.mouseMove(dialog.view, end)
    QTest.mouseRelease(dialog.view, Qt.LeftButton, pos=end)
    dialog.accept()
    user.wait_for_draft()
    assert user.mask.any() and not user.mask[:, middle + 1 :].any()
    assert run("segment", folder, "-o", tmp_path / "out")[0] == 0
    assert dice(load(tmp_path / "out/masks/1.png"), user.mask) > 0.99
    assert run("segment", folder / "1.png", "-o", tmp_path / "one")[0] == 0
    assert dice(load(tmp_path / "one/masks/1.png"), user.mask) > 0.99

    user.push(user.menu("Draw the view", ViewDialog).automatic)
    user.wait_for_draft()
    assert dice(user.mask, whole) > 0.99
    user.press("A")
    user.wait_for_image()
    assert np.array_equal(user.mask, accepted)
