import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, cross_val_predict

from benchmarks.data import phm2010_statistics
from sktoolwear import (
    SignalFeatures,
    ToolMonitor,
    WearTracker,
    make_wear_tracker_pipeline,
    wear_report,
)
from sktoolwear._core.forest import ArrayForest
from sktoolwear.io import load_model, save_model

N_CUTS = 20


def lives(n_tools, seed, informative=True):
    """Tools that wear at a rate set by their material and by chance."""
    rng = np.random.default_rng(seed)
    tool, age = np.divmod(np.arange(n_tools * N_CUTS), N_CUTS)
    rate = 0.015 * (1 + tool % 2) * rng.lognormal(0, 0.15, n_tools)[tool]
    wear = rate * (age + 1)
    noise = rng.normal(size=(len(wear), 4)) + rng.normal(size=(n_tools, 4))[tool]
    frame = pd.DataFrame(noise + informative * 30 * wear[:, None]).add_prefix("f")
    material = np.array(["iron", "steel"])[tool % 2]
    return frame.assign(tool=tool, age=age + 1.0, material=material, reading=np.nan), wear


def new_tracker():
    return WearTracker(conditions=["material"], measured="reading", random_state=0)


@pytest.fixture(scope="module")
def tracker():
    return new_tracker().fit(*lives(8, seed=0))


def messy_cuts(seed):
    rng = np.random.default_rng(seed)
    frame, wear = lives(3, seed)
    frame["reading"] = np.where(rng.random(len(wear)) < 0.15, wear, np.nan)
    frame["f0"] = frame["f0"].mask(rng.random(len(wear)) < 0.3)
    frame["age"] = frame["age"].mask(rng.random(len(wear)) < 0.1, frame["age"] + 1)  # ties
    return frame.sample(frac=0.8, random_state=seed)


@given(st.integers(0, 999), st.integers(0, 2), st.integers(8, N_CUTS))
def test_an_estimate_depends_only_on_its_tools_past(tracker, seed, tool, age):
    frame = messy_cuts(seed)
    past = frame[(frame["tool"] == tool) & (frame["age"] <= age)].sort_index()
    whole = wear_report(tracker, frame, limit=0.3)
    pd.testing.assert_frame_equal(wear_report(tracker, past, 0.3), whole.loc[past.index], rtol=1e-9)


@given(st.integers(0, 999))
def test_wear_falls_only_after_a_reading(tracker, seed):
    frame = messy_cuts(seed)
    report = wear_report(tracker, frame, 0.3).join(frame)
    assert (report["lower"] <= report["wear"]).all()
    assert (report["wear"] <= report["upper"]).all()
    for _, cuts in report.groupby("tool"):
        by_age = cuts.groupby("age")[["wear", "reading"]].mean()
        assert (np.diff(by_age["wear"]) >= -1e-12)[by_age["reading"].isna()[:-1]].all()


@pytest.mark.parametrize("change", [-0.1, 0.1])
def test_a_reading_corrects_later_cuts_only(tracker, change):
    frame = lives(1, seed=5)[0]
    plain, width = tracker.predict(frame), np.diff(tracker.predict_interval(frame))
    frame.loc[12, "reading"] = plain[12] + change
    corrected = tracker.predict(frame)
    assert_array_equal(corrected[:13], plain[:13])
    assert corrected[13] - plain[13] == pytest.approx(change, rel=0.3)
    assert np.diff(tracker.predict_interval(frame))[13] < width[13]


@pytest.mark.parametrize("informative", [True, False])
def test_sensors_are_trusted_as_far_as_they_help(informative):
    train, (frame, wear) = lives(8, 0, informative), lives(30, 1, informative)
    context = ["tool", "age", "material", "reading"]
    clock = new_tracker().fit(train[0][context], train[1]).predict(frame[context])
    fused = new_tracker().fit(*train).predict(frame)
    assert np.abs(fused - wear).mean() < (0.8 if informative else 1.1) * np.abs(clock - wear).mean()


def test_intervals_and_remaining_life_hold_on_new_tools(tracker):
    frame, wear = lives(60, seed=1)
    lower, upper = tracker.predict_interval(frame).T
    assert 0.8 < np.mean((lower <= wear) & (wear <= upper)) < 0.98
    true = (0.25 / wear - 1) * frame["age"].to_numpy()
    median, cautious = (tracker.predict_remaining_life(frame, 0.25, q) for q in (0.5, 0.1))
    assert np.abs(median - true)[true > 0].mean() < 1.5
    assert (cautious <= median).all()
    assert np.mean((true < cautious)[true > 0]) < 0.2
    assert not median[tracker.predict(frame) >= 0.25].any()


def test_mid_life_empty_cells_and_new_categories(tracker):
    frame, wear = lives(10, seed=2)
    late = (frame["age"] > 12).to_numpy()
    assert np.abs(tracker.predict(frame[late]) - wear[late]).mean() < 0.05
    blind = frame.assign(f0=np.nan, f1=None, f2=pd.NA, f3=np.nan)
    assert np.abs(tracker.predict(blind) - wear).mean() < 0.05
    assert np.isfinite(tracker.predict(frame.assign(material="titanium"))).all()


