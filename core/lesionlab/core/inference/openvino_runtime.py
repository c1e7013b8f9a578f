"""Runs a model's derived form on the CPU, without importing torch."""

import shutil
import subprocess
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lesionlab.core.arrays import Floats
from lesionlab.core.children import own_command
from lesionlab.core.inference.quiet_openvino import openvino
from lesionlab.core.models.library import Model
from lesionlab.core.parallel import batch_threads

DERIVED_VERSION = 1  # raise it when the networks' code or `deriving` changes what is derived
NETWORK_FILE, REFINER_FILE = "network.xml", "refiner.xml"
SHIPPED_FOLDER = "fast"  # in a bundled model's folder, where a frozen build has derived it


class OpenVinoRuntime:
    def __init__(self, model: Model, *, for_batch: bool) -> None:
        version = f"{DERIVED_VERSION}-{openvino.__version__.partition('-')[0]}"
        folder = cached = model.cache_folder / version
        if model.is_bundled and (model.folder / SHIPPED_FOLDER).exists():
            folder, cached = model.folder / SHIPPED_FOLDER, cached.with_name(f"{version}-compiled")
        elif not folder.exists():
            _derive_apart(model, folder)
        # A batch runs one image on each core; a person waits for one image on all of them.
        settings = {"PERFORMANCE_HINT": "THROUGHPUT" if for_batch else "LATENCY"}
        settings |= {"ENABLE_CPU_PINNING": "NO", "CACHE_DIR": str(cached)}
        if for_batch:
            settings["NUM_STREAMS"] = str(batch_threads())
        core = openvino.Core()
        try:
            self._network = core.compile_model(folder / NETWORK_FILE, "CPU", settings)
        except RuntimeError:
            shutil.rmtree(cached, ignore_errors=True)  # damaged: the next start derives it anew
            raise
        self._compile_refiner = partial(core.compile_model, folder / REFINER_FILE, "CPU", settings)
        self._refiner: Any = None
        self._local = threading.local()
        # OpenVINO's bindings can deadlock when two threads make their very first call together.
        size = model.manifest.preprocessing.size
        self.segment(np.zeros((1, size, size, 3), np.float32), with_features=False)
        precision = self._network.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.description = f"OpenVINO on cpu, {precision}"

    def segment(self, image: Floats, with_features: bool) -> list[Floats]:
        if not hasattr(self._local, "request"):
            self._local.request = self._network.create_infer_request()
        outputs = self._local.request.infer([image], share_inputs=True, share_outputs=True)
        return [each.copy() for each in outputs.to_tuple()[: None if with_features else 1]]

    def refine(self, hints: Floats, features: Sequence[Floats]) -> Floats:
        self._refiner = self._refiner or self._compile_refiner()
        logits: Floats = self._refiner.create_infer_request().infer([hints, *features])[0]
        return logits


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
        raise RuntimeError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
