import torch

from lesionlab.core.models.network import Network, NetworkOutput
from lesionlab.core.training.recipe import Schedule
from lesionlab.core.training.teaching import Teacher, teaching_loss, unexplained_share


class SureOfALesion(Network):
    def forward(self, images):
        self.side = images.shape[-1]
        features = torch.nn.functional.avg_pool2d(images, 16)
        return NetworkOutput(images[:, :1] * 0 + 9, torch.full((len(images),), 9.0), features)


def test_features_count_as_learnt_in_any_order_and_width_but_noise_does_not():
    torch.manual_seed(0)
    taught = torch.randn(8, 24, 12, 12)
    mixed = torch.einsum("bchw,cd->bdhw", taught, torch.randn(24, 64))
    assert unexplained_share(mixed, taught) < 0.05
    assert unexplained_share(torch.randn(8, 16, 12, 12), taught) > 0.95


def test_a_teacher_looks_at_its_own_size_and_pulls_outline_presence_and_features():
    torch.manual_seed(0)
    teacher, images = Teacher(SureOfALesion(), 128), torch.randn(4, 3, 64, 64)
    parts = torch.zeros(4, 1, 16, 16), torch.zeros(4), torch.randn(4, 8, 4, 4)
    output = NetworkOutput(*(each.requires_grad_() for each in parts))
    teaching_loss(output, [teacher], images, Schedule(feature_weight=1)).backward()
    assert teacher.network.side == 128
    assert (output.logits.grad < 0).all() and (output.presence.grad < 0).all()
    taught, features = teacher.answer(images).features, output.features
    assert unexplained_share(features - features.grad, taught) < unexplained_share(features, taught)
