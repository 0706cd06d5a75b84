import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktoolwear import CutSegmenter
from sktoolwear.datasets import load_nasa_milling, make_milling
from sktoolwear.io import split_cuts

FS, N = 1000, 10_000


def recording(times, amplitudes, seed=0):
    """Two channels of noise and tooth passing under a piecewise linear envelope."""
    noise = np.random.default_rng(seed).normal(size=(2, N))
    return np.interp(np.arange(N), times, amplitudes) * (np.sin(np.arange(N) * 0.7) + 0.5 * noise)


def bounds_of(signal, **parameters):
    return CutSegmenter(FS, **parameters).find_bounds([signal])[0]


@pytest.mark.parametrize(
    ("times", "amplitudes", "steady"),
    [
        ([1000, 1500, 8000, 8500], [0.05, 1, 1, 0.05], (1500, 8000)),
        ([0, N], [1, 1], (0, N)),
        ([1000, 1500], [0.05, 1], (1500, N)),
        ([8000, 8500], [1, 0.05], (0, 8000)),
        ([500, 3000, 7000, 9500], [0.05, 1, 1, 0.05], (3000, 7000)),
        ([1000, 1100, 1400, 1500, 8000, 8100], [0.05, 6, 6, 1, 1, 0.05], (1500, 8000)),
        ([8500, 8550], [0.05, 1], (8550, N)),
        ([500, 550], [1, 0.05], (0, 500)),
        ([1500, 1600, 7500, 7600], [1, 0.05, 0.05, 1], (7600, N)),
        ([2000, 2100, 8000, 8100], [0.4, 1, 1, 0.4], (2100, 8000)),
        ([2000, 2010, 4000, 4010, 7000, 7010], [1, 2, 2, 0.8, 0.8, 1.5], (0, N)),
        ([0, N], [0.4, 1.6], (0, N)),
        ([500, 600, 2500, 2600, 4000, 4100, 9000, 9100], [0.05, 1, 1, 0.05] * 2, (4100, 9000)),
        ([6000, 6100, 7500, 7600], [0.05, 1, 1, 0.05], (6100, 7500)),
        ([5000, 5010, 5200, 5210], [1, 8, 8, 1], (0, N)),
        ([1000, 1001, 8000, 8001], [0, 1, 1, 0], (1000, 8000)),
    ],
    ids=[
        "entry and exit",
        "neither",
        "no exit",
        "no entry",
        "slow ramps",
        "entry spike",
        "a late entry",
        "an early exit",
        "cutting at both ends",
        "a loud machine",
        "steps in the load",
        "a rising load",
        "two passes",
        "mostly idle",
        "a knock in mid-cut",
        "digital silence",
    ],
)
def test_shapes_of_cuts(times, amplitudes, steady):
    for seed in range(5):
        assert bounds_of(recording(times, amplitudes, seed)) == pytest.approx(steady, abs=400)


def test_awkward_channels():
    cut = recording([1000, 1500, 8000, 8500], [0.05, 1, 1, 0.05])
    clipped = np.interp(np.arange(N), [1000, 1500, 8000, 8500], [1, 11, 11, 1]) + 0.1 * cut[1]
    channels = np.vstack([cut[0] * 1000 + 20_000, np.full(N, 7), clipped.clip(max=10) * 100])
    for signal in (channels, channels.astype(np.int16), channels[2:]):
        assert bounds_of(signal) == pytest.approx((1500, 8000), abs=250)
    assert bounds_of(channels, channels=[1]).tolist() == [0, N]


@pytest.mark.parametrize("method", ["envelope", "difference"])
def test_the_simulators_entry_and_exit(milling, method):
    segmenter = CutSegmenter(milling.fs, method=method, rpm=milling.rpm, n_teeth=milling.n_teeth)
    error = segmenter.find_bounds(milling.data) - milling.bounds
    assert np.abs(error).max() < 0.03 * milling.data.shape[2]


def test_the_difference_method_keeps_a_cut_without_ends():
    steady = 5 + recording([0, N], [1, 1])
    assert bounds_of(steady, method="difference", rpm=2230, n_teeth=3).tolist() == [0, N]


def test_nasa_runs_lose_their_idling_and_keep_their_plateau(real_data):
    runs = load_nasa_milling(real_data / "nasa-milling", channels=[0, 1, 2, 3, 4])
    bounds = CutSegmenter(runs.fs).find_bounds(runs.data)
    assert np.diff(bounds).min() > 2500
    for current, (start, stop) in zip(runs.data[:, 1], bounds, strict=True):
        assert current[start : start + 100].mean() > 0.5 * np.median(current[start:stop])


