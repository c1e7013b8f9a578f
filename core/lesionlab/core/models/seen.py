"""Fingerprints of every image that trained a model, its ancestors or teachers. None judges it."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.perceptual_hash import FINGERPRINT_BYTES, Fingerprints
from lesionlab.core.models.manifest import SEEN_FILE


def read_seen(model: Path | None) -> Fingerprints:
    if model is None:
        return np.zeros((0, FINGERPRINT_BYTES), np.uint8)
    try:
        return safetensors.numpy.load_file(model / SEEN_FILE)["fingerprints"]
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise LesionLabError(f"The model {model} is damaged: {error}") from error


def write_seen(model: Path, fingerprints: Fingerprints) -> None:
    # Sorted, so that their order says nothing of the files they came from.
    data = safetensors.numpy.save({"fingerprints": np.unique(fingerprints, axis=0)})
    (model / SEEN_FILE).write_bytes(data)