def test_unlabelled_cuts_work_in_a_search():
    frame, wear = lives(4, seed=0)
    wear[np.arange(len(wear)) % 3 > 0] = np.nan
    search = GridSearchCV(new_tracker(), {"random_state": [0]}, cv=GroupKFold(2))
    search.fit(frame.assign(material="iron"), wear, groups=frame["tool"])
    assert np.isfinite(search.best_score_)
    assert_array_equal(wear_report(search, frame, 0.3)["wear"], search.predict(frame))


def test_the_stored_forest_equals_scikit_learns(rng):
    X = rng.normal(size=(1500, 4))
    forest = ExtraTreesRegressor(5, random_state=0).fit(X[:200], X[:200, 0] * X[:200, 1])
    assert_allclose(ArrayForest(forest).predict(X), forest.predict(X))


def test_age_alone_is_enough_to_fit():
    frame, wear = lives(6, seed=0)
    ages = frame[["tool", "age"]]
    assert WearTracker().fit(ages[:80], wear[:80]).score(ages[80:], wear[80:]) > 0.5


def test_one_training_tool_is_enough_to_fit():
    assert new_tracker().fit(*lives(1, seed=0)).score(*lives(1, seed=1)) > 0.7


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.to_numpy(), "needs a DataFrame"),
        (lambda f: f.drop(columns="age"), r"lacks the column\(s\) \['age'\]"),
        (lambda f: f.assign(age=np.nan), "'age' is empty"),
        (lambda f: f.assign(f1="high"), "'f1' must hold numbers"),
        (lambda f: f.assign(f1=np.inf), "'f1' holds infinity"),
    ],
)
def test_bad_tables(tracker, spoil, message):
    frame, wear = lives(2, seed=0)
    for call in (tracker.predict, lambda X: clone(tracker).fit(X, wear)):
        with pytest.raises((TypeError, ValueError), match=message):
            call(spoil(frame))


def test_a_limit_in_the_wrong_unit_is_refused(tracker):
    with pytest.raises(ValueError, match="same unit"):
        tracker.predict_remaining_life(lives(1, 0)[0], limit=300)


def test_phm2010_beats_the_best_known_error(real_data):
    cuts = phm2010_statistics()
    estimates = cross_val_predict(
        WearTracker(random_state=0),
        cuts.frame,
        cuts.wear,
        groups=cuts.groups,
        cv=LeaveOneGroupOut(),
    )
    assert np.abs(estimates - cuts.wear).mean() < 0.0105


def test_the_monitor_gives_the_reports_rows_across_restarts(milling, tmp_path, monkeypatch):
    frame = milling.frame.assign(reading=np.nan, coolant="dry", ignored=milling.wear)
    model = make_wear_tracker_pipeline(milling.fs, conditions=["coolant"], measured="reading")
    shuffled = frame[:24].sample(frac=1, random_state=0)
    assert "ignored" not in model.fit(shuffled, shuffled["ignored"])["model"].feature_names_in_
    frame = frame[18:].sort_values("age", kind="stable")
    frame.loc[27, "reading"] = 0.12
    expected = wear_report(model, frame, limit=0.14)

    processed, transform = [], SignalFeatures.transform
    monkeypatch.setattr(
        SignalFeatures, "transform", lambda s, X: processed.append(len(X)) or transform(s, X)
    )
    monitor, rows = ToolMonitor(model, limit=0.14), []
    for cut in frame.itertuples():
        rows.append(monitor.update(cut.signal, tool=cut.tool, age=cut.age, coolant="dry"))
        if cut.Index == 27:
            monitor.add_reading(cut.tool, 0.12)
            save_model(monitor, tmp_path / "monitor.skops")
            monitor = pickle.loads(pickle.dumps(load_model(tmp_path / "monitor.skops")))
    pd.testing.assert_frame_equal(pd.DataFrame(rows, index=frame.index), expected, check_exact=True)
    assert sum(processed) == len(frame)
    assert expected["change"].iloc[[0, -1]].tolist() == [False, True]

    with pytest.raises(ValueError, match="already has a cut at age 12"):
        monitor.update(milling.data[0], tool=2, age=3, coolant="dry")
    monitor.forget(2)
    assert_allclose(
        monitor.update(milling.data[24], tool=2, age=1, coolant="dry")["wear"], expected["wear"][24]
    )


def test_a_step_that_rebuilds_the_table_lets_no_column_leak(milling):
    model, frame = make_wear_tracker_pipeline(milling.fs), milling.frame.assign(vb=milling.wear)
    model.steps.insert(-1, ("impute", SimpleImputer().set_output(transform="pandas")))
    with pytest.raises(ValueError, match="List the features"):
        model.fit(frame, milling.wear)
    model.set_params(model__features=["ch0_rms"]).fit(frame, milling.wear)
    assert model["model"].features_ == ["ch0_rms"]
