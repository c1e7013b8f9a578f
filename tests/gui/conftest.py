import threading

import pytest
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.panels import first_hint
from lesionlab.app.gui.preferences import is_first_time
from lesionlab.app.gui.style.theme import apply_theme
from lesionlab.app.gui.window import Window
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter
from lesionlab.core.models.library import find_model
from tests.gui.user import User, wait_for_upkeep
from tests.helpers import make_images


@pytest.fixture
def folder(tmp_path):
    return make_images(tmp_path / "study", range(8))


@pytest.fixture(scope="session")
def fast_form():
    """Derived here, so that no window's wait for its first draft has to cover that too."""
    for name in ("m2unet", "ds-transunet"):
        Predictor.start(find_model(name), "cpu")
    Prompter.start()


@pytest.fixture(scope="session")
def themed(qapp):
    qapp.setStyle("Fusion")
    apply_theme()


@pytest.fixture
def launch(qtbot, fast_form, themed):
    """Opens real windows, and checks afterwards that they left no thread behind."""
    windows = []

    def launch(folder=None, wait=True, is_new_user=False):
        if not is_new_user:
            for occasion in first_hint.OCCASIONS.values():
                is_first_time(occasion)
        window = Window()
        windows.append(window)
        window.resize(1366, 700)
        window.show()
        user = User(qtbot, window)
        if folder:
            user.drop(folder)
            if wait:
                user.wait_for_draft()
        return user

    yield launch
    for window in windows:
        while dialog := QApplication.activeModalWidget():
            dialog.done(0)
        if window.workspace:  # or a failed test would wait for ever at "Stop it?"
            window.workspace.model.job.cancel()
        assert window.close()
        window.deleteLater()
    assert not [each for each in threading.enumerate() if each.name == "lesionlab-worker"]
    wait_for_upkeep()


@pytest.fixture
def user(launch, folder):
    return launch(folder)


@pytest.fixture
def slow_model(monkeypatch, launch):
    """The real model, which answers only while this gate is set."""
    gate = threading.Event()

    def gated(method):
        def wait_then(*arguments, **options):
            assert gate.wait(30)
            return method(*arguments, **options)

        return wait_then

    for owner, name in (Predictor, "_answer"), (Prompter, "click"):
        monkeypatch.setattr(owner, name, gated(getattr(owner, name)))
    yield gate
    gate.set()
