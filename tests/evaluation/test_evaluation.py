import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

from sktoolwear import GAFeatureSelector, WearTracker
from sktoolwear.evaluation import (
    compare,
    severe_recall_score,
    severe_recall_scorer,
    specificity_score,
    specificity_scorer,
    stage_report,
    wear_error_scorer,
)

GROUPS = np.tile(list("cab"), 20)
AGES = np.arange(60) // 3 + 1.0
WEAR = AGES / 50
STAGES = np.digitize(AGES, [6, 15])
X = np.random.default_rng(0).normal(size=(60, 3)) + 8 * WEAR[:, None]
BY_TOOL = {"groups": GROUPS, "cv": LeaveOneGroupOut()}


def test_equals_scikit_learns_cross_validation():
    model, frame = LogisticRegression(), pd.DataFrame(X, index=np.arange(60)[::-1])
    result = compare({"linear": model}, frame, STAGES, GROUPS, ages=AGES, n_jobs=2)
    predicted = cross_val_predict(model, X, STAGES, **BY_TOOL)
    assert_array_equal(result.predictions["linear"], predicted)
    assert result.predictions.index.equals(frame.index)
    assert_allclose(
        result.scores.loc["linear", list("abc")], cross_val_score(model, X, STAGES, **BY_TOOL)
    )
    expected = {"linear": np.mean(predicted == STAGES), "dummy": 9 / 20, "clock": 1}
    assert result.summary["accuracy"].to_dict() == pytest.approx(expected)


def test_any_scorer_is_pooled():
    result = compare({"m": LogisticRegression()}, X, STAGES, GROUPS, scoring="neg_log_loss")
    shares = cross_val_predict(LogisticRegression(), X, STAGES, method="predict_proba", **BY_TOOL)
    assert result.summary.loc["m", "neg_log_loss"] == pytest.approx(
        -metrics.log_loss(STAGES, shares)
    )


def test_a_splitter_that_repeats_cuts():
    result = compare(
        {"m": Ridge()}, X, WEAR, GROUPS, cv=GroupShuffleSplit(5, test_size=1, random_state=0)
    )
    assert len(result.predictions) == 100
    assert_array_equal(result.predictions["y"], WEAR[result.predictions.index])


def test_unlabelled_cuts_are_predicted_but_not_scored():
    wear = np.where(np.arange(60) % 4 == 0, np.nan, WEAR)
    frame = pd.DataFrame(X).add_prefix("f").assign(tool=np.arange(60) % 3, age=AGES)
    result = compare(
        {"ridge": Ridge(), "tracker": WearTracker()}, frame, wear, GROUPS, conditions=["f0"]
    )
    errors = result.predictions[result.summary.index].sub(wear, axis=0).abs()
    assert result.predictions.drop(columns="y").notna().all(axis=None)
    assert_allclose(result.summary["mae"], errors.mean())
    names = np.where(np.isnan(wear), None, np.array(["new", "used", "worn"], object)[STAGES])
    assert compare({"m": LogisticRegression()}, X, names, GROUPS).summary["accuracy"]["m"] > 0.6


def test_one_failure_loses_nothing_else():
    with pytest.warns(UserWarning, match="'bad' failed.*alpha"):
        result = compare({"bad": Ridge(alpha=-1), "good": Ridge()}, X, WEAR, GROUPS)
    assert result.summary["mae"].isna().tolist() == [True, False, False]
    assert "alpha" in result.summary.loc["bad", "error"]


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_nested_steps(routing):
    inner = make_pipeline(GAFeatureSelector(cv=LeaveOneGroupOut(), n_generations=0), Ridge())
    search = GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=LeaveOneGroupOut())
    both = GridSearchCV(inner, {"ridge__alpha": [1]}, cv=LeaveOneGroupOut())
    with config_context(enable_metadata_routing=routing):
        models = {"pipeline": make_pipeline(inner), "search": search, "both": both}
        assert compare(models, X, WEAR, np.arange(60) % 4).summary["error"].isna().all()


@pytest.mark.parametrize(
    ("models", "groups", "message"),
    [
        ({"a": Ridge(), "b": LogisticRegression()}, GROUPS, "mixes"),
        ({"dummy": Ridge()}, GROUPS, "Rename"),
        ({"a": Ridge()}, np.zeros(60), "two different tools"),
    ],
)
def test_bad_comparisons(models, groups, message):
    with pytest.raises(ValueError, match=message):
        compare(models, X, STAGES, groups)


def test_stage_metrics_equal_scikit_learns(rng):
    true, said = rng.integers(3, size=(2, 99))
    report = stage_report(np.r_[true, np.nan], np.r_[said, 0])
    expected = metrics.precision_recall_fscore_support(true, said)
    assert_allclose(report[["precision", "recall", "f1", "support"]].T, expected)
    specificities = [metrics.recall_score(true != s, said != s) for s in range(3)]
    assert_allclose(report["specificity"], specificities)
    assert specificity_score(true, said) == pytest.approx(np.mean(specificities))
    assert severe_recall_score(true, said) == pytest.approx(expected[1][2])


def test_scorers():
    always_middle = DummyClassifier(strategy="constant", constant=1).fit(X, STAGES)
    assert severe_recall_scorer(always_middle, X[:3], [1, 2, np.nan]) == 0
    assert severe_recall_scorer(always_middle, X[:2], [0, 0]) == 1
    assert specificity_scorer(always_middle, X[:2], [0, 1]) == 0.5
    assert wear_error_scorer(always_middle, X[:2], [0.75, np.nan]) == -0.25
    assert severe_recall_score(["stable", "severe"], ["stable", "stable"]) == 0
    with pytest.raises(ValueError, match="which stage is severe"):
        severe_recall_score(["a", "b"], ["a", "b"])


def test_a_gap_among_text_labels_is_no_class():
    labels = [np.nan, *np.array(["sharp", "used", "worn"])[STAGES[1:]].tolist()]
    result = compare({"ridge": RidgeClassifier()}, X, labels, GROUPS)
    assert pd.isna(result.predictions["y"][0])
    assert "nan" not in set(result.predictions["ridge"])
