"""Every module leaves Python with a free batch size."""

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone
from torch.testing import assert_close

import sktoolwear as sk
from sktoolwear import nn

MODULES = {
    "BiLSTM": (lambda: nn.BiLSTM(4, 3, 8), (4, 5)),
    "CNN": (lambda: nn.CNN(2, 3), (2, 40, 20)),
    "CNN-1d": (lambda: nn.CNN(2, 3, n_dims=1), (2, 1, 300)),
    "Dense": (lambda: nn.Dense(4, 3), (4,)),
    "HiMDTCN": (lambda: nn.HiMDTCN(4, 3, [[0, 1], [3, 0], [2]]), (5, 4, 50)),
    "HiMDTCN-mean": (lambda: nn.HiMDTCN(2, 3, pooling="mean", causal=True), (1, 2, 50)),
    "HiMDTCN-cropped": (lambda: nn.HiMDTCN(2, 3, crop=2), (5, 2, 50)),
    "MultiScaleResNet-cropped": (lambda: nn.MultiScaleResNet(2, 3, 8, 1, crop=4), (2, 64, 8)),
    "MultiScaleResNet": (lambda: nn.MultiScaleResNet(2, 3, 8, 1), (2, 64, 8)),
    "ResNetCommittee": (lambda: nn.ResNetCommittee(2, 3, 8, n_parts=2), (2, 32, 16)),
    "RNN": (lambda: nn.RNN(2, 3, n_steps=4), (2, 70)),
    "RNN-gru": (lambda: nn.RNN(2, 3, "gru", n_steps=4), (2, 70)),
    "Transformer": (lambda: nn.Transformer(2, 3), (2, 150)),
    "VGG16": (nn.VGG16, (3, 32, 32)),
    "VGG16-frozen": (lambda: nn.VGG16().freeze(), (3, 32, 32)),
}
NETWORKS = [
    (sk.HiMDTCNClassifier([[0, 1], [2]], module__crop=2), (5, 3, 50)),
    (sk.MultiScaleResNetClassifier(module__width=8, module__blocks_per_stage=1), (2, 64, 8)),
    (sk.MultiScaleResNetClassifier(module=nn.ResNetCommittee, module__width=8), (2, 32, 32)),
    (sk.BiLSTMClassifier(module__hidden_size=8), (4, 3)),
    (sk.CNNClassifier(), (2, 1, 300)),
    (sk.DenseClassifier(), (4,)),
    (sk.RNNClassifier(module__n_steps=4), (2, 70)),
    (sk.TransformerClassifier(module__n_layers=1), (2, 150)),
]


def test_every_module_is_listed():
    assert {name.partition("-")[0] for name in MODULES} == set(nn.__all__)


@pytest.mark.parametrize("name", MODULES)
def test_torch_export_leaves_the_batch_size_free(name):
    build, row = MODULES[name]
    module, batch = build().eval(), torch.export.Dim("batch")
    program = torch.export.export(module, (torch.rand(2, *row),), dynamic_shapes=({0: batch},))
    for x in (torch.rand(1, *row), torch.rand(7, *row)):
        assert_close(program.module()(x), module(x), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("net", "row"), NETWORKS, ids=[type(n).__name__ for n, _ in NETWORKS])
def test_onnx_runtime_gives_the_same_probabilities(rng, tmp_path, net, row):
    X = rng.normal(size=(9, *row)).astype(np.float32)
    net = clone(net).set_params(max_epochs=5, lr=0.01, random_state=0, device="cpu")
    net.fit(X, np.arange(9) % 3)
    model = torch.nn.Sequential(net.module_, torch.nn.Softmax(dim=1)).eval()
    example = torch.zeros(2, *net.input_shape_)
    path = tmp_path / "network.onnx"
    torch.onnx.export(model, (example,), path, input_names=["X"], dynamic_shapes=[{0: "batch"}])
    session = onnxruntime.InferenceSession(path)
    for cuts in (X[:1], X):
        assert_allclose(session.run(None, {"X": cuts})[0], net.predict_proba(cuts), atol=1e-5)
