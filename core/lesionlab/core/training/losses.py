"""What training minimises."""

from torch import Tensor
from torch.nn import functional as F

EDGE_WINDOW = 31
EDGE_WEIGHT = 5
JACCARD_SMOOTHING = 0.7
TEMPERATURE = 3.0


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


def jaccard(logits: Tensor, target: Tensor) -> Tensor:
    """M²UNet's loss, over the whole batch."""
    probability = F.interpolate(logits.float(), target.shape[-2:], mode="bilinear").sigmoid()
    overlap = (probability * target).sum()
    union = (probability + target).sum() - overlap
    return JACCARD_SMOOTHING * (1 - (overlap + JACCARD_SMOOTHING) / (union + JACCARD_SMOOTHING))


def distillation(logits: Tensor, taught: Tensor) -> Tensor:
    """Against a teacher's logits. Softened, they also show what nearly passes for a lesion."""
    logits = F.interpolate(logits.float(), taught.shape[-2:], mode="bilinear")
    wanted = (taught / TEMPERATURE).sigmoid()
    return TEMPERATURE**2 * F.binary_cross_entropy_with_logits(logits / TEMPERATURE, wanted)


LOSSES = {"iou+bce": weighted_iou_and_bce, "jaccard": jaccard}


def _box_mean(target: Tensor) -> Tensor:
    """By running sums, which cost the same at any window size."""
    half = EDGE_WINDOW // 2
    for _ in range(2):
        sums = F.pad(target, (half + 1, half)).cumsum(-1)
        target = ((sums[..., EDGE_WINDOW:] - sums[..., :-EDGE_WINDOW]) / EDGE_WINDOW).mT
    return target
