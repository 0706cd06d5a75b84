import numpy as np
import pytest
import pywt
import torch
from numpy.testing import assert_allclose
from scipy import signal, stats

from sktoolwear import FFTSpectrum, SignalFeatures, VGG16Features
from tests.references import plain_vgg16

FS = 8000


def features_of(x, **parameters):
    step = SignalFeatures(FS, ["x"], **parameters).set_output(transform="pandas")
    return step.fit_transform([x]).iloc[0].rename(lambda name: name[2:])


@pytest.fixture
def coloured(rng):
    return signal.lfilter([1], [1, -0.6], rng.gamma(2, size=100_000)).astype(np.float32)


def test_time_indicators(coloured):
    x = coloured.astype(float)
    size = np.abs(x - x.mean())
    expected = {
        "mean": x.mean(),
        "std": x.std(),
        "rms": np.sqrt(np.mean(x**2)),
        "min": x.min(),
        "max": x.max(),
        "peak_to_peak": np.ptp(x),
        "mean_deviation": size.mean(),
        "skewness": stats.skew(x),
        "kurtosis": stats.kurtosis(x),
        "crest_factor": size.max() / x.std(),
        "shape_factor": x.std() / size.mean(),
        "impulse_factor": size.max() / size.mean(),
        "clearance_factor": size.max() / np.sqrt(size).mean() ** 2,
        "crossing_rate": np.diff(x > x.mean()).mean() * FS,
    }
    assert_allclose(features_of(coloured)[list(expected)], list(expected.values()), rtol=1e-4)


def test_spectral_indicators_follow_scipys_welch(coloured):
    frequencies, density = signal.welch(coloured - coloured.mean(), FS, nperseg=512, detrend=False)
    spectrum = stats.rv_discrete(
        values=(np.arange(257), density.astype(float) / density.sum(dtype=float))
    )
    step = frequencies[1]
    expected = {
        "spectral_centroid": spectrum.mean() * step,
        "spectral_spread": spectrum.std() * step,
        "spectral_skewness": spectrum.stats(moments="s"),
        "spectral_kurtosis": spectrum.stats(moments="k") + 3,
        "spectral_entropy": stats.entropy(density, base=257),
        "spectral_flatness": stats.gmean(density) / density.mean(),
        "peak_frequency": frequencies[density.argmax()],
        "median_frequency": spectrum.median() * step,
        "rolloff_frequency": spectrum.ppf(0.95) * step,
        "octave0_db": 10 * np.log10(density[frequencies > FS / 4].sum() * step),
    }
    assert_allclose(features_of(coloured)[list(expected)], list(expected.values()), rtol=1e-3)


def test_packet_shares_follow_pywavelets(coloured):
    packets = pywt.WaveletPacket(coloured - coloured.mean(), "db4", "periodization")
    energies = np.array([np.sum(node.data**2) for node in packets.get_level(3, "freq")])
    assert_allclose(
        features_of(coloured).filter(like="packet"), energies / energies.sum(), rtol=0.03
    )


def test_tooth_harmonics():
    phase = 2 * np.pi * 1037 * np.arange(20_000) / FS
    features = features_of(3 * np.sin(phase) + np.sin(3 * phase), rpm=1037 * 15, n_teeth=4)
    assert_allclose(features.filter(like="tooth"), [3, 0, 1], atol=0.02)
    with pytest.raises(ValueError, match="both rpm and n_teeth"):
        features_of(phase, n_teeth=4)


def test_length_does_not_matter(coloured):
    long, short = (features_of(np.tile(coloured, n)).drop("peak_frequency") for n in (3, 1))
    assert_allclose(long, short, rtol=0.03, atol=1e-3)


@pytest.mark.parametrize("x", [np.full(999, 9.995), np.zeros(50), [1e-25, 0], [1e25, -1e25, 0]])
def test_degenerate_channels_give_numbers(x):
    assert np.isfinite(features_of(np.array(x))).all()


def test_channel_names_must_fit():
    with pytest.raises(ValueError, match="2 distinct names"):
        SignalFeatures(FS, ["a", "a"]).fit(np.ones((1, 2, 9)))


@pytest.mark.parametrize("n_times", [256, 3000, 400_000])
def test_fft_spectrum_equals_welch(rng, n_times):
    X = rng.normal(size=(2, 2, n_times))
    _, density = signal.welch(X, FS, nperseg=256, detrend=False)
    amplitude = FFTSpectrum(FS, 256, "amplitude").fit_transform(X)
    assert_allclose(amplitude, np.sqrt(density * FS / 256), rtol=1e-3)


def assert_equals_plain_vgg(step, images):
    features = step.fit_transform(images)
    mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        planes = torch.tensor((images.reshape(-1, 3, *images.shape[2:]) - mean) / std)
        maps = plain_vgg16(step.weights_)(planes).numpy()
    assert_allclose(features, maps.reshape(features.shape), atol=2e-4 * maps.max())
    return features


@pytest.mark.parametrize("size", [(64, 96), (45, 70)])
def test_vgg_equals_a_plain_stack(rng, random_vgg_weights, size):
    images = rng.random((2, 6, *size), dtype=np.float32)
    features = assert_equals_plain_vgg(VGG16Features(random_vgg_weights), images)
    assert features.shape == (2, 2 * 512 * (size[0] // 32), size[1] // 32)


@pytest.mark.weights
def test_vgg_with_imagenet_weights(rng):
    step, image = VGG16Features(), rng.random((1, 3, 224, 224), dtype=np.float32)
    assert assert_equals_plain_vgg(step, image).shape == (1, 3584, 7)
    assert step.set_params(steps="single").transform(image).shape == (1, 25_088, 1)
    # Trained first-layer filters are smooth across colours; random ones are not.
    red, green, _ = step.weights_["features.0.weight"].swapaxes(0, 1).reshape(3, -1)
    assert np.corrcoef(red, green)[0, 1] > 0.4


def test_vgg_never_falls_back_to_random_weights(tmp_path, monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    (tmp_path / "junk.safetensors").write_text("junk")
    for weights, message in [
        ("someone/no-such-model", "could not be downloaded"),
        (tmp_path / "absent.safetensors", "does not exist"),
        (tmp_path / "junk.safetensors", "does not hold VGG16's weights"),
    ]:
        with pytest.raises((OSError, ValueError), match=message):
            VGG16Features(weights).fit(np.zeros((1, 3, 32, 32)))


@pytest.mark.parametrize("images", [np.zeros((1, 1, 32, 32)), np.full((1, 3, 32, 32), -40.0)])
def test_vgg_asks_for_the_colorizer(random_vgg_weights, images):
    with pytest.raises(ValueError, match="Colorizer"):
        VGG16Features(random_vgg_weights).fit_transform(images)
