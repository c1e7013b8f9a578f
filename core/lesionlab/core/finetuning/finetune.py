"""Fine-tuning: a recipe for the one training loop, then a verdict on images it never saw."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from lesionlab.core.errors import LesionLabError
from lesionlab.core.finetuning import holdout
from lesionlab.core.finetuning.judging import Result, Training, conclude
from lesionlab.core.finetuning.material import examine, how_many_more
from lesionlab.core.finetuning.plan import plan, with_half_the_batch, without_presence_loss
from lesionlab.core.finetuning.report import check_report_path
from lesionlab.core.inference.devices import choose_device
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.io.datasets import Example
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import Model
from lesionlab.core.models.seen import read_seen
from lesionlab.core.training.batches import Pool
from lesionlab.core.training.fallback import on_working_device
from lesionlab.core.training.progress import Progress
from lesionlab.core.training.run import Run, check_output, train

NEW_KIND_DICE = 0.55  # below this on the training images, the model has not met their kind
PROBED_IMAGES = 24
COUNTED_IMAGES = 200
MIN_SHARE_OF_EACH_ANSWER = 0.15
MIN_BATCH_SIZE = 2
NO_MEMORY = re.compile("out of memory|DefaultCPUAllocator|bad.alloc")


@dataclass(frozen=True)
class Request:
    folders: Sequence[Path]
    parent: Model
    output: Path
    device: str = "auto"
    thorough: bool = False
    report: Path | None = None  # by default, with the first study


def finetune(
    request: Request, progress: Callable[[Progress], None], say: Callable[[str], None]
) -> Result:
    check_output(request.output)
    check_report_path(request.report, request.output)
    choose_device(request.device)  # refuses a wrong name before the images are read
    reviewed = examine(request.folders, say)
    if shortfall := how_many_more(len(reviewed.items)):
        raise LesionLabError(shortfall)
    seen = read_seen(request.parent.folder)
    chosen = holdout.split(reviewed.items, reviewed.prints, seen, reviewed.trained_patients)
    if not chosen.training:
        raise LesionLabError("Every reviewed image is kept for the verdict. Review some more.")
    training = [reviewed.items[index].example for index in chosen.training]
    parent = _on_cpu(request.parent)
    new_kind = _is_new_kind(parent, training)
    teaches_presence = new_kind or _has_both_answers(training)
    kept = len(reviewed.items) - len(training)
    say(f"Training on {len(training)} images; {kept} are kept for the verdict.")
    results: list[Result] = []

    def judge_model(model: Model) -> None:
        say("Comparing the old and new models.")
        run = Training(len(training), new_kind)
        result = conclude(parent, _on_cpu(model), reviewed, chosen.held_out, run, request.report)
        holdout.record(reviewed.items, chosen)  # a run that is cancelled has used nothing up
        results.append(result)

    def planned(device: torch.device) -> Run:
        recipe = plan(
            request.output.name,
            request.parent,
            len(training),
            device,
            new_kind=new_kind,
            thorough=request.thorough,
        )
        if not teaches_presence:
            recipe = without_presence_loss(recipe)
        return Run(recipe, [Pool("", training, ())], request.parent, device)

    def train_on(device: torch.device) -> None:
        run = planned(device)
        while not _fitted_in_memory(run, request.output, progress, judge_model):
            if run.recipe.schedule.batch_size <= MIN_BATCH_SIZE:
                raise MemoryError
            say("Out of memory: trying again with fewer images at a time.")
            run = replace(run, recipe=with_half_the_batch(run.recipe))

    on_working_device(request.device, request.parent, train_on, say)
    return results[-1]


def _fitted_in_memory(
    run: Run, output: Path, progress: Callable[[Progress], None], finish: Callable[[Model], None]
) -> bool:
    try:
        train(run, output, progress, finish)
    except (MemoryError, RuntimeError) as error:
        # Only CUDA has an exception of its own; Apple's and the CPU's allocators use words.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or NO_MEMORY.search(str(error)):
            return False
        raise
    return True


def _on_cpu(model: Model) -> Predictor:
    """That leaves a small GPU's memory to training."""
    return Predictor(model, TorchRuntime(model, "cpu"))


def _is_new_kind(parent: Predictor, training: Sequence[Example]) -> bool:
    probed = (
        each.load(parent.min_side) for each in training[:: max(1, len(training) // PROBED_IMAGES)]
    )
    scores = [
        dice(parent.predict(picture).mask(), truth) for picture, truth in probed if truth.any()
    ]
    return bool(scores) and float(np.mean(scores)) < NEW_KIND_DICE


def _has_both_answers(training: Sequence[Example]) -> bool:
    """From lesions alone, a model would learn that every image has one."""
    counted = training[:: max(1, len(training) // COUNTED_IMAGES)]
    share = float(np.mean([example.read_mask().any() for example in counted]))
    return min(share, 1 - share) >= MIN_SHARE_OF_EACH_ANSWER
