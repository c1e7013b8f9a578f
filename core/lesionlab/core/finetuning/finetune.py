"""Fine-tuning: a recipe for the one training loop, then a verdict on images it never saw."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import torch

from lesionlab.core.errors import LesionLabError
from lesionlab.core.finetuning import holdout
from lesionlab.core.finetuning.material import Item, gather, how_many_more
from lesionlab.core.finetuning.plan import plan, with_half_the_batch, without_presence_loss
from lesionlab.core.finetuning.report import Case, report_path, write_report
from lesionlab.core.finetuning.verdict import Judged, Verdict, judge
from lesionlab.core.inference.devices import choose_device
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.io.datasets import Example, refuse_inside_dataset
from lesionlab.core.io.perceptual_hash import DECODE_SIDE, Fingerprints, fingerprint
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import Model
from lesionlab.core.models.manifest import REPORT_FILE
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.models.seen import read_seen
from lesionlab.core.prediction import Prediction
from lesionlab.core.study.study import Study
from lesionlab.core.system.parallel import map_in_order
from lesionlab.core.training.batches import Pool
from lesionlab.core.training.fallback import on_working_device
from lesionlab.core.training.progress import Progress
from lesionlab.core.training.run import Run, check_output, train

NEW_KIND_DICE = 0.55  # below this on the training images, the model has not met their kind
PROBED_IMAGES = 24
COUNTED_IMAGES = 200
MIN_SHARE_OF_EACH_ANSWER = 0.15
MIN_BATCH_SIZE = 2
CHANCE_SIDE = 128
NO_MEMORY = re.compile("out of memory|DefaultCPUAllocator|bad.alloc")


@dataclass(frozen=True)
class Request:
    folders: Sequence[Path]
    parent: Model
    output: Path
    device: str = "auto"
    thorough: bool = False
    report: Path | None = None  # by default, with the first study


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    report: Path | None


def finetune(
    request: Request, progress: Callable[[Progress], None], say: Callable[[str], None]
) -> Result:
    _check(request)
    choose_device(request.device)  # refuses a wrong name before the images are read
    items, chosen = _choose(request, say)
    training = [items[index].example for index in chosen.training]
    new_kind = _is_new_kind(request.parent, training)
    teaches_presence = new_kind or _has_both_answers(training)
    held_out = [(group, items[i]) for group, members in enumerate(chosen.held_out) for i in members]
    say(f"Training on {len(training)} images; {len(held_out)} are kept for the verdict.")
    results: list[Result] = []

    def judge_model(model: Model) -> None:
        say("Comparing the old and new models.")
        cases = _compare(request.parent, model, held_out)
        known = all(item.patient for item in items)
        verdict = judge([case.judged for case in cases], len(training), known, new_kind)
        (model.folder / REPORT_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(verdict)))
        first = request.folders[0]
        report = request.report
        if report is None and Study.exists_for(first):
            report = report_path(Study(first), model)
        if report:
            write_report(report, verdict, cases)
        results.append(Result(verdict, report))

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


def _check(request: Request) -> None:
    check_output(request.output)
    if request.report:
        refuse_inside_dataset(request.report)
        if request.report.resolve().is_relative_to(request.output.resolve()):
            raise LesionLabError("The report shows images, so it cannot go in the model's folder.")
        if request.report.suffix.lower() not in (".html", ".htm"):
            raise LesionLabError("The report's name must end in .html.")


def _choose(request: Request, say: Callable[[str], None]) -> tuple[list[Item], holdout.Split]:
    materials = [gather(folder) for folder in dict.fromkeys(map(Path.resolve, request.folders))]
    for material in materials:
        for name, why in material.left_out.items():
            say(f"Left out {name}: {why}")
    offered = [item for material in materials for item in material.items]
    items, prints = [], []
    for result in map_in_order(_examine, offered):
        if isinstance(result, str):
            say(f"Left out {result}")
        else:
            items.append(result[0])
            prints.append(result[1])
    if shortfall := how_many_more(len(items)):
        raise LesionLabError(shortfall)
    trained = {patient for material in materials for patient in material.trained_patients}
    chosen = holdout.split(items, np.array(prints), read_seen(request.parent.folder), trained)
    if not chosen.training:
        raise LesionLabError("Every reviewed image is kept for the verdict. Review some more.")
    holdout.record(items, chosen)
    return items, chosen


def _examine(item: Item) -> tuple[Item, Fingerprints] | str:
    """The item with its DICOM patient, and its fingerprint; or why it cannot be used."""
    try:
        picture = item.example.load(DECODE_SIDE)[0]
    except LesionLabError as error:
        return str(error)
    if picture.patient and item.study is None:  # a study has noted it, or been told better
        item = replace(item, patient=picture.patient)
    return item, fingerprint(picture.pixels)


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


def _predictions(model: Model, examples: Sequence[Example]) -> list[Prediction]:
    # On the CPU, which leaves a small GPU's memory to training.
    predictor = Predictor(model, TorchRuntime(model, "cpu"))
    return [predictor.predict(example.load(predictor.min_side)[0]) for example in examples]


def _is_new_kind(parent: Model, training: Sequence[Example]) -> bool:
    probed = training[:: max(1, len(training) // PROBED_IMAGES)]
    scores = [
        dice(prediction.mask(), truth)
        for example, prediction in zip(probed, _predictions(parent, probed), strict=True)
        if (truth := example.read_mask()).any()
    ]
    return bool(scores) and float(np.mean(scores)) < NEW_KIND_DICE


def _has_both_answers(training: Sequence[Example]) -> bool:
    """From lesions alone, a model would learn that every image has one."""
    counted = training[:: max(1, len(training) // COUNTED_IMAGES)]
    share = float(np.mean([example.read_mask().any() for example in counted]))
    return min(share, 1 - share) >= MIN_SHARE_OF_EACH_ANSWER


def _compare(old: Model, new: Model, held_out: Sequence[tuple[int, Item]]) -> list[Case]:
    if not held_out:
        return []
    examples = [item.example for _, item in held_out]
    answers = zip(_predictions(old, examples), _predictions(new, examples), strict=True)
    cases = []
    for index, ((group, item), (before, after)) in enumerate(zip(held_out, answers, strict=True)):
        truth, mask = item.example.read_mask(), after.mask()
        stranger = examples[(index + len(examples) // 2) % len(examples)].read_mask()
        chance = dice(to_square(mask, CHANCE_SIDE), to_square(stranger, CHANCE_SIDE))
        scores = dice(before.mask(), truth), dice(mask, truth), chance
        cases.append(
            Case(item.example, before, after, Judged(group, *scores, item.is_accepted_draft))
        )
    return cases
