"""Learning from other models as well as from the masks."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lesionlab.core.inference.devices import mixed_precision
from lesionlab.core.models.network import Network, NetworkOutput
from lesionlab.core.training.recipe import Schedule

TEMPERATURE = 3.0
RIDGE = 1e-3


class Teacher(NamedTuple):
    network: Network
    size: int

    @torch.no_grad()
    def answer(self, images: Tensor) -> NetworkOutput:
        """At its own size, where it does best, however small the student's images are."""
        with mixed_precision(images.device):
            return self.network(F.interpolate(images, self.size, mode="bilinear"))


def teaching_loss(
    output: NetworkOutput, teachers: Sequence[Teacher], images: Tensor, schedule: Schedule
) -> Tensor:
    answers, side = [teacher.answer(images) for teacher in teachers], images.shape[-1] // 4
    outlines = [F.adaptive_avg_pool2d(each.logits.float(), side) for each in answers]
    loss = _softened(F.interpolate(output.logits.float(), side, mode="bilinear"), outlines)
    presences = [each.presence.float() for each in answers if each.presence is not None]
    if presences and output.presence is not None:
        loss = loss + schedule.presence_weight * _softened(output.presence.float(), presences)
    if schedule.feature_weight:
        shares = [unexplained_share(output.features, each.features) for each in answers]
        loss = loss + schedule.feature_weight * torch.stack(shares).mean()
    return loss


def _softened(logits: Tensor, taught: list[Tensor]) -> Tensor:
    """Against the teachers' mean. Softened, it also shows what nearly passes for a lesion."""
    wanted = (torch.stack(taught).mean(0) / TEMPERATURE).sigmoid()
    return TEMPERATURE**2 * F.binary_cross_entropy_with_logits(logits / TEMPERATURE, wanted)


def unexplained_share(features: Tensor, taught: Tensor) -> Tensor:
    """Of a teacher's features, by the best linear map from the student's, which may be narrower.

    Features say far more of an image than its outline does, so a few images teach more.
    """
    taught = F.interpolate(taught.float(), features.shape[-2:], mode="bilinear")
    given, wanted = _standardised(features.float()), _standardised(taught)
    with torch.no_grad():  # at the best map, the loss does not change with the map
        ridge = RIDGE * len(given) * torch.eye(given.shape[1], device=given.device)
        best_map = torch.linalg.solve(given.T @ given + ridge, given.T @ wanted)
    return F.mse_loss(given @ best_map, wanted)


def _standardised(features: Tensor) -> Tensor:
    """(B, C, H, W) -> (tokens, C), so that no token or channel outweighs the rest."""
    tokens = F.layer_norm(features.movedim(1, -1).flatten(0, 2), features.shape[1:2])
    return F.batch_norm(tokens, None, None, training=True)
