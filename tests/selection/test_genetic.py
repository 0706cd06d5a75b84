import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sktoolwear import GAFeatureSelector, make_vgg_bilstm_ga_pipeline
from sktoolwear.selection._fitness import PENALTY, RidgeFitness


@pytest.fixture
def X(rng):
    return rng.normal(size=(100, 12))


def test_closed_form_equals_scikit_learns_ridge(X, rng):
    y, mask = X[:, 0] + rng.normal(size=100), np.arange(12) < 5
    splits = list(KFold(5).split(X))
    ridge = make_pipeline(StandardScaler(), Ridge(PENALTY * 80))
    error = np.sum((cross_val_predict(ridge, X[:, mask], y, cv=splits) - y) ** 2)
    total = sum(np.sum((y[test] - y[train].mean()) ** 2) for train, test in splits)
    fitness = RidgeFitness(X, y[:, None], splits)
    assert fitness(mask) == pytest.approx(1 - error / total * (1 + 5 * fitness.price))


def test_comes_within_three_points_of_the_true_features():
    gaps = []
    for seed in range(5):
        X, y = make_classification(
            2400, 256, n_informative=12, n_redundant=0, n_classes=4, n_clusters_per_class=1,
            shuffle=False, random_state=seed,
        )  # fmt: skip
        train = np.arange(2400) % 6 == 0
        chosen = GAFeatureSelector(random_state=seed).fit(X[train], y[train]).support_
        true, found = (
            RidgeClassifier().fit(X[train][:, m], y[train]).score(X[~train][:, m], y[~train])
            for m in (np.arange(12), chosen)
        )
        gaps.append(true - found)
    assert np.mean(gaps) < 0.03


def test_any_estimator_names_history_and_importance(X):
    table, y = pd.DataFrame(X).add_prefix("f"), np.abs(X[:, 4])
    selector = GAFeatureSelector(KNeighborsRegressor(), 20, cv=3, random_state=0).fit(table, y)
    assert selector.get_feature_names_out().tolist() == ["f4"]
    assert selector.feature_importances_.argmax() == 4
    assert (np.diff(selector.history_["best_score"]) >= 0).all()


def test_no_subset_is_scored_twice_and_groups_make_the_folds(X):
    X[:, :] = np.arange(100)[:, None] % 3 + np.arange(12) * 10
    seen = []

    def scoring(estimator, held_out, y):
        assert len(np.unique(held_out[:, 0])) == 1
        seen.append(tuple(held_out[0]))
        return 0.0

    selector = GAFeatureSelector(scoring=scoring, population_size=10, random_state=0)
    selector.fit(X, np.arange(100) % 2, groups=np.arange(100) % 3)
    assert len(seen) == len(set(seen)) == 3 * selector.history_["n_evaluated"][-1]
    assert selector.support_.sum() == 1  # all subsets tie, so the smallest wins


def test_one_seed_decides_everything_and_a_refit_starts_afresh(X):
    state = random.getstate()
    selector = GAFeatureSelector(RidgeClassifier(), 8, 2, cv=2, random_state=0)
    first = selector.fit(X, X[:, 1] > 0).history_
    assert selector.set_params(n_jobs=2).fit(X, X[:, 1] > 0).history_ == first
    assert random.getstate() == state
    assert selector.fit(X, X[:, 9] > 0).support_[9]


@given(st.integers(1, 12), st.integers(0, 99))
def test_masks_are_never_empty_or_too_large(limit, seed):
    X = np.random.default_rng(seed).normal(size=(30, 12))
    selector = GAFeatureSelector(None, 6, 3, 1.0, 1.0, max_features=limit, random_state=seed)
    assert 1 <= selector.fit(X, X.sum(axis=1)).support_.sum() <= limit


def test_groups_are_routed_without_a_request(X):
    model = make_pipeline(GAFeatureSelector(cv=LeaveOneGroupOut(), n_generations=1), Ridge())
    with config_context(enable_metadata_routing=True):
        run = cross_validate(
            model, X, X[:, 0], cv=LeaveOneGroupOut(), params={"groups": np.arange(100) % 3}
        )
    assert run["test_score"].min() > 0.9


def test_a_random_start_knows_nothing_of_the_target(rng):
    X = rng.normal(size=(60, 200))
    start = GAFeatureSelector(init="random", n_generations=0, random_state=0)
    shares = start.fit(X, X[:, 0]).feature_importances_
    assert shares.mean() == pytest.approx(0.5, abs=0.02)
    assert shares.tolist() == start.fit(X, X[:, 1]).feature_importances_.tolist()
    assert start.set_params(max_features=3).fit(X, X[:, 0]).support_.sum() == 3


@pytest.mark.parametrize(("preset", "init"), [("default", "ranked"), ("paper", "random")])
def test_only_the_paper_preset_starts_at_random(preset, init):
    assert make_vgg_bilstm_ga_pipeline(1000, preset=preset)["select"].init == init
