"""Advice that a machinist accepts: it says why, and doubt that passes leaves no trace."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import sktoolwear as sk
from sktoolwear.evaluation import compare
from sktoolwear.io import load_model, save_model
from tests.wear.test_faults import LIMIT, N_CUTS, first_change, lives, new_tracker, scaled
from tests.wear.test_monitor import send

LOADS = {"rough": 2.5, "finish": 0.4, "drill": 1.0}


@pytest.fixture(scope="module")
def tracker():
    return new_tracker().fit(*lives(8, seed=0))


@pytest.fixture
def frame():
    return lives(1, seed=3)[0]


def with_operations(frame, shares_age):
    operation = np.resize(list(LOADS), len(frame))
    features = frame.filter(like="_").mul(pd.Series(operation).map(LOADS), axis=0)
    age = np.ceil(frame["age"] / 6) * 6 if shares_age else frame["age"]
    return frame.assign(**features, operation=operation, age=age)


def test_hard_parts_and_a_blank_cell_leave_no_trace(tracker, frame):
    clean = sk.wear_report(tracker, frame, LIMIT)
    troubled = scaled(frame, slice(5, 8), 1.6).astype({"material": float})
    troubled.loc[1, "material"] = np.nan
    report = sk.wear_report(tracker, troubled, LIMIT)
    assert report.loc[1, ["change", "detail"]].tolist() == [False, "material is empty"]
    assert_array_equal(report["change"][8:], clean["change"][8:])
    assert_allclose(report["wear"][10:], clean["wear"][10:], atol=0.005)
    assert (report["detail"][report["change"]] != "").all()


@pytest.mark.parametrize("factor", [0, 0.001, 0.2, 0.5, 2, 10, 30, 1000])
def test_a_lasting_change_of_all_channels_stops_the_tool(tracker, frame, factor):
    report = sk.wear_report(tracker, scaled(frame, slice(8, 16), factor), LIMIT)
    assert 8 < first_change(report) <= 10
    assert set(report["status"][10:16]) == {"breakage"}
    assert report.loc[16, ["change", "status"]].tolist() == [False, "ok"]


@pytest.mark.parametrize("factor", [0, 0.5, 1000])
def test_one_faulty_sensor_stops_no_tool(tracker, frame, factor):
    report = sk.wear_report(tracker, scaled(frame, slice(4, None), factor, "torque")[:15], LIMIT)
    assert not report["change"].any()


def test_a_dearer_overrun_changes_earlier_unless_the_risk_is_given(tracker):
    frame = lives(20, seed=1)[0]

    def n_changes(**options):
        return sk.wear_report(tracker, frame, 0.25, **options)["change"].sum()

    assert n_changes(overrun_cost=0) < n_changes() < n_changes(overrun_cost=10)
    assert n_changes(overrun_cost=10) == n_changes(risk=0.015)
    assert n_changes(overrun_cost=10, risk=0.15) == n_changes()


@pytest.mark.parametrize("factor", [1.6, 0.5, 30])
def test_an_acknowledged_load_is_the_usual_one(tracker, frame, factor, tmp_path):
    monitor = sk.ToolMonitor(tracker, LIMIT)
    troubled = scaled(frame, slice(6, None), factor)
    assert send(monitor, troubled[:9])["change"].iloc[-1]
    assert not monitor.acknowledge(0)["change"]
    save_model(monitor, tmp_path / "monitor.zip")
    monitor = load_model(tmp_path / "monitor.zip")
    rows = send(monitor, troubled[9:16])
    assert not rows["change"].any()
    assert_allclose(
        rows["wear"], tracker.predict(frame)[9:16], atol=0.04 if factor == 30 else 0.025
    )
    assert_array_equal(monitor.history(0)["wear"].iloc[9:], rows["wear"])


@pytest.mark.parametrize(("factor", "status"), [(1, "ok"), (3, "breakage")])
def test_after_an_acknowledgement_the_load_may_return_or_rise_again(tracker, frame, factor, status):
    monitor = sk.ToolMonitor(tracker, LIMIT)
    send(monitor, scaled(frame, slice(7, None), 1.6)[:8])
    assert monitor.acknowledge(0)["status"] == "ok"
    assert set(send(monitor, scaled(frame, slice(None), factor)[8:14])["status"]) == {status}


def test_the_summary_has_each_tools_limit_and_the_most_urgent_first(tracker, frame):
    limits = {"young": 0.3, "strict": 0.1, "old": 0.3}
    monitor = sk.ToolMonitor(tracker, limits)
    assert monitor.summary().empty
    for name, n_cuts in [("young", 3), ("strict", 12), ("old", 12)]:
        send(monitor, frame[:n_cuts].assign(tool=name))
    summary = pickle.loads(pickle.dumps(monitor)).summary()
    assert summary.index.tolist() == ["strict", "old", "young"]
    assert summary["change"].tolist() == [True, False, False]
    assert summary["age"].tolist() == [24, 24, 6]
    assert summary.loc["old", "wear"] == tracker.predict(frame)[11]
    monitor.limit["strict"] = 0.4
    assert monitor.summary().index[0] == "old"
    with pytest.raises(ValueError, match="no entry for the tool 'new'"):
        send(monitor, frame[:1].assign(tool="new"))


def test_a_time_and_a_part_number_pass_through(tracker, frame, tmp_path):
    monitor = sk.ToolMonitor(tracker, LIMIT)
    given = {"time": pd.date_range("2026-01-01", periods=3), "part": ["007", "=A1", "9"]}
    send(monitor, frame[:3].assign(**given, wear=0.1))
    save_model(monitor, tmp_path / "monitor.zip")
    history = load_model(tmp_path / "monitor.zip").history(0)
    assert history[list(given)].to_dict("list") == {name: [*given[name]] for name in given}
    assert_array_equal(history["wear"], tracker.predict(frame[:3]))
    assert monitor.summary().loc[0, ["part", "given_wear"]].tolist() == ["9", 0.1]


@pytest.mark.parametrize("shares_age", [False, True])
def test_each_operation_has_its_own_load(tracker, shares_age):
    known, wear = lives(8, seed=0)
    model = new_tracker().set_params(operation="operation")
    model.fit(with_operations(known, shares_age), wear)
    plain, wear = lives(1, seed=3)
    frame = with_operations(plain, shares_age)

    report = sk.wear_report(model, frame, LIMIT)
    assert set(report["status"]) == {"ok"}
    assert (
        np.abs(report["wear"] - wear).mean() < np.abs(tracker.predict(plain) - wear).mean() + 0.01
    )
    assert_frame_equal(sk.wear_report(model, frame[::-1], LIMIT)[::-1], report)
    assert first_change(sk.wear_report(model, scaled(frame, slice(10, None), 1.8), LIMIT)) == 11

    monitor = sk.ToolMonitor(model, LIMIT)
    assert_frame_equal(send(monitor, frame), report, check_exact=True)
    with pytest.raises(ValueError, match="already has a cut"):
        send(monitor, frame[N_CUTS - 2 : N_CUTS - 1])
    row = sk.wear_report(model, frame[:5].assign(operation=[*LOADS, "rough", "ream"]), LIMIT).loc[4]
    assert row[["change", "status"]].tolist() == [False, "unfamiliar"]


def test_a_detail_names_the_channel(milling):
    model = sk.make_wear_tracker_pipeline(milling.fs).set_params(inspect="passthrough")
    model.fit(milling.frame, milling.wear)
    cut = milling.frame["signal"][0].copy()
    cut[1] *= 1000
    detail = sk.wear_report(model, milling.frame[:1].assign(signal=[cut]), 0.2)["detail"].item()
    assert detail.startswith(f"{milling.channel_names[1]} is far louder")


@pytest.mark.parametrize("rows", [[0], [1, 2], [1, 2, 3]])
def test_hard_first_parts_scrap_no_tool(tracker, frame, rows):
    clean = sk.wear_report(tracker, frame, LIMIT)
    report = sk.wear_report(tracker, scaled(frame, rows, 1.6), LIMIT)
    assert abs(first_change(report[5:]) - first_change(clean[5:])) <= 2


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_a_tool_that_chips_and_then_snaps_is_stopped(tracker, frame, is_acknowledged):
    monitor = sk.ToolMonitor(tracker, LIMIT)
    troubled = scaled(scaled(frame, slice(6, None), 1.6), slice(8, None), 0.25)
    send(monitor, troubled[:8])
    if is_acknowledged:
        monitor.acknowledge(0)
    assert send(monitor, troubled[8:16])["change"][2:].all()


def test_a_tool_that_snaps_on_its_second_cut_is_stopped(tracker, frame):
    assert first_change(sk.wear_report(tracker, scaled(frame, slice(1, None), 0.5), LIMIT)) == 3


def test_the_age_baseline_takes_operations():
    frame, wear = lives(3, seed=0)
    frame = with_operations(frame.drop(columns="reading"), shares_age=True)
    models = {"tracker": sk.WearTracker(operation="operation", random_state=0)}
    assert compare(models, frame, wear, frame["tool"]).summary["error"].isna().all()