def test_trim():
    assert bounds_of(np.zeros((1, N)), method="trim").tolist() == [250, 9750]


def test_duration_is_taken_nearest_the_exit_and_extended_when_needed():
    cut = recording([1000, 1500, 8000, 8500], [0.05, 1, 1, 0.05]).astype(np.float32)
    start, stop = bounds_of(cut)
    np.testing.assert_array_equal(
        CutSegmenter(FS, 2).fit_transform([cut])[0], cut[:, stop - 2000 : stop]
    )
    np.testing.assert_array_equal(
        CutSegmenter(FS, None).fit_transform([cut])[0], cut[:, start:stop]
    )
    np.testing.assert_array_equal(CutSegmenter(FS, 10).fit_transform([cut])[0], cut)
    with pytest.raises(ValueError, match=r"Cut 1 is too short.*duration"):
        CutSegmenter(FS, 2).fit_transform([cut, cut[:, :1999]])


def test_auto_leaves_room_for_a_shorter_recording(rng):
    segmenter = CutSegmenter(FS).fit([rng.normal(size=(1, n)) for n in (2000, 2200, 2400)])
    assert segmenter.transform([rng.normal(size=(1, 1270))]).shape == (1, 1, 1100)


def test_bad_parameters():
    with pytest.raises(ValueError, match="needs rpm and n_teeth"):
        bounds_of(np.ones((1, 100)), method="difference")
    with pytest.raises(ValueError, match="indices from 0 to 0"):
        bounds_of(np.ones((1, 100)), channels=[3])


@given(st.lists(st.floats(0, 100), min_size=2, max_size=12), st.integers(2, N), st.integers(-9, 9))
def test_bounds_lie_inside_and_ignore_the_unit(amplitudes, length, exponent):
    cut = recording(np.linspace(0, N, len(amplitudes)), np.round(amplitudes, 2))[:, :length]
    start, stop = bounds_of(cut)
    assert 0 <= start < stop <= length
    assert bounds_of(cut * 2.0**exponent) == pytest.approx((start, stop), abs=100)


def test_a_fitted_segmenter_follows_its_own_rules(milling):
    fitted = CutSegmenter(milling.fs, None).fit(milling.data[:1])
    assert fitted.transform(milling.data[:1])[0].shape != milling.data[0].shape
    fitted.rules_.min_contrast = 1e9
    assert fitted.transform(milling.data[:1])[0].shape == milling.data[0].shape
    assert fitted.fit_transform(milling.data[:1])[0].shape != milling.data[0].shape


@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize("period", [150, 500, 1500])
def test_a_load_that_swings_is_all_cutting(offset, period):
    load = 1 + 0.5 * np.sin(np.arange(N) / period)
    assert bounds_of(load * (offset + recording([0, N], [1, 1]))).tolist() == [0, N]


def test_pockets_are_kept_whole(real_data):
    pockets = list(np.load(real_data / "nuaa-milling/signals.npz").values())
    assert len(pockets) == 162
    assert (CutSegmenter(300).find_bounds(pockets) == [0, 9000]).all()
    assert all([cut.shape for cut in split_cuts(one, 300)] == [one.shape] for one in pockets)


