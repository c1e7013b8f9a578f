"""Runs a model's derived form on the CPU, without importing torch."""

import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lesionlab.core.inference.looks import Look
from lesionlab.core.inference.quiet_openvino import openvino
from lesionlab.core.io.atomic import remove_tree
from lesionlab.core.masks.arrays import Floats
from lesionlab.core.models.library import Model
from lesionlab.core.system.parallel import batch_threads
from lesionlab.core.system.subprocesses import own_command

DERIVED_VERSION = 4  # raise it when the networks' code or `deriving` changes what is derived
SHIPPED_FOLDER = "fast"  # in a bundled model's folder, where a frozen build has derived it


class OpenVinoRuntime:
    device = "cpu"

    def __init__(self, model: Model, *, for_batch: bool, derived: Path | None = None) -> None:
        version = f"{DERIVED_VERSION}-{openvino.__version__.partition('-')[0]}"
        folder = cached = derived or model.cache_folder / version
        if not derived and model.is_bundled and (model.folder / SHIPPED_FOLDER).exists():
            folder, cached = model.folder / SHIPPED_FOLDER, cached.with_name(f"{version}-compiled")
        elif not folder.exists():
            _derive_apart(model, folder)
        # A batch runs one image on each core; a person waits for one image on all of them.
        settings = {"PERFORMANCE_HINT": "THROUGHPUT" if for_batch else "LATENCY"}
        settings |= {"ENABLE_CPU_PINNING": "NO", "CACHE_DIR": str(cached)}
        if for_batch:
            settings["NUM_STREAMS"] = str(batch_threads())
        self._core, self._folder, self._settings = openvino.Core(), folder, settings
        self._compiled: dict[str, Any] = {}
        self._compiling, self._local = threading.Lock(), threading.local()
        size = model.manifest.preprocessing.sizes[0]
        try:
            network = self._compile(network_file(size))
        except RuntimeError:
            with suppress(OSError):
                remove_tree(cached)  # damaged: the next start derives it anew
            raise
        shape = 1, size, size, model.manifest.network.input_channels
        # OpenVINO's bindings can deadlock when two threads make their very first call together.
        self.segment(np.zeros(shape, np.float32), with_features=False)
        precision = network.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.description = f"OpenVINO on cpu, {precision}"

    def segment(self, image: Floats, with_features: bool) -> Look:
        request = self._request(network_file(image.shape[1]))
        outputs = request.infer([image], share_inputs=True, share_outputs=True)
        return Look.from_outputs(outputs.to_tuple(), with_features)

    def _request(self, file: str) -> Any:
        """Each thread has its own."""
        requests = vars(self._local)
        if file not in requests:
            requests[file] = self._compile(file).create_infer_request()
        return requests[file]

    def _compile(self, file: str) -> Any:
        """At its first use: a folder of easy images never needs the larger size."""
        with self._compiling:
            if file not in self._compiled:
                path = self._folder / file
                self._compiled[file] = self._core.compile_model(path, "CPU", self._settings)
            return self._compiled[file]


def network_file(size: int) -> str:
    return f"network-{size}.xml"


def _derive_apart(model: Model, folder: Path) -> None:
    """In its own process, since torch would stall this one's threads and stay in its memory."""
    done = subprocess.run(
        own_command("derive", model.folder, folder),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        check=False,
    )
    if not folder.exists():  # another process may have won the race to make it, which is as good
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(cause.removeprefix("Error: ") or f"exit status {done.returncode}")
