import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter, welch

from sktoolwear import Whitener


def coloured(rng, pole, unit=1.0):
    return unit * (lfilter([1], [1, -pole], rng.normal(size=(12, 2, 8000))) + np.c_[[0, 50]])


def range_in_decibels(cuts):
    power = welch(cuts, nperseg=64)[1].mean(axis=0)[:, 2:-1]
    return 10 * np.log10(power.max(axis=1) / power.min(axis=1))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_spectrum_becomes_flat_and_the_mean_and_spread_stay(rng, unit):
    cuts = coloured(rng, 0.9, unit)
    white = Whitener().fit_transform(cuts).astype(float)
    assert (range_in_decibels(cuts) > 15).all()
    assert (range_in_decibels(white) < 1.5).all()
    assert_allclose(white.mean(axis=2) / unit, cuts.mean(axis=2) / unit, atol=0.1)
    assert_allclose(white.std(axis=2), cuts.std(axis=2), rtol=0.1)


def test_the_gain_is_bounded(rng):
    cuts = coloured(rng, 0.9)
    assert_allclose(Whitener(max_gain_db=0).fit_transform(cuts), cuts, atol=1e-3)


def test_it_delays_nothing(rng):
    impact = np.zeros((1, 2, 1000))
    impact[..., 400] = 1
    filtered = Whitener().fit(coloured(rng, 0.5)).transform(impact)
    assert filtered.argmax(axis=2).tolist() == [[400, 400]]
