"""Zero-phase Butterworth filtering."""

import numpy as np
from scipy.signal import butter, sosfilt, sosfilt_zi

from .._base import COUNT, POSITIVE, SampleTransformer, map_threads
from .._checks import check_below_nyquist, check_channels
from .._compat import StrOptions
from .._rows import Rows


class ButterworthFilter(SampleTransformer):
    """Filter some or all channels forwards and backwards, as `scipy.signal.sosfiltfilt` does.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    cutoff : float or (float, float)
        The cutoff in hertz; a pair for ``"bandpass"`` and ``"bandstop"``.
    btype : {"lowpass", "highpass", "bandpass", "bandstop"}, default="lowpass"
        The kind of filter.
    order : int, default=4
        The order of one pass.
    channels : list of int, default=None
        The channels to filter; ``None`` is all. The others pass through.

    Attributes
    ----------
    sos_ : ndarray of shape (n_sections, 6)
        The filter's second-order sections.
    rest_state_ : ndarray of shape (n_sections, 2)
        The sections' state under a constant input of 1.
    channels_ : list of int
        The filtered channels.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import ButterworthFilter
    >>> hum = np.sin(2 * np.pi * 400 * np.arange(1000) / 1000).reshape(1, 1, -1)
    >>> quiet = ButterworthFilter(fs=1000, cutoff=50).fit_transform(hum)
    >>> bool(np.abs(quiet[..., 200:800]).max() < 1e-3)
    True
    """

    sos_: np.ndarray
    rest_state_: np.ndarray
    channels_: list[int]
    _parameter_constraints = {
        "fs": [POSITIVE],
        "cutoff": [POSITIVE, "array-like"],
        "btype": [StrOptions({"lowpass", "highpass", "bandpass", "bandstop"})],
        "order": [COUNT],
        "channels": ["array-like", None],
    }

    def __init__(
        self,
        fs: float,
        cutoff: float | tuple[float, float],
        btype: str = "lowpass",
        order: int = 4,
        channels: list[int] | None = None,
    ) -> None:
        self.fs = fs
        self.cutoff = cutoff
        self.btype = btype
        self.order = order
        self.channels = channels

    def _fit(self, rows: Rows) -> None:
        edges = np.ravel(self.cutoff).astype(float)
        is_band = self.btype.startswith("band")
        if len(edges) != 1 + is_band or (np.diff(edges) <= 0).any():
            raise ValueError(
                f"btype={self.btype!r} needs cutoff to be "
                f"{'a pair (low, high)' if is_band else 'one frequency'}; got {self.cutoff!r}."
            )
        for edge in edges:
            check_below_nyquist(edge, self.fs, "cutoff")
        self.channels_ = check_channels(self.channels, self.n_channels_in_, "channels")
        self.sos_ = butter(self.order, edges.squeeze(), self.btype, fs=self.fs, output="sos")
        self.rest_state_ = sosfilt_zi(self.sos_)

    def _transform_batch(self, batch: np.ndarray) -> np.ndarray:
        # SciPy's own padding, shortened for a cut that is not longer than it.
        n_times, n_poles = batch.shape[-1], self.order * (1 + self.btype.startswith("band"))
        padding = min(3 * (n_poles + 1), n_times - 1)
        filtered, sos = batch.copy(), self.sos_.copy()  # SciPy refuses a read-only array

        def filter_channels(channels: list[int]) -> None:
            x = batch[:, channels]
            first, last = x[..., :1].astype(float), x[..., -1:].astype(float)
            before, after = x[..., padding:0:-1], x[..., ::-1][..., 1 : padding + 1]
            x = np.concatenate([2 * first - before, x, 2 * last - after], axis=-1)
            for _ in ("forwards", "backwards"):
                x = sosfilt(sos, x, zi=self.rest_state_[:, None, None] * x[..., :1])[0][..., ::-1]
            filtered[:, channels] = x[..., padding : padding + n_times]

        # A long channel by itself stays in the cache, and lets a lone cut use several cores.
        apart = len(batch) * n_times > 2**14
        map_threads(filter_channels, [[c] for c in self.channels_] if apart else [self.channels_])
        return filtered
