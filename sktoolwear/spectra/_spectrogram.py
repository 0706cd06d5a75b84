"""Spectrograms by the short-time Fourier transform."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.checks import COUNT
from .._core.collection import BATCH_VALUES, Shape
from ._welch import SpectralTransformer, segment_power


class STFTSpectrogram(SpectralTransformer):
    """Turn each channel into a spectrogram of one size, whatever the cut's length.

    A pixel is the RMS amplitude in one frequency bin, over the Hann-windowed frames in its column.
    Frames overlap by at least half. Row 0 is 0 Hz.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    n_fft : int, default=128
        Samples in a frame, an even number. The image has ``n_fft // 2 + 1`` rows.
    n_columns : int, default=64
        Columns.
    output : {"db", "amplitude"}, default="db"
        Decibels relative to one unit of the signal, or the amplitude itself.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_fft // 2 + 1,)
        Each row's frequency in hertz.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import STFTSpectrogram
    >>> STFTSpectrogram(fs=1000).fit_transform(np.ones((2, 3, 5000))).shape
    (2, 3, 65, 64)
    """

    _parameter_constraints = {**SpectralTransformer._parameter_constraints, "n_columns": [COUNT]}

    def __init__(
        self, fs: float, n_fft: int = 128, n_columns: int = 64, output: str = "db"
    ) -> None:
        self.fs = fs
        self.n_fft = n_fft
        self.n_columns = n_columns
        self.output = output

    def output_shape(self, shape: Shape) -> Shape:
        return *super().output_shape(shape), self.n_columns

    def _power(self, batch: np.ndarray) -> np.ndarray:
        frames = sliding_window_view(batch, min(self.n_fft, batch.shape[-1]), axis=-1)
        n_starts = frames.shape[2]
        per_column = -(-(2 * (n_starts - 1) + self.n_fft) // (self.n_fft * self.n_columns))
        starts = np.linspace(0, n_starts - 1, self.n_columns * per_column).round().astype(int)
        n_chunks = min(self.n_columns, 1 + batch.size // BATCH_VALUES)
        columns = [
            segment_power(frames[:, :, chunk], self.n_fft).mean(axis=3)
            for chunk in np.array_split(starts.reshape(self.n_columns, -1), n_chunks)
        ]
        return np.concatenate(columns, axis=2).swapaxes(2, 3)
