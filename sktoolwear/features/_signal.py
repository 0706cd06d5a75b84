"""The usual condition indicators of a signal, as a table."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import COUNT, POSITIVE, check_below_nyquist
from .._core.collection import CutCollection, Shape
from .._core.compat import Interval
from .._core.tables import INSPECTION
from .._core.transformer import CutTransformer
from ..spectra import NarrowBands, count_turns, decibels, welch_power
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
SPEED_HEADROOM = 2
# The narrow bands span eight octaves, unless that reaches below the spectrum's second bin.
BAND_OCTAVES = 8
# A mean this small against the standard deviation is what rounding leaves of a centred signal.
MEAN_RESOLUTION = 1e-5


class SignalFeatures(CutTransformer):
    """Describe each channel by time, spectral and wavelet-packet indicators.

    All are averages or rates, apart from the extremes, so cuts of different lengths compare.
    Columns are named ``<channel>_<indicator>``; the manual defines each one. The output is an
    array of shape ``(n_cuts, n_features)`` or, for a frame or a Series, a DataFrame with its index.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    channel_names : list of str, default=None
        The columns' prefixes; ``None`` gives ``ch0``, ``ch1`` and so on.
    rpm : float or str, default=None
        Spindle speed in revolutions a minute, or the frame's column that holds it. It adds the
        order spectra of the signal and of its envelope, in the same columns at every speed.
    n_teeth : int, default=None
        The cutter's number of teeth. With `rpm`, it adds the amplitudes of the first five
        tooth-passing harmonics, as far as they lie below ``fs / 2`` for the slowest training cut.
        One that a faster cut takes beyond that is 0.
    n_bands : int, default=48
        Log-spaced bands that give the spectrum's shape without its level.
    max_order : float, default=16
        The order spectra end here, or at ``fs / 4`` for the fastest training cut, which leaves room
        for twice its speed. 0 omits them.
    keep_columns : bool, default=False
        Whether a frame's other columns follow the features, in a pandas DataFrame whose
        ``attrs["context"]`` lists them. :class:`WearTracker` takes none of those for a feature.

    Attributes
    ----------
    n_fft_ : int
        Samples in a segment of the Welch spectrum. It depends on `fs` and the slowest speed.
    band_edges_ : ndarray of shape (n_bands + 1,)
        The edges of the bands, in hertz.
    orders_ : ndarray
        The centres of the order bands.

    Notes
    -----
    All spectra are Welch's, with half-overlapping Hann windows. A band or an order is given as
    ``10 * log10(its power / the power of all)``. The envelope is ``log(1 + e / (0.01 * mean(e)))``,
    where ``e`` is the energy in blocks of a quarter cycle of the highest order.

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
    band_edges_: np.ndarray
    orders_: np.ndarray
    narrow_bands_: NarrowBands
    mean_resolution_: float
    column_names_: list[str]
    input_layout = "signals"
    thread_safe = True
    _parameter_constraints = {
        "fs": [POSITIVE],
        "channel_names": ["array-like", None],
        "rpm": [POSITIVE, str, None],
        "n_teeth": [COUNT, None],
        "n_bands": [Interval(Integral, 0, None, closed="left")],
        "max_order": [Interval(Real, 0, None, closed="left")],
        "keep_columns": ["boolean"],
    }

    def __init__(
        self,
        fs: float,
        channel_names: list[str] | None = None,
        *,
        rpm: float | str | None = None,
        n_teeth: int | None = None,
        n_bands: int = 48,
        max_order: float = 16,
        keep_columns: bool = False,
    ) -> None:
        self.fs = fs
        self.channel_names = channel_names
        self.rpm = rpm
        self.n_teeth = n_teeth
        self.n_bands = n_bands
        self.max_order = max_order
        self.keep_columns = keep_columns

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        default_names = [f"ch{index}" for index in range(self.n_channels_in_)]
        names = default_names if self.channel_names is None else list(self.channel_names)
        if not len(set(names)) == len(names) == self.n_channels_in_:
            raise ValueError(
                f"channel_names must give {self.n_channels_in_} distinct names, one for each "
                f"channel of the cuts; got {names}."
            )
        if self.n_teeth and self.rpm is None:
            raise ValueError("Tooth-passing harmonics need both rpm and n_teeth. Give both.")

        # The slowest cut needs the longest segment, and has the most harmonics below fs / 2.
        speeds = self._speeds(cuts)
        rpm = min(speeds, default=None)
        self.n_fft_ = self._segment_size(rpm)
        octaves = octave_weights(self.n_fft_)
        packets = packet_weights(self.n_fft_)
        teeth = self._tooth_weights(rpm, N_HARMONICS)
        self.band_weights_ = np.vstack([octaves, packets, teeth]).astype(np.float32)
        self.band_splits_ = [len(octaves), len(octaves) + len(packets)]
        lowest = max(0.5 ** (BAND_OCTAVES + 1), 2 / self._segment_size(None))
        self.band_edges_ = self.fs * np.geomspace(lowest, 0.5, self.n_bands + 1)
        self.narrow_bands_ = NarrowBands()
        self.orders_ = self._choose_orders(cuts, speeds)
        self.mean_resolution_ = MEAN_RESOLUTION
        indicators = [
            *TIME_NAMES,
            *SPECTRAL_NAMES,
            *(f"octave{index}_db" for index in range(len(octaves))),
            *(f"packet{index}_share" for index in range(len(packets))),
            *(f"tooth{index + 1}_amplitude" for index in range(len(teeth))),
            *(f"band{index}_db" for index in range(self.n_bands)),
            *(f"order{order:g}_db" for order in self.orders_),
            *(f"envelope_order{order:g}_db" for order in self.orders_),
        ]
        self.column_names_ = [f"{name}_{indicator}" for name in names for indicator in indicators]
        self._kept_columns(self._frame_columns())

    def output_shape(self, shape: Shape) -> Shape:
        return (len(self.column_names_),)

    def transform_cuts(self, cuts: CutCollection) -> Any:
        speeds = self._speeds(cuts)
        if len(self.orders_):
            self._check_orders(cuts, speeds)
        table = self._map_spans(cuts, lambda span: self._features(cuts.read(span), speeds[span]))
        if isinstance(frame := cuts.pandas_source, pd.DataFrame):
            by_channel = table.reshape(len(table), self.n_channels_in_, -1)
            for row, found in enumerate(frame.get(INSPECTION, ())):
                if isinstance(found, dict):
                    is_in_air = found["status"] == "no cut"
                    by_channel[row, slice(None) if is_in_air else found["channels"]] = np.nan
        return table

    def _features(self, batch: np.ndarray, speeds: Sequence[float]) -> np.ndarray:
        in_time, scaled, scale = time_indicators(batch, self.fs)
        mean = in_time[..., 0]
        deviation = in_time[..., 1]
        mean[np.abs(mean) < self.mean_resolution_ * deviation] = 0
        # The spectrum of the rescaled signal neither overflows nor underflows float32.
        power = welch_power(scaled, self.n_fft_)
        bands = np.vecdot(power[..., None, :], self.band_weights_).astype(float)
        octaves, packets, teeth = np.split(bands, self.band_splits_, axis=-1)
        # For one speed, `band_weights_` holds the harmonics already.
        for cut, rpm in enumerate(speeds if self.n_teeth and isinstance(self.rpm, str) else ()):
            n_fft = self._segment_size(rpm)
            weights = self._tooth_weights(rpm, teeth.shape[-1])
            own = power[cut] if n_fft == self.n_fft_ else welch_power(scaled[cut], n_fft)
            teeth[cut] = 0
            teeth[cut, :, : len(weights)] = np.vecdot(own[:, None], weights.astype(np.float32))
        columns = [
            in_time,
            spectral_indicators(power, self.fs),
            decibels(np.sqrt(octaves.clip(1e-12)) * scale),
            packets / packets.sum(axis=-1, keepdims=True).clip(1e-30),
            np.sqrt(2 * teeth) * scale,
            self.narrow_bands_.shares(power, self.band_edges_ / self.fs),
        ]
        if len(self.orders_):
            turns = np.divide(speeds, 60 * self.fs)
            narrow = self.narrow_bands_
            for spectrum in narrow.order_spectrum, narrow.envelope_spectrum:
                pairs = zip(scaled, turns, strict=True)
                columns.append(np.stack([spectrum(*pair, self.orders_) for pair in pairs]))
        return np.concatenate(columns, axis=-1).reshape(len(batch), -1)

    def _choose_orders(self, cuts: CutCollection, speeds: list[float]) -> np.ndarray:
        if not speeds or not self.max_order:
            return np.zeros(0)
        # Cuts too short for orders still have tooth-passing harmonics.
        if self.n_teeth and count_turns(cuts, speeds, self.fs).min() < self.narrow_bands_.min_turns:
            return np.zeros(0)
        self.narrow_bands_.check_turns(cuts, speeds, self.fs)
        turns_per_sample = SPEED_HEADROOM * max(speeds) / 60 / self.fs
        return self.narrow_bands_.visible_orders(self.max_order, turns_per_sample)

    def _check_orders(self, cuts: CutCollection, speeds: list[float]) -> None:
        self.narrow_bands_.check_turns(cuts, speeds, self.fs)
        if self.orders_[-1] * max(speeds) / 60 > self.fs / 2:
            raise ValueError(
                f"{cuts.name(int(np.argmax(speeds)))} turns at {max(speeds):g} rpm, where order "
                f"{self.orders_[-1]:g} lies above fs / 2. Fit again with such cuts, or with a "
                "lower max_order."
            )

    def _speeds(self, cuts: CutCollection) -> list[float]:
        if self.rpm is None:
            return []
        speeds = cuts.per_cut(self.rpm, "rpm")
        fastest = int(np.argmax(speeds))
        cut = f"{cuts.name(fastest)}: " if isinstance(self.rpm, str) else ""
        name = "rpm * n_teeth / 60" if self.n_teeth else "rpm / 60"
        frequency = speeds[fastest] * (self.n_teeth or 1) / 60
        check_below_nyquist(frequency, self.fs, cut + name)
        return speeds

    def _segment_size(self, rpm: float | None) -> int:
        # About a sixteenth of a second, and eight turns to part harmonics from run-out sidebands.
        exponent = np.clip(round(np.log2(self.fs / 16)), 8, 14)
        if rpm and self.n_teeth:
            exponent = np.clip(np.ceil(np.log2(8 * self.fs * 60 / rpm)), exponent, 20)
        return 2 ** int(exponent)

    def _tooth_weights(self, rpm: float | None, n_harmonics: int) -> np.ndarray:
        harmonics = np.array([])
        if rpm and self.n_teeth:
            harmonics = rpm * self.n_teeth / 60 * np.arange(1, n_harmonics + 1)
        visible = harmonics[harmonics < self.fs / 2]
        return harmonic_weights(self._segment_size(rpm), visible / self.fs)
