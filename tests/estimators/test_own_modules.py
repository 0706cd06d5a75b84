"""A user's own torch module, in every form that a newcomer may give it."""

import pickle
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from torch import nn
from torch.testing import assert_close

import sktoolwear as sk
from sktoolwear.datasets import make_milling
from sktoolwear.evaluation import compare
from sktoolwear.io import load_model, save_model


class Small(nn.Module):
    def __init__(self, n_channels, n_outputs, width=8):
        super().__init__()
        self.conv = nn.Conv1d(n_channels, width, 9)
        self.last = nn.Linear(width, n_outputs)

    def forward(self, x):
        return self.last(self.conv(x).relu().mean(2))


class Wide(Small):
    def __init__(self, **kwargs):
        super().__init__(width=32, **kwargs)


class WithMap(nn.Module):
    def __init__(self, n_outputs):
        super().__init__()
        self.features = nn.Sequential(nn.LazyConv1d(8, 9, 8), nn.LazyBatchNorm1d(), nn.ReLU())
        self.head = nn.Linear(8, n_outputs)

    def forward(self, x):
        return self.head(self.features(x).mean(2)).squeeze()


class RandomFilters(nn.Module):
    def __init__(self, n_channels, n_outputs):
        super().__init__()
        self.filters = torch.randn(32, n_channels, 5) / 5
        self.last = nn.Linear(32, n_outputs)

    def forward(self, x):
        return self.last(nn.functional.conv1d(x, self.filters).std(2) - 1)


def flat(input_shape, n_outputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(np.prod(input_shape), n_outputs))


def layers(first):
    pooling = [nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    return nn.Sequential(first, *pooling, nn.Linear(8, 2))


MODULES = {
    "class": Small,
    "subclass": Wide,
    "partial": partial(Small, width=16),
    "lazy class": WithMap,
    "unregistered tensor": RandomFilters,
    "instance": layers(nn.Conv1d(3, 8, 9)),
    "lazy instance": layers(nn.LazyConv1d(8, 9)),
}


def cuts(n=60, seed=0):
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, 3, 100)) * (1 + y)[:, None, None]
    return X.astype(np.float32), y


def quick(module, **parameters):
    return sk.NetworkClassifier(module, **{"max_epochs": 2, "random_state": 0} | parameters)


@pytest.mark.parametrize("name", MODULES)
def test_the_defaults_train_any_form_of_module(name):
    net = sk.NetworkClassifier(MODULES[name], random_state=0).fit(*cuts())
    X, y = cuts(seed=1)
    assert net.score(X, y) > 0.8
    assert_allclose(net.predict_proba(X[:1]), net.predict_proba(X)[:1], atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*trusted")
@pytest.mark.parametrize("name", MODULES)
def test_copies_and_refits_give_the_same_answers(name, tmp_path):
    X, y = cuts()
    net = quick(MODULES[name])
    expected = net.fit(X, y).predict_proba(X)
    save_model(net, tmp_path / "net")
    loaded = load_model(tmp_path / "net", trusted=[Small, Wide, WithMap, RandomFilters])
    for same in (loaded, pickle.loads(pickle.dumps(net)), clone(net).fit(X, y), net.fit(X, y)):
        assert_array_equal(same.predict_proba(X), expected)
    assert len(loaded.fit(X, y).history) == 2


@pytest.mark.parametrize("shape", [(5,), (3, 20), (20, 3), (3, 4, 5), (2, 3, 4, 5)])
def test_cuts_arrive_as_they_are(rng, shape, tmp_path):
    X = rng.normal(size=(8, *shape))
    net = sk.NetworkRegressor(flat, max_epochs=1).fit(X, np.arange(8))
    output = net.module_(torch.tensor(X, dtype=torch.float32)).detach().numpy()
    assert net.input_shape_ == shape
    assert_allclose(net.predict(X), output[:, 0] * np.arange(8).std() + 3.5, atol=1e-4)
    with pytest.warns(UserWarning, match="flat"):
        save_model(net, tmp_path / "net")
    assert_array_equal(load_model(tmp_path / "net", trusted=[flat]).predict(X), net.predict(X))


def test_windows_have_the_signals_channels():
    def make(n_channels, n_outputs, input_shape):
        assert (n_channels, input_shape) == (3, (5, 3, 20))
        return flat(input_shape, n_outputs)

    X, y = cuts()
    assert len(make_pipeline(sk.Windower(20), quick(make)).fit(X, y).predict(X)) == len(X)


def test_a_regressor_takes_a_vector_of_estimates():
    X, y = cuts()
    net = sk.NetworkRegressor(WithMap, random_state=0).fit(X, 100 + y)
    assert net.score(X, 100 + y) > 0.8
    assert net.predict(X[:1]).shape == (1,)


def test_an_instance_is_the_start_and_stays_as_it_is():
    X, y = cuts()
    pretrained = sk.NetworkClassifier(Small, random_state=0).fit(X, y).module_
    before = deepcopy(pretrained.state_dict())
    assert cross_val_score(quick(pretrained, max_epochs=0), X, y, cv=2).min() >= 0.9
    quick(pretrained).fit(X, y).partial_fit(X, y)
    assert_close(pretrained.state_dict(), before, rtol=0, atol=0)


def test_batch_norm_holds_the_training_mean_without_dropout():
    X, y = cuts(70)  # in batches of 24, 24 and 22
    module = nn.Sequential(nn.Dropout(), nn.BatchNorm1d(3), Small(3, 2))
    norm = quick(module, batch_size=32).fit(X, y).module_[1]
    assert_allclose(norm.running_mean, X.mean(axis=(0, 2)), atol=1e-6)
    assert norm.momentum == module[1].momentum


def test_a_layer_that_works_in_place_spares_the_input():
    X, y = cuts()
    before = X.copy()
    quick(nn.Sequential(nn.ReLU(inplace=True), Small(3, 2))).fit(X, y).predict(X)
    assert_array_equal(X, before)


@pytest.mark.parametrize("module", [Small, Small(3, 2)], ids=["class", "instance"])
def test_there_is_no_transform_without_features(module):
    net = quick(module)
    assert not hasattr(net, "transform")
    assert not hasattr(net.fit(*cuts()), "transform")
    assert not hasattr(net, "fit_transform")


def test_a_layers_map_becomes_a_row_of_features():
    X, y = cuts()
    model = make_pipeline(quick(WithMap), LogisticRegression()).fit(X, y)
    maps = model[0].module_.features(torch.tensor(X)).detach().numpy()
    assert_allclose(model[0].transform(X), maps.reshape(len(X), -1), atol=1e-5)
    assert model[0].transform(pd.DataFrame({"signal": list(X)})).shape == (60, 96)
    assert len(model[0].fit(X[..., :50], y).get_feature_names_out()) == 48


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (quick(Small(3, 5)), r"shape \(15, 5\) for 15 cuts.*\(15, 2\).*each class"),
        (quick(Small(3, 1)), r"shape \(15, 1\) for 15 cuts.*\(15, 2\)"),
        (quick(nn.LSTM(100, 2)), "returns a tuple"),
        (sk.NetworkRegressor(Small(3, 2)), r"\(15, 2\) for 15 cuts.*\(15, 1\).*one estimate"),
    ],
)
def test_wrong_outputs_are_named(net, message):
    with pytest.raises(ValueError, match=message):
        net.fit(*cuts())


