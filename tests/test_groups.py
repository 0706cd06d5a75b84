"""Groups reach nested steps and splitters, with routing on or off."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
)
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.linear_model import LassoCV, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from skorch.dataset import ValidSplit

import sktoolwear as sk
from sktoolwear.evaluation import compare

GROUPS = np.arange(120) % 10
Y = np.arange(120) // 10 % 2
# The first column is the group, so that whoever gets groups can check them against its rows.
X = np.c_[GROUPS, np.random.default_rng(0).normal(size=(120, 2)) + Y[:, None]]
ONE_SPLIT = [(np.flatnonzero(GROUPS < 8), np.flatnonzero(GROUPS >= 8))]
ARRIVED = set()

pytestmark = pytest.mark.usefixtures("routing")


class Folds(GroupKFold):
    def __init__(self, name="folds"):
        super().__init__(2)
        self.name = name

    def split(self, X, y=None, groups=None):
        if self.name != "blind":
            assert_array_equal(groups, np.asarray(X)[:, 0])
        ARRIVED.add(self.name)
        return super().split(X, y, groups)


class Step(TransformerMixin, BaseEstimator):
    __metadata_request__fit = {"groups": True}

    def fit(self, X, y, groups=None):
        assert_array_equal(groups, np.asarray(X)[:, 0])
        ARRIVED.add("step")
        return self

    def transform(self, X):
        return X


def search(model=None):
    return GridSearchCV(model or BAYES, {}, cv=Folds(), error_score="raise")


def stack(*models, **options):
    return StackingClassifier([(f"m{i}", model) for i, model in enumerate(models)], **options)


def calibrated(model, ensemble, cv=None):
    return CalibratedClassifierCV(model, cv=cv or Folds(), ensemble=ensemble)


BAYES = GaussianNB()
STEPPED = make_pipeline(Step(), BAYES)
RIDGE = make_pipeline(Step(), Ridge())
SELECTOR = sk.GAFeatureSelector(cv=2, population_size=2, n_generations=0, random_state=0)
# Each model, and who in it must get groups.
MODELS = {
    "calibration": (calibrated(BAYES, True), "folds"),
    "single calibration": (calibrated(STEPPED, False), "folds step"),
    "calibration by rows": (calibrated(STEPPED, False, 2), "step"),
    "stacking": (stack(BAYES, cv=Folds()), "folds"),
    "stacked wear": (StackingRegressor([("a", Ridge())], cv=Folds()), "folds"),
    "a step before a stack": (make_pipeline(Step(), stack(BAYES, cv=Folds())), "folds step"),
    "a stacked selector": (stack(make_pipeline(SELECTOR, BAYES), cv=Folds()), "folds"),
    "voting": (VotingClassifier([("a", STEPPED), ("b", search()), ("c", "drop")]), "folds step"),
    "bagging": (BaggingClassifier(STEPPED, 2, random_state=0), "step"),
    "one against rest": (OneVsRestClassifier(search(STEPPED)), "folds step"),
    "one against one": (OneVsOneClassifier(STEPPED), "step"),
    "halving": (
        HalvingGridSearchCV(STEPPED, {"gaussiannb__var_smoothing": [0.1, 1]}, cv=Folds()),
        "folds step",
    ),
    "elimination": (make_pipeline(RFECV(RidgeClassifier(), cv=Folds()), BAYES), "folds"),
    "forward selection": (
        make_pipeline(SequentialFeatureSelector(BAYES, cv=Folds("blind")), BAYES),
        "blind",
    ),
    "genetic": (make_pipeline(clone(SELECTOR).set_params(cv=Folds()), BAYES), "folds"),
    "target": (TransformedTargetRegressor(RIDGE, transformer=StandardScaler()), "step"),
    "threshold": (TunedThresholdClassifierCV(STEPPED, cv=Folds(), thresholds=3), "folds step"),
    "lasso": (make_pipeline(LassoCV(cv=Folds("blind"))), "blind"),
    "columns": (make_pipeline(ColumnTransformer([("a", Step(), [0, 1])]), BAYES), "step"),
    "union": (make_pipeline(make_union(Step(), StandardScaler()), BAYES), "step"),
    "network": (sk.DenseClassifier(max_epochs=1, train_split=ValidSplit(Folds("blind"))), "blind"),
}


@pytest.fixture(autouse=True)
def nothing_has_arrived():
    ARRIVED.clear()


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("error:The model")
def test_groups_arrive(name, container):
    model, expected = MODELS[name]
    y = Y if is_classifier(model) else Y / 10
    compare({"m": model}, container(X), y, GROUPS, cv=ONE_SPLIT)
    assert set(expected.split()) == ARRIVED


@pytest.mark.parametrize("container", ["frame", "data"])
@pytest.mark.filterwarnings("error:The model")
def test_meta_estimators_around_a_recipe(container):
    cuts = sk.datasets.make_milling(n_tools=3, n_cuts=8, fs=2000, duration=1, random_state=0)
    recipe = sk.make_svm_pipeline(cuts.fs).set_params(segment="passthrough", inspect="passthrough")
    models = {"calibrated": CalibratedClassifierCV(recipe, cv=2)}
    models["stacked"] = stack(recipe, cv=Folds("blind"))
    split = [(np.arange(16), np.arange(16, 24))]
    compare(models, cuts[container], np.arange(24) % 2, cuts.groups, cv=split)
    assert {"blind"} == ARRIVED
