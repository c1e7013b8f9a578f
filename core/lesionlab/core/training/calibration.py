"""Fits a finished network's presence output to validation images, so that 0.8 means 80%."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.devices import mixed_precision
from lesionlab.core.models.network import Network
from lesionlab.core.models.presence import PresenceHead
from lesionlab.core.training.batches import Batches, Pool
from lesionlab.core.training.losses import has_lesions
from lesionlab.core.training.recipe import Recipe


def calibrate(
    network: Network, pools: Sequence[Pool], recipe: Recipe, device: torch.device
) -> None:
    """On augmented views: plain ones, from the training hospitals, would leave it too sure."""
    head = next(each for each in network.modules() if isinstance(each, PresenceHead))
    head.calibration.copy_(torch.tensor([1.0, 0.0]))
    unseen = [
        Pool(pool.name, pool.validation, (), pool.weight) for pool in pools if pool.validation
    ]
    steps = -(-recipe.calibration_views // recipe.schedule.batch_size)
    batches, logits, truths = Batches(unseen, recipe.at_its_own_sizes(), steps), [], []
    for step in range(steps):
        images, coverage = batches.at(step)
        with torch.no_grad(), mixed_precision(device):
            logits.append(network.to(device).eval()(images.to(device)).presence.float().cpu())
        truths.append(has_lesions(coverage))
    head.calibration.copy_(fit_line(torch.cat(logits), torch.cat(truths)))


def fit_line(logits: Tensor, truths: Tensor) -> Tensor:
    """Platt's slope and offset, as if half of the images had a lesion."""
    with_lesion, without = int(truths.sum()), int((~truths).sum())
    if not (with_lesion and without):
        raise LesionLabError("Calibration needs validation images with and without a lesion.")
    weights = torch.where(truths, 1 / with_lesion, 1 / without)
    # Targets just short of 0 and 1 keep the slope finite when no image is wrong.
    wanted = torch.where(truths, 1 - 1 / (with_lesion + 2), 1 / (without + 2))
    line = torch.zeros(2, requires_grad=True)
    optimiser = torch.optim.LBFGS([line], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        fitted = line[0] * logits + line[1]
        entropy = F.binary_cross_entropy_with_logits(fitted, wanted, weights, reduction="sum")
        torch.autograd.backward(entropy)
        return entropy.detach()

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    return line.detach()
