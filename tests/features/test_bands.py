"""Narrow bands and order spectra."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal

from sktoolwear import SignalFeatures

FS = 8000
TIME = np.arange(4 * FS) / FS


def spectra(cuts, rpm, **options):
    frame = pd.DataFrame({"signal": [cut[None] for cut in cuts], "rpm": rpm})
    return SignalFeatures(FS, ["x"], rpm="rpm", **options).fit_transform(frame)


def test_bands_are_shares_of_scipys_welch(rng):
    x = signal.lfilter([1], [1, -0.9], rng.normal(size=50_000))
    step = SignalFeatures(FS).set_output(transform="pandas")
    found = step.fit_transform([x]).filter(like="_band").iloc[0]
    frequencies, density = signal.welch(x - x.mean(), FS, nperseg=512, detrend=False)
    bin_edges = np.r_[frequencies, FS / 2 + frequencies[1]] - frequencies[1] / 2
    power = np.diff(np.interp(step.band_edges_, bin_edges, np.r_[0, density.cumsum()]))
    assert len(found) == 48
    assert_allclose(found, 10 * np.log10(power / power.sum()), atol=1e-3)


def test_an_order_has_one_column_at_every_speed(rng):
    speeds = [600, 900, 1450]
    turns = [rpm / 60 * TIME for rpm in speeds]
    noise = rng.normal(size=len(TIME))
    # A shaft's second harmonic, and a fault that rings 5.5 times a turn.
    tones = [np.sin(2 * np.pi * 2 * turn) + 0.1 * noise for turn in turns]
    knocks = [noise * (1.2 + np.cos(2 * np.pi * 5.5 * turn)) for turn in turns]
    table = spectra(tones + knocks, speeds * 2)
    assert set(table[:3].filter(like="x_order").idxmax(axis=1)) == {"x_order2_db"}
    assert set(table[3:].filter(like="envelope").idxmax(axis=1)) == {"x_envelope_order5.5_db"}
    assert (table[3:].filter(like="x_order").max(axis=1) < -12).all()


@given(st.integers(0, 99), st.floats(-6, 6), st.floats(600, 100_000), st.integers(1600, 3000))
def test_the_level_is_removed(seed, exponent, rpm, n_times):
    x = np.random.default_rng(seed).normal(size=n_times)
    table = spectra([x, x * 10**exponent, 0 * x], rpm).filter(regex="band|order")
    assert np.isfinite(table).all(axis=None)
    assert_allclose(10 ** (table.iloc[0] / 10), 10 ** (table.iloc[1] / 10), atol=1e-3)


def test_orders_end_below_half_the_rate_and_a_number_gives_the_same(rng):
    x = rng.normal(size=4000)
    table = spectra([x, x], [30_000, 60_000])
    assert table.columns[-1] == "x_envelope_order1.75_db"
    assert_allclose(SignalFeatures(FS, rpm=60_000).fit_transform([x])[0], table.iloc[1], rtol=1e-5)
    assert spectra([x], 600, n_bands=0, max_order=0).filter(regex="band|order").empty
    with pytest.raises(ValueError, match="rpm / 60"):
        spectra([x], 300_000)


def test_a_speed_that_the_orders_cannot_take_is_refused(rng):
    frame = pd.DataFrame({"signal": [rng.normal(size=(1, FS))], "rpm": 12_000})
    step = SignalFeatures(FS, rpm="rpm").fit(frame)
    assert step.transform(frame.assign(rpm=24_000)).filter(like="order").min(axis=None) > -40
    with pytest.raises(ValueError, match="lower max_order"):
        step.transform(frame.assign(rpm=30_000))
    with pytest.raises(ValueError, match=r"lasts 0\.33 turns"):
        step.fit(frame.assign(rpm=20))
