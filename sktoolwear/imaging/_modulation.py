"""Scalograms whose columns are the rates at which each frequency swells."""

from typing import Any

import numpy as np
from scipy.fft import rfft

from .._core.checks import COUNT
from .._core.collection import CutCollection, Shape
from ._scalogram import CWTScalogram

# Added to each band's power, so that a row that never changes has a finite logarithm.
LEAST_POWER = 1e-6


class ModulationScalogram(CWTScalogram):
    """Show how often each frequency swells, in logarithmic bands of that rate.

    ``(n, c, t)`` becomes ``(n, 2c, n_scales, n_parts * n_bands)``. A fault rings at some
    frequencies, at a rate that grows with the speed. A change of speed therefore shifts this image
    sideways, and a network can learn to ignore that without being told the speed.

    Each channel gives two planes, whose rows are those of a :class:`CWTScalogram`. The first has
    the spectrum over time of each row's magnitude, relative to its mean. The second repeats each
    row's mean level in all bands. Both are in decibels. Several overlapping halves of the cut lie
    side by side, from its start to its end.

    Parameters
    ----------
    fs, wavelet, fmin, fmax, n_scales, level_weight, device
        As in :class:`CWTScalogram`, with a narrower wavelet by default.
    n_columns : int, default=512
        The columns of the scalogram in time. The fastest rate is one swell in two of them.
    n_bands : int, default=16
        Bands of the rate, from two swells in half of a typical training cut.
    n_parts : int, default=4
        The halves of the cut.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_scales,)
        Each row's frequency in hertz.
    rates_ : ndarray of shape (n_bands,)
        The centre of each band in hertz.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import ModulationScalogram
    >>> time = np.arange(8000) / 8000
    >>> swelling = (1.5 + np.sin(2 * np.pi * 20 * time)) * np.sin(2 * np.pi * 2000 * time)
    >>> step = ModulationScalogram(fs=8000, n_parts=1)
    >>> image = step.fit_transform(swelling[None, None])[0, 0]
    >>> row = np.abs(step.frequencies_ - 2000).argmin()
    >>> step.rates_[image[row].argmax()].round().item()
    21.0
    """

    rates_: np.ndarray
    output = "amplitude"
    _parameter_constraints = {
        **CWTScalogram._parameter_constraints,
        "n_bands": [COUNT],
        "n_parts": [COUNT],
    }

    def __init__(
        self,
        fs: float,
        wavelet: str = "cmor12-1.0",
        fmin: float | None = None,
        fmax: float | None = None,
        n_scales: int = 96,
        n_columns: int = 512,
        *,
        n_bands: int = 16,
        n_parts: int = 4,
        level_weight: float = 1.0,
        device: str = "auto",
    ) -> None:
        self.fs = fs
        self.wavelet = wavelet
        self.fmin = fmin
        self.fmax = fmax
        self.n_scales = n_scales
        self.n_columns = n_columns
        self.n_bands = n_bands
        self.n_parts = n_parts
        self.level_weight = level_weight
        self.device = device

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        super().fit_cuts(cuts, y)
        duration = np.median([n_times for _, n_times in cuts.shapes]) / self.fs
        self.rates_ = np.geomspace(4, self.n_columns / 2, self.n_bands) / duration

    def output_shape(self, shape: Shape) -> Shape:
        return 2 * shape[0], self.n_scales, self.n_parts * self.n_bands

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        magnitude = super().transform_batch(batch)  # (n_cuts, n_channels, n_scales, n_columns)
        size = -(-self.n_columns // 2)
        starts = np.linspace(0, self.n_columns - size, self.n_parts).astype(int)
        parts = np.stack([magnitude[..., start : start + size] for start in starts], axis=-2)
        mean = parts.mean(axis=-1, keepdims=True)  # (n_cuts, n_channels, n_scales, n_parts, 1)
        swell = (parts / mean - 1) * np.hanning(size).astype(np.float32)
        power = np.abs(rfft(swell)) ** 2
        bands = self._band_weights(power.shape[-1], batch.shape[-1] / self.fs / 2)
        planes = [10 * np.log10(power @ bands + LEAST_POWER), 20 * np.log10(mean)]
        image = np.stack(np.broadcast_arrays(*planes), axis=2)
        return image.reshape(len(batch), *self.output_shape(batch.shape[1:]))

    def _band_weights(self, n_bins: int, duration: float) -> np.ndarray:
        """Return a triangle of unit sum for each band, of shape ``(n_bins, n_bands)``."""
        centres = (self.rates_ * duration).clip(max=n_bins - 1)
        ratio = (self.n_columns / 8) ** (1 / max(1, self.n_bands - 1))
        widths = (centres * (ratio - 1)).clip(1)  # each reaches the centre of the next
        weights = (1 - np.abs(np.arange(n_bins)[:, None] - centres) / widths).clip(0)
        return (weights / weights.sum(axis=0)).astype(np.float32)
