"""Short-time power spectra, for the steps and plots that need them."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from .._core.checks import COUNT, POSITIVE
from .._core.collection import BATCH_VALUES, CutCollection, Shape
from .._core.compat import StrOptions
from .._core.transformer import CutTransformer

# Far below any sensor's noise in any unit, and finite for a silent channel.
MIN_AMPLITUDE = 1e-15


class SpectralTransformer(CutTransformer):
    """A step that gives amplitudes on the frequency grid of an FFT. A subclass gives `_power`."""

    fs: float
    n_fft: int
    output: str
    frequencies_: np.ndarray
    input_layout = "signals"
    thread_safe = True
    _parameter_constraints = {
        "fs": [POSITIVE],
        "n_fft": [COUNT],
        "output": [StrOptions({"db", "amplitude"})],
    }

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        if self.n_fft % 2:
            raise ValueError(f"n_fft must be even; got {self.n_fft}.")
        self.frequencies_ = np.fft.rfftfreq(self.n_fft, 1 / self.fs)

    def output_shape(self, shape: Shape) -> Shape:
        return shape[0], len(self.frequencies_)

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        amplitude = np.sqrt(self._power(batch))
        return decibels(amplitude) if self.output == "db" else amplitude

    def _power(self, batch: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def welch_power(x: np.ndarray, n_fft: int) -> np.ndarray:
    """Return the mean square in each of ``n_fft // 2 + 1`` bins, from half-overlapping segments.

    A signal shorter than `n_fft` is one segment, padded with zeros.
    """
    size = min(n_fft, x.shape[-1])
    segments = sliding_window_view(x, size, axis=-1)[..., :: size - size // 2, :]
    n_segments = segments.shape[-2]
    step = max(1, BATCH_VALUES // 2 // n_fft)
    total = np.zeros((*x.shape[:-1], n_fft // 2 + 1, 2), np.float32)
    for row in np.ndindex(x.shape[:-1]) if n_segments * size > 2**13 else [...]:
        for first in range(0, n_segments, step):
            parts = _spectra(segments[row][..., first : first + step, :], n_fft).view(np.float32)
            total[row] += np.einsum("...sf,...sf->...f", parts, parts).reshape(total[row].shape)
    return _one_sided(total[..., 0] + total[..., 1]) / n_segments


def segment_power(segments: np.ndarray, n_fft: int) -> np.ndarray:
    """Return the mean square in each bin of each segment."""
    spectra = _spectra(segments, n_fft)
    return _one_sided(spectra.real**2 + spectra.imag**2)


def decibels(amplitude: np.ndarray) -> np.ndarray:
    """Return decibels relative to one unit of the signal."""
    return 20 * np.log10(np.maximum(amplitude, MIN_AMPLITUDE))


def _spectra(segments: np.ndarray, n_fft: int) -> np.ndarray:
    return rfft(segments * _window(segments.shape[-1], n_fft), n_fft)


def _one_sided(power: np.ndarray) -> np.ndarray:
    power[..., 1:-1] *= 2
    return power


@lru_cache(maxsize=8)
def _window(size: int, n_fft: int) -> np.ndarray:
    """Return a Hann window, scaled so that the bins sum to the signal's mean square."""
    window = np.hanning(size + 1)[:-1] if size > 1 else np.ones(1)
    return (window / np.sqrt(n_fft * (window @ window))).astype(np.float32)
