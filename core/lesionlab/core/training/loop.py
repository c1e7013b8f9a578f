"""The one training loop: it made the bundled weights, and it fine-tunes."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.devices import fast_dtype, mixed_precision
from lesionlab.core.io.atomic import replacing
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.hybrid import GlobalStages
from lesionlab.core.models.network import Network
from lesionlab.core.prediction import UNLIKELY
from lesionlab.core.training.batches import Batches, Pool
from lesionlab.core.training.losses import total_loss
from lesionlab.core.training.progress import Progress
from lesionlab.core.training.ranks import Ranks
from lesionlab.core.training.recipe import Recipe, Schedule
from lesionlab.core.training.teaching import Teacher, teaching_loss

MAX_GRADIENT_NORM = 2.0
SGD_MOMENTUM = 0.9


class DivergedError(LesionLabError):
    """The loss is not a number, which the rates or a card's half precision can cause."""


class Trainer:
    """Trains `network`, keeps a running average of its weights, and the best average so far."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        device: torch.device,
        ranks: Ranks = Ranks(),
        teachers: Sequence[Teacher] = (),
    ) -> None:
        if recipe.schedule.batch_size % ranks.count:
            raise LesionLabError(f"The batch_size must be a multiple of {ranks.count} processes.")
        self._recipe, self._device, self._ranks = recipe, device, ranks
        self._network, self._teachers = network, teachers
        for each in (network, *(teacher.network for teacher in teachers)):
            each.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        _freeze(network, recipe.schedule.frozen)
        self._in_step = ranks.in_step(network)
        self._average = copy.deepcopy(network).eval().requires_grad_(False)
        self._in_step.train()
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d) and recipe.schedule.fixed_statistics:
                module.eval()
        self._best = copy.deepcopy(self._average)
        self._best_score, self._best_step = -1.0, 0
        self._optimiser = _create_optimiser(network, recipe.schedule)
        self._scaler = torch.GradScaler(device.type, enabled=fast_dtype(device) == torch.float16)
        self._step = 0

    def run(
        self,
        batches: Batches,
        pools: Sequence[Pool],
        checkpoint: Path,
        report: Callable[[Progress], None],
    ) -> Network:
        """Returns the averaged weights that did best on validation; without any, the last."""
        schedule = self._recipe.schedule
        if checkpoint.exists():
            self._restore(checkpoint)
        first_step, started = self._step, time.monotonic()
        patience = (schedule.patience or math.inf) * schedule.validate_every
        stream = batches.stream(range(first_step, schedule.steps), self._ranks, self._device)
        while self._step < min(schedule.steps, self._best_step + patience):
            loss, logits = self._take_step(*next(stream))
            batches.observe(logits)
            scores = {}
            if self._step % schedule.validate_every == 0 or self._step == schedule.steps:
                scores = {
                    pool.name: self._validate(pool, batches) for pool in pools if pool.validation
                }
                # Weighted by size, or a source with a few noisy images would choose the weights.
                score = sum(scores.get(pool.name, 0) * len(pool.validation) for pool in pools)
                if score > self._best_score or not scores:
                    self._best_score, self._best_step = score, self._step
                    self._best.load_state_dict(self._average.state_dict())
                if self._ranks.rank == 0:
                    self._save(checkpoint)
            pace = (time.monotonic() - started) / (self._step - first_step)
            seconds_left = pace * (schedule.steps - self._step)
            report(Progress(self._step, schedule.steps, loss, seconds_left, scores))
        return self._best

    def _take_step(self, images: Tensor, target: Tensor) -> tuple[float, Tensor]:
        """Returns the loss, and the network's answer."""
        schedule = self._recipe.schedule
        torch.manual_seed(schedule.seed * 1_000_003 + self._step)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_rate"] * rate_factor(self._step, schedule)
        images, target = (each.to(self._device, non_blocking=True) for each in (images, target))
        with mixed_precision(self._device):
            output = self._in_step(images)
        loss = total_loss(output, self._network.head_weights, target, schedule)
        if self._teachers:
            loss = loss + teaching_loss(output, self._teachers, images, schedule)
        torch.autograd.backward(self._scaler.scale(loss))
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), MAX_GRADIENT_NORM)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        if not loss.isfinite():  # asked last, since it waits for the GPU
            raise DivergedError(f"Training diverged at step {self._step}. Lower the rates.")
        self._step += 1
        self._update_average(min(schedule.averaging, self._step / (self._step + 9)))
        return loss.item(), output.logits.detach()

    def _update_average(self, decay: float) -> None:
        average, current = (
            [value for value in network.state_dict().values() if value.is_floating_point()]
            for network in (self._average, self._network)
        )
        torch._foreach_lerp_(average, current, 1 - decay)

    @torch.no_grad()
    def _validate(self, pool: Pool, batches: Batches) -> float:
        scores = []
        for example in self._ranks.share(pool.validation):
            image, coverage = batches.for_validation(example)
            with mixed_precision(self._device):
                output = self._average(image.to(self._device))
            logits = F.interpolate(output.logits.float(), coverage.shape, mode="bilinear")
            mask = logits[0, 0].cpu().numpy() > 0
            if output.presence is not None and output.presence.sigmoid().item() < UNLIKELY:
                mask[:] = False
            scores.append(dice(mask, coverage > 127))
        return float(np.mean(self._ranks.gather(scores)))

    def _modules(self) -> torch.nn.ModuleDict:
        return torch.nn.ModuleDict(
            {"network": self._network, "average": self._average, "best": self._best}
        )

    def _save(self, checkpoint: Path) -> None:
        tensors = dict(self._modules().state_dict())
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{key}": value for key, value in state.items()}
        counters = msgspec.json.encode(
            [self._step, self._best_step, self._best_score, self._scaler.state_dict()]
        )
        with replacing(checkpoint) as staged:
            packed = {name: value.contiguous() for name, value in tensors.items()}
            safetensors.torch.save_file(packed, staged, {"counters": counters.decode()})

    def _restore(self, checkpoint: Path) -> None:
        with safetensors.safe_open(checkpoint, "pt") as stored:
            self._step, self._best_step, self._best_score, scaler = msgspec.json.decode(
                stored.metadata()["counters"]
            )
        if scaler:  # empty unless it was saved in float16
            self._scaler.load_state_dict(scaler)
        tensors = safetensors.torch.load_file(checkpoint)
        parameters = [each for group in self._optimiser.param_groups for each in group["params"]]
        for name in [name for name in tensors if name.startswith("optimiser.")]:
            _, index, key = name.split(".")
            parameter, value = parameters[int(index)], tensors.pop(name)
            # The fused optimiser needs each moment in its parameter's memory layout.
            blank = parameter.new_empty(()) if key == "step" else torch.empty_like(parameter)
            self._optimiser.state[parameter][key] = blank.copy_(value)
        self._modules().load_state_dict(tensors)


