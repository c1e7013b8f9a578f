import pytest
import torch
from msgspec.structs import replace

from lesionlab.core.models.spec import NetworkSpec
from lesionlab.core.models.weights import create_network
from lesionlab.core.training.loop import Trainer
from lesionlab.core.training.losses import jaccard
from lesionlab.core.training.recipe import find_recipe, read_recipe

M2UNET = NetworkSpec(encoder_width=16, encoder_depths=(1, 1, 2, 1), decoder_widths=(16, 16, 8, 8))
DUAL = replace(M2UNET, architecture="ds-transunet", second_width=8, second_depths=(1, 1, 1, 1))
ABLATIONS = [
    *(replace(DUAL, variant=v) for v in ("base", "swin-unet", "swin-decoder", "multi-scale")),
    *(replace(M2UNET, upsamplers=count, upsampling="plain") for count in (0, 1, 2)),
    replace(M2UNET, upsamplers=1),
]
HYBRID, PAPER = replace(M2UNET, encoder="hybrid"), replace(M2UNET, encoder="caformer_s18")
SPECS = [DUAL, M2UNET, HYBRID, replace(PAPER, full_size=True), *ABLATIONS]


def size_of(network):
    return sum(each.numel() for each in network.parameters())


@pytest.mark.parametrize("spec", SPECS)
def test_every_weight_learns_at_any_scale(spec):
    torch.manual_seed(0)
    network = create_network(replace(spec, presence=True), 128)
    for side in (96, 160):
        output = network(torch.randn(2, 3, side, side))
        heads = output.logits, *output.auxiliary
        assert output.presence.shape == (2,)
        assert len(heads) == len(network.head_weights)
        assert sum(network.head_weights) == pytest.approx(1)
        sum(head.square().mean() for head in (*heads, output.presence)).backward()
    assert [name for name, each in network.named_parameters() if each.grad is None] == []
    logits, _, features, _ = network.eval()(torch.randn(1, 3, 128, 128))
    is_full_size = spec.full_size or spec.architecture == "ds-transunet"
    assert logits.shape[-1] == (128 if is_full_size else 32)
    assert features.shape[2:] == (8, 8)


def test_each_ablation_is_another_network():
    assert len({size_of(create_network(spec, 64)) for spec in SPECS}) == len(SPECS)


def test_tif_gives_the_same_in_half_precision():
    torch.manual_seed(0)
    fusion = create_network(DUAL, 64).fusions[0].first
    torch.nn.init.normal_(fusion.qkv.weight, std=0.4)  # so that attention is far from uniform
    own, other = torch.randn(2, 16, 8, 8), torch.randn(2, 8, 4, 4)
    exact = fusion(own, other)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.allclose(fusion(own, other), exact, atol=0.05)


def test_tif_lets_each_branch_see_all_of_the_other():
    torch.manual_seed(0)
    fusion = create_network(DUAL, 64).fusions[0].first
    own, other = torch.randn(1, 16, 8, 8), torch.randn(1, 8, 4, 4, requires_grad=True)
    fusion(own, other)[0, 0, 0, 0].backward()
    assert other.grad.abs().sum(1).min() > 0


@pytest.mark.parametrize(
    ("name", "millions"), [("ds-transunet-b", 171.4), ("ds-transunet-l", 287.8)]
)
def test_the_papers_sizes_take_a_training_step(name, millions, monkeypatch):
    # Drawing from a truncated normal takes longer than the step itself.
    monkeypatch.setattr(
        "timm.layers.weight_init._trunc_normal_", lambda tensor, *_: tensor.uniform_(-0.02, 0.02)
    )
    recipe = read_recipe(find_recipe(name))
    network = create_network(recipe.network, 64)
    assert size_of(network) / 1e6 == pytest.approx(millions, rel=0.02)
    stem = network.encoder.primary.stem.proj.weight
    before, trainer = stem.detach().clone(), Trainer(network, recipe, torch.device("cpu"))
    assert trainer._take_step(torch.randn(1, 3, 64, 64), torch.ones(1, 1, 64, 64))[0] > 0
    assert not torch.equal(stem, before)


def test_the_jaccard_loss_of_a_known_case():
    logits, target = torch.tensor([[[[50.0, 50, -50]]]]), torch.tensor([[[[1.0, 0, 1]]]])
    assert jaccard(logits, target) == pytest.approx(0.7 * (1 - 1.7 / 3.7))
