"""What skorch's and scikit-learn's users reach for: callbacks, splits, samplers and weights."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    Freezer,
    LRScheduler,
    TrainEndCheckpoint,
    Unfreezer,
)
from skorch.dataset import Dataset, ValidSplit
from skorch.helper import predefined_split
from torch.utils.data import BatchSampler, DataLoader, Subset, TensorDataset, WeightedRandomSampler

import sktoolwear as sk
from sktoolwear._core.tables import object_series
from sktoolwear.io import load_model, save_model

STAGES = np.array(["worn", "sharp"])


def cuts(n=40, seed=0):
    y = np.arange(n) % 2
    return (np.random.default_rng(seed).normal(size=(100, 2, n)) * (1 + y) + 20).T, y


def cnn(**parameters):
    return sk.CNNClassifier(**{"max_epochs": 4, "random_state": 0} | parameters)


def batch_sizes(net):
    return net.history[-1, "batches", :, "train_batch_size"]


@pytest.mark.parametrize("kind", [Checkpoint, TrainEndCheckpoint])
def test_a_checkpoint_holds_the_model_that_is_kept(tmp_path, kind):
    X, y = cuts()
    options = {"monitor": None} if kind is Checkpoint else {}
    net = cnn(callbacks=[kind(dirname=tmp_path, fn_prefix="", **options)]).fit(X, y)
    kept = net.predict_proba(X)
    net.load_params(f_params=tmp_path / "params.pt")
    assert_array_equal(net.predict_proba(X), kept)


def test_early_stopping_keeps_the_model_that_it_scored():
    (X, y), (held_out, truth) = cuts(), cuts(20, seed=1)
    stop = EarlyStopping(patience=2, threshold=0.99, load_best=True)
    split = predefined_split(Dataset(held_out, truth))
    net = cnn(max_epochs=20, train_split=split, callbacks=[stop]).fit(X, y)
    assert len(net.history) == 3
    loss = log_loss(truth, net.predict_proba(held_out))
    assert net.history[0, "valid_loss"] == pytest.approx(loss, abs=1e-5)


def test_watching_a_fit_changes_nothing():
    X, y = cuts()
    plain = cnn().fit(X, y)
    watched = cnn(callbacks=[Callback()]).fit(X, y)
    assert_array_equal(watched.predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize("form", ["arrays", "frame", "subset", "tensors"])
def test_a_predefined_split_is_read_as_the_training_rows_are(form):
    (X, y), (held_out, truth) = cuts(), cuts(20, seed=1)
    labels = np.array([7, 3]) if form == "tensors" else STAGES
    frame = pd.DataFrame({"signal": object_series(held_out)})
    dataset = {
        "arrays": lambda: Dataset(held_out, labels[truth]),
        "frame": lambda: Dataset(frame, pd.Series(labels[truth])),
        "subset": lambda: Subset(Dataset(frame, labels[truth]), range(20)),
        "tensors": lambda: TensorDataset(torch.tensor(held_out), torch.tensor(labels[truth])),
    }[form]()
    net = cnn(max_epochs=10, train_split=predefined_split(dataset)).fit(X, labels[y])
    assert net.history[-1, "valid_acc"] == net.score(held_out, labels[truth]) > 0.7


@pytest.mark.parametrize("cv", [0.2, ShuffleSplit(test_size=0.2)], ids=["share", "splitter"])
def test_a_random_split_follows_random_state(cv):
    X, y = cuts()
    split = ValidSplit(cv)
    first, again = (cnn(train_split=split).fit(X, y).predict_proba(X) for _ in "ab")
    assert_array_equal(first, again)
    assert split.random_state is None
    assert getattr(split.cv, "random_state", None) is None


@pytest.mark.parametrize(("n_rows", "batch_size"), [(401, 20), (402, 20), (13, 4), (5, 2)])
def test_no_batch_is_tiny(n_rows, batch_size):
    sizes = batch_sizes(cnn(max_epochs=1, batch_size=batch_size).fit(*cuts(n_rows)))
    assert sum(sizes) == n_rows
    assert min(sizes) >= max(2, batch_size - 1)


@pytest.mark.parametrize("deep", [True, False])
def test_setting_the_same_parameters_keeps_the_fit(tmp_path, deep):
    X, y = cuts()
    net = cnn(module__width=8, optimizer__weight_decay=0.1, criterion__label_smoothing=0.1)
    before, text = net.fit(X, y).predict_proba(X), repr(net)
    net.set_params(**net.get_params(deep=deep))
    assert repr(net) == text
    save_model(net, tmp_path / "net")
    assert_array_equal(load_model(tmp_path / "net").predict_proba(X), before)
    assert_array_equal(clone(net).fit(X, y).predict_proba(X), before)


def test_only_another_module_undoes_the_fit():
    X, y = cuts()
    net = cnn(warm_start=True).fit(X, y)
    before = net.predict_proba(X)
    net.set_params(optimizer=torch.optim.SGD, criterion__label_smoothing=0.1, lr=1e-4)
    assert_array_equal(net.predict_proba(X), before)
    net.set_params(callbacks=[EpochScoring("accuracy", on_train=True)]).fit(X, y)
    assert isinstance(net.optimizer_, torch.optim.SGD)
    assert "accuracy" in net.history[7]
    with pytest.raises(NotFittedError):
        pickle.loads(pickle.dumps(net.set_params(module__width=4))).predict(X)
    assert len(net.fit(X, y).history) == 4


@pytest.mark.parametrize("parameters", [{"dataset": TensorDataset}, {"dataset__length": 3}])
def test_a_dataset_class_is_refused_with_the_cure(parameters):
    with pytest.raises(ValueError, match=r"dataset=.*CutFunction"):
        cnn(**parameters).fit(*cuts())


def layers_that_learn(net):
    before = {name: one.detach().clone() for name, one in net.module_.named_parameters()}
    after = net.partial_fit(*cuts()).module_.named_parameters()
    return {name.partition(".")[0] for name, one in after if not torch.equal(one, before[name])}


def test_a_freezer_acts_on_a_fitted_network_and_after_pickling():
    net = cnn().fit(*cuts())
    assert layers_that_learn(net) == {"convs", "hidden", "head"}
    net.set_params(callbacks=[Unfreezer("head*", at=2), Freezer("*"), Unfreezer("hid*", at=17)])
    assert layers_that_learn(net) == {"head"}
    net = pickle.loads(pickle.dumps(net))
    assert layers_that_learn(net) == {"head"}
    assert layers_that_learn(net) == {"hidden", "head"}


def test_a_model_file_holds_freezers_that_have_run(tmp_path):
    net = cnn(callbacks=[Freezer("*", at=2), ("thaw", Unfreezer("head*", at=2))]).fit(*cuts())
    save_model(net, tmp_path / "net.skops")
    assert layers_that_learn(load_model(tmp_path / "net.skops")) == {"head"}
    assert layers_that_learn(net) == {"head"}


def rates(net):
    return np.concatenate(net.history[:, "batches", :, "lr"])


def test_each_call_is_one_whole_cycle():
    X, y = cuts()
    net = cnn(max_epochs=5).fit(X, y).set_params(max_epochs=8).partial_fit(X, y)
    middles = (np.arange(16) + 0.5) / 16
    expected = net.lr * np.minimum(1, 10 * middles) * np.cos(np.pi / 2 * middles) ** 2
    assert_allclose(rates(net)[10:], expected)


def test_a_callback_may_set_the_rate_under_the_cosine():
    class Halve(Callback):
        def on_epoch_end(self, net, **kwargs):
            net.set_params(lr=net.lr / 2)

    ratios = rates(cnn(callbacks=[Halve()]).fit(*cuts())) / rates(cnn().fit(*cuts()))
    assert_allclose(ratios, np.repeat([1, 1 / 2, 1 / 4, 1 / 8], 2))


def test_a_users_scheduler_takes_the_cosines_place():
    net = cnn(max_epochs=2, lr=0.01, callbacks=[LRScheduler("StepLR", step_size=1)]).fit(*cuts())
    assert_allclose(net.history[:, "event_lr"], [0.01, 0.001])
    assert len(net.set_params(lr=0.02).partial_fit(*cuts()).history) == 4


def test_any_iterable_may_be_the_loader():
    def loader(dataset, batch_size, shuffle):
        return list(DataLoader(dataset, batch_size))

    assert_allclose(rates(cnn(iterator_train=loader).fit(*cuts())), rates(cnn().fit(*cuts())))


def featureless(**parameters):
    X, y = np.zeros((40, 2)), np.array(["sharp"] * 36 + ["worn"] * 4)
    options = {"max_epochs": 60, "batch_size": 40, "lr": 0.05, "random_state": 0}
    return sk.DenseClassifier(**options | parameters), X, y


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_class_weight_counts_on_a_warm_start(method):
    net, X, y = featureless(warm_start=True)
    net.fit(X, y)
    for class_weight, expected in [("balanced", 0.5), ({"worn": 36}, 0.8), (None, 0.1)]:
        getattr(net.set_params(class_weight=class_weight), method)(X, y)
        assert net.predict_proba(X)[0, 1] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("class_weight", "expected"), [(None, 0.25), ({"worn": 3}, 0.5), ("balanced", 0.5)]
)
def test_sample_weight_moves_a_classifier(method, class_weight, expected):
    net, X, y = featureless(class_weight=class_weight, batch_size=20)
    getattr(net, method)(X, y, sample_weight=np.where(y == "worn", 3e-6, 1e-6))
    assert net.predict_proba(X)[0, 1] == pytest.approx(expected, abs=0.03)


def test_a_regressors_weights_act_as_repeated_rows(rng):
    X, y, counts = np.zeros((12, 2)), rng.normal(size=12), rng.integers(4, size=12)
    net = sk.BiLSTMRegressor(module__hidden_size=4, batch_size=-1, lr=0.01, random_state=0)
    repeated = clone(net).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(net.fit(X, y, sample_weight=counts).predict(X), repeated.predict(X), atol=1e-5)


def test_weight_zero_is_a_row_left_out():
    X, y = cuts()
    weighted = cnn().fit(np.r_[X, 100 * X], np.r_[y, 1 - y], sample_weight=np.repeat([5, 0], 40))
    assert_allclose(weighted.predict_proba(X), cnn().fit(X, y).predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("weights", [[1] * 39, [-1] + [1] * 39, [0] * 40, [np.nan] * 40])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match=r"(?i)sample.weight"):
        cnn().fit(*cuts(), sample_weight=weights)


def test_weights_and_groups_are_routed():
    X, y = cuts()
    metadata = {"sample_weight": 1 + 3 * y, "groups": np.arange(40) // 10}
    net = cnn(train_split=ValidSplit(GroupKFold(4)))
    expected = clone(net).fit(X, y, **metadata).predict_proba(X)
    with sklearn.config_context(enable_metadata_routing=True):
        net.set_fit_request(sample_weight=True, groups=True)
        assert_array_equal(make_pipeline(net).fit(X, y, **metadata).predict_proba(X), expected)


@pytest.mark.parametrize("use_caching", [True, False])
def test_epochs_are_scored_on_the_training_rows(use_caching):
    X, y = cuts()
    options = {"on_train": True, "use_caching": use_caching, "name": "score"}
    scoring = EpochScoring("accuracy", **options)
    net = cnn(max_epochs=10, callbacks=[scoring], train_split=ValidSplit(4)).fit(X, STAGES[y])
    assert net.history[-1, "score"] > 0.8
    scoring = EpochScoring("neg_mean_absolute_error", **options)
    net = sk.BiLSTMRegressor(max_epochs=1, callbacks=[scoring]).fit(X[..., :3], 500 + y)
    assert -1 < net.history[-1, "score"] < 0


@pytest.mark.parametrize("name", ["sampler", "batch_sampler"])
def test_a_sampler_chooses_the_rows_and_sets_the_epochs_length(name):
    X, y = cuts()
    sampler = WeightedRandomSampler(y.tolist(), 160)
    sampler = sampler if name == "sampler" else BatchSampler(sampler, 32, drop_last=False)
    net = cnn(**{f"iterator_train__{name}": sampler}).fit(X, y)
    assert batch_sizes(net) == [32] * 5
    assert net.predict(X).all()
    assert (np.diff(np.ravel(net.history[1:, "batches", :, "lr"])) < 0).all()


def test_a_sampler_over_held_out_rows_names_the_cure():
    sampler = WeightedRandomSampler([1] * 40, 40)
    with pytest.raises(IndexError, match="predefined_split"):
        cnn(iterator_train__sampler=sampler, train_split=ValidSplit(2)).fit(*cuts())


@pytest.mark.parametrize("callback", [EarlyStopping(), Checkpoint()], ids=["stop", "checkpoint"])
def test_a_callback_without_its_split_names_the_cure(callback):
    with pytest.raises(ValueError, match=r"train_split=ValidSplit.*monitor='train_loss"):
        cnn(callbacks=[callback]).fit(*cuts())


def test_polars_gives_the_arrays_answers():
    X, y = cuts()
    table, net = X[:, 0, :5], sk.DenseClassifier(max_epochs=2, random_state=0)
    for model, array, frame in [
        (net, table, pl.DataFrame(table, schema=list("abcde"))),
        (cnn(), X, pl.DataFrame({"signal": X})),
    ]:
        expected = clone(model).fit(array, STAGES[y], sample_weight=1 + y).predict_proba(array)
        model.fit(frame, pl.Series(STAGES[y]), sample_weight=pl.Series(1 + y))
        assert_allclose(model.predict_proba(frame), expected, atol=1e-5)
        assert len(model.transform(frame)) == len(X)


def test_a_mistyped_module_parameter_costs_no_weights():
    X = np.eye(4)
    net = sk.DenseClassifier(max_epochs=1).fit(X, [0, 1, 0, 1])
    with pytest.raises(TypeError, match="widht"):
        net.set_params(module__widht=3)
    assert net.predict(X).shape == (4,)


@pytest.mark.parametrize(
    "mistake",
    [{"module__width": 8, "max_epoch": 5}, {"optimizer__weight_decy": 0.1}, {"device": "cuda:99"}],
)
def test_a_mistake_in_set_params_changes_nothing(rng, mistake):
    X = rng.normal(size=(8, 2, 64))
    net = sk.CNNClassifier(max_epochs=1, random_state=0).fit(X, [0, 1] * 4)
    expected = net.predict_proba(X)
    with pytest.raises((TypeError, ValueError), match=r"max_epoch|weight_decy|cuda"):
        net.set_params(**mistake)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(net)).predict_proba(X), expected)
