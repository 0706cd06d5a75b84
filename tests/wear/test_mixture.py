"""A tool that does not wear like the others is followed by its sensors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

import sktoolwear as sk
from benchmarks import data, faults, tracking
from tests.wear.test_tracker import N_CUTS

NAMES = ["f_rms", "f_max", "f_std", "f_mean"]


def lives(n_tools, seed, gain=3):
    """Tools whose lives hardly differ, so that age is the better guide among them."""
    rng = np.random.default_rng(seed)
    tool, age = np.divmod(np.arange(n_tools * N_CUTS), N_CUTS)
    wear = 0.02 + 0.015 * rng.lognormal(0, 0.03, n_tools)[tool] * (age + 1)
    set_up = rng.lognormal(0, 0.03, n_tools)[tool]
    load = (set_up * (1 + gain * wear))[:, None] * rng.lognormal(0, 0.05, (len(wear), 4))
    return pd.DataFrame(load, columns=NAMES).assign(tool=tool, age=age + 1.0), wear


@pytest.fixture(scope="module")
def tracker():
    return sk.WearTracker(random_state=0).fit(*lives(8, seed=0))


@pytest.mark.parametrize(("factor", "word"), [(0.5, "faster"), (2, "slower")])
def test_the_sensors_take_over_and_the_row_says_so(tracker, factor, word):
    frame, wear = lives(10, seed=1)
    assert not sk.wear_report(tracker, frame, 0.25)["detail"].str.contains("suggests").any()
    report = sk.wear_report(tracker, frame.assign(age=frame["age"] * factor), 0.25)
    assert np.abs(report["wear"] - wear).mean() < 0.025
    assert np.mean((report["lower"] <= wear) & (wear <= report["upper"])) > 0.8
    assert report["detail"][frame["age"] == 12].str.contains(f"wears {word}").all()
    at_change = pd.Series(wear)[report["change"]].groupby(frame["tool"]).first()
    assert at_change.between(0.14, 0.27).all()


def test_sensors_that_do_not_follow_wear_never_overrule_age():
    model = sk.WearTracker(random_state=0).fit(*lives(8, seed=0, gain=0))
    frame, wear = lives(10, seed=1, gain=0)
    assert np.abs(model.predict(frame) - wear).mean() < 0.01


@given(st.floats(0.05, 0.4), st.floats(0.05, 0.4), st.integers(0, 20))
def test_the_chance_of_an_unusual_tool_is_bayes_rule(tracker, by_all, by_sensors, n_alike):
    known = tracker.mixture_
    logs = np.log(np.array([by_all, by_sensors]) + known.offset)
    residual = logs[1] - known.intercept - known.slope * logs[0]
    before = known.slope * max(0.1, 1 / (n_alike + 1))
    unusual = before * norm.pdf(residual, scale=np.hypot(known.spread, 0.4 * known.slope))
    unusual *= 2 ** np.tanh(2 * residual / known.spread)
    ordinary = (1 - before) * norm.pdf(residual, scale=known.spread)
    found = known.unusual_chance(np.array([by_all]), np.array([by_sensors]), np.array([n_alike]))
    assert_allclose(found, unusual / (unusual + ordinary), atol=1e-9)


def test_intervals_know_how_many_tools_did_the_job():
    frame, wear = lives(9, seed=0)
    model = sk.WearTracker(conditions=["steel"], random_state=0)
    model.fit(frame.assign(steel=np.where(frame["tool"] == 0, "rare", "usual")), wear)
    new = lives(1, seed=1)[0]
    usual, rare, unseen = (
        np.diff(model.predict_interval(new.assign(steel=steel))).mean()
        for steel in ("usual", "rare", "unseen")
    )
    assert 2 * usual < rare < unseen


def test_a_condition_with_a_value_for_each_cut_does_no_harm():
    frame, wear = lives(8, seed=0)
    frame["part"] = [f"P{row}" for row in range(len(frame))]
    model = sk.WearTracker(conditions=["part"], random_state=0).fit(frame[:-20], wear[:-20])
    report = sk.wear_report(model, frame[-20:], 0.25)
    assert np.abs(report["wear"] - wear[-20:]).mean() < 0.02
    assert set(report["status"]) == {"ok"}


@pytest.mark.parametrize(("factor", "most"), [(1, 10.5), (0.5, 13), (2, 17)])
def test_phm2010_at_other_lives(real_data, factor, most):
    reports = [
        tracking.reported(model, tool.assign(age=tool["age"] * factor), wear, 0.15)
        for model, tool, wear in faults.held_out(data.phm2010_statistics())
    ]
    error, coverage = tracking.error_and_coverage(pd.concat(reports))
    assert error < most
    assert coverage > 0.9
