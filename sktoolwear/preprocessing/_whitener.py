"""Flatten the spectrum that all cuts share."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.signal import oaconvolve

from .._core.collection import CutCollection
from .._core.compat import Interval
from .._core.transformer import SampleTransformer
from ..spectra import MIN_AMPLITUDE, welch_power


class Whitener(SampleTransformer):
    """Filter each channel so that the training cuts' typical spectrum becomes flat.

    A network that learns its own filters is otherwise drawn to the loudest frequencies, and a fault
    often shows in quiet ones. A cut keeps its mean, and the typical cut its standard deviation.

    Parameters
    ----------
    n_taps : int, default=256
        The filter's length. It tells apart frequencies that differ by about ``fs / n_taps``.
    max_gain_db : float, default=40
        The most by which one frequency is raised above another. It keeps the noise of an empty band
        from becoming as loud as the signal.

    Attributes
    ----------
    filters_ : ndarray of shape (n_channels, n_taps + 1)
        Each channel's symmetric filter, which delays nothing.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import Whitener
    >>> drifting = np.random.default_rng(0).normal(size=(8, 1, 4000)).cumsum(axis=-1)
    >>> Whitener().fit_transform(drifting).shape
    (8, 1, 4000)
    """

    filters_: np.ndarray
    _parameter_constraints = {
        "n_taps": [Interval(Integral, 4, None, closed="left")],
        "max_gain_db": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(self, n_taps: int = 256, max_gain_db: float = 40) -> None:
        self.n_taps = n_taps
        self.max_gain_db = max_gain_db

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        n_fft = self.n_taps // 2 * 2
        logs = 0.0
        for batch in cuts.batches():
            batch -= batch.mean(axis=-1, keepdims=True)
            # At unit size, float32 holds the squares whatever the signal's unit.
            batch /= np.abs(batch).max(axis=-1, keepdims=True).clip(MIN_AMPLITUDE)
            logs += np.log(welch_power(batch, n_fft) + 1e-12).sum(axis=0, dtype=float)
        power = np.exp(logs / len(cuts))  # the geometric mean, (n_channels, n_bins)
        floor = power.max(axis=1, keepdims=True) / 10 ** (self.max_gain_db / 10)
        gain = np.maximum(power, floor) ** -0.5
        gain *= np.sqrt(power.sum(axis=1) / (power * gain**2).sum(axis=1))[:, None]
        taps = np.fft.irfft(gain)[:, np.arange(-n_fft // 2, n_fft // 2 + 1)]
        self.filters_ = (taps * np.hanning(n_fft + 1)).astype(np.float32)

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        mean = batch.mean(axis=-1, keepdims=True)
        reach = self.filters_.shape[1] // 2
        padded = np.pad(batch - mean, [(0, 0), (0, 0), (reach, reach)], "reflect")
        return oaconvolve(padded, self.filters_[None], "valid", axes=-1) + mean
