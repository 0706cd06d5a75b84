"""Going on from a fitted network or recipe."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from skorch.callbacks import EarlyStopping
from skorch.dataset import ValidSplit
from torch import nn

import sktoolwear as sk
from sktoolwear.evaluation import compare
from sktoolwear.io import load_model, read_model_info, save_model

STAGES = np.array(["dull", "sharp", "worn"])
CODES = np.arange(60) % 3
y = STAGES[CODES]
OLD = 3 * np.eye(3)[CODES] + np.random.default_rng(0).normal(scale=0.3, size=(60, 3))
NEW = OLD + np.array([4, 0, 0])


class Fixed(nn.Module):
    """Its size does not follow the classes, and its head has two layers."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 32), nn.BatchNorm1d(32), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(32, 3))

    def forward(self, x):
        return self.head(self.body(x))


@pytest.fixture(scope="module")
def source():
    network = sk.NetworkClassifier(Fixed, max_epochs=10, random_state=0)
    return make_pipeline(StandardScaler(), network).fit(OLD, y)


def changed(tuned, source):
    before = source[-1].module_.state_dict()
    after = tuned.estimator_[-1].module_.state_dict()
    return {name for name in before if not torch.equal(before[name], after[name])}


def test_one_cut_a_class_mends_a_shift_and_leaves_the_source_alone(source):
    before = source.predict_proba(NEW)
    tuned = sk.FineTuned(source, lr=0.01, random_state=0).fit(NEW[:3], y[:3])
    assert source.score(NEW, y) < 0.7 < 0.95 < tuned.score(NEW, y)
    assert_array_equal(source.predict_proba(NEW), before)
    assert_array_equal(tuned.estimator_[0].mean_, OLD.mean(axis=0))
    assert_array_equal(
        clone(tuned).fit(NEW[:3], y[:3]).predict_proba(NEW), tuned.predict_proba(NEW)
    )


def test_it_starts_from_the_sources_answers_and_keeps_absent_classes(source):
    with pytest.warns(UserWarning, match=r"no cut of the classes \['sharp', 'worn'\]"):
        tuned = sk.FineTuned(FrozenEstimator(source), max_epochs=0).fit(NEW[:1], y[:1])
    assert_array_equal(tuned.classes_, STAGES)
    assert_array_equal(tuned.predict_proba(NEW), source.predict_proba(NEW))


def test_its_schedule_owes_nothing_to_the_first_training():
    first = {"train_split": ValidSplit(3), "callbacks": [EarlyStopping()], "cycle_epochs": 50}
    net = sk.DenseClassifier(max_epochs=3, lr=0.05, optimizer__lr=0.05, **first).fit(OLD, y)
    history = sk.FineTuned(net, lr=1e-4, max_epochs=20).fit(NEW[:3], y[:3]).estimator_.history
    rates = np.concatenate(history[:, "batches", :, "lr"])
    assert len(history) == 20
    assert rates[-1] < 1e-6 < 9e-5 < rates.max() <= 1e-4


@pytest.mark.parametrize("freeze", ["body", "body.*", ["body.[01]"]])
def test_frozen_layers_keep_their_weights_and_statistics(source, freeze):
    tuned = sk.FineTuned(source, freeze=freeze, max_epochs=2).fit(NEW, y)
    assert changed(tuned, source) == {"head.1.weight", "head.1.bias"}
    assert "body.0.weight" in changed(tuned.set_params(freeze=None).fit(NEW, y), source)


@pytest.mark.parametrize("freeze", [None, "*"])
def test_new_classes_get_a_head_that_a_model_file_keeps(source, freeze, tmp_path):
    labels = np.where(y == "worn", 7, 2)
    tuned = sk.FineTuned(source, freeze=freeze, random_state=0).fit(OLD[:6], labels[:6])
    assert tuned.classes_.tolist() == [2, 7]
    assert tuned.score(OLD, labels) == 1
    save_model(tuned, tmp_path / "tuned.skops", trusted=[Fixed])
    loaded = load_model(tmp_path / "tuned.skops", trusted=[Fixed])
    for twin in (loaded, clone(loaded).fit(OLD[:6], labels[:6])):
        assert_array_equal(twin.predict_proba(OLD), tuned.predict_proba(OLD))
    assert_array_equal(sk.FineTuned(loaded, max_epochs=1).fit(OLD, y).classes_, STAGES)


def test_a_regressor_takes_weights_and_answers_in_its_unit():
    wear = 0.1 + 0.1 * CODES
    net = sk.DenseRegressor(max_epochs=30, random_state=0).fit(OLD, wear)
    spoilt = np.r_[wear[:3], 9]
    tuned = sk.FineTuned(net, lr=0.01, random_state=0).fit(NEW[:4], spoilt, [1, 1, 1, 0])
    assert is_regressor(tuned)
    assert not hasattr(tuned, "predict_proba")
    assert_allclose(tuned.predict(NEW[:3]), wear[:3], atol=0.02)


def test_it_is_validated_searched_and_compared(source, routing):
    tuned = sk.FineTuned(source, lr=0.03, max_epochs=5, random_state=0)
    assert cross_val_score(tuned, NEW, y, cv=2).min() > 0.9
    search = GridSearchCV(tuned, {"max_epochs": [0, 5]}, cv=2, error_score="raise").fit(NEW, y)
    assert search.best_params_ == {"max_epochs": 5}
    result = compare({"tuned": tuned}, NEW, y, np.arange(60) // 30)
    assert np.mean(result.predictions["tuned"] == y) > 0.9


@pytest.mark.parametrize("name", ["hi_mdtcn", "resnet", "vgg_bilstm_ga"])
def test_every_recipe_goes_on(name, random_vgg_weights, tmp_path):
    X = np.random.default_rng(0).normal(size=(8, 1, 2048))
    recipe = getattr(sk, f"make_{name}_pipeline")(2000, random_state=0)
    if "vgg" in name:
        quick = {"select__n_generations": 1, "select__population_size": 4, "bilstm__max_epochs": 1}
        recipe.set_params(vgg__weights=random_vgg_weights, **quick)
    recipe.set_params(model__max_epochs=1).fit(X, [0, 1] * 4)
    tuned = sk.FineTuned(recipe, max_epochs=2).fit(X[:3], STAGES)
    save_model(tuned, tmp_path / "tuned.skops")
    assert read_model_info(tmp_path / "tuned.skops").fs == 2000
    loaded = load_model(tmp_path / "tuned.skops")
    assert_array_equal(loaded.predict_proba(X[:2]), tuned.predict_proba(X[:2]))


def test_mistakes_name_their_cure(source):
    headless = sk.NetworkClassifier(nn.Linear(3, 3), max_epochs=1).fit(OLD, y)
    with pytest.raises(ValueError, match="no linear layer named head"):
        sk.FineTuned(headless).fit(NEW, CODES)
    with pytest.raises(NotFittedError, match="Fit `model` first"):
        sk.FineTuned(clone(source)).fit(NEW, y)
    with pytest.raises(TypeError, match="ends in SVC"):
        sk.FineTuned(SVC().fit(OLD, y)).fit(NEW, y)
    with pytest.raises(ValueError, match=r"'bdy'.*\['body', 'head'\]"):
        sk.FineTuned(source, freeze="bdy").fit(NEW, y)
    with pytest.raises(ValueError, match="no weight to train"):
        sk.FineTuned(source, freeze="*").fit(NEW, y)
    with pytest.raises(ValueError, match="leaves its model unchanged"):
        sk.FineTuned(source).set_params(model__networkclassifier__lr=1)
