"""Scalograms by the continuous wavelet transform."""

import math
from numbers import Real
from typing import Any

import numpy as np

from .._core.checks import COUNT, POSITIVE, check_below_nyquist
from .._core.collection import CutCollection, Shape
from .._core.compat import Interval, StrOptions
from .._core.devices import resolve_device, to_tensor
from .._core.transformer import CutTransformer
from ._cwt import log_column_magnitude
from ._wavelets import wavelet_spectrum


class CWTScalogram(CutTransformer):
    """Turn each channel into a time-frequency image of one size, whatever the cut's length.

    A pixel is the RMS magnitude, over its column's share of the cut, of the wavelet transform
    scaled by ``1 / sqrt(a)``, with the scale ``a`` in samples. Row 0 is the highest frequency. The
    cut's mean is removed and its ends are mirrored, so neither paints the edges.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    wavelet : str, default="cmor1.5-1.0"
        Any continuous wavelet of PyWavelets.
    fmin : float, default=None
        The lowest frequency in hertz. ``None`` takes 16 cycles of the shortest training cut, but
        between 2 and 9 octaves below `fmax`.
    fmax : float, default=None
        The highest frequency in hertz, at most ``fs / 2``. ``None`` is ``0.4 * fs``, where
        anti-aliasing filters usually begin.
    n_scales : int, default=224
        Rows, evenly spaced in log frequency.
    n_columns : int, default=224
        Columns.
    output : {"db", "amplitude"}, default="db"
        Decibels relative to one unit of the signal, or the magnitude itself.
    level_weight : float, default=1.0
        The share of each image's mean level, in decibels, that is kept. Below 1, loudness still
        orders the cuts but no longer drowns the spectrum's shape, which changes less with speed
        and feed.
    device : str, default="auto"
        The torch device; ``"auto"`` takes a CUDA device if there is one.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_scales,)
        Each row's frequency in hertz.
    centre_ : float
        The frequency, in cycles a sample, of the tone that is brightest at scale one.

    Notes
    -----
    With the wavelet ``psi``, the transform is::

        W(a, b) = sum(x[t] * conj(psi((t - b) / a)) for t in times) / sqrt(a)

    It is computed from one FFT, at a lower rate for the lower rows, and is within 1.5% of the exact
    one as a Euclidean norm.

    References
    ----------
    M. Umar et al., "Milling Machine Fault Diagnosis Using Acoustic Emission and Hybrid Deep
    Learning with Feature Optimization", Applied Sciences 14(22), 10404, 2024,
    doi:10.3390/app142210404.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import CWTScalogram
    >>> tone = np.sin(2 * np.pi * 500 * np.arange(20_000) / 10_000).reshape(1, 1, -1)
    >>> step = CWTScalogram(fs=10_000)
    >>> image = step.fit_transform(tone)[0, 0]
    >>> image.shape, round(step.frequencies_[image[:, 100].argmax()], -2).item()
    ((224, 224), 500.0)
    """

    frequencies_: np.ndarray
    centre_: float
    input_layout = "signals"
    _parameter_constraints = {
        "fs": [POSITIVE],
        "wavelet": [str],
        "fmin": [POSITIVE, None],
        "fmax": [POSITIVE, None],
        "n_scales": [COUNT],
        "n_columns": [COUNT],
        "output": [StrOptions({"db", "amplitude"})],
        "level_weight": [Interval(Real, 0, 1, closed="both")],
        "device": "no_validation",
    }

    def __init__(
        self,
        fs: float,
        wavelet: str = "cmor1.5-1.0",
        fmin: float | None = None,
        fmax: float | None = None,
        n_scales: int = 224,
        n_columns: int = 224,
        output: str = "db",
        *,
        level_weight: float = 1.0,
        device: str = "auto",
    ) -> None:
        self.fs = fs
        self.wavelet = wavelet
        self.fmin = fmin
        self.fmax = fmax
        self.n_scales = n_scales
        self.n_columns = n_columns
        self.output = output
        self.level_weight = level_weight
        self.device = device

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        self.centre_ = wavelet_spectrum(self.wavelet).centre
        resolve_device(self.device)
        fmax = self.fmax or 0.4 * self.fs
        if fmax != self.fs / 2:
            check_below_nyquist(fmax, self.fs, "fmax")
        shortest = min(n_times for _, n_times in cuts.shapes)
        fmin = self.fmin or np.clip(16 * self.fs / shortest, fmax / 512, fmax / 4)
        if fmin >= fmax:
            raise ValueError(
                f"fmin={fmin:g} Hz must lie below fmax={fmax:g} Hz, which in turn must lie below "
                "the Nyquist frequency."
            )
        self.frequencies_ = np.geomspace(fmax, fmin, self.n_scales)

    def output_shape(self, shape: Shape) -> Shape:
        return shape[0], self.n_scales, self.n_columns

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        scales = tuple((self.centre_ * self.fs / self.frequencies_).tolist())
        signals = to_tensor(batch, resolve_device(self.device, fitted=True)).flatten(0, 1)
        image = log_column_magnitude(signals, self.wavelet, self.centre_, scales, self.n_columns)
        if self.level_weight < 1:
            image -= (1 - self.level_weight) * image.mean(dim=(1, 2), keepdim=True)
        image = image.mul_(20 / math.log(10)) if self.output == "db" else image.exp_()
        return image.unflatten(0, batch.shape[:2]).cpu().numpy()
