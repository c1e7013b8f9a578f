"""Trains the click refiner on a finished network's features, against a simulated user."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
from msgspec.structs import replace
from numpy.random import Generator
from torch import Tensor

from lesionlab.core.editing.clicking import Click, deepest_error
from lesionlab.core.inference.devices import fast_dtype, mixed_precision
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.hints import encode_hints
from lesionlab.core.models.network import Network
from lesionlab.core.models.refiner import ClickRefiner
from lesionlab.core.training.batches import Batches, Pool
from lesionlab.core.training.loop import rate_factor
from lesionlab.core.training.losses import weighted_iou_and_bce
from lesionlab.core.training.recipe import Recipe, Schedule

BATCH_SIZE = 16
MAX_CLICKS = 8
RESTART_CHANCE = 0.3
UNSEEN_WEIGHT = 0.6  # the network errs on images it never trained on as it will for users


@dataclass
class _View:
    """One augmented image. Masks are at twice the features' resolution."""

    features: list[Tensor]
    predicted: Mask
    truth: Mask


@dataclass
class _Episode:
    view: _View
    wanted: Mask
    mask: Mask
    clicks: list[Click] = field(default_factory=list)


def train_refiner(
    refiner: ClickRefiner,
    network: Network,
    pools: Sequence[Pool],
    recipe: Recipe,
    device: torch.device,
) -> None:
    random = np.random.default_rng(recipe.schedule.seed)
    views = _encode_views(network, pools, recipe, device)
    errors = np.array([0.08 + min(1 - dice(view.predicted, view.truth), 0.4) for view in views])

    def new_episode() -> _Episode:
        return _start_episode(views[random.choice(len(views), p=errors / errors.sum())], random)

    refiner.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(refiner.parameters(), weight_decay=0.05, fused=True)
    # Episodes take turns, so that one batch differs from the next.
    groups = [[new_episode() for _ in range(BATCH_SIZE)] for _ in range(8)]
    schedule = Schedule(steps=recipe.clicks.steps)
    for step in range(schedule.steps):
        optimiser.param_groups[0]["lr"] = recipe.clicks.rate * rate_factor(step, schedule)
        episodes = groups[step % len(groups)]
        hints = torch.from_numpy(np.stack([_click_once(each, random) for each in episodes]))
        levels = zip(*(each.view.features for each in episodes), strict=True)
        inputs = [hints, *(torch.stack(level).permute(0, 3, 1, 2) for level in levels)]
        with mixed_precision(device):
            logits = refiner(
                *(
                    x.to(device, fast_dtype(device), memory_format=torch.channels_last)
                    for x in inputs
                )
            )
        wanted = torch.from_numpy(np.stack([each.wanted for each in episodes]))[:, None]
        torch.autograd.backward(weighted_iou_and_bce(logits, wanted.to(device).float()))
        optimiser.step()
        optimiser.zero_grad()
        answers = _masks_of(logits, wanted.shape[-1])
        for index, (episode, answer) in enumerate(zip(episodes, answers, strict=True)):
            episode.mask = answer
            if len(episode.clicks) >= MAX_CLICKS or random.random() < RESTART_CHANCE:
                episodes[index] = new_episode()
    refiner.eval()


@torch.no_grad()
def _encode_views(
    network: Network, pools: Sequence[Pool], recipe: Recipe, device: torch.device
) -> list[_View]:
    unseen = [
        Pool(pool.name, pool.validation, (), UNSEEN_WEIGHT * pool.weight)
        for pool in pools
        if pool.validation
    ]
    steps = -(-recipe.clicks.views // recipe.schedule.batch_size)
    # Views of one size, to be stacked into batches.
    recipe = replace(recipe, augmentation=replace(recipe.augmentation, scales=(1.0,)))
    batches, views = Batches([*pools, *unseen], recipe, steps), []
    for step in range(steps):
        images, coverage = batches.at(step)
        with mixed_precision(device):
            output = network.to(device).eval()(images.to(device))
        truths = (torch.nn.functional.avg_pool2d(coverage, 2)[:, 0] > 0.5).byte().numpy()
        for index, predicted in enumerate(_masks_of(output.logits, len(truths[0]))):
            levels = (level[index].permute(1, 2, 0) for level in output.features)
            kept = [level.to("cpu", torch.bfloat16) for level in levels]
            views.append(_View(kept, predicted, truths[index]))
    return views


def _masks_of(logits: Tensor, side: int) -> list[Mask]:
    grids = logits.detach()[:, 0].float().cpu().numpy()
    return [(cv2.resize(grid, (side, side)) > 0).view(np.uint8) for grid in grids]


def _start_episode(view: _View, random: Generator) -> _Episode:
    """People disagree with a data set's outlines too, and start from masks that they painted."""
    wanted = _distorted(view.truth, random) if random.random() < 0.15 else view.truth
    chance = random.random()
    if chance < 0.08:
        return _Episode(view, wanted, np.zeros_like(wanted))
    return _Episode(
        view, wanted, _distorted(view.predicted, random) if chance < 0.2 else view.predicted
    )


def _distorted(mask: Mask, random: Generator) -> Mask:
    side = len(mask)
    reach = random.uniform(0.03, 0.15) * np.sqrt(max(int(mask.sum()), side))
    shifts = random.normal(0, reach, (5, 5, 2)).astype(np.float32)
    places = np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2))
    places += cv2.resize(shifts, (side, side), interpolation=cv2.INTER_CUBIC)
    return cv2.remap(mask, places[..., 0], places[..., 1], cv2.INTER_NEAREST)


def _click_once(episode: _Episode, random: Generator) -> Floats:
    side = len(episode.mask)
    if click := deepest_error(episode.mask, episode.wanted):
        x, y = (random.normal((click.x, click.y), side / 50)).clip(0, side - 1)
        still_wrong = episode.wanted[int(y), int(x)] == click.adds != episode.mask[int(y), int(x)]
        episode.clicks.append(Click(x, y, click.adds) if still_wrong else click)
    return encode_hints(episode.mask, episode.clicks, Box(0, 0, side, side), side // 2)
