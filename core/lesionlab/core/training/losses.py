"""What training minimises."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from lesionlab.core.models.network import NetworkOutput
from lesionlab.core.training.recipe import Schedule

EDGE_WINDOW = 31
EDGE_WEIGHT = 5
JACCARD_SMOOTHING = 0.7

Loss = Callable[[Tensor, Tensor], Tensor]


def total_loss(
    output: NetworkOutput, head_weights: Sequence[float], target: Tensor, schedule: Schedule
) -> Tensor:
    measure: Loss = LOSSES[schedule.loss]
    losses = []
    if output.presence is not None:
        measure = partial(_gentle_on_empty_masks, measure)
        wanted = has_lesions(target).float()
        entropy = F.binary_cross_entropy_with_logits(output.presence.float(), wanted)
        losses.append(schedule.presence_weight * entropy)
    for weight, logits in zip(head_weights, (output.logits, *output.auxiliary), strict=True):
        losses.append(weight * measure(logits, target))
    return torch.stack(losses).sum()


def weighted_iou_and_bce(logits: Tensor, target: Tensor) -> Tensor:
    """Logits (B, 1, h, w) against coverage (B, 1, H, W). Pixels near an outline count more."""
    logits = F.interpolate(logits.float(), target.shape[-2:], mode="bilinear")
    weight = 1 + EDGE_WEIGHT * (_box_mean(target) - target).abs()
    per_image = (1, 2, 3)
    entropy = F.binary_cross_entropy_with_logits(logits, target, weight, reduction="none")
    probability = logits.sigmoid()
    overlap = (probability * target * weight).sum(per_image)
    union = ((probability + target) * weight).sum(per_image) - overlap
    iou = (overlap + 1) / (union + 1)
    return (entropy.sum(per_image) / weight.sum(per_image) + 1 - iou).mean()


def _gentle_on_empty_masks(measure: Loss, logits: Tensor, target: Tensor) -> Tensor:
    """For a network with a presence output, whose outline need not fall silent.

    An overlap loss on an empty mask drives all logits far down, and faint lesions with them.
    """
    has_lesion = has_lesions(target)
    loss = F.softplus(logits[~has_lesion].float()).mean((1, 2, 3)).sum()
    if has_lesion.any():
        loss = loss + has_lesion.sum() * measure(logits[has_lesion], target[has_lesion])
    return loss / len(logits)


def has_lesions(target: Tensor) -> Tensor:
    return target.amax((1, 2, 3)) > 0.5


def jaccard(logits: Tensor, target: Tensor) -> Tensor:
    """M²UNet's loss, over the whole batch."""
    probability = F.interpolate(logits.float(), target.shape[-2:], mode="bilinear").sigmoid()
    overlap = (probability * target).sum()
    union = (probability + target).sum() - overlap
    return JACCARD_SMOOTHING * (1 - (overlap + JACCARD_SMOOTHING) / (union + JACCARD_SMOOTHING))


LOSSES = {"iou+bce": weighted_iou_and_bce, "jaccard": jaccard}


def _box_mean(target: Tensor) -> Tensor:
    """By running sums, which cost the same at any window size."""
    half = EDGE_WINDOW // 2
    for _ in range(2):
        sums = F.pad(target, (half + 1, half)).cumsum(-1)
        target = ((sums[..., EDGE_WINDOW:] - sums[..., :-EDGE_WINDOW]) / EDGE_WINDOW).mT
    return target
