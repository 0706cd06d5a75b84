"""Keep the steady part of each cut."""

from typing import Any

import numpy as np

from .._base import COUNT, POSITIVE, SampleTransformer, UnusableCutError, map_threads
from .._checks import check_channels
from .._compat import StrOptions
from .._rows import Rows, Shape
from .._validation import check_rate, read_rows
from ._engagement import find_bounds_by_difference, find_passes
from ._rules import Rules


class CutSegmenter(SampleTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keep the steady part of each cut, without idling, entry and exit.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    duration : float, "auto" or None, default="auto"
        Seconds to keep, taken nearest the exit. A shorter steady part is extended on both sides;
        only a shorter recording is an error. ``"auto"`` learns a length that nine in ten training
        cuts hold steady. ``None`` keeps each whole steady part, and returns a list.
    method : {"envelope", "difference", "trim"}, default="envelope"
        ``"envelope"`` follows each channel's magnitude and needs no tuning; of several passes it
        keeps the longest. ``"difference"`` finds the rise and fall of the smoothed force, as the
        Hi-MDTCN paper does. ``"trim"`` drops 2.5% at each end, as the ResNet paper does.
    channels : list of int, default=None
        The channels to judge by; ``None`` is all. The output always has every channel.
    max_duration : float, default=None
        The most seconds that ``duration="auto"`` may keep.
    rpm : float or str, default=None
        Spindle speed in revolutions a minute, or the frame's column that holds it, for
        ``method="difference"``.
    n_teeth : int, default=None
        The cutter's number of teeth, for ``method="difference"``.

    Attributes
    ----------
    n_times_ : int or None
        The length of each output cut, in samples.
    rules_ : object
        The thresholds that tell idling from cutting. A stored model keeps those of its fit.
    n_channels_in_ : int
        The number of channels seen in `fit`.

    Examples
    --------
    >>> from sktoolwear import CutSegmenter
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=1, n_cuts=3, random_state=0)
    >>> CutSegmenter(fs=cuts.fs, duration=0.5).fit_transform(cuts.data).shape
    (3, 7, 6250)
    """

    n_times_: int | None
    rules_: Rules = Rules()
    _parameter_constraints = {
        "fs": [POSITIVE],
        "duration": [POSITIVE, StrOptions({"auto"}), None],
        "method": [StrOptions({"envelope", "difference", "trim"})],
        "channels": ["array-like", None],
        "max_duration": [POSITIVE, None],
        "rpm": [POSITIVE, str, None],
        "n_teeth": [COUNT, None],
    }

    def __init__(
        self,
        fs: float,
        duration: float | str | None = "auto",
        method: str = "envelope",
        channels: list[int] | None = None,
        *,
        max_duration: float | None = None,
        rpm: float | str | None = None,
        n_teeth: int | None = None,
    ) -> None:
        self.fs = fs
        self.duration = duration
        self.method = method
        self.channels = channels
        self.max_duration = max_duration
        self.rpm = rpm
        self.n_teeth = n_teeth

    def find_bounds(self, X: Any) -> np.ndarray:
        """Locate each cut's whole steady part, whatever `duration` is. It needs no `fit`.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The recordings.

        Returns
        -------
        ndarray of shape (n_cuts, 2)
            The first steady sample and the one after the last.
        """
        self._validate_params()
        rows = read_rows(X)
        check_rate(rows, self.fs, type(self).__name__)
        return self._bounds(rows)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X` and transform it, locating each cut once."""
        self._validate_params()
        rows = read_rows(X, estimator=self)
        return self._wrap(rows, self._transform(rows, self._learn(rows)))

    def _fit(self, rows: Rows) -> None:
        self._learn(rows)

    def _learn(self, rows: Rows) -> np.ndarray | None:
        """Fit, and return the cuts' bounds if that took them."""
        self._judged_channels(rows)
        self._speeds(rows)
        self.rules_, self.n_times_, bounds = Rules(), None, None
        if self.duration == "auto":
            steady = np.diff(bounds := self._bounds(rows))
            lengths = np.array(rows.shapes)[:, 1]
            # Where lengths vary, a later recording may be shorter than any seen here.
            room = np.median(lengths) / 2 if np.ptp(lengths) else np.inf
            allowed = (self.max_duration or np.inf) * self.fs
            self.n_times_ = max(1, int(min(np.quantile(steady, 0.1), lengths.min(), room, allowed)))
        elif self.duration is not None:
            self.n_times_ = max(1, round(float(self.duration) * self.fs))
        return bounds

    def _output_shape(self, shape: Shape) -> Shape:
        if self.n_times_ is not None and shape[1] < self.n_times_:
            raise UnusableCutError(
                f"is too short: it has {shape[1]} samples ({shape[1] / self.fs:g} s), and "
                f"duration={self.duration!r} keeps {self.n_times_} ({self.n_times_ / self.fs:g} "
                "s). Set a shorter duration or duration=None, or leave the cut out."
            )
        return shape[0], self.n_times_ or shape[1]

    def _transform(self, rows: Rows, bounds: np.ndarray | None = None) -> Any:
        shapes = self._output_shapes(rows)
        bounds = self._bounds(rows) if bounds is None else bounds
        if (length := self.n_times_) is not None:
            start, stop = bounds.T
            missing = (length - (stop - start)).clip(0)
            stop = np.clip(stop + missing // 2, length, np.array(rows.shapes)[:, 1])
            bounds = np.column_stack([stop - length, stop])
        parts = [cut[:, start:stop] for cut, (start, stop) in zip(rows.items, bounds, strict=True)]
        if length is None:
            # Views, so that memory-mapped cuts stay on disk.
            return [_read_only(part.astype(np.float32, copy=False)) for part in parts]
        return np.stack(parts, out=self._allocate(shapes), casting="unsafe")

    def _speeds(self, rows: Rows) -> list[Any]:
        if self.method != "difference":
            return [None] * len(rows)
        if self.rpm is None or self.n_teeth is None:
            raise ValueError('method="difference" needs rpm and n_teeth. Give both.')
        return rows.per_cut(self.rpm, "rpm")

    def _judged_channels(self, rows: Rows) -> list[int] | slice:
        if self.channels is None:
            return slice(None)
        return check_channels(self.channels, rows.shapes[0][0], "channels")

    def _bounds(self, rows: Rows) -> np.ndarray:
        channels, speeds = self._judged_channels(rows), self._speeds(rows)

        def locate(span: slice) -> list[tuple[int, int]]:
            cuts = zip(rows.read(span), speeds[span], strict=True)
            return [self._locate(cut[channels], rpm) for cut, rpm in cuts]

        # On short cuts the work is the interpreter's, and threads only take turns.
        return np.concatenate(
            map_threads(locate, rows.spans(), threaded=rows.items[0].size > 2**19)
        )

    def _locate(self, cut: np.ndarray, rpm: float | None) -> tuple[int, int]:
        if self.method == "trim":
            margin = int(self.rules_.trimmed_share * cut.shape[1])
            return margin, cut.shape[1] - margin
        if rpm and self.n_teeth:
            return find_bounds_by_difference(cut, 60 * self.fs / rpm, self.n_teeth, self.rules_)
        steady_parts = [one.steady for one in find_passes(cut, self.fs, self.rules_)]
        return max(reversed(steady_parts), key=lambda part: part[1] - part[0])


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