def test_a_local_class_is_searched_in_parallel():
    class Local(nn.Module):  # as a notebook's, it reaches the workers by value
        def __init__(self, n_channels, n_outputs, size=1):
            super().__init__()
            self.conv = nn.Conv1d(n_channels, n_outputs, size)

        def forward(self, x):
            return self.conv(x).abs().mean(2)

    options = {"cv": 2, "scoring": "neg_log_loss", "error_score": "raise"}
    search = GridSearchCV(quick(Local), {"module__size": [1, 9]}, **options)
    alone = search.fit(*cuts()).cv_results_["mean_test_score"]
    parallel = search.set_params(n_jobs=2).fit(*cuts()).cv_results_["mean_test_score"]
    assert alone[0] != alone[1]
    assert_allclose(parallel, alone, atol=1e-5)


def test_a_users_network_ends_a_recipe_and_is_compared():
    milling = make_milling(n_tools=2, n_cuts=8, random_state=0)
    recipe = sk.make_hi_mdtcn_pipeline(milling.fs).set_params(model=quick(flat))
    on_frame = make_pipeline(sk.CutSegmenter(milling.fs), sk.ChannelScaler(), quick(Small))
    models = {"recipe": recipe, "signals": on_frame}
    result = compare(models, milling.data, milling.target, milling.groups, progress=False)
    cv = LeaveOneGroupOut()
    for name, model in models.items():
        expected = cross_val_predict(
            model, milling.data, milling.target, groups=milling.groups, cv=cv
        )
        assert_array_equal(result.predictions[name], expected)


@pytest.mark.parametrize("kind", [sk.CNNClassifier, sk.RNNClassifier, sk.BiLSTMClassifier])
def test_our_estimators_take_another_module(kind):
    net = kind(module=Small, lr=0.01, max_epochs=50, random_state=0).fit(*cuts())
    assert net.score(*cuts(seed=1)) >= 0.9


@pytest.mark.parametrize("kind", [sk.HiMDTCNRegressor, sk.MultiScaleResNetRegressor])
def test_our_estimators_own_options_go_only_to_modules_that_name_them(rng, kind):
    X = rng.normal(size=(4, 2, 3, 10))
    assert kind(module=flat, max_epochs=1).fit(X, np.arange(4)).predict(X).shape == (4,)


def test_a_subclass_uses_the_public_hooks():
    class SmallClassifier(sk.NetworkClassifier):
        input_layout = "signals"

        def __init__(self, width, module=Small, max_epochs=1, **kwargs):
            self.width = width
            super().__init__(module, max_epochs=max_epochs, **kwargs)

        def module_arguments(self):
            return super().module_arguments() | {"width": self.width}

    X, y = cuts()
    net = clone(SmallClassifier(4, lr=0.1)).set_params(width=5).fit(X[:, 0], y)
    assert net.module_.conv.weight.shape == (5, 1, 9)
    assert repr(net) == "SmallClassifier(lr=0.1, width=5)"


def test_a_frozen_batch_norm_keeps_its_statistics(rng):
    class Frozen(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)
            self[0].eval()
            return self

    module = Frozen(nn.BatchNorm1d(2), nn.BatchNorm1d(2), nn.Flatten(), nn.Linear(20, 2))
    module[0].running_mean.fill_(5)
    net = sk.NetworkClassifier(module, max_epochs=1, lr=1e-9).fit(
        rng.normal(size=(40, 2, 10)), [0, 1] * 20
    )
    assert net.module_[0].running_mean.tolist() == [5, 5]
    assert net.module_[1].running_mean.tolist() == pytest.approx([-5, -5], abs=0.2)
