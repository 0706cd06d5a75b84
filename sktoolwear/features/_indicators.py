"""The formulas behind SignalFeatures. Each reduces the last axis."""

import numpy as np
import pywt
from scipy.special import entr

TIME_NAMES = (
    "mean",
    "std",
    "rms",
    "min",
    "max",
    "peak_to_peak",
    "mean_deviation",
    "skewness",
    "kurtosis",
    "crest_factor",
    "shape_factor",
    "impulse_factor",
    "clearance_factor",
    "crossing_rate",
)
SPECTRAL_NAMES = (
    "spectral_centroid",
    "spectral_spread",
    "spectral_skewness",
    "spectral_kurtosis",
    "spectral_entropy",
    "spectral_flatness",
    "peak_frequency",
    "median_frequency",
    "rolloff_frequency",
)
PACKET_WAVELET = "db4"
PACKET_LEVELS = 3


def time_indicators(x: np.ndarray, fs: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `TIME_NAMES`, the signal as it was rescaled for them, and the factor to undo that."""
    n_times = x.shape[-1]

    def mean_of(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=-1).astype(float) / n_times

    low = x.min(axis=-1).astype(float)
    high = x.max(axis=-1).astype(float)
    # Centre twice: float32 rounds the mean of a signal with a large offset.
    rough_mean = np.clip(mean_of(x), low, high).astype(np.float32)
    scaled = x - rough_mean[..., None]
    residue = mean_of(scaled)
    scaled -= residue.astype(np.float32)[..., None]
    mean = rough_mean + residue
    peak = np.maximum(high - mean, mean - low)
    scaled /= np.where(peak > 0, peak, 1).astype(np.float32)[..., None]

    work = np.square(scaled)
    variance = mean_of(work)
    third, fourth = (np.vecdot(work, other).astype(float) / n_times for other in (scaled, work))
    deviation = mean_of(np.abs(scaled, out=work))
    root_mean = mean_of(np.sqrt(work, out=work))
    above = scaled > 0
    crossings = np.bitwise_count(np.packbits(above[..., 1:] != above[..., :-1], axis=-1)).sum(-1)

    spread = np.sqrt(variance)
    indicators = [
        mean,
        spread * peak,
        np.hypot(mean, spread * peak),
        low,
        high,
        high - low,
        deviation * peak,
        _ratio(third, spread**3),
        _ratio(fourth - 3 * variance**2, variance**2),
        _ratio(1, spread),
        _ratio(spread, deviation),
        _ratio(1, deviation),
        _ratio(1, root_mean**2),
        crossings * fs / max(1, n_times - 1),
    ]
    return np.stack(indicators, axis=-1), scaled, peak[..., None]


def spectral_indicators(power: np.ndarray, fs: float) -> np.ndarray:
    """Return `SPECTRAL_NAMES` of a one-sided power spectrum."""
    n_bins = power.shape[-1]
    frequencies = np.linspace(0, fs / 2, n_bins)
    share = _ratio(power, power.sum(axis=-1, keepdims=True, dtype=float))
    centroid = np.vecdot(share, frequencies)
    offset = frequencies - centroid[..., None]
    weighted = share * offset * offset
    variance = weighted.sum(axis=-1)
    cumulative = share.cumsum(axis=-1)
    indicators = [
        centroid,
        np.sqrt(variance),
        _ratio(np.vecdot(weighted, offset), variance**1.5),
        _ratio(np.vecdot(weighted * offset, offset), variance**2),
        entr(share).sum(axis=-1) / np.log(n_bins),
        np.exp(np.log(share.clip(1e-30)).mean(axis=-1)) * n_bins,
        frequencies[power.argmax(axis=-1)],
        frequencies[(cumulative >= 0.5).argmax(axis=-1)],
        frequencies[(cumulative >= 0.95).argmax(axis=-1)],
    ]
    return np.stack(indicators, axis=-1)


def octave_weights(n_fft: int) -> np.ndarray:
    """Return masks of the bins in each octave, from the one below Nyquist down to the lowest."""
    n_octaves = min(n_fft.bit_length() - 3, 12)
    bins = np.arange(n_fft // 2 + 1).clip(1)
    octave = np.floor(np.log2(n_fft / 2 / bins)).clip(max=n_octaves - 1)
    return octave == np.arange(n_octaves)[:, None]


def packet_weights(n_fft: int) -> np.ndarray:
    """Return the share of each bin's power in each wavelet packet, in order of frequency.

    These give the energies of the undecimated packets, which do not depend on where a cut starts.
    """
    filters = np.array(pywt.Wavelet(PACKET_WAVELET).filter_bank[:2])
    gains = np.abs(np.fft.fft(filters, n_fft)) ** 2 / 2
    bins = np.arange(n_fft // 2 + 1)
    weights = np.ones((1, len(bins)))
    for level in range(PACKET_LEVELS):
        weights = (weights[:, None] * gains[:, (bins << level) % n_fft]).reshape(-1, len(bins))
    return weights[np.argsort(weights @ bins / weights.sum(axis=1))]


def harmonic_weights(n_fft: int, cycles_per_sample: np.ndarray) -> np.ndarray:
    """Return masks of the main lobe of the Hann window around each frequency."""
    return np.abs(np.arange(n_fft // 2 + 1) - n_fft * cycles_per_sample[:, None]) <= 2.5


def _ratio(numerator: np.ndarray | int, denominator: np.ndarray) -> np.ndarray:
    """Divide, giving 0 for a constant channel."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
