import inspect
import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports its own import otherwise

import pytest
from hypothesis import settings

from lesionlab.app.main import main
from lesionlab.core.review.reader import remember_name
from tests.helpers import READER, TINY_RECIPE, make_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if os.name == "nt" and "torch.distributed.run" in inspect.getsource(item.function):
        pytest.skip("needs Linux's torchrun: torch for Windows lacks libuv")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ.setdefault("LESIONLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
    os.environ["LESIONLAB_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LESIONLAB_HOME", str(tmp_path_factory.mktemp("home")))
    remember_name(READER)


@pytest.fixture
def run(capsys):
    """Runs the real command line in this process. Returns status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(each) for each in arguments])
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A small network trained for seconds, for tests where the bundled one is too slow."""
    folder = tmp_path_factory.mktemp("tiny")
    make_dataset(folder / "data", range(100, 124))
    (folder / "tiny.toml").write_text(TINY_RECIPE)
    with pytest.raises(SystemExit) as ended:
        main(["train", str(folder / "tiny.toml"), "-o", str(folder / "tiny")])
    assert ended.value.code == 0
    return folder / "tiny"


@pytest.fixture
def card(tiny_model, monkeypatch):
    """The tiny model is trained first, on the plain processor."""
    from tests.faulty_card import Card

    return Card(monkeypatch)
