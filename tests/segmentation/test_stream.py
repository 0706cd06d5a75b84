"""A stream finds the cuts that were put in, however it is fed."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.data import nasa
from sktoolwear import CutStream
from sktoolwear._core.recording import as_recording
from sktoolwear.datasets import make_milling
from sktoolwear.io import load_model, save_model, split_cuts

FS, PERIOD, CUT = 2000, 4000, (1000, 3400)


def machine(n_cuts, vibration=8.0, level=0.0, seed=0):
    """Return a signal of two channels, and whether the tool cuts in each sample."""
    phase = np.arange(n_cuts * PERIOD) % PERIOD
    cuts = (phase >= CUT[0]) & (phase < CUT[1])
    noise = np.random.default_rng(seed).normal(size=(2, len(cuts)))
    return (noise * np.where(cuts, vibration, 1) + level * cuts + 100).astype(np.float32), cuts


def found(stream, signal, sizes=(333,)):
    edges = np.cumsum(np.resize(sizes, signal.shape[1]))
    cuts, bounds = [], []
    for block in [*np.split(signal, edges[edges < signal.shape[1]], axis=1), None]:
        cuts += stream.flush() if block is None else stream.feed(block)
        bounds += stream.bounds_.tolist()
    return cuts, np.array(bounds)


def assert_every_cut(stream, signal):
    starts = np.arange(0, signal.shape[1], PERIOD)[:, None]
    assert_allclose(found(stream, signal)[1], starts + CUT, atol=0.05 * FS)


@given(st.lists(st.sampled_from([0, 1, 7, 50, 999, 10**5]), max_size=4), st.integers(9000, 16_000))
def test_the_cuts_are_the_same_for_any_blocks(sizes, n_times):
    signal = machine(4, seed=1)[0][:, :n_times]
    cuts, bounds = found(CutStream(FS).fit(machine(3)[0]), signal, [*sizes, 61])
    assert_array_equal(bounds, found(CutStream(FS).fit(machine(3)[0]), signal, [n_times])[1])
    assert len(cuts) >= 2
    for cut, (start, stop) in zip(cuts, bounds, strict=True):
        assert_array_equal(cut, signal[:, start:stop])


@pytest.mark.parametrize("kind", [{}, {"vibration": 1, "level": 20}])
@pytest.mark.filterwarnings("ignore:Idling has become")
@pytest.mark.parametrize(("sign", "drift"), [(1, -300), (1, 300), (-1, 300)])
def test_an_offset_may_drift_by_many_loads(kind, sign, drift):
    signal = sign * machine(150, seed=1, **kind)[0]
    signal += np.linspace(drift / 10, drift, signal.shape[1])
    assert_every_cut(CutStream(FS).fit(sign * machine(3, **kind)[0]), signal)


@pytest.mark.parametrize(("idle", "cutting"), [(10, 10), (0.1, 0.1), (4, 1), (1, 0.35), (1, 20)])
def test_the_loudness_of_either_state_may_drift(idle, cutting):
    signal, cuts = machine(100, seed=1)
    gain = np.where(cuts, cutting, idle) ** np.linspace(0, 1, len(cuts))
    assert_every_cut(CutStream(FS).fit(machine(3)[0]), (signal - 100) * gain)


@pytest.mark.parametrize("kind", [{}, {"vibration": 1, "level": 20}])
def test_a_standstill_a_knock_and_a_dead_channel_make_no_cut(kind):
    stream, signal = CutStream(FS).fit(machine(3, **kind)[0]), machine(6, seed=1, **kind)[0]
    signal[:, 3 * PERIOD : 4 * PERIOD] = 0
    signal[:, 4 * PERIOD + 300 : 4 * PERIOD + 400] += [50, 0] * 50
    signal[0, 5 * PERIOD :] = 0
    expected = np.array([[0], [1], [2], [4], [5]]) * PERIOD + CUT
    assert_allclose(found(stream, signal)[1], expected, atol=0.05 * FS)


@pytest.mark.filterwarnings("ignore:A cut has lasted")
@pytest.mark.parametrize("part", [slice(0, 1000), slice(1000, 3000)], ids=["idle", "cutting"])
def test_memory_is_bounded(part):
    signal = machine(3)[0]
    stream = CutStream(FS, max_duration=5).fit(signal)
    tracemalloc.start()
    for _ in range(200):
        stream.feed(signal[:, part])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * signal[:, : 5 * FS].nbytes


def test_an_endless_cut_comes_whole_in_pieces():
    signal = machine(3)[0]
    endless = np.tile(signal[:, slice(*CUT)], 5)[:, :10_070]
    with pytest.warns(UserWarning, match="max_duration"):
        cuts, _ = found(CutStream(FS, max_duration=2.5).fit(signal), endless)
    assert_array_equal(np.hstack(cuts), endless)


def test_a_stream_is_stored_in_mid_cut_and_owns_its_samples(tmp_path):
    signal = machine(3)[0]
    stream = CutStream(FS).fit(as_recording(signal, FS, ["x", "y"]))
    buffer = signal[:, :2017].copy()
    assert stream.feed(buffer) == []
    buffer[:] = 0
    save_model(stream, tmp_path / "stream.skops")
    stream = load_model(tmp_path / "stream.skops")
    cuts, bounds = found(stream, signal[:, stream.n_samples_seen_ :])
    assert_array_equal(bounds, found(CutStream(FS).fit(signal), signal)[1])
    assert_array_equal(cuts[0], signal[:, slice(*bounds[0])])
    assert (cuts[0].fs, cuts[0].channel_names) == (FS, ["x", "y"])


def test_bad_input_is_named_and_changes_nothing():
    signal = machine(3)[0]
    stream = CutStream(FS).fit(as_recording(signal, FS, ["x", "y"]))
    blocks = {
        "time last": signal[:, :100].T,
        "NaN, inf": signal * np.nan,
        "masked": np.ma.masked_all((2, 3)),
        "sampled at 10 Hz": as_recording(signal, 10, None),
        "in that order": as_recording(signal, FS, ["y", "x"]),
    }
    for message, block in blocks.items():
        with pytest.raises(ValueError, match=message):
            stream.feed(block)
    assert_every_cut(stream, signal)
    for recording in (
        machine(3, vibration=1)[0],
        signal[:, slice(*CUT)],
        np.zeros(5000),
        signal[:, :9],
    ):
        with pytest.raises(ValueError, match="tells cutting from idling"):
            CutStream(FS).fit(recording)


def test_a_life_of_simulated_cuts_as_split_cuts_finds_them(milling):
    signal = np.hstack(milling.data[:12])
    stream = CutStream(milling.fs).fit(np.hstack(milling.data[12:15]))
    expected = split_cuts(signal, milling.fs, return_bounds=True)[1]
    assert_allclose(found(stream, signal, [4096])[1], expected, atol=0.08 * milling.fs)


@pytest.mark.filterwarnings("ignore:Idling has become")
@pytest.mark.parametrize("channels", [None, [1]], ids=["all", "a saturating current"])
def test_nasas_runs_end_to_end_are_one_whole_cut_each(real_data, channels):
    cuts = nasa()
    for tool in set(cuts.groups) - {6, 16}:  # these have under four runs
        runs = [cuts.data[row] for row in np.flatnonzero(cuts.groups == tool)]
        stream = CutStream(cuts.fs, channels=channels).fit(np.hstack(runs[:3]))
        bounds, ends = found(stream, np.hstack(runs))[1], np.cumsum([run.shape[1] for run in runs])
        assert np.searchsorted(ends, bounds.mean(axis=1)).tolist() == list(range(len(runs)))
        assert np.diff(bounds).min() > 20 * cuts.fs


POWER = {"vibration": 1, "level": 40}


@pytest.mark.parametrize("kind", [{}, POWER])
@pytest.mark.parametrize(
    "before",
    [
        [(0, 0), (5, 0), (6, 1)],
        [(0, 0.3), (5, 0.3), (5.01, 1)],
        [(0, 1), (1, 1), (1.5, 0), (9, 0), (9.5, 1)],
        [(0, 1), (1, 1), (1.01, -1), (1.07, -1), (1.08, 1)],
    ],
    ids=["run-up", "standby", "stop", "braking"],
)
def test_the_spindles_start_and_stop_cost_no_cut(kind, before):
    seconds, gains = np.transpose(before)
    gain = np.interp(np.arange(6 * PERIOD) / FS, seconds, gains)
    signal = np.hstack([machine(6, vibration=1)[0] * gain, machine(5, seed=1, **kind)[0]])
    bounds = found(CutStream(FS).fit(machine(3, **kind)[0]), signal)[1]
    assert_allclose(bounds[-5:], np.arange(6, 11)[:, None] * PERIOD + CUT, atol=0.05 * FS)


@pytest.mark.parametrize("change", ["coolant", "gain", "offset"])
def test_idling_that_steps_up_merges_no_cuts(change):
    kind = POWER if change == "offset" else {}
    signal, cuts = machine(9, seed=1, **kind)
    factor = {"coolant": np.where(cuts, 1, 3.5), "gain": 4, "offset": 1}[change]
    signal = (signal - 100) * factor + 150
    with pytest.warns(UserWarning, match="Idling has become louder"):
        assert_every_cut(CutStream(FS).fit(machine(3, **kind)[0]), signal)


@pytest.mark.filterwarnings("ignore:Idling has become quieter")
def test_lighter_cuts_a_lower_gain_and_an_offset_set_back_are_found():
    assert_every_cut(CutStream(FS).fit(machine(3)[0]), machine(4, vibration=2.5)[0])
    assert_every_cut(CutStream(FS).fit(machine(3)[0]), 0.3 * machine(4)[0])
    for signal in machine(4, 1, 10)[0], machine(4, **POWER)[0] - 100:
        assert_every_cut(CutStream(FS).fit(machine(3, **POWER)[0]), signal)


def test_the_coolant_may_start_and_stop():
    signal, cuts = machine(14, seed=1)
    coolant = ~cuts & (np.arange(len(cuts)) < 8 * PERIOD + 500)
    with pytest.warns(UserWarning, match="Idling has become louder"):
        assert_every_cut(CutStream(FS).fit(machine(3)[0]), (signal - 100) * np.where(coolant, 3, 1))


def test_the_stream_recovers_from_an_entry_that_passed_for_drift():
    ramp = np.interp(np.arange(10 * PERIOD), [0, 9 * PERIOD], [0, 40])
    signal = np.hstack([machine(10, vibration=1)[0] + ramp, machine(4, **POWER)[0]])
    with pytest.warns(UserWarning, match="Idling has become quieter"):
        bounds = found(CutStream(FS).fit(machine(3, **POWER)[0]), signal)[1]
    assert_allclose(bounds[-4:], np.arange(10, 14)[:, None] * PERIOD + CUT, atol=0.05 * FS)


def test_a_long_cut_of_varying_load_stays_whole():
    loudness = np.repeat([1, *[16, 16, 7] * 9, 16, 1], FS // 2)
    signal = np.random.default_rng(0).normal(size=(2, len(loudness))) * loudness
    with pytest.warns(UserWarning, match="comes and goes"):
        assert len(found(CutStream(FS).fit(machine(3)[0]), signal)[0]) == 1


@pytest.mark.parametrize("seed", range(6))
def test_a_controllers_channel_hides_no_cut(seed):
    rng = np.random.default_rng(seed)

    def with_tool_number(n_cuts):
        time = np.arange(3000 * n_cuts + 1000)
        vibration = rng.normal(size=len(time)) * np.where(time % 3000 < 1000, 1, 10)
        return np.array([vibration, 1 + ((time - 500) // 3000).clip(0, n_cuts - 1) // 2])

    stream = CutStream(1000).fit(with_tool_number(4))
    assert len(stream.feed(with_tool_number(8))) == 8


def test_fit_says_so_where_the_segmenter_sees_no_idling():
    swinging = machine(5, vibration=1)[0] - 100
    swinging *= 1 + 0.5 * np.sin(np.arange(5 * PERIOD) / 500)
    assert len(split_cuts(swinging, FS)) == 1
    with pytest.warns(UserWarning, match="may be a lighter load"):
        CutStream(FS).fit(swinging)


@pytest.mark.filterwarnings("ignore:Idling has become")
def test_a_stream_fitted_on_one_of_nasas_tools_finds_the_others_runs(real_data):
    cuts = nasa()
    for tool in (1, 8, 13):
        own = cuts.groups == tool
        stream = CutStream(cuts.fs).fit(np.hstack(cuts.data[own][:3]))
        bounds = found(stream, np.hstack(cuts.data[~own]), [9000])[1]
        is_one_run = (np.diff(bounds)[:, 0] > 5000) & (np.diff(bounds)[:, 0] < 10_000)
        assert len(set(bounds[is_one_run].mean(axis=1) // 9000)) >= 0.95 * (~own).sum()


def test_brief_pauses_are_learnt():
    cuts = make_milling(1, 12, duration=0.5, random_state=1)
    stream = CutStream(cuts.fs).fit(np.hstack(cuts.data[:3]))
    assert len(found(stream, np.hstack(cuts.data))[0]) == 12


@pytest.mark.filterwarnings("error")
def test_a_warning_that_is_raised_loses_no_cut():
    signal = machine(3)[0]
    stream = CutStream(FS, max_duration=2).fit(signal)
    with pytest.raises(UserWarning, match="in pieces"):
        stream.feed(np.hstack([signal, np.tile(signal[:, slice(*CUT)], 2)]))
    assert len(stream.flush()) == 5
