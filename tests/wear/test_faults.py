"""A tracker that cannot trust a cut says so, and goes on from what it can trust."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sktoolwear as sk
from benchmarks import data, faults
from sktoolwear.inspection import channels_of

# A limit that no tool reaches leaves only a breakage to advise a change.
pytestmark = pytest.mark.filterwarnings("ignore:limit=. is far above")

N_CUTS, LIMIT = 30, 0.3
CHANNELS = {"force": 100.0, "torque": 8.0, "sound": 0.3}
SHAPES = {"mean": 1.0, "std": 0.4, "max": 2.2, "rms": 1.1}


def lives(n_tools, seed):
    """Tools whose three channels grow with wear, at a pace set by material and chance."""
    rng = np.random.default_rng(seed)
    tool, age = np.divmod(np.arange(n_tools * N_CUTS), N_CUTS)
    material = 1 + tool % 2
    wear = 0.03 + 0.009 * material**0.5 * rng.lognormal(0, 0.15, n_tools)[tool] * (age + 1)
    columns = {
        f"{channel}_{shape}": size * factor * (1 + 3 * wear) * rng.lognormal(0, 0.02, len(wear))
        for channel, size in CHANNELS.items()
        for shape, factor in SHAPES.items()
    }
    context = {"tool": tool, "age": 2.0 * (age + 1), "material": material, "reading": np.nan}
    return pd.DataFrame(columns | context), wear


def new_tracker():
    return sk.WearTracker(conditions=["material"], measured="reading", random_state=0)


@pytest.fixture(scope="module")
def tracker():
    return new_tracker().fit(*lives(8, seed=0))


@pytest.fixture
def tool():
    frame, wear = lives(2, seed=3)
    return frame[N_CUTS:].reset_index(drop=True), wear[N_CUTS:]


def scaled(frame, rows, factor, channels="force|torque|sound"):
    frame = frame.copy()
    frame.loc[frame.index[rows], frame.filter(regex=channels).columns] *= factor
    return frame


def width(report):
    return report["upper"] - report["lower"]


def first_change(report):
    assert report["change"].any()
    return report["change"].argmax()


def test_sound_cuts_are_ok(tracker):
    report = sk.wear_report(tracker, lives(20, seed=1)[0], LIMIT)
    assert (report["status"] == "ok").all()
    assert (report["detail"].str.contains("limit") == report["change"]).all()


@pytest.mark.parametrize(
    ("row", "factor", "channels", "status"),
    [
        (0, 50, "force_(max|std)", "sensor"),
        (10, 50, "force_(max|std)", "sensor"),
        (10, 2, "force", "breakage"),
        (10, 0.6, "force", "sensor"),
        (0, 0.3, "force|torque|sound", "no cut"),
        (0, 4, "force|torque", "unfamiliar"),
    ],
    ids=["spiked first", "spiked", "heavy", "light", "first in air", "heavy first"],
)
def test_one_bad_cut_leaves_no_trace(tracker, tool, row, factor, channels, status):
    clean = sk.wear_report(tracker, tool[0], LIMIT)
    report = sk.wear_report(tracker, scaled(tool[0], [row], factor, channels), LIMIT)
    assert report["status"][row] == status
    assert "force" in report["detail"][row]
    assert (report["status"][row + 2 :] == "ok").all()
    assert_allclose(report["wear"][row + 3 :], clean["wear"][row + 3 :], atol=0.015)
    assert abs(first_change(report[row + 1 :]) - first_change(clean[row + 1 :])) <= 1


@given(st.integers(2, N_CUTS - 8), st.sampled_from(list(CHANNELS)), st.floats(-4, 4))
def test_no_single_cut_moves_the_estimate_for_good(tracker, row, channel, exponent):
    frame = lives(1, seed=4)[0]
    changed = tracker.predict(scaled(frame, [row], 10**exponent, channel)) - tracker.predict(frame)
    assert np.abs(changed[row + 7 :]).max() < 0.005


@pytest.mark.parametrize("fault", ["empty", "stuck", "one dead"])
def test_lost_sensors_widen_the_interval_and_the_change_is_still_advised(tracker, tool, fault):
    frame, wear = tool
    faulty = scaled(frame, slice(12, None), np.nan if fault == "empty" else 1)
    if fault == "stuck":
        faulty.iloc[12:, :12] = frame.iloc[11, :12].to_numpy()
    if fault == "one dead":
        faulty = scaled(frame, slice(12, None), 0, "torque")
    clean, report = (sk.wear_report(tracker, X, LIMIT) for X in (frame, faulty))
    assert report["status"].tolist() == ["ok"] * 12 + ["sensor"] * 18
    assert ("force" in report["detail"][20]) == (fault != "one dead")
    assert (width(report) / (report["wear"] + 0.1))[20] > (width(clean) / (clean["wear"] + 0.1))[20]
    clock = tracker.predict(scaled(frame, slice(None), np.nan))
    allowed = np.abs(clock - wear).mean() * (0.3 if fault == "one dead" else 1)
    assert np.abs(report["wear"] - wear).mean() < allowed
    assert 12 < first_change(report) <= first_change(clean)


@pytest.mark.parametrize("factor", [1.6, 5])
def test_a_rise_that_stays_is_a_breakage(tracker, tool, factor):
    report = sk.wear_report(tracker, scaled(tool[0], slice(8, None), factor, "force"), limit=2)
    assert report["status"].tolist() == ["ok"] * 8 + ["breakage"] * 22
    assert report["change"].tolist() == [False] * 9 + [True] * 21
    assert (report["remaining_life"][9:] == 0).all()


def test_a_rise_with_a_new_setting_is_no_breakage(tracker, tool):
    frame = scaled(tool[0], slice(8, None), 1.6).assign(material=[1] * 8 + [2] * 22)
    assert "breakage" not in set(sk.wear_report(tracker, frame, LIMIT)["status"])


def test_a_break_within_a_cut_is_seen_in_that_cut():
    cuts = sk.datasets.make_milling(4, 20, duration=1.0, random_state=0)
    model = sk.make_wear_tracker_pipeline(cuts.fs).fit(cuts.frame[:60], cuts.wear[:60])
    for share in (0.3, 0.5, 0.72):
        report = sk.wear_report(model, faults.higher_signals(cuts.frame[60:], 12, share), limit=2)
        assert report["status"].tolist()[11:14] == ["ok", "breakage", "breakage"]
        assert first_change(report) == 13


@pytest.mark.parametrize("material", [3, 300, np.nan])
def test_an_unknown_material_is_marked_and_not_extrapolated(tracker, tool, material):
    clean = sk.wear_report(tracker, tool[0], LIMIT)
    report = sk.wear_report(tracker, tool[0].assign(material=material), LIMIT)
    assert (report["status"] == "unfamiliar").all()
    assert report["detail"].str.contains("material").all()
    assert report["wear"].max() <= lives(8, seed=0)[1].max()
    assert (width(report) > 2 * width(clean)).all()


@pytest.mark.parametrize("factor", [1 / 60, 60])
def test_an_age_in_another_unit_is_marked_and_the_change_is_advised(tracker, tool, factor):
    frame, wear = tool
    report = sk.wear_report(tracker, frame.assign(age=frame["age"] * factor), LIMIT)
    assert (report["status"] == "unfamiliar").all()
    assert "unit" in report["detail"][5]
    assert 0.1 < wear[1 + first_change(report[1:])] < LIMIT
    assert np.abs(report["wear"] - wear)[1:].mean() < 0.03


def test_a_missing_history_and_a_great_age_are_marked(tracker, tool):
    assert "pass them too" in sk.wear_report(tracker, tool[0][20:21], LIMIT)["detail"].item()
    old = tool[0].assign(age=2 * tool[0]["age"])
    assert sk.wear_report(tracker, old, LIMIT)["status"][[5, 25]].tolist() == ["ok", "unfamiliar"]


@pytest.mark.parametrize("reading", [98.1, -1])
def test_an_impossible_reading_is_refused_and_nothing_is_lost(tracker, tool, reading):
    with pytest.raises(ValueError, match=f"reading {reading} in row 0 of 'reading'.*same unit"):
        tracker.predict(tool[0].assign(reading=reading))
    monitor, cuts = sk.ToolMonitor(tracker, LIMIT), tool[0].to_dict("records")
    monitor.update(**cuts[0])
    with pytest.raises(ValueError, match="same unit"):
        monitor.add_reading(1, reading)
    assert monitor.update(**cuts[1])["wear"] == pytest.approx(tracker.predict(tool[0])[1])


def test_a_reading_past_the_limit_advises_the_change_at_once(tracker, tool):
    monitor = sk.ToolMonitor(tracker, LIMIT)
    assert not monitor.update(**tool[0].to_dict("records")[0])["change"]
    assert monitor.add_reading(1, 0.35)[["change", "remaining_life"]].tolist() == [True, 0]


@pytest.mark.parametrize(("row", "factor"), [(40, 10), (29, 10), (30, 10), (50, 0.1)])
def test_a_slipped_training_label_is_left_out(tracker, tool, row, factor):
    frame, wear = lives(8, seed=0)
    wear[row] *= factor
    with pytest.warns(UserWarning, match=f"1 wear label.*tool {row // N_CUTS} at age"):
        fitted = new_tracker().fit(frame, wear)
    widths = [np.diff(model.predict_interval(tool[0])).mean() for model in (fitted, tracker)]
    assert widths[0] < 1.2 * widths[1]
    wear[row] = -1
    with pytest.raises(ValueError, match=f"negative in row {row}"):
        new_tracker().fit(frame, wear)


def test_faulty_training_cuts_spoil_nothing(tracker):
    (frame, wear), (new, true) = lives(8, seed=0), lives(10, seed=1)
    frame = scaled(scaled(frame, [0, 45, 100], 1000, "force"), slice(200, 210), 0)
    fitted = new_tracker().fit(frame, wear)
    errors = [np.abs(model.predict(new) - true).mean() for model in (fitted, tracker)]
    assert errors[0] < errors[1] + 0.001
    assert sk.wear_report(fitted, scaled(new, [5], 1000, "force"), LIMIT)["status"][5] == "sensor"


def test_stages_in_the_report_and_the_monitor(tracker, tool):
    report = sk.wear_report(tracker, tool[0], LIMIT, thresholds=[0.1, 0.3])
    assert report["stage"].tolist() == np.digitize(report["wear"], [0.1, 0.3]).tolist()
    monitor = sk.ToolMonitor(tracker, LIMIT, thresholds=[0.01])
    assert monitor.update(**tool[0].to_dict("records")[0])["stage"] == 1


def test_the_monitor_finds_what_the_report_finds(tracker, tool):
    frame = scaled(scaled(tool[0], [0, 6], 0, "sound"), slice(12, None), 1.7, "force")
    monitor = sk.ToolMonitor(tracker, LIMIT)
    rows = pd.DataFrame([monitor.update(**cut) for cut in frame.to_dict("records")])
    pd.testing.assert_frame_equal(rows, sk.wear_report(tracker, frame, LIMIT))


def test_channels_are_read_from_the_columns_names():
    indicators = ["min", "kurtosis", "peak_to_peak", "spectral_kurtosis"]
    names = [f"{channel}_{one}" for channel in ("Force_X", "Force_Y", "ae") for one in indicators]
    channels, channel_of = channels_of([*names, 7])
    assert [channels[i] for i in channel_of] == [*np.repeat(["Force_X", "Force_Y", "ae"], 4), "7"]


def test_nasa_tools_on_the_other_material(real_data):
    cuts = data.nasa()
    for material in (1, 2):
        known = (cuts.frame["material"] == material).to_numpy()
        model = faults.tracker_for(cuts).fit(cuts.frame[known], cuts.wear[known])
        report, true = sk.wear_report(model, cuts.frame[~known], 0.45), cuts.wear[~known]
        assert ((report["lower"] <= true) & (true <= report["upper"])).mean() >= 0.8
        assert np.abs(report["wear"] - true).mean() < 0.25
        assert (report["status"] != "ok").all()


def test_phm2010_has_no_false_breakage_and_a_rise_is_found(real_data):
    fits = list(faults.held_out(data.phm2010_statistics()))
    status = faults.reports_of(fits)["status"]
    assert "breakage" not in set(status)
    assert (status != "ok").mean() <= 0.05
    assert " 100% " in faults.breakage(fits, faults.higher_statistics)


def test_a_rise_that_ends_is_over(tracker, tool):
    report = sk.wear_report(tracker, scaled(tool[0], slice(8, 11), 2, "force"), LIMIT)
    assert report["status"].tolist() == ["ok"] * 8 + ["breakage"] * 3 + ["ok"] * 19
    assert_allclose(report["wear"][14:], tracker.predict(tool[0])[14:], atol=0.005)


@pytest.mark.parametrize("stop", [24, N_CUTS])
def test_a_fall_lasts_until_the_load_jumps_back(tracker, tool, stop):
    report = sk.wear_report(tracker, scaled(tool[0], slice(3, stop), 0.6, "force"), LIMIT)
    assert report["status"].tolist() == ["ok"] * 3 + ["sensor"] * (stop - 3) + ["ok"] * (30 - stop)


@pytest.mark.parametrize(("rows", "factor"), [([0], 0.55), ([1], 2.5), ([0, 1], 0.6)])
def test_odd_first_cuts_stay_out_of_the_baseline(tracker, tool, rows, factor):
    report = sk.wear_report(tracker, scaled(tool[0], rows, factor), LIMIT)
    assert (report["status"][3:] == "ok").all()
    assert np.abs(report["wear"] - tool[1])[10:].max() < 0.02


def test_a_gap_in_the_record_is_no_breakage(tracker, tool):
    assert (sk.wear_report(tracker, tool[0].drop(range(3, 28)), LIMIT)["status"] == "ok").all()


def test_a_jittering_condition_hides_no_breakage(rng):
    frame, wear = lives(8, seed=0)
    frame["material"] *= rng.lognormal(0, 0.04, len(frame))
    model, new = new_tracker().fit(frame[N_CUTS:], wear[N_CUTS:]), frame[:N_CUTS]
    for first in range(4, 24):
        report = sk.wear_report(model, scaled(new, slice(first, None), 1.6, "force"), limit=2)
        assert report["change"][first + 1]


@pytest.mark.parametrize("factor", [0, 1 / 25.4, 10])
def test_a_reading_in_another_unit_is_marked_and_not_used(tracker, tool, factor):
    frame = tool[0].assign(reading=np.where(np.arange(N_CUTS) == 22, factor * tool[1], np.nan))
    report = sk.wear_report(tracker, frame, LIMIT)
    assert "check its unit" in report["detail"][22]
    assert_allclose(report["wear"], tracker.predict(tool[0]))


@pytest.mark.parametrize(
    ("rows", "factor"),
    [(np.r_[30:60], 1000), (np.r_[30:60], 1 / 25.4), ([44, 45], 10), (np.r_[35:50, 70:85], 0)],
)
def test_runs_of_wrong_labels_are_left_out(rows, factor):
    frame, wear = lives(8, seed=0)
    wear[rows] *= factor
    with pytest.warns(UserWarning, match=f"^{len(rows)} wear label"):
        new_tracker().fit(frame, wear)


def test_an_empty_channel_is_named(tracker, tool):
    report = sk.wear_report(tracker, scaled(tool[0], [5], np.nan, "sound"), LIMIT)
    assert report.loc[5, ["status", "detail"]].tolist() == ["sensor", "sound is empty"]


def test_every_kind_of_gap_leaves_a_label_out():
    frame, wear = lives(2, seed=0)
    gaps = np.arange(len(wear)) % 3 == 0
    expected = new_tracker().fit(frame, np.where(gaps, np.nan, wear)).predict(frame)
    for y in np.ma.array(wear + 0.1 * gaps, mask=gaps), np.where(gaps, pd.NA, wear).tolist():
        assert_allclose(new_tracker().fit(frame, y).predict(frame), expected)


def test_a_slip_in_one_tool_costs_the_other_no_label():
    frame, wear = lives(2, seed=0)
    wear[5] = 9.99
    with pytest.warns(UserWarning, match=r"^1 wear label"):
        new_tracker().fit(frame, wear)
