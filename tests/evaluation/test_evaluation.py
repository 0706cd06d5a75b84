from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sktoolwear import GAFeatureSelector, LifeTracker, WearTracker
from sktoolwear.datasets import load_nasa_milling, make_milling, slice_recordings
from sktoolwear.evaluation import (
    backtest,
    compare,
    severe_recall_score,
    severe_recall_scorer,
    specificity_score,
    specificity_scorer,
    stage_report,
    wear_error_scorer,
)
from sktoolwear.evaluation._resampling import mean_with_interval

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
    assert severe_recall_scorer(always_middle, X[:2], [0, 0]) == 0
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


RATES = pd.Series(GROUPS).map({"a": 1.0, "b": 1.3, "c": 0.8}).to_numpy()
LIVES = pd.DataFrame({"tool": GROUPS, "age": AGES, "feed": RATES, "force": X[:, 0]})
NAMES = ["new", "used", "blunt"]


def test_a_numpy_integer_gives_group_folds():
    found = compare({"m": Ridge()}, X, WEAR, GROUPS, cv=np.int64(3)).predictions
    assert (found.groupby("group")["fold"].nunique() == 1).all()


def test_roc_auc_takes_an_svms_margins():
    worn = STAGES == 2
    result = compare({"svm": SVC()}, X, worn, GROUPS, ages=AGES, scoring="roc_auc")
    margins = cross_val_predict(SVC(), X, worn, method="decision_function", **BY_TOOL)
    expected = {"svm": metrics.roc_auc_score(worn, margins), "dummy": 0.5, "clock": 1}
    assert result.summary["roc_auc"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(("routing", "ensemble"), list(product([False, True], repeat=2)))
def test_groups_reach_a_calibration(routing, ensemble):
    model = CalibratedClassifierCV(SVC(), cv=LeaveOneGroupOut(), ensemble=ensemble)
    inner = GridSearchCV(SVC(), {"C": [1]}, cv=LeaveOneGroupOut())
    models = {"m": make_pipeline(model), "around": CalibratedClassifierCV(inner, ensemble=ensemble)}
    if ensemble:
        models["within"] = GridSearchCV(model, {"estimator__C": [1]}, cv=LeaveOneGroupOut())
    groups = np.arange(60) % 4
    with config_context(enable_metadata_routing=routing):
        result = compare(models, X, STAGES, groups)
    assert result.summary["error"].isna().all()
    train = groups != 0
    splits = list(LeaveOneGroupOut().split(X[train], groups=groups[train]))
    plain = CalibratedClassifierCV(SVC(), cv=splits, ensemble=ensemble).fit(X[train], STAGES[train])
    assert_array_equal(result.predictions["m"][~train], plain.predict(X[~train]))


def test_the_age_baseline_is_the_tracker_without_features():
    wear, blind = WEAR * RATES, LIVES.drop(columns="force")
    tracker = WearTracker(conditions=["feed"], random_state=0)
    expected = cross_val_predict(tracker, blind, wear, **BY_TOOL)
    on_arrays = compare({"m": Ridge()}, X, wear, GROUPS, ages=AGES, conditions=RATES)
    assert_allclose(on_arrays.predictions["clock"], expected)
    renamed = LIVES.rename(columns={"tool": "edge", "age": "minutes"})
    tracker.set_params(tool="edge", age="minutes")
    assert_allclose(compare({"m": tracker}, renamed, wear, GROUPS).predictions["clock"], expected)
    assert_allclose(backtest(tracker, renamed, wear, 0.3).clock_report["wear"], expected)


def test_the_age_baseline_counts_dates_from_each_tools_start():
    elapsed = pd.to_timedelta(AGES, "min")
    dates = pd.Timestamp("2020-01-01", tz="UTC") + elapsed + pd.to_timedelta(RATES * 90, "D")
    clocks = [
        compare({"m": Ridge()}, X, WEAR * RATES, GROUPS, ages=ages).predictions["clock"]
        for ages in (60 * AGES, elapsed, dates)
    ]
    assert_allclose(clocks[1:], [clocks[0]] * 2)


def test_the_age_baseline_tracks_stages_whatever_their_names():
    stages = np.digitize(AGES * RATES, [6, 14])
    tracker = WearTracker(conditions=["feed"], random_state=0)
    level = cross_val_predict(tracker, LIVES.drop(columns="force"), stages + 0.5, **BY_TOOL)
    options = {"ages": AGES, "conditions": RATES, "scoring": "neg_log_loss"}
    numbers, names = (
        compare({"m": LogisticRegression()}, X, y, GROUPS, **options)
        for y in (stages, np.array(NAMES)[stages])
    )
    assert np.mean(numbers.predictions["clock"] == level.astype(int).clip(0, 2)) > 0.9
    assert_array_equal(names.predictions["clock"], np.array(NAMES)[numbers.predictions["clock"]])
    assert_allclose(names.summary["neg_log_loss"], numbers.summary["neg_log_loss"])


def test_the_age_baseline_beats_a_forest_on_nasas_stages(real_data):
    runs = load_nasa_milling(real_data / "nasa-milling")
    conditions = ["DOC", "feed", "material"]
    models = {"m": DummyClassifier()}
    result = compare(models, runs.frame, runs.target, runs.groups, conditions=conditions)
    assert result.summary.loc["clock", "accuracy"] > 0.86


def test_the_age_baseline_is_a_forest_where_no_life_is_followed(rng):
    kinds, machines = rng.integers(3, size=60), np.arange(60) // 2 % 2
    for y, groups, model, forest in [
        (kinds, GROUPS, SVC(), RandomForestClassifier),
        (WEAR * RATES**4, machines, Ridge(), RandomForestRegressor),
        (WEAR - 1, GROUPS, Ridge(), RandomForestRegressor),
    ]:
        by_group = {"groups": groups, "cv": LeaveOneGroupOut()}
        expected = cross_val_predict(forest(random_state=0), AGES[:, None], y, **by_group)
        found = compare({"m": model}, X, y, groups, ages=AGES).predictions["clock"]
        assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        (None, lambda *pair: -metrics.mean_absolute_error(*pair)),
        ("neg_root_mean_squared_error", lambda *pair: -metrics.root_mean_squared_error(*pair)),
        ("r2", metrics.r2_score),
    ],
)
def test_the_gain_and_its_interval_equal_a_loop(rng, scoring, metric):
    groups, y = rng.integers(8, size=60), WEAR + rng.normal(0, 0.03, 60)
    result = compare({"m": Ridge()}, X, y, groups, scoring=scoring)
    said = result.predictions

    def gain(rows):
        return metric(y[rows], said["m"][rows]) - metric(y[rows], said["dummy"][rows])

    draws = rng.integers(8, size=(600, 8))
    drawn = [gain(np.concatenate([np.flatnonzero(groups == g) for g in one])) for one in draws]
    found = result.summary.loc["m"]
    assert found["gain"] == pytest.approx(gain(np.arange(60)))
    bounds = found[["gain_low", "gain_high"]].to_numpy(float)
    stretch, middle = (8 / 7) ** 0.5 * 2.365 / 1.96, np.median(drawn)  # Student's t for eight
    expected = middle + stretch * (np.quantile(drawn, [0.025, 0.975]) - middle)
    assert_allclose(bounds, expected, atol=0.4 * np.std(drawn))
    again = compare({"m": Ridge()}, X, y, groups, scoring=scoring).summary
    assert again.loc["m", "gain_low"] == found["gain_low"] > 0


