"""Each trap of plain skorch, and what skorch's users expect to keep."""

import pickle
import random

import numpy as np
import pytest
import torch
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold
from skorch.callbacks import Callback, EarlyStopping, LRScheduler
from skorch.dataset import ValidSplit

import sktoolwear as sk

NETWORKS = {
    "hi_mdtcn": (sk.HiMDTCNClassifier(lr=0.01), (4, 2, 40)),
    "resnet": (
        sk.MultiScaleResNetClassifier(lr=0.01, cycle_epochs=None, module__width=8),
        (2, 16, 16),
    ),
    "bilstm": (sk.BiLSTMClassifier(lr=0.01), (4, 3)),
    "dense": (sk.DenseClassifier(), (6,)),
    "cnn1d": (sk.CNNClassifier(), (2, 100)),
    "cnn2d": (sk.CNNClassifier(), (2, 16, 16)),
    "lstm": (sk.RNNClassifier(), (2, 60)),
    "gru": (sk.RNNClassifier("gru"), (2, 60)),
    "transformer": (sk.TransformerClassifier(), (2, 60)),
}


def loud_and_quiet(n, row, seed=0):
    y = np.arange(n) * 2 // n  # in time order, as a tool's cuts are
    X = np.random.default_rng(seed).normal(size=(n, *row)).T * (1 + y) + 8 * y - 4
    return X.T, y


@pytest.fixture(params=NETWORKS)
def network(request):
    net, row = NETWORKS[request.param]
    return clone(net).set_params(max_epochs=15, random_state=0), row


@pytest.fixture
def table():
    return loud_and_quiet(40, (6,))


def dense(**parameters):
    return sk.DenseClassifier(**{"max_epochs": 5, "random_state": 0} | parameters)


def test_few_steps_are_enough_and_labels_come_back(network):
    net, row = network
    labels = np.array(["worn", "sharp"])
    X, y = loud_and_quiet(16, row)
    unseen, truth = loud_and_quiet(40, row, seed=1)
    assert net.fit(X, labels[y]).score(unseen, labels[truth]) >= 0.9
    assert net.classes_.tolist() == ["sharp", "worn"]


@pytest.mark.parametrize(("n_rows", "batch_size"), [(9, 8), (3, 128), (2, 1), (1, 4)])
def test_any_batch_trains_on_every_row(network, n_rows, batch_size):
    net, row = network
    X, y = loud_and_quiet(n_rows, row)
    net.set_params(max_epochs=1, batch_size=batch_size).fit(X, 2 * y)
    assert sum(net.history[-1, "batches", :, "train_batch_size"]) == n_rows
    assert set(net.predict(X)) <= {0, 2}


@pytest.mark.parametrize(
    ("net", "row"),
    [
        (sk.HiMDTCNRegressor(module__dropout=0.0), (4, 1, 100)),
        (sk.MultiScaleResNetRegressor(cycle_epochs=None, module__width=8), (1, 8, 8)),
        (sk.BiLSTMRegressor(), (4, 3)),
    ],
    ids=repr,
)
def test_regressors_answer_in_the_targets_unit(rng, net, row):
    level = rng.uniform(size=120)
    X = (rng.normal(scale=0.05, size=(120, *row)).T + level).T
    wear = 5000 + 100 * level
    net = clone(net).set_params(lr=0.01, lr_schedule="cosine", max_epochs=15, batch_size=20)
    assert net.set_params(random_state=0).fit(X[:80], wear[:80]).score(X[80:], wear[80:]) > 0.85
    assert not hasattr(net, "predict_proba")


def test_seeded_fits_repeat_even_in_threads_and_spare_the_global_generators(table):
    def generator_states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return random.getstate(), pickle.dumps(numpy_state), torch.get_rng_state().tolist()

    before = generator_states()
    fits = Parallel(2, prefer="threads")(
        delayed(dense(random_state=s).fit)(*table) for s in (0, 0, 1)
    )
    first, again, other = (pickle.loads(pickle.dumps(f)).predict_proba(table[0]) for f in fits)
    assert generator_states() == before
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_ctrl_c_propagates_and_leaves_no_half_trained_model(table):
    class CtrlC(Callback):
        def on_epoch_end(self, net, **kwargs):
            raise KeyboardInterrupt

    net = dense(callbacks=[CtrlC()])
    with pytest.raises(KeyboardInterrupt):
        net.fit(*table)
    with pytest.raises(NotFittedError):
        net.predict(table[0])


