import matplotlib
import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal

from sktoolwear import Colorizer, CWTScalogram, GaussianSmoother, STFTSpectrogram
from sktoolwear.imaging._wavelets import wavelet_spectrum
from tests.references import exact_scalogram

FS = 10_000


def relative_error(image, reference):
    return np.linalg.norm(image - reference) / np.linalg.norm(reference)


@pytest.mark.parametrize("n_times", [300, 2240, 10_007, 50_000])
@pytest.mark.parametrize("kind", ["noise", "chirp", "impacts"])
def test_scalogram_equals_the_formula(rng, n_times, kind):
    x = rng.normal(size=n_times)
    if kind == "chirp":
        x = 0.01 * x + signal.chirp(np.arange(n_times), 0.01, n_times, 0.4)
    elif kind == "impacts":
        x = signal.lfilter([1], [1, -1.2, 0.9], x**7)
    step = CWTScalogram(FS, output="amplitude")
    image = step.fit_transform([x])[0, 0]
    assert relative_error(image, exact_scalogram(x, FS, step.frequencies_)) < 0.015


@pytest.mark.parametrize(
    "wavelet",
    ["cmor1.5-1.0", "cmor3-2", "morl", "mexh", "gaus3", "cgau4", "shan0.5-1", "fbsp2-1-1.5"],
)
def test_scalogram_follows_pywavelets(rng, wavelet):
    x = signal.sosfilt(signal.butter(6, 0.1, output="sos"), rng.normal(size=6400))
    step = CWTScalogram(FS, wavelet, 100, 400, n_scales=12, n_columns=32, output="amplitude")
    image = step.fit_transform([x])[0, 0]
    scales = wavelet_spectrum(wavelet).centre * FS / step.frequencies_
    magnitudes = np.abs(pywt.cwt(x, scales, wavelet, precision=16)[0]).reshape(12, 32, -1)
    expected = np.sqrt(np.mean(magnitudes**2, axis=2)) / np.sinc(step.frequencies_ / FS)[:, None]
    assert relative_error(image[:, 6:-6], expected[:, 6:-6]) < 0.02


@pytest.mark.parametrize(
    "wavelet", ["shan1.5-1.0", "gaus1", "cgau1", "fbsp1-1.5-1.0", "cmor1.5-1.0", "morl", "mexh"]
)
def test_a_tone_is_brightest_at_its_frequency(wavelet):
    step = CWTScalogram(FS, wavelet, 50, 4000, n_columns=8)
    image = step.fit_transform([np.sin(2 * np.pi * 500 * np.arange(20_000) / FS)])[0, 0]
    assert step.frequencies_[image[:, 4].argmax()] == pytest.approx(500, rel=0.04)


def test_neither_offset_nor_wrap_around_paints_the_edges():
    x = np.full(20_000, 500.0)
    x[-2000:] += np.sin(np.arange(2000))
    image = CWTScalogram(FS, output="amplitude").fit_transform([x])[0, 0]
    assert image[:, :100].max() < 2e-3 * image.max()


@given(st.integers(1, 3000), st.integers(1, 40), st.integers(1, 40), st.integers(-8, 8))
def test_any_size_works_and_gain_shifts_decibels(n_times, n_scales, n_columns, decades):
    x = np.random.default_rng(n_times).normal(size=(1, 1, n_times))
    step = CWTScalogram(FS, n_scales=n_scales, n_columns=n_columns).fit(x)
    plain, scaled = step.transform(x), step.transform(x * 10.0**decades)
    assert plain.shape == (1, 1, n_scales, n_columns)
    assert np.isfinite(scaled).all()
    loud = plain > -60
    assert_allclose(scaled[loud], plain[loud] + 20 * decades, atol=0.05)


def test_level_weight_shrinks_loudness_and_keeps_shape(rng):
    x = rng.normal(size=2000)
    quiet, loud = CWTScalogram(FS, level_weight=0.25).fit_transform([x, 10 * x])
    assert_allclose(loud - quiet, 5, atol=0.05)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fmax": 6000}, "Nyquist"),
        ({"fmin": 900, "fmax": 800}, "below fmax"),
        ({"wavelet": "db4"}, "not a continuous wavelet"),
    ],
)
def test_scalogram_refuses(parameters, message):
    with pytest.raises(ValueError, match=message):
        CWTScalogram(FS, **parameters).fit(np.ones((1, 100)))


def test_spectrogram_equals_scipy(rng):
    x = rng.normal(size=64 * 21)
    image = STFTSpectrogram(FS, 128, 20, "amplitude").fit_transform([x])[0, 0]
    density = signal.spectrogram(x, FS, "hann", 128, 64, detrend=False)[2]
    assert_allclose(image, np.sqrt(density * FS / 128), atol=1e-5)


def test_smoother_is_a_gaussian_within_one_image():
    X = np.zeros((2, 2, 21, 21))
    X[0, 1, 10, 10] = 1
    expected = np.zeros_like(X)
    expected[0, 1] = np.exp(-(np.mgrid[-10:11, -10:11] ** 2).sum(axis=0) / 8) / (8 * np.pi)
    assert_allclose(GaussianSmoother(2).fit_transform(X), expected, atol=1e-5)


def test_colorizer_equals_matplotlib_with_limits_from_fit(rng):
    X = rng.normal(size=(6, 2, 10, 10)) * [[[1]], [[50]]]
    step = Colorizer().fit(X)
    assert_allclose(step.limits_, np.quantile(X, [0.001, 0.999], axis=(0, 2, 3)).T, rtol=1e-5)
    low, high = step.limits_[1]
    expected = matplotlib.colormaps["jet"]((2 * X[0, 1] - low) / (high - low))[..., :3]
    assert_allclose(step.transform(2 * X[:1])[0, 3:], expected.transpose(2, 0, 1), atol=1e-6)
