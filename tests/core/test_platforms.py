"""What differs between systems. Faults that only Windows has are caused there, or injected."""

import os
import re
import stat
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from lesionlab.core.io import atomic
from lesionlab.core.models import library
from lesionlab.core.models.library import Model
from lesionlab.core.system.log import describe
from tests.helpers import PROGRAM, awkward_mask, make_images, review, synced

ROOT = Path(__file__).parents[2]
on_windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows, where open files are held")


@pytest.fixture
def scanner(monkeypatch):
    """Refuses this many renames, as Windows does while a virus scanner has a file open."""
    replace, refusals = Path.replace, [0]

    def refusing(source, target):
        refusals[0] -= 1
        if refusals[0] >= 0:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(atomic, "OPEN_FILES_BLOCK_RENAMING", True)
    return refusals


def test_a_rename_waits_for_a_virus_scanner(scanner, tmp_path):
    scanner[0] = 3
    atomic.write_atomically(tmp_path / "mask.png", b"mask")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"mask"]


def test_a_finished_model_that_cannot_be_renamed_is_kept(scanner, tmp_path, monkeypatch):
    monkeypatch.setattr(atomic, "FOLDER_PATIENCE", 0.1)
    scanner[0] = 1000
    with pytest.raises(PermissionError) as refused, atomic.replacing(tmp_path / "model") as staged:
        staged.mkdir()
        (staged / "weights").write_bytes(b"hours of work")
    assert f"kept in {staged}" in describe(refused.value) and (staged / "weights").exists()


@on_windows
def test_a_table_that_is_open_in_another_program_is_named(tmp_path, monkeypatch):
    (table := tmp_path / "results.csv").write_text("old")
    with table.open() as held:
        threading.Timer(0.3, held.close).start()
        atomic.write_atomically(table, b"new")
    monkeypatch.setattr(atomic, "FILE_PATIENCE", 0.1)
    for change in (lambda: atomic.write_atomically(table, b"newer"), table.unlink):
        with table.open(), pytest.raises(PermissionError) as refused:
            change()
        assert "results.csv is open in another program" in describe(refused.value)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["new"]


def test_deleting_a_model_removes_its_read_only_fast_form(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("LESIONLAB_CACHE", str(tmp_path / "cache"))
    library.export_model(Model.at(tiny_model), tmp_path / "archive")
    model = library.import_model(tmp_path / "archive")
    atomic.write_atomically(blob := model.cache_folder / "3/network.blob", b"compiled")
    blob.chmod(stat.S_IREAD)
    library.delete_model(model)
    assert not model.cache_folder.exists() and not model.folder.exists()


def test_piped_output_and_errors_keep_chinese_names(tmp_path):
    done = subprocess.run([*PROGRAM, tmp_path / "结肠镜"], capture_output=True)
    assert "结肠镜" in done.stderr.decode()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc to name what is synced")
def test_the_first_review_syncs_every_folder_on_the_way_to_it(tmp_path, monkeypatch):
    synced_paths = set()
    monkeypatch.setattr(
        os, "fsync", lambda n: synced_paths.add(Path(f"/proc/self/fd/{n}").resolve())
    )
    review(synced(make_images(tmp_path, [0])), "0.png", awkward_mask(0))
    (log,) = tmp_path.glob(".lesionlab/records/*.revisions")
    assert {log, log.with_suffix(".blobs"), *log.parents[:3]} <= synced_paths


def test_the_windows_child_yields_loads_libraries_and_ends_with_its_input():
    script = """if True:
        import ctypes, os, time
        from lesionlab.core.system.subprocesses import end_when_input_closes, lower_priority
        lower_priority()
        end_when_input_closes()
        time.sleep(0.2)
        import numpy
        if os.name == "nt":
            print(ctypes.windll.kernel32.GetPriorityClass(ctypes.c_void_p(-1)) == 0x4000)
        else:
            print(os.nice(0) >= 10)
        time.sleep(60)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], **pipes) as child:
        (watchdog := threading.Timer(60, child.kill)).start()
        answer = child.stdout.readline()
        watchdog.cancel()
        child.stdin.close()
        assert (answer.strip(), child.wait(20)) == (b"True", 1)


def test_the_lock_file_meets_the_projects_requirements_and_names_no_host():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lock = (ROOT / "packaging/requirements-lock.txt").read_text("utf-8")
    pins = re.findall(r"(?m)^([\w-]+)==(\S+)", lock)
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            locked = [version for name, version in pins if name == canonicalize_name(wanted.name)]
            assert locked and all(each in wanted.specifier for each in locked), wanted
    assert "://" not in lock
