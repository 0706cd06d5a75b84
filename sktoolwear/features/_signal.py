"""The usual condition indicators of a signal, as a table."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._base import COUNT, POSITIVE, CutTransformer
from .._checks import check_below_nyquist
from .._compat import set_output
from .._spectra import decibels, welch_power
from .._validation import Rows, Shape
from ._indicators import (
    SPECTRAL_NAMES,
    TIME_NAMES,
    harmonic_weights,
    octave_weights,
    packet_weights,
    spectral_indicators,
    time_indicators,
)

N_HARMONICS = 5


class SignalFeatures(CutTransformer):
    """Describe each channel by time, spectral and wavelet-packet indicators.

    All are averages or rates, apart from the extremes, so cuts of different lengths compare.
    Columns are named ``<channel>_<indicator>``; the manual defines each one.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    channel_names : list of str, default=None
        The columns' prefixes; ``None`` gives ``ch0``, ``ch1`` and so on.
    rpm : float, default=None
        Spindle speed in revolutions a minute. With `n_teeth`, it adds the amplitudes of the first
        five tooth-passing harmonics, as far as they lie below ``fs / 2``.
    n_teeth : int, default=None
        The cutter's number of teeth.

    Attributes
    ----------
    n_fft_ : int
        Samples in a segment of the Welch spectrum. It depends on the parameters alone.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import SignalFeatures
    >>> tone = np.sin(2 * np.pi * 125 * np.arange(4000) / 1000).reshape(1, 1, -1)
    >>> step = SignalFeatures(fs=1000, channel_names=["fx"]).set_output(transform="pandas")
    >>> step.fit_transform(tone)[["fx_rms", "fx_peak_frequency"]].round(3)
       fx_rms  fx_peak_frequency
    0   0.707              125.0
    """

    n_fft_: int
    band_weights_: np.ndarray
    band_splits_: list[int]
    column_names_: list[str]
    _parameter_constraints = {
        "fs": [POSITIVE],
        "channel_names": ["array-like", None],
        "rpm": [POSITIVE, None],
        "n_teeth": [COUNT, None],
    }

    def __init__(
        self,
        fs: float,
        channel_names: list[str] | None = None,
        *,
        rpm: float | None = None,
        n_teeth: int | None = None,
    ) -> None:
        self.fs = fs
        self.channel_names = channel_names
        self.rpm = rpm
        self.n_teeth = n_teeth

    # The output is a table, so scikit-learn's set_output applies. It wraps a class's own methods.
    set_output = set_output

    def transform(self, X: Any) -> Any:
        """Compute each cut's indicators.

        Parameters
        ----------
        X : array, list of arrays or Series of arrays
            The cuts.

        Returns
        -------
        ndarray of shape (n_cuts, n_features)
            The indicators; a DataFrame with the same index for a Series.
        """
        return super().transform(X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X` and transform it."""
        return super().fit_transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the column names. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(self.column_names_, dtype=object)

    def _fit(self, rows: Rows) -> None:
        default_names = [f"ch{index}" for index in range(self.n_channels_in_)]
        names = default_names if self.channel_names is None else list(self.channel_names)
        if not len(set(names)) == len(names) == self.n_channels_in_:
            raise ValueError(
                f"channel_names must give {self.n_channels_in_} distinct names, one for each "
                f"channel of the cuts; got {names}."
            )
        if (self.rpm is None) != (self.n_teeth is None):
            raise ValueError("Tooth-passing harmonics need both rpm and n_teeth. Give both.")

        # About a sixteenth of a second, and eight turns to part harmonics from run-out sidebands.
        exponent = np.clip(round(np.log2(self.fs / 16)), 8, 14)
        harmonics = np.array([])
        if self.rpm and self.n_teeth:
            exponent = np.clip(np.ceil(np.log2(8 * self.fs * 60 / self.rpm)), exponent, 20)
            harmonics = self.rpm * self.n_teeth / 60 * np.arange(1, N_HARMONICS + 1)
            check_below_nyquist(harmonics[0], self.fs, "rpm * n_teeth / 60")
        self.n_fft_ = 2 ** int(exponent)
        self.band_weights_ = np.vstack(
            [
                octaves := octave_weights(self.n_fft_),
                packets := packet_weights(self.n_fft_),
                teeth := harmonic_weights(
                    self.n_fft_, harmonics[harmonics < self.fs / 2] / self.fs
                ),
            ]
        ).astype(np.float32)
        self.band_splits_ = [len(octaves), len(octaves) + len(packets)]
        indicators = [
            *TIME_NAMES,
            *SPECTRAL_NAMES,
            *(f"octave{index}_db" for index in range(len(octaves))),
            *(f"packet{index}_share" for index in range(len(packets))),
            *(f"tooth{index + 1}_amplitude" for index in range(len(teeth))),
        ]
        self.column_names_ = [f"{name}_{indicator}" for name in names for indicator in indicators]

    def _output_shape(self, shape: Shape) -> Shape:
        return (len(self.column_names_),)

    def _transform_batch(self, batch: np.ndarray) -> np.ndarray:
        in_time, scaled, scale = time_indicators(batch, self.fs)
        # The spectrum of the rescaled signal neither overflows nor underflows float32.
        power = welch_power(scaled, self.n_fft_)
        bands = np.vecdot(power[..., None, :], self.band_weights_).astype(float)
        octaves, packets, teeth = np.split(bands, self.band_splits_, axis=-1)
        columns = [
            in_time,
            spectral_indicators(power, self.fs),
            decibels(np.sqrt(octaves.clip(1e-12)) * scale),
            packets / packets.sum(axis=-1, keepdims=True).clip(1e-30),
            np.sqrt(2 * teeth) * scale,
        ]
        return np.concatenate(columns, axis=-1).reshape(len(batch), -1)

    def _wrap(self, rows: Rows, outputs: Any) -> Any:
        return rows.as_table(outputs, self.get_feature_names_out)
