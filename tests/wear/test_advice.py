"""The estimate, the interval, the remaining life and the advice come from one distribution."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import sktoolwear as sk
from benchmarks import data, faults
from sktoolwear.evaluation import backtest, policy_cost
from sktoolwear.io import load_model, save_model
from sktoolwear.wear import _experts, _mixture
from tests.wear.test_tracker import N_CUTS, lives, messy_cuts, new_tracker


@pytest.fixture(scope="module")
def tracker():
    return new_tracker().fit(*lives(8, seed=0))


@given(st.integers(0, 999), st.floats(0.1, 0.5), st.floats(0.02, 0.45))
def test_the_answers_agree(tracker, seed, limit, risk):
    frame = lives(2, seed)[0]
    report = sk.wear_report(tracker, frame, limit, coverage=1 - 2 * risk, risk=risk)
    cautious = tracker.predict_remaining_life(frame, limit, risk)
    assert_array_equal(cautious == 0, report["upper"] >= limit)
    assert_array_equal(report["remaining_life"] == 0, report["wear"] >= limit)
    assert (cautious <= report["remaining_life"]).all()
    due = pd.Series(cautious <= 1).groupby(frame["tool"]).cummax()
    assert_array_equal(report["change"][report["status"] == "ok"], due[report["status"] == "ok"])


@given(st.integers(0, 999))
def test_advice_on_a_sound_cut_is_taken_back_only_after_a_reading(tracker, seed):
    frame = messy_cuts(seed)
    report = sk.wear_report(tracker, frame, 0.2).join(frame)
    report["is_sure"] = report["status"] == "ok"
    for _, cuts in report.groupby("tool"):
        by_age = cuts.groupby("age")[["change", "reading", "is_sure"]].mean()
        must_stay = by_age["reading"].isna() & (by_age["is_sure"] == 1)
        assert (np.diff(by_age["change"]) >= 0)[must_stay[:-1]].all()


def test_a_short_cut_keeps_the_advice_and_a_low_reading_ends_it(tracker):
    frame = lives(1, seed=5)[0]
    first = sk.wear_report(tracker, frame, 0.2)["change"].argmax()
    frame = frame.iloc[[*range(first + 1), first]].reset_index(drop=True)
    # The features move too, or the cut would be taken for a stuck sensor's.
    frame.loc[first + 1, ["age", "f0", "f1", "f2", "f3"]] += 0.001
    assert tracker.predict_remaining_life(frame, 0.2, 0.15)[-1] > 0.001
    assert sk.wear_report(tracker, frame, 0.2)["change"].tolist()[-2:] == [True, True]
    frame.loc[first, "reading"] = 0.1
    assert sk.wear_report(tracker, frame, 0.2)["change"].tolist()[-2:] == [True, False]


def test_the_risk_is_the_share_of_tools_that_overrun(tracker):
    frame, wear = lives(200, seed=1)
    reaches = wear.reshape(-1, N_CUTS)[:, -1] > 0.25
    shares = []
    for risk in (0.02, 0.15, 0.5):
        change = sk.wear_report(tracker, frame, 0.25, risk=risk)["change"].to_numpy()
        is_made = ~np.roll(change.reshape(-1, N_CUTS), 1, axis=1) | (np.arange(N_CUTS) == 0)
        shares.append(((wear.reshape(-1, N_CUTS) >= 0.25) & is_made).any(axis=1)[reaches].mean())
    assert shares[0] < shares[1] < shares[2]
    assert shares[0] < 0.05
    assert shares[1] < 0.2
    assert 0.2 < shares[2] < 0.6


def test_remaining_life_stays_within_reason(tracker):
    with pytest.warns(UserWarning, match="limit=3 is far above the wear"):
        life = tracker.predict_remaining_life(lives(5, seed=2)[0], limit=3, quantile=0.9)
    assert 0 < life.min() <= life.max() <= 1.5 * N_CUTS


@pytest.mark.parametrize("n_tools", [1, 2])
def test_intervals_are_honest_with_few_training_tools(n_tools):
    coverages = []
    for seed in range(8):
        frame, wear = lives(4 + 40, seed)
        frame, wear = frame[frame["tool"] % 2 == 0], wear[frame["tool"] % 2 == 0]
        known = n_tools * N_CUTS
        lower, upper = new_tracker().fit(frame[:known], wear[:known]).predict_interval(frame[80:]).T
        coverages.append(np.mean((lower <= wear[80:]) & (wear[80:] <= upper)))
    assert np.mean(coverages) > 0.85


def test_the_interval_widens_the_held_out_errors(tracker):
    frame, known = lives(1, seed=3)[0], tracker.uncertainty_
    wear, upper = tracker.predict(frame), tracker.predict_interval(frame)[:, 1]
    held_out = known.error_quantiles[180] * (wear + known.typical_wear / 2)
    assert (upper - wear > 1.05 * held_out).all()


def test_conditions_that_each_tool_has_to_itself_do_not_set_the_pace(rng):
    frame, wear = lives(6, seed=0)
    own = pd.DataFrame(rng.random((6, 4))[frame["tool"]]).add_prefix("c")
    table = frame[["tool", "age"]].join(own)
    fits = [sk.WearTracker(conditions=names, features=[]) for names in (list(own), None)]
    errors = [model.fit(table, wear).held_out_error_["prior"] for model in fits]
    assert errors[0] <= errors[1] + 1e-9
    helpful = sk.WearTracker(conditions=["material"], features=[]).fit(frame, wear)
    assert helpful.held_out_error_["prior"] < 0.7 * errors[1]


def test_with_many_tools_the_weights_solve_the_linear_programme(rng):
    wear = rng.random(300)
    estimates = pd.DataFrame(wear[:, None] + rng.normal(size=(300, 4)) * [0.1, 0.1, 0.2, 1])
    errors, slack = estimates.to_numpy() - wear[:, None], -np.eye(300)
    best = linprog(
        np.r_[np.zeros(4), np.ones(300)],
        np.block([[errors, slack], [-errors, slack]]),
        np.zeros(600),
        [np.r_[np.ones(4), np.zeros(300)]],
        [1],
    ).fun
    weights = list(_mixture.weigh_experts(estimates, wear, n_tools=300).values())
    assert np.abs(errors @ weights).sum() == pytest.approx(best, rel=0.01)


def test_changing_the_experts_changes_no_stored_tracker(tracker, tmp_path, monkeypatch):
    frame, wear = lives(3, seed=4)
    save_model(tracker, tmp_path / "tracker")
    monkeypatch.setattr(_experts, "EXPERTS", {"trees": _experts.EXPERTS["trees"]})
    assert list(new_tracker().fit(frame, wear).weights_) == ["prior", "trees"]
    assert_allclose(load_model(tmp_path / "tracker").predict(frame), tracker.predict(frame))


class MeanWear:
    def __init__(self, data):
        self.mean = data.wear.mean()

    def predict(self, blocks):
        return np.full(len(blocks["wear"]), self.mean)


class ShiftedRidge(_experts.Ridge):
    def __init__(self, data):
        super().__init__(data, trusted=["prior"], shrunk="growth", penalty=1)
        self.shift = data.wear.std()

    def predict(self, blocks):
        return super().predict(blocks) + self.shift


def test_a_users_experts_alone_predict_and_keep_their_state(tmp_path, monkeypatch):
    frame, wear = lives(3, seed=4)
    monkeypatch.setattr(_experts, "EXPERTS", {"mean": MeanWear, "shifted": ShiftedRidge})
    tracker = new_tracker().fit(frame, wear)
    tracker.weights_ = {"mean": 0.5, "shifted": 0.5}
    with pytest.warns(UserWarning, match=r"trusted=.*MeanWear.*ShiftedRidge"):
        save_model(tracker, tmp_path / "tracker")
    loaded = load_model(tmp_path / "tracker", trusted=[MeanWear, ShiftedRidge])
    assert_array_equal(loaded.predict(frame), tracker.predict(frame))
    assert tracker.predict(frame).min() >= wear.mean() / 2


def test_nuaa_advice_never_contradicts_its_row(real_data):
    errors = []
    for model, tool, wear in faults.held_out(data.nuaa()):
        report = sk.wear_report(model, tool, limit=0.3)
        first = report[report["change"]].head(1)
        assert report["change"].is_monotonic_increasing
        assert (first["upper"] > 0.27).all()
        assert not report["change"].iloc[0]
        assert report["remaining_life"].max() <= 48
        errors += list(report["wear"] - wear)
    assert np.nanmean(np.abs(errors)) < 0.037


def steady_lives(lengths=(18, 22, 26, 20, 30, 24)):
    """Return tools that wear evenly to 0.32 mm, their wear, and which cuts are their last."""
    tool = np.repeat(np.arange(len(lengths)), lengths)
    age = np.concatenate([np.arange(1.0, length + 1) for length in lengths])
    wear = 0.03 + 0.29 * age / np.take(lengths, tool)
    force = 100 * (1 + 2 * wear) + np.random.default_rng(0).normal(0, 2, len(age))
    return pd.DataFrame({"tool": tool, "age": age, "fx_rms": force}), wear, wear > 0.3199


@pytest.mark.parametrize("length", [2, 3])
def test_one_early_accident_leaves_the_remaining_life_of_others(length):
    frame, _, ends = steady_lives((18, 22, 26, 20, 30, length, 24))
    new = frame["tool"] == 6
    model = sk.LifeTracker(random_state=0).fit(frame[~new], ends[~new])
    left = sk.wear_report(model, frame[new], 1)["remaining_life"].to_numpy()
    assert_allclose(left[[11, 20]], [12, 3], atol=3)


def test_neither_a_rejected_reading_nor_a_gap_advises_a_change():
    frame, wear, _ = steady_lives()
    frame, new = frame.assign(reading=np.nan), frame["tool"] == 5
    model = sk.WearTracker(measured="reading", random_state=0).fit(frame[~new], wear[~new])
    young = frame[new & (frame["age"] < 15)]
    slipped = young.assign(reading=np.where(young["age"] == 3, 1.5, np.nan))
    assert not sk.wear_report(model, slipped, 0.3)["change"].any()
    assert not sk.wear_report(model, young[~young["age"].between(3, 12)], 0.3)["change"].any()


def test_change_records_and_millimetres_are_not_confused():
    frame, wear, ends = steady_lives()
    with pytest.raises(ValueError, match="Use LifeTracker"):
        sk.WearTracker().fit(frame, ends.astype(int))
    for limit in (0.3, 1.5):
        with pytest.raises(ValueError, match="no share of a life"):
            sk.wear_report(sk.LifeTracker().fit(frame, ends), frame, limit)
    with pytest.raises(ValueError, match="needs limit=1"):
        backtest(sk.LifeTracker(), frame, ends, 0.9)
    with pytest.raises(ValueError, match="same unit"):
        backtest(sk.WearTracker(), frame, wear, 0.0003)


def test_a_tool_read_only_at_removal_wore_from_new():
    cost = policy_cost([np.nan] * 9 + [0.31], [0] * 4 + [1] * 6, ["a"] * 10, range(1, 11), 0.3)
    assert cost["cost"].iloc[0] == pytest.approx(4 / 9)
