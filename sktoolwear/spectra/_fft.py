"""Amplitude spectra."""

import numpy as np

from ._welch import SpectralTransformer, welch_power


class FFTSpectrum(SpectralTransformer):
    """Give each channel's spectrum on one frequency grid, whatever the cut's length.

    A value is the RMS amplitude in one bin, averaged over half-overlapping Hann-windowed segments
    as in Welch's method. The squares of all bins sum to the signal's mean square.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    n_fft : int, default=1024
        Samples in a segment, an even number. The output has ``n_fft // 2 + 1`` bins.
    output : {"db", "amplitude"}, default="db"
        Decibels relative to one unit of the signal, or the amplitude itself.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_fft // 2 + 1,)
        Each bin's frequency in hertz.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import FFTSpectrum
    >>> tone = np.sin(2 * np.pi * 250 * np.arange(4000) / 1000).reshape(1, 1, -1)
    >>> step = FFTSpectrum(fs=1000).fit(tone)
    >>> step.frequencies_[step.transform(tone).argmax()].item()
    250.0
    """

    def __init__(self, fs: float, n_fft: int = 1024, output: str = "db") -> None:
        self.fs = fs
        self.n_fft = n_fft
        self.output = output

    def _power(self, batch: np.ndarray) -> np.ndarray:
        return welch_power(batch, self.n_fft)