def test_faint_cuts_between_pauses_at_one_floor_are_split(rng):
    time = np.arange(25_000)
    cuts = time % 3000 >= 1000
    power = 2 + cuts * (1 + 0.5 * np.sin(time / 200)) + 0.03 * rng.normal(size=len(time))
    vibration = rng.normal(size=len(time)) * (1 + cuts * (1 + time // 3000 % 2))
    for signal in (power, vibration):
        bounds = split_cuts(signal, FS, return_bounds=True)[1]
        assert bounds == pytest.approx(3000 * np.arange(8)[:, None] + [1000, 3000], abs=150)


def test_the_caller_may_vouch_for_pauses():
    swinging = (1 + 0.5 * np.sin(np.arange(N) / 400)) * recording([0, N], [1, 1])
    assert [len(split_cuts(swinging, FS, has_pauses=known)) for known in (False, True)] == [1, 4]


def test_nasas_uneven_vibration_still_loses_its_idling(real_data):
    runs = load_nasa_milling(real_data / "nasa-milling", channels=[2, 3])
    assert (CutSegmenter(runs.fs).find_bounds(runs.data)[:, 0] > 0).mean() > 0.95


def test_a_recording_shorter_than_any_cut_is_split_into_itself(rng):
    assert [cut.shape for cut in split_cuts(rng.normal(size=1024), 50_000)] == [(1, 1024)]


def test_several_passes_are_joined_without_their_pauses():
    cut = recording([500, 600, 2500, 2600, 4000, 4100, 9000, 9100], [0.05, 1, 1, 0.05] * 2)
    clock = np.vstack([cut, np.arange(N)])
    (kept,) = CutSegmenter(FS, None, channels=[0, 1]).fit_transform([clock])
    assert np.isin(kept[2], np.r_[550:2550, 4050:9050]).all()
    assert kept.shape[1] > 0.9 * 6800


@given(st.integers(100, 9000), st.integers(600, 9000), st.integers(2000, N))
def test_no_sample_is_invented(start, length, n_times):
    segmenter = CutSegmenter(FS, channels=[0]).fit([recording([1000, 1500], [0.05, 1])])
    times = start + np.array([0, 50, length, length + 50])
    cut = np.array([recording(times, [0.05, 1, 1, 0.05])[0], np.arange(N)])[:, :n_times]
    (kept,) = segmenter.transform([cut])
    assert kept.shape[1] == min(segmenter.n_times_, n_times)
    assert (np.diff(kept[1]) > 0).all()


@pytest.mark.parametrize("fs", [1000, 50_000])
def test_one_impact_is_no_cut(rng, fs):
    ringing = 7 * np.exp(-np.arange(1024) / 150) * np.sin(np.arange(1024))
    starts = rng.integers(0, 900, 12) * (np.arange(12) % 3 == 0)
    pieces = [
        rng.normal(size=1024) + np.r_[np.zeros(at), ringing][:1024] * (at > 0) for at in starts
    ]
    assert {cut.shape[1] for cut in CutSegmenter(fs, None).fit_transform(pieces)} == {1024}


def test_among_steady_pieces_only_clear_idling_is_dropped():
    steady = [recording([0, N], [1, 1], seed) for seed in range(3)]
    lull, idling = (recording([3000, 3100], [quiet, 1]) for quiet in (0.3, 0.05))
    found = CutSegmenter(FS).fit(steady).find_bounds([lull, idling])
    assert found[:, 0] == pytest.approx([0, 3100], abs=200)
    for segmenter in CutSegmenter(FS).fit([idling]), CutSegmenter(FS, cutting="louder").fit(steady):
        assert segmenter.find_bounds([lull])[0, 0] == pytest.approx(3100, abs=200)


def test_a_cut_quieter_than_idling_is_learnt_or_asked_for():
    cuts = [recording([2000, 2100, 8000, 8100], [1, 0.2, 0.2, 1], seed) for seed in range(4)]
    for segmenter in CutSegmenter(FS).fit(cuts[1:]), CutSegmenter(FS, cutting="quieter"):
        assert segmenter.find_bounds(cuts[:1])[0] == pytest.approx((2100, 8000), abs=400)
    louder = CutSegmenter(FS, None, cutting="louder").fit_transform(cuts)
    assert louder[0].std() > 0.7
    pauses = [recording([2000, 2100, 8000, 8100], [1, 0.05, 0.05, 1], seed) for seed in range(4)]
    assert CutSegmenter(FS, None).fit_transform(pauses)[0].std() > 0.7


@pytest.mark.parametrize("drift", [30, -300])
@pytest.mark.parametrize("n_channels", [1, 7])
def test_cuts_are_split_under_drift(drift, n_channels):
    cuts = make_milling(1, 30, random_state=0)
    steady = np.hstack(cuts.data[:10, :n_channels])
    drifting = steady.copy()
    drifting[:3] += np.linspace(0, drift, steady.shape[1])
    expected, found = (split_cuts(x, cuts.fs, return_bounds=True)[1] for x in (steady, drifting))
    assert len(found) == 10
    assert np.abs(found - expected).max() < 0.05 * cuts.fs


def test_a_drifting_force_does_not_pass_for_cutting():
    cut = recording([1000, 1500, 6000, 6500], [0.05, 1, 1, 0.05]) + np.linspace(0, 5, N)
    assert bounds_of(cut) == pytest.approx((1500, 6000), abs=400)


def test_a_huge_spike_hides_no_idling():
    cut = recording([1000, 1500, 8000, 8500], [0.05, 1, 1, 0.05])
    cut[:, 5000] = 1e4
    assert bounds_of(cut) == pytest.approx((1500, 8000), abs=400)