def _freeze(network: Network, parts: Sequence[str]) -> None:
    for part in parts:
        named = network.named_parameters()
        parameters = [each for name, each in named if f"{name}.".startswith(f"{part}.")]
        if not parameters:
            raise LesionLabError(f"The recipe freezes a part that is not there: {part}")
        for parameter in parameters:
            parameter.requires_grad_(False)


def _create_optimiser(network: Network, schedule: Schedule) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    slowed = [each for each in network.modules() if isinstance(each, GlobalStages)]
    shares = {parameter: share for each in slowed for parameter, share in each.rate_shares()}
    for name, parameter in network.named_parameters():
        rate = schedule.encoder_rate if name.startswith("encoder.") else schedule.decoder_rate
        rate *= shares.get(parameter, 1)
        decays = parameter.ndim > 1 and not name.endswith("bias_table")
        groups.setdefault((rate, schedule.weight_decay * decays), []).append(parameter)
    settings = [
        {"params": parameters, "peak_rate": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
    if schedule.optimiser == "sgd":
        return torch.optim.SGD(settings, momentum=SGD_MOMENTUM, foreach=True)
    return torch.optim.AdamW(settings, fused=True)


def rate_factor(step: int, schedule: Schedule) -> float:
    """A linear warm-up into a half cosine."""
    warm = min(1.0, (step + 1) / max(1.0, schedule.warm_up * schedule.steps))
    cosine = (1 + math.cos(math.pi * step / schedule.steps)) / 2
    return warm * (schedule.final_rate + (1 - schedule.final_rate) * cosine)
