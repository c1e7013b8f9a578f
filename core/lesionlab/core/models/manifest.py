"""`model.json`: all that is known of a model but its weights. Reading it needs no torch."""

import hashlib
from pathlib import Path
from typing import Annotated

import msgspec

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.models.preprocessing import Preprocessing
from lesionlab.core.models.spec import NetworkSpec

FORMAT_VERSION = 4
MANIFEST_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
REFINER_FILE = "clicks.safetensors"  # nothing runs it, but it is part of earlier models' ids
SEEN_FILE = "seen.safetensors"
LOG_FILE = "metrics.jsonl"
REPORT_FILE = "report.json"


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    name: str
    id: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{16}$")]  # a digest of the weights
    created: str
    lineage: tuple[str, ...] = ()  # ids of the models it was trained from, oldest first
    network: NetworkSpec
    preprocessing: Preprocessing
    card: dict[str, str] = {}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    current = msgspec.json.encode(msgspec.structs.replace(manifest, format=FORMAT_VERSION))
    write_atomically(folder / MANIFEST_FILE, msgspec.json.format(current) + b"\n")


def weights_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in (folder / WEIGHTS_FILE, folder / REFINER_FILE):
        digest.update(file.read_bytes() if file.exists() else b"")
    return digest.hexdigest()[:16]


def check_weights(folder: Path, manifest: Manifest) -> None:
    if weights_digest(folder) != manifest.id:
        raise LesionLabError(f"The model {manifest.name} is damaged: its weights have changed.")


class _Versioned(msgspec.Struct):
    format: int


def read_manifest(folder: Path) -> Manifest:
    try:
        data = (folder / MANIFEST_FILE).read_bytes()
        if msgspec.json.decode(data, type=_Versioned).format > FORMAT_VERSION:
            raise LesionLabError(f"The model {folder} needs a newer version of LesionLab.")
        return _migrated(msgspec.json.decode(data, type=Manifest))
    except (OSError, msgspec.DecodeError) as error:
        raise LesionLabError(f"The model {folder} cannot be read: {error}") from error


def _migrated(manifest: Manifest) -> Manifest:
    """Formats 1 to 3 had one way to find the view. Otherwise they only had fewer choices."""
    if manifest.format >= 4:
        return manifest
    preprocessing = msgspec.structs.replace(manifest.preprocessing, view="lit")
    return msgspec.structs.replace(manifest, preprocessing=preprocessing)
