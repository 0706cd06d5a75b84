"""Zero-phase Butterworth filtering."""

import math
from typing import Any

import numpy as np
from scipy.signal import butter, sosfiltfilt

from .._core.checks import COUNT, POSITIVE, check_below_nyquist, check_channels
from .._core.collection import CutCollection
from .._core.compat import StrOptions
from .._core.resources import map_threads
from .._core.transformer import SampleTransformer

# Even padding lasts until this share of the filter's slowest transient is left.
TRANSIENT_LEFT = 1e-3


class ButterworthFilter(SampleTransformer):
    """Filter some or all channels forwards and backwards, with `scipy.signal.sosfiltfilt`.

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
    padtype : {"odd", "even"}, default="odd"
        How a cut is continued past its ends. ``"odd"`` is SciPy's default, and keeps a trend. It
        turns the noise of an end sample into a step, so a cutoff far below the signal's content
        rings there. ``"even"`` mirrors the cut for as long as the filter rings, and avoids that.

    Attributes
    ----------
    sos_ : ndarray of shape (n_sections, 6)
        The filter's second-order sections.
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
    channels_: list[int]
    _parameter_constraints = {
        "fs": [POSITIVE],
        "cutoff": [POSITIVE, "array-like"],
        "btype": [StrOptions({"lowpass", "highpass", "bandpass", "bandstop"})],
        "order": [COUNT],
        "channels": ["array-like", None],
        "padtype": [StrOptions({"odd", "even"})],
    }

    def __init__(
        self,
        fs: float,
        cutoff: float | tuple[float, float],
        btype: str = "lowpass",
        order: int = 4,
        channels: list[int] | None = None,
        padtype: str = "odd",
    ) -> None:
        self.fs = fs
        self.cutoff = cutoff
        self.btype = btype
        self.order = order
        self.channels = channels
        self.padtype = padtype

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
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

    def _padding(self) -> int:
        n_poles = self.order * (1 + self.btype.startswith("band"))
        scipys = 3 * (n_poles + 1)
        if self.padtype == "odd":
            return scipys
        slowest = max(np.abs(np.roots(section[3:])).max() for section in self.sos_)
        return max(scipys, math.ceil(math.log(TRANSIENT_LEFT, np.clip(slowest, 0.1, 1 - 1e-12))))

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        n_times = batch.shape[-1]
        padding = min(self._padding(), n_times - 1)
        sos = self.sos_.copy()  # SciPy refuses a read-only array

        def filter_channels(channels: list[int]) -> None:
            x = batch[:, channels].astype(float)
            batch[:, channels] = sosfiltfilt(sos, x, padtype=self.padtype, padlen=padding)

        # Long channels are worth a call and a core each. On short ones SciPy's set-up dominates.
        apart = n_times > 2**17
        map_threads(filter_channels, [[c] for c in self.channels_] if apart else [self.channels_])
        return batch
