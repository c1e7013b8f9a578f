"""The models on this computer: the bundled ones, and those that the user made or was given."""

import zipfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import remove_tree, replacing
from lesionlab.core.models import manifest as layout
from lesionlab.core.models.manifest import Manifest, check_weights, read_manifest, write_manifest
from lesionlab.core.system.locations import cache, home, resource

DEFAULT_MODEL = "m2unet"
PROMPT_MODEL = "prompts"
# Earlier releases bundled these, and studies and fine-tuned models still hold their ids.
RETIRED_MODELS = {
    "92285faa7587e0ac": "m2unet",
    "d57f7281f8bd86f9": "m2unet",
    "6b61d1633f991750": "ds-transunet",
}
ARCHIVE_SUFFIX = ".lesionlab-model"
MAX_ARCHIVE_BYTES = 2 << 30
MODEL_FILES = (
    *(layout.MANIFEST_FILE, layout.WEIGHTS_FILE, layout.REFINER_FILE),
    *(layout.SEEN_FILE, layout.LOG_FILE, layout.REPORT_FILE),
)


@dataclass(frozen=True)
class Model:
    folder: Path
    manifest: Manifest

    @classmethod
    def at(cls, folder: Path) -> "Model":
        return cls(folder, read_manifest(folder))

    @property
    def is_bundled(self) -> bool:
        return self.folder.parent == resource("models")

    @property
    def cache_folder(self) -> Path:
        return cache() / "models" / self.manifest.id


def list_models() -> list[Model]:
    """The default, the bundled, then by age. A damaged one is left out; naming it gives why."""
    models = []
    for parent in (resource("models"), home() / "models"):
        for file in parent.glob(f"[!.]*/{layout.MANIFEST_FILE}"):
            try:
                models.append(Model.at(file.parent))
            except LesionLabError:
                continue
    return sorted(
        (model for model in models if not model.manifest.network.takes_prompts),
        key=lambda m: (not m.is_bundled, m.manifest.name != DEFAULT_MODEL, m.manifest.created),
    )


class _Report(msgspec.Struct):
    new_kind_of_image: bool = False


def is_for_another_kind(model: Model) -> bool:
    """Whether it, or an ancestor on this computer, was fine-tuned on neither polyps nor skin."""
    ancestors = [each for each in list_models() if each.manifest.id in model.manifest.lineage]
    for each in (model, *ancestors):
        with suppress(OSError, msgspec.DecodeError):
            data = (each.folder / layout.REPORT_FILE).read_bytes()
            if msgspec.json.decode(data, type=_Report).new_kind_of_image:
                return True
    return False


def prompt_model() -> Model:
    """It answers boxes and clicks for every model, and drafts nothing."""
    return Model.at(resource("models") / PROMPT_MODEL)


def find_model(name_or_path: str | None) -> Model:
    wanted = name_or_path or DEFAULT_MODEL
    if name_or_path and (Path(wanted) / layout.MANIFEST_FILE).exists():
        return Model.at(Path(wanted))
    models = list_models()
    for model in models:
        if wanted in (model.manifest.name, model.manifest.id):
            return model
    if (home() / "models" / wanted / layout.MANIFEST_FILE).exists():
        return Model.at(home() / "models" / wanted)
    names = ", ".join(model.manifest.name for model in models)
    raise LesionLabError(
        f"There is no model '{wanted}'. Give a model's folder, or one of: {names}."
    )


def current_id(stored_id: str | None) -> str | None:
    """Unless the user kept it, a retired model gives way to the one bundled under its name."""
    if stored_id in RETIRED_MODELS and all(each.manifest.id != stored_id for each in list_models()):
        return find_model(RETIRED_MODELS[stored_id]).manifest.id
    return stored_id


def next_model_folder() -> Path:
    """Stays the same until a model is saved there, so an interrupted run finds its checkpoint."""
    return _free_folder("fine-tuned")


def rename_model(model: Model, name: str) -> None:
    _check_is_users(model)
    if any(other.manifest.name == name and other != model for other in list_models()):
        raise LesionLabError(f"There is already a model called {name}.")
    write_manifest(model.folder, msgspec.structs.replace(model.manifest, name=name))


def delete_model(model: Model) -> None:
    _check_is_users(model)
    remove_tree(model.folder)
    with suppress(OSError):  # a model that never ran has none
        remove_tree(model.cache_folder)


def export_model(model: Model, target: Path) -> None:
    with (
        replacing(target) as staged,
        zipfile.ZipFile(staged, "w", strict_timestamps=False) as archive,
    ):
        for name in MODEL_FILES:
            if (model.folder / name).exists():
                archive.write(model.folder / name, name)


def import_model(source: Path) -> Model:
    """Takes only the files that a model has, by their fixed names. None of them is code."""
    models, target = list_models(), _free_folder("imported")
    with replacing(target, durable=True) as staged:
        _unpack(source, staged)
        manifest = read_manifest(staged)
        check_weights(staged, manifest)
        if not (staged / layout.SEEN_FILE).exists():
            raise LesionLabError(f"{source.name} is damaged. Ask for it to be exported again.")
        for model in models:
            if model.manifest.id == manifest.id:
                raise LesionLabError(f"You have this model already, as {model.manifest.name}.")
        # A run that is under way will give its model the next name.
        if manifest.name in (next_model_folder().name, *(each.manifest.name for each in models)):
            name = f"{manifest.name} ({manifest.id[:4]})"
            write_manifest(staged, msgspec.structs.replace(manifest, name=name))
    return Model.at(target)


def _free_folder(prefix: str) -> Path:
    taken = {model.manifest.name for model in list_models()}
    folders = (home() / "models" / f"{prefix}-{number}" for number in count(1))
    return next(each for each in folders if not each.exists() and each.name not in taken)


def _unpack(source: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(source) as archive:
            members = [member for member in archive.infolist() if member.filename in MODEL_FILES]
            if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
                raise LesionLabError(f"{source.name} is too large. The limit for a model is 2 GB.")
            archive.getinfo(layout.MANIFEST_FILE)
            archive.extractall(folder, members)
    except (zipfile.BadZipFile, KeyError) as error:
        raise LesionLabError(f"{source.name} is not a LesionLab model, or is damaged.") from error


def _check_is_users(model: Model) -> None:
    if model.is_bundled:
        raise LesionLabError("A bundled model cannot be renamed or deleted.")
