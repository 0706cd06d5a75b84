from copy import deepcopy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import load_file
from torch import nn

from sktoolwear import BackboneFeatures, VGG16Features
from sktoolwear.io import load_model, save_model
from sktoolwear.nn import VGG16


class LikeTimm(nn.Module):
    def __init__(self):
        super().__init__()
        self.pretrained_cfg = {"mean": (0.1, 0.2, 0.3), "std": (0.5, 1.0, 2.0)}
        self.body = nn.Sequential(nn.Conv2d(3, 5, 8, stride=8), nn.BatchNorm2d(5), nn.Dropout())

    def forward_features(self, x):
        return self.body(x)


class Arranged(nn.Module):
    def __init__(self, arrange, output_fmt=None):
        super().__init__()
        self.arrange = arrange
        self.output_fmt = output_fmt

    def forward(self, x):
        return self.arrange(x)


@pytest.fixture
def images(rng):
    return rng.random((4, 6, 32, 64), dtype=np.float32)


def test_each_column_of_the_map_is_a_step_and_the_module_is_unchanged(images):
    module = LikeTimm()
    before = deepcopy(module)
    features = BackboneFeatures(module).fit_transform(images)
    assert module.training
    torch.testing.assert_close(module.state_dict(), before.state_dict(), rtol=0, atol=0)

    mean, std = np.float32([[0.1, 0.2, 0.3], [0.5, 1, 2]])[..., None, None]
    second_channel = before.eval().body(torch.tensor((images[:, 3:] - mean) / std)).detach()
    assert_allclose(features[:, 20:], second_channel.flatten(1, 2), atol=1e-5)
    single = BackboneFeatures(module, steps="single").fit_transform(images)
    assert_array_equal(single, features.reshape(4, -1, 1))


@pytest.mark.parametrize(
    ("module", "shape"),
    [
        (Arranged(lambda x: [None, x]), (192, 64)),
        (Arranged(lambda x: {"last_hidden_state": x, "pooler_output": None}), (192, 64)),
        (Arranged(lambda x: x.permute(0, 2, 3, 1), "NHWC"), (192, 64)),
        (Arranged(lambda x: x.flatten(2).mT), (6, 2048)),
        (nn.Flatten(), (12_288, 1)),
    ],
)
def test_other_kinds_of_output(images, module, shape):
    assert_array_equal(BackboneFeatures(module).fit_transform(images), images.reshape(4, *shape))


def test_a_model_file_needs_trust_in_the_modules_class(images, tmp_path):
    step = BackboneFeatures(LikeTimm()).fit(images)
    save_model(step, tmp_path / "step.skops", trusted=[LikeTimm])
    with pytest.raises(Exception, match="LikeTimm"):
        load_model(tmp_path / "step.skops")
    loaded = load_model(tmp_path / "step.skops", trusted=[LikeTimm])
    assert_array_equal(loaded.transform(images), step.transform(images))


def test_vgg16_features_follow_the_weights_of_the_last_fit(images, random_vgg_weights, tmp_path):
    base = VGG16()
    base.load_state_dict(load_file(random_vgg_weights))
    step = VGG16Features(random_vgg_weights)
    expected = BackboneFeatures(base).fit_transform(images[:1])
    assert_allclose(step.fit_transform(images[:1]), expected, atol=1e-4 * expected.max())
    torch.save({key: 0 * value for key, value in base.state_dict().items()}, tmp_path / "zero.pth")
    assert not step.set_params(weights=tmp_path / "zero.pth").fit_transform(images[:1]).any()
