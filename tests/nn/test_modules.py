import pytest
import torch
from torch.testing import assert_close

from sktoolwear.nn import HiMDTCN, MultiScaleResNet
from tests.references import PlainHiMDTCN, matching_layers


def as_ours(ours, theirs):
    """Bring a weight of the plain stack, or its gradient, into our layer's form."""
    if theirs.ndim == 3 and ours.ndim == 2:
        centre_tap_only = ours.shape[1] == theirs.shape[1]
        return theirs[..., 1] if centre_tap_only else theirs.mT.flatten(1)
    return theirs.reshape(ours.shape)


def twins(sensors, **options):
    torch.manual_seed(0)
    sizes = {"sensors": sensors, "dropout": 0.0, **options}
    fast, plain = HiMDTCN(7, 3, **sizes), PlainHiMDTCN(7, 3, **sizes)
    with torch.no_grad():
        for ours, theirs in matching_layers(fast, plain):
            if isinstance(theirs, torch.nn.BatchNorm1d):
                theirs.weight.normal_()  # negative gains turn a maximum into a minimum
                theirs.bias.normal_()
            for own, twin in zip(ours.parameters(), theirs.parameters(), strict=True):
                own.copy_(as_ours(own, twin))
    return fast, plain


@pytest.mark.parametrize("options", [{}, {"kernel_size": 9, "pooling": "mean"}])
@pytest.mark.parametrize("sensors", [[[0, 1, 2], [3, 4, 5], [6]], None, [[5, 0], [2]]])
def test_outputs_gradients_and_statistics_equal_the_plain_stack(sensors, options):
    fast, plain = (module.double() for module in twins(sensors, **options))
    x = torch.randn(4, 12, 7, 800, dtype=torch.float64) * 3 + 2
    outputs = [module(x) for module in (fast, plain)]
    assert_close(*outputs)
    for output in outputs:
        output.square().sum().backward()
    n_compared = 0
    for ours, theirs in matching_layers(fast, plain):
        for own, twin in zip(ours.parameters(), theirs.parameters(), strict=True):
            assert_close(own.grad, as_ours(own, twin.grad))
            n_compared += 1
    assert n_compared == len(list(fast.parameters())) == len(list(plain.parameters()))
    with torch.no_grad():
        assert_close(fast.eval()(x), plain.eval()(x))


def test_float32_survives_a_large_offset():
    fast, plain = twins([[0, 1, 2], [6]])
    x = torch.randn(4, 5, 7, 500) + 300
    assert_close(fast(x), plain.double()(x.double()).float(), atol=2e-3, rtol=2e-3)


def test_the_input_gets_its_gradient():
    inputs = [
        torch.randn(2, 3, 7, 50, generator=torch.manual_seed(1)).requires_grad_() for _ in "ab"
    ]
    for module, x in zip(twins(None), inputs, strict=True):
        module.eval()(x).sum().backward()
    assert_close(inputs[0].grad, inputs[1].grad)


@pytest.mark.parametrize("causal", [True, False])
def test_only_the_causal_network_ignores_later_windows(causal):
    temporal = HiMDTCN(1, 2, causal=causal, attention=False).temporal.eval()
    x = torch.randn(1, 20, 32)
    changed = torch.cat([x[:, :10], -x[:, 10:]], dim=1)
    assert torch.equal(temporal(x)[:, :10], temporal(changed)[:, :10]) == causal


def test_without_attention_there_are_no_attention_weights():
    names = [name for name, _ in HiMDTCN(3, 2, attention=False).named_parameters()]
    assert not any("attention" in name for name in names)


@pytest.mark.parametrize("multiscale", [True, False])
def test_resnet_has_the_papers_sizes(multiscale):
    net = MultiScaleResNet(3, 4, multiscale=multiscale).eval()
    x = torch.randn(1, 3, 224, 224)
    assert net.stages(net.stem(x)).shape == (1, 256, 14, 14)
    assert net.features(x).shape == (1, 128)
    dilations = {m.dilation[0] for m in net.modules() if isinstance(m, torch.nn.Conv2d)}
    assert dilations == ({1, 2, 4} if multiscale else {1})


def test_each_split_sees_one_pixel_farther():
    block = MultiScaleResNet(3, 2, width=32).stages[0].second.eval()
    x = torch.rand(8, 32, 11, 11, requires_grad=True)
    block(x)[..., 5, 5].sum().backward()
    assert x.grad.abs().sum((0, 1, 2)).nonzero().flatten().tolist() == list(range(2, 9))


def test_crops_cover_a_cut_when_answering_and_vary_in_training():
    torch.manual_seed(0)
    x = torch.randn(3, 6, 2, 40)
    cropped, whole = HiMDTCN(2, 3, dropout=0, crop=2).eval(), HiMDTCN(2, 3, dropout=0).eval()
    whole.load_state_dict(cropped.state_dict())
    assert_close(cropped(x), sum(whole(x[:, first::3]) for first in range(3)) / 3)

    net, columns = MultiScaleResNet(1, 2, 4, 1, crop=3), torch.arange(8.0).expand(200, 1, 1, 8)
    drawn = net.train().over_crops(lambda crop: crop.flatten(1), columns, dim=3)
    assert drawn.shape == (200, 3)
    assert (drawn.diff() > 0).all()
    assert len(drawn.unique()) == 8


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", ["conv", "norm"])
def test_a_hook_sees_a_branchs_activations_and_changes_no_answer(name, training):
    module = HiMDTCN(2, 3, dropout=0.0).train(training)
    x = torch.randn(4, 5, 2, 50)
    expected = module(x)
    seen = []
    layer = getattr(module.branches[0].pooled, name)
    layer.register_forward_hook(lambda layer, inputs, output: seen.append(output.shape))
    assert_close(module(x), expected, atol=1e-4, rtol=1e-4)
    assert seen == [(20, 32, 50)]


def test_pointwise_attention_is_a_convolution_of_length_one():
    attention = HiMDTCN(2, 3, pointwise_attention=True).temporal[0].attention
    means = torch.randn(4, 32)
    plain = torch.conv1d(means[..., None], attention.weight[..., None], attention.bias)
    assert_close(attention(means), plain.sigmoid()[..., 0])