def test_early_stopping_and_grouped_validation_work_with_text_labels(table):
    X, y = table
    stop = EarlyStopping(patience=2, threshold=0.99)
    net = dense(max_epochs=50, train_split=ValidSplit(GroupKFold(4)), callbacks=[stop])
    net.fit(X, np.array(["a", "b"])[y], groups=np.arange(40) % 4)
    assert len(net.history) < 50
    assert net.history[-1, "valid_acc"] > 0.6


def test_divergence_names_its_likely_cause(table):
    with pytest.raises(ValueError, match=r"NaN.*learning rate"):
        dense(optimizer=torch.optim.SGD, lr=1e30).fit(*table)


def test_state_holds_only_parameters_and_arrays(table):
    net = dense(lr_schedule="constant", callbacks=[LRScheduler("StepLR", step_size=1)]).fit(*table)
    stored = pickle.dumps(net)
    assert b"torch._utils" not in stored
    assert b"torch.storage" not in stored
    assert not any(isinstance(value, bytes) for value in net.__getstate__().values())


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_model_loads_without_a_gpu(table):
    net, loaded = dense().fit(*table), sk.DenseClassifier.__new__(sk.DenseClassifier)
    loaded.__setstate__(net.__getstate__() | {"device": "cuda:0"})
    assert_array_equal(loaded.predict_proba(table[0]), net.predict_proba(table[0]))
    with pytest.raises(ValueError, match="no such device"):
        dense(device="cuda").fit(*table)


def test_partial_fit_goes_on_after_pickling(table):
    X, y = table
    net = dense().partial_fit(X[:20], y[:20], classes=[0, 1])
    twin = pickle.loads(pickle.dumps(net))
    assert_array_equal(
        net.partial_fit(X, y).predict_proba(X), twin.partial_fit(X, y).predict_proba(X)
    )
    assert len(twin.history) == 10
    with pytest.raises(ValueError, match=r"labels \[7\]"):
        net.partial_fit(X[:1], [7])


def test_parameters_set_after_a_fit_count_in_the_next(table):
    changes = {
        "optimizer__weight_decay": 0.5,
        "module__hidden_size": 5,
        "iterator_train__shuffle": False,
    }
    net = dense().fit(*table).set_params(**changes).fit(*table)
    assert_array_equal(net.transform(table[0]), dense(**changes).fit(*table).transform(table[0]))
    assert net.transform(table[0]).shape == (40, 5)


def test_class_weight_reaches_the_loss():
    X, y = np.zeros((40, 2)), np.array(["sharp"] * 36 + ["worn"] * 4)
    worn = [
        dense(class_weight=w, max_epochs=60, batch_size=40, lr=0.05)
        .fit(X, y)
        .predict_proba(X)[0, 1]
        for w in (None, "balanced")
    ]
    assert_allclose(worn, [0.1, 0.5], atol=0.03)


def test_the_papers_schedule_warms_up_anneals_and_restarts(table):
    net = dense(
        lr=1.0, optimizer=torch.optim.Adam, max_epochs=100, cycle_epochs=50, batch_size=40
    ).fit(*table)
    rates = np.ravel(net.history[:, "batches", :, "lr"])
    middle = np.arange(100) + 0.5
    assert_allclose(rates, np.minimum(1, middle / 5) * (1 + np.cos(np.pi * (middle % 50) / 50)) / 2)


def test_only_verbose_prints(table, capsys):
    dense().fit(*table)
    assert capsys.readouterr() == ("", "")
    dense(verbose=1).fit(*table)
    assert "5/5" in capsys.readouterr().err


def test_sensors_are_checked():
    with pytest.raises(ValueError, match=r"sensors.*0 to 1"):
        sk.HiMDTCNClassifier([[0], [1, 2]]).fit(*loud_and_quiet(4, (2, 2, 30)))


def test_bilstm_gives_256_features():
    X, y = loud_and_quiet(4, (10, 7))
    assert sk.BiLSTMClassifier(max_epochs=1).fit_transform(X, y).shape == (4, 256)


def test_the_hi_mdtcn_paper_preset_takes_a_lone_accelerometer(rng):
    X = rng.normal(size=(4, 1, 15_000))
    recipe = sk.make_hi_mdtcn_pipeline(12_000, preset="paper", sensors=[[], [0]])
    recipe.set_params(model__max_epochs=1).fit(X, [0, 1] * 2)
    assert recipe.predict_proba(X).shape == (4, 2)
    assert recipe["force"] == "passthrough"
    assert recipe["model"].module_.temporal[0].attention.weight.shape == (32, 32)