def test_the_gain_is_over_the_best_baseline():
    result = compare({"m": Ridge()}, X, WEAR, GROUPS, ages=AGES)
    errors = result.summary["mae"]
    assert result.baseline == "clock"
    assert_allclose(result.summary["gain"], errors["clock"] - errors)


def test_a_life_tracker_is_compared_in_shares_of_a_life():
    model, ends = LifeTracker(random_state=0), (AGES == 20) & (GROUPS != "a")
    result = compare({"m": model}, LIVES, ends, GROUPS)
    assert_allclose(result.predictions["y"], np.where(GROUPS == "a", np.nan, AGES / 20))
    errors = np.abs(cross_val_predict(model, LIVES, ends, **BY_TOOL) - AGES / 20)
    assert result.summary.loc["m", "mae"] == pytest.approx(errors[GROUPS != "a"].mean())


def test_a_tool_without_severe_cuts_earns_no_recall():
    stages = pd.Categorical.from_codes(np.where(GROUPS == "a", STAGES, STAGES.clip(0, 1)), NAMES)
    result = compare({"m": SVC()}, X, stages.as_ordered(), GROUPS, scoring=severe_recall_scorer)
    assert_array_equal(result.scores.loc["dummy"], [0, np.nan, np.nan])
    assert result.summary.loc["dummy", "group_mean"] == 0
    assert list(stage_report(*(result.predictions[c] for c in "ym")).index) == NAMES


def test_an_absent_stage_is_no_perfect_score():
    with pytest.raises(ValueError, match="severe=3 is not among"):
        severe_recall_score([0, 1], [0, 1], severe=3)
    with pytest.raises(ValueError, match="stage='1' is not among"):
        specificity_score([0, 1], [0, 1], stage="1")
    assert np.isnan(severe_recall_score([0, 1], [0, 2]))
    assert severe_recall_score([0, 1], [0, 1], labels=[0, 1, 2], zero_division=0) == 0
    assert specificity_score([0, 1], [0, 1], stage=2, labels=[0, 1, 2]) == 1
    ordered = pd.Categorical(["used", "blunt", "blunt"], NAMES, ordered=True)
    assert severe_recall_score(ordered, ["used", "used", "blunt"]) == 0.5


def test_interpolated_labels_train_but_are_not_scored():
    slices = slice_recordings(make_milling(3, 6, fs=1000, duration=1, random_state=0), 0.3)
    frame, wear, read = slices.frame.drop(columns="signal"), slices.wear, slices.measured
    tracker = WearTracker(features=[], random_state=0)
    errors = np.abs(
        cross_val_predict(tracker, frame, wear, groups=slices.groups, cv=BY_TOOL["cv"]) - wear
    )
    assert errors[read].mean() != pytest.approx(errors.mean())
    found = [
        compare({"m": tracker}, frame, wear, slices.groups).summary["mae"]["m"],
        compare({"m": tracker}, frame[["tool", "age"]], wear, slices.groups, scored=read).summary[
            "mae"
        ]["m"],
        backtest(tracker, frame, wear, 0.1).summary["wear_error"]["model"],
    ]
    assert_allclose(found, errors[read].mean())


@pytest.mark.parametrize("n_groups", [3, 6, 16])
def test_an_interval_over_few_groups_holds_the_truth_as_often_as_it_says(rng, n_groups):
    groups = np.arange(n_groups)
    bounds = np.array([mean_with_interval(rng.normal(size=n_groups), groups) for _ in range(400)])
    assert 0.92 < np.mean((bounds[:, 1] < 0) & (bounds[:, 2] > 0)) < 0.98
