"""A TOML recipe: everything that decides a training run."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from lesionlab.core.errors import LesionLabError
from lesionlab.core.models.preprocessing import Preprocessing
from lesionlab.core.models.spec import NetworkSpec, Storage
from lesionlab.core.system.locations import resource

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a silently ignored setting."""


class Source(Section, frozen=True):
    path: str
    weight: Positive = 1.0
    validation: Share = 0.05
    validation_path: str | None = None
    group_pattern: str | None = None
    group_table: str | None = None
    donors: tuple[str, ...] = ()  # paths of the sources whose lesions are pasted onto its images


class Augmentation(Section, frozen=True):
    geometry: Share = 0.75
    zoom: tuple[Positive, Positive] = (0.65, 1.45)
    colour: Share = 0.8
    sharpness: Share = 0.35
    degradation: Share = 0.0
    flips: bool = True
    lesion_free: Share = 0.0
    beside_lesion: Share = 0.0
    paste: Share = 0.0
    corner_box: Share = 0.0
    few_colours: Share = 0.0
    distortion: Share = 0.0
    cut_out: Share = 0.0
    cut_mix: Share = 0.0
    scales: Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1)] = (1.0,)


class Schedule(Section, frozen=True):
    steps: Whole = 1000
    batch_size: Count = 8
    optimiser: Literal["adamw", "sgd"] = "adamw"
    loss: Literal["iou+bce", "jaccard"] = "iou+bce"
    presence_weight: Share = 0.3
    feature_weight: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    encoder_rate: Positive = 1.5e-4
    decoder_rate: Positive = 1.5e-3
    frozen: tuple[str, ...] = ()
    fixed_statistics: bool = False
    ends_halfway: bool = False
    weight_decay: Share = 0.03
    warm_up: Share = 0.05
    final_rate: Share = 0.01
    averaging: Share = 0.99
    validate_every: Count = 250
    patience: Count | None = None
    seed: Whole = 0


class Start(Section, frozen=True):
    """Where the first weights come from. With neither `model` nor `backbone` they are random."""

    model: str | None = None
    only_encoder: bool = False
    averaged_with: tuple[str, ...] = ()
    backbone: str | None = None
    second_backbone: str | None = None
    graft_steps: Whole = 700


class Recipe(Section, frozen=True):
    name: str
    storage: Storage = "float16"
    start: Start = Start()
    teachers: tuple[str, ...] = ()
    network: NetworkSpec = NetworkSpec()
    preprocessing: Preprocessing = Preprocessing()
    data: tuple[Source, ...] = ()
    augmentation: Augmentation = Augmentation()
    schedule: Schedule = Schedule()
    calibration_views: Whole = 0
    card: dict[str, str] = {}

    def __post_init__(self) -> None:
        paths = {source.path for source in self.data}
        if unknown := {path for source in self.data for path in source.donors} - paths:
            raise ValueError(f"the donor {min(unknown)} is not among the [[data]]")

    def at_its_own_sizes(self) -> "Recipe":
        """Its steps take in turn the sizes at which the model will look at images."""
        scales = tuple(size / self.preprocessing.size for size in self.preprocessing.sizes)
        augmentation = msgspec.structs.replace(self.augmentation, scales=scales)
        return msgspec.structs.replace(self, augmentation=augmentation)

    def going_on_from(self, network: NetworkSpec) -> "Recipe":
        """A recipe that trains a whole model further need not repeat its [network]."""
        if self.start.only_encoder or not self.network.extends(NetworkSpec()):
            return self
        presence = network.presence or self.network.presence
        return msgspec.structs.replace(
            self, network=msgspec.structs.replace(network, presence=presence)
        )


def bundled_recipes() -> dict[str, Path]:
    return {file.stem: file for file in resource("recipes").rglob("*.toml")}


def find_recipe(name_or_path: str, folder: Path = Path()) -> Path:
    own = folder / name_or_path
    return own if own.is_file() else bundled_recipes().get(name_or_path, own)


def read_recipe(path: Path) -> Recipe:
    try:
        return msgspec.convert(_read_tables(path, ()), Recipe)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise LesionLabError(f"The recipe {path} cannot be read: {error}") from error


def _read_tables(path: Path, extending: tuple[Path, ...]) -> dict[str, Any]:
    """With `extends`, a recipe gives only the keys in which it differs from another."""
    if path.resolve() in extending:
        raise LesionLabError(f"The recipe {path} extends itself.")
    own: dict[str, Any] = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    if "extends" not in own:
        return own
    base = find_recipe(str(own.pop("extends")), path.parent)
    merged = _read_tables(base, (*extending, path.resolve()))
    for key, value in own.items():
        is_table = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if is_table else value
    return merged
