"""The SVM recipe's ranks and probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVC

import sktoolwear as sk
from sktoolwear.io import load_model, save_model


def test_ranks_are_scikit_learns(rng):
    X, new = rng.lognormal(size=(2, 200, 3))
    expected = QuantileTransformer(n_quantiles=10).fit(X).transform(new)
    assert_allclose(sk.RankScaler().fit(X).transform(new), expected, atol=1e-6)


def test_standardised_cuts_give_no_ranks_of_rounding(rng):
    X = rng.normal(size=(30, 1, 5000))
    X = (X - X.mean(axis=2, keepdims=True)) / X.std(axis=2, keepdims=True)
    ranks = sk.make_svm_pipeline(1000)[2:4].set_output(transform="pandas").fit_transform(X)
    assert ranks[["ch0_mean", "ch0_std", "ch0_rms"]].max(axis=None) < 0.01
    assert ranks["ch0_kurtosis"].max() == 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_hold_on_new_rows(n_classes, tmp_path):
    X, y = make_blobs(3000, centers=n_classes, center_box=(-2, 2), random_state=1)
    model = sk.CalibratedSVC().fit(X[:600], y[:600])
    probabilities, answers = model.predict_proba(X[600:]), model.predict(X[600:])
    assert np.mean(answers == SVC().fit(X[:600], y[:600]).predict(X[600:])) > 0.98
    assert probabilities.max(axis=1).mean() == pytest.approx(np.mean(answers == y[600:]), abs=0.05)
    save_model(model, tmp_path / "svm")
    assert_array_equal(load_model(tmp_path / "svm").predict_proba(X[600:]), probabilities)


def test_labels_without_a_cause_get_no_confidence(rng):
    X, y = rng.normal(size=(400, 20)), rng.integers(2, size=400)
    assert sk.CalibratedSVC(C=10).fit(X[:200], y[:200]).predict_proba(X[200:]).max() < 0.7


@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 2, 2]])
def test_rare_classes(y):
    X = np.arange(6.0)[:, None]
    assert_array_equal(sk.CalibratedSVC(C=1000).fit(X, y).predict(X), y)


def test_class_weights_follow_the_labels():
    X, y = make_blobs(90, centers=3, center_box=(-2, 2), random_state=1)
    named = sk.CalibratedSVC(class_weight={"b": 5}).fit(X, np.array(list("abc"))[y])
    assert named.temperature_ == sk.CalibratedSVC(class_weight={1: 5}).fit(X, y).temperature_
    with pytest.raises(ValueError, match="all rows of the class 1"):
        sk.CalibratedSVC().fit(X, y, 1.0 * (y != 1))


def test_thinned_folds_find_about_the_same_temperature(rng, monkeypatch):
    y = (rng.random(1500) < 0.2).astype(int)
    X = rng.normal(size=(1500, 2)) + 2 * y[:, None]
    whole = sk.CalibratedSVC().fit(X, y).temperature_
    monkeypatch.setattr("sktoolwear.estimators._svm.MAX_ROWS_A_CLASS", 300)
    thinned = sk.CalibratedSVC().fit(X, y).temperature_
    assert thinned != whole
    assert thinned == pytest.approx(whole, rel=0.3)


def test_a_single_class_is_predicted():
    model = sk.CalibratedSVC().fit([[0], [1], [2]], ["sound"] * 3)
    assert model.predict([[1], [9]]).tolist() == ["sound"] * 2
    assert model.predict_proba([[9]]).tolist() == [[1]]
