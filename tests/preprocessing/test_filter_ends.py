import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from sktoolwear import ButterworthFilter

FS = 50_000


@pytest.mark.parametrize("n_times", [5000, 50_000])
def test_even_padding_keeps_the_end_windows_as_loud_as_the_rest(rng, n_times):
    X = rng.normal(size=(20, 1, n_times)) + 30
    filtered = ButterworthFilter(FS, (10, 5000), "bandpass", padtype="even").fit_transform(X)
    loudness = np.sqrt(np.mean(filtered.reshape(20, -1, 1000) ** 2, axis=2))
    assert_allclose(loudness[:, [0, -1]], np.median(loudness), rtol=0.2)


@pytest.mark.parametrize(("cutoff", "btype"), [(1600, "lowpass"), (50, "highpass")])
def test_even_padding_equals_scipys_longest(rng, cutoff, btype):
    X = rng.normal(size=(2, 1, 20_000)) + 30
    step = ButterworthFilter(FS, cutoff, btype, padtype="even").fit(X)
    expected = signal.sosfiltfilt(step.sos_, X, padtype="even", padlen=19_999)
    assert_allclose(step.transform(X), expected, atol=2e-3)
    assert np.isfinite(step.transform(X[..., :1])).all()
