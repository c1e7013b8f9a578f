"""From a recipe and its examples to a saved model, with a checkpoint to resume from."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import filelock
import msgspec
import numpy as np
import torch

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import replacing
from lesionlab.core.io.datasets import Example, refuse_inside_dataset
from lesionlab.core.io.perceptual_hash import DECODE_SIDE, Fingerprints, fingerprint
from lesionlab.core.models import manifest as layout
from lesionlab.core.models.library import Model
from lesionlab.core.models.network import Network
from lesionlab.core.models.seen import read_seen, write_seen
from lesionlab.core.models.weights import create_network, load_network, save_weights
from lesionlab.core.system.parallel import map_in_order
from lesionlab.core.training.batches import Batches, Pool
from lesionlab.core.training.calibration import calibrate
from lesionlab.core.training.loop import Trainer
from lesionlab.core.training.progress import Progress
from lesionlab.core.training.prompt_batches import PromptBatches
from lesionlab.core.training.ranks import Ranks
from lesionlab.core.training.recipe import Recipe
from lesionlab.core.training.starting import average_weights, starting_network
from lesionlab.core.training.teaching import Teacher


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    pools: Sequence[Pool]
    parent: Model | None
    device: torch.device
    ranks: Ranks = Ranks()
    teachers: Sequence[Model] = ()
    averaged_with: Sequence[Model] = ()

    def __post_init__(self) -> None:
        can_calibrate = self.recipe.network.presence and any(p.validation for p in self.pools)
        if self.recipe.calibration_views and not can_calibrate:
            raise LesionLabError("`calibration_views` needs `presence` and validation images.")
        own = self.recipe.preprocessing
        for teacher in self.teachers:
            theirs = teacher.manifest.preprocessing
            if (theirs.mean, theirs.std) != (own.mean, own.std):
                raise LesionLabError(f"The teacher {teacher.folder} has another `mean` or `std`.")

    @property
    def models(self) -> list[Model]:
        """All that it learns from."""
        return [each for each in (self.parent, *self.teachers, *self.averaged_with) if each]


def check_output(output: Path) -> None:
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise LesionLabError(f"{output} exists already. Give the new model another name.")
    refuse_inside_dataset(output)


def train(
    run: Run,
    output: Path,
    report: Callable[[Progress], None],
    before_release: Callable[[Model], None] = lambda model: None,
) -> Model:
    """Resumes by itself when the same run was interrupted on its way to the same `output`."""
    check_output(output)
    recipe = run.recipe
    examples = [example for pool in run.pools for example in pool.training]
    inherited = [read_seen(each.folder) for each in run.models]
    # Reading every file now also finds a bad one before hours are spent.
    seen = np.vstack([*inherited, *map_in_order(_fingerprint, examples)])
    with _locked(_workspace(run, output)) as workspace:
        network = _train_network(run, workspace, report)
        if recipe.schedule.ends_halfway and run.parent:
            average_weights(network, [run.parent])
        if recipe.calibration_views:
            calibrate(network, run.pools, recipe, run.device)
        if output.exists():
            output.rmdir()
        with replacing(output, durable=True) as staged:
            staged.mkdir()
            save_weights(network, staged / layout.WEIGHTS_FILE, recipe.storage)
            if (workspace / layout.LOG_FILE).exists():
                shutil.copyfile(workspace / layout.LOG_FILE, staged / layout.LOG_FILE)
            write_seen(staged, seen)
            layout.write_manifest(staged, _manifest(run, layout.weights_digest(staged)))
            before_release(Model.at(staged))
    return Model.at(output)


def assist(run: Run, output: Path) -> None:
    """The part of every rank but the first, which calls `train`."""
    _train_network(run, _workspace(run, output), lambda progress: None)


def _fingerprint(example: Example) -> Fingerprints:
    return fingerprint(example.load(DECODE_SIDE)[0].pixels)


def _workspace(run: Run, output: Path) -> Path:
    """Named by all that decides the run, so that a changed run does not resume."""
    examples = [(each.name, each.version) for pool in run.pools for each in pool.training]
    models = [each.manifest.id for each in run.models]
    identity = [run.recipe, models, examples]
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return output.with_name(f".{output.name}.training") / key


@contextmanager
def _locked(workspace: Path) -> Iterator[Path]:
    """The workspace stays behind when the run is interrupted."""
    root = workspace.parent
    root.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(root / "lock", blocking=False):
            for outdated in root.glob("*/"):
                if outdated.is_dir() and outdated != workspace:
                    shutil.rmtree(outdated)
            workspace.mkdir(exist_ok=True)
            yield workspace
    except filelock.Timeout as error:
        raise LesionLabError("Another run is already training this model.") from error
    shutil.rmtree(root, ignore_errors=True)  # the model is saved, whoever still holds these


def _train_network(run: Run, workspace: Path, report: Callable[[Progress], None]) -> Network:
    recipe, checkpoint = run.recipe, workspace / "checkpoint.safetensors"

    def record(progress: Progress) -> None:
        if progress.validation_dice and run.ranks.rank == 0:
            with (workspace / layout.LOG_FILE).open("ab") as stream:
                stream.write(msgspec.json.encode(progress) + b"\n")
        report(progress)

    kind = PromptBatches if recipe.network.takes_prompts else Batches
    batches = kind(run.pools, recipe, max(recipe.schedule.steps, recipe.start.graft_steps))
    if len(set(run.ranks.gather([checkpoint.exists()]))) > 1:
        raise LesionLabError("To resume on several machines, the output must be a shared folder.")
    if checkpoint.exists():
        network = create_network(recipe.network, recipe.preprocessing.size)
    else:
        network = starting_network(recipe, run.parent, batches, run.device)
        average_weights(network, run.averaged_with)
    teachers = [
        Teacher(load_network(each.folder, each.manifest), each.manifest.preprocessing.size)
        for each in run.teachers
    ]
    trainer = Trainer(network, recipe, run.device, run.ranks, teachers)
    return trainer.run(batches, run.pools, checkpoint, record)


def _manifest(run: Run, digest: str) -> layout.Manifest:
    earlier = run.parent and run.parent.manifest
    return layout.Manifest(
        name=run.recipe.name,
        id=digest,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        lineage=(*earlier.lineage, earlier.id) if earlier else (),
        network=run.recipe.network,
        preprocessing=run.recipe.preprocessing,
        card=run.recipe.card,
    )
