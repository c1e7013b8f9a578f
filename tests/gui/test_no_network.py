import os
import shutil
import subprocess
import sys

import pytest

ISOLATED = ["unshare", "--map-root-user", "--net"]
CAN_TRACE = shutil.which("strace") and subprocess.run([*ISOLATED, "true"]).returncode == 0
pytestmark = pytest.mark.skipif(not CAN_TRACE, reason="needs Linux's strace and network namespaces")

EVERYTHING = """
import pathlib, sys
from tests.victims import everything
everything(*map(pathlib.Path, sys.argv[1:]))
"""


@pytest.fixture
def traced(tmp_path, pytestconfig):
    def traced(*python_arguments):
        trace = tmp_path / "trace"
        strace = ["strace", "-f", "--seccomp-bpf", "-s99", "-e", "trace=socket,execve", "-o", trace]
        subprocess.run(
            [*ISOLATED, *strace, sys.executable, *python_arguments],
            check=True,
            cwd=pytestconfig.rootpath,
            env={key: value for key, value in os.environ.items() if not key.startswith("HF_")},
        )
        return trace.read_text()

    return traced


def test_the_window_fine_tuning_and_batch_use_no_ip_socket(
    traced, folder, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("LESIONLAB_CACHE", str(tmp_path / "cache"))  # so that deriving is traced
    trace = traced("-c", EVERYTHING, folder, tiny_model)
    assert '"derive"' in trace and '"finetune"' in trace and (tmp_path / "out/results.csv").exists()
    assert "AF_INET" not in trace


def test_the_trace_would_show_one(traced):
    assert "AF_INET" in traced("-c", "import socket; socket.socket()")
