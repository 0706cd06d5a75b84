"""Keep the steady part of each cut."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from .._base import COUNT, POSITIVE, SampleTransformer, UnusableCutError, map_threads
from .._checks import check_channels
from .._compat import StrOptions
from .._recording import as_recording
from .._rows import Rows, Shape
from .._validation import check_rate, read_rows
from ._engagement import Pass, find_bounds_by_difference, find_passes
from ._rules import Rules

# That cutting is quieter than idling is learnt from this many cuts, where all show it.
MIN_QUIET_CUTS, MAX_QUIET_CUTS = 3, 6
# A cut damps the machine by this factor at most. What is quieter still is a pause.
MAX_QUIET_FACTOR = 6.0
QUIETER = Rules(both_ends_share=1.0, one_end_share=1.0, witness_share=0.0)


class CutSegmenter(SampleTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keep the steady part of each cut, without idling, entry and exit.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    duration : float, "auto" or None, default="auto"
        Seconds to keep, taken nearest the exit. A shorter steady part is extended on both sides;
        only a shorter recording is an error. ``"auto"`` learns a length that nine in ten training
        cuts hold steady, and repeats a cut that is shorter than that. ``None`` keeps each whole
        steady part, and returns a list.
    method : {"envelope", "difference", "trim"}, default="envelope"
        ``"envelope"`` follows each channel's magnitude and needs no tuning; it joins several
        passes end to end. ``"difference"`` finds the rise and fall of the smoothed force, as the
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
    cutting : {"auto", "louder", "quieter"}, default="auto"
        How cutting compares with the idle machine. ``"auto"`` is louder, unless three or more
        training cuts are all loud at both ends, and up to six times quieter between.

    Attributes
    ----------
    n_times_ : int or None
        The length of each output cut, in samples.
    rules_ : object
        The thresholds that tell idling from cutting. A stored model keeps those of its fit.
    n_channels_in_ : int
        The number of channels seen in `fit`.

    Notes
    -----
    The envelope method takes the logarithm of each channel's RMS about its resting level, in short
    blocks, and parts engaged from idle blocks at Otsu's threshold. Cutting is steady where that
    magnitude stays within 8% of its median over the pass, or twice its scatter.

    References
    ----------
    "Hi-MDTCN: Hierarchical Multi-Scale Dilated Temporal Convolutional Network for Tool Condition
    Monitoring", Sensors 25(24), 7603, 2025, doi:10.3390/s25247603.

    "Research on Tool Wear State Recognition Method Based on Multi-Scale Feature Extraction and Deep
    Residual Network Fusion", Measurement Science Review, 2026, doi:10.2478/msr-2026-0003.

    Examples
    --------
    >>> from sktoolwear import CutSegmenter
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=1, n_cuts=3, random_state=0)
    >>> CutSegmenter(fs=cuts.fs, duration=0.5).fit_transform(cuts.data).shape
    (3, 7, 6250)
    """

    n_times_: int | None
    rules_: Rules
    _parameter_constraints = {
        "fs": [POSITIVE],
        "duration": [POSITIVE, StrOptions({"auto"}), None],
        "method": [StrOptions({"envelope", "difference", "trim"})],
        "channels": ["array-like", None],
        "max_duration": [POSITIVE, None],
        "rpm": [POSITIVE, str, None],
        "n_teeth": [COUNT, None],
        "cutting": [StrOptions({"auto", "louder", "quieter"})],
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
        cutting: str = "auto",
    ) -> None:
        self.fs = fs
        self.duration = duration
        self.method = method
        self.channels = channels
        self.max_duration = max_duration
        self.rpm = rpm
        self.n_teeth = n_teeth
        self.cutting = cutting

    def find_bounds(self, X: Any) -> np.ndarray:
        """Locate the steady part of each cut's longest pass, whatever `duration` is.

        It needs no `fit`.

        Parameters
        ----------
        X : DataFrame, array, or list or Series of arrays
            The recordings.

        Returns
        -------
        ndarray of shape (n_cuts, 2)
            The first steady sample and the one after the last.
        """
        return np.array([parts[_longest(parts)] for parts in self.find_parts(X)])

    def find_parts(self, X: Any) -> list[np.ndarray]:
        """Locate the steady part of every pass that is kept: an ``(n_passes, 2)`` array a cut."""
        self._validate_params()
        rows = read_rows(X)
        check_rate(rows, self.fs, type(self).__name__)
        rules = getattr(self, "rules_", None) or self._stated_rules()
        return [_steady_parts(passes) for passes in self._passes(rows, rules)]

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X` and transform it, locating each cut once."""
        self._validate_params()
        rows = read_rows(X, estimator=self)
        return self._wrap(rows, self._transform(rows, self._learn(rows)))

    def _fit(self, rows: Rows) -> None:
        self._learn(rows)

    def _learn(self, rows: Rows) -> list[list[Pass]] | None:
        """Fit, and return the cuts' passes if that took them."""
        self._judged_channels(rows)
        self._speeds(rows)
        self.rules_ = replace(QUIETER) if self._shows_quiet_cuts(rows) else self._stated_rules()
        self.n_times_, passes = None, None
        if self.duration == "auto":
            passes = self._passes(rows, self.rules_)
            steady = [np.diff(_steady_parts(one)).sum() for one in passes]
            lengths = np.array(rows.shapes)[:, 1]
            # Where lengths vary, a later recording may be shorter than any seen here.
            room = np.median(lengths) / 2 if np.ptp(lengths) else np.inf
            allowed = (self.max_duration or np.inf) * self.fs
            self.n_times_ = max(1, int(min(np.quantile(steady, 0.1), lengths.min(), room, allowed)))
        elif self.duration is not None:
            self.n_times_ = max(1, round(float(self.duration) * self.fs))
        return passes

    def _stated_rules(self) -> Rules:
        return replace(QUIETER) if self.cutting == "quieter" else Rules()

    def _shows_quiet_cuts(self, rows: Rows) -> bool:
        if self.cutting != "auto" or self.method != "envelope" or len(rows) < MIN_QUIET_CUTS:
            return False

        def has_loud_ends(position: int) -> bool:
            cut = rows.read(slice(position, position + 1))[0, self._judged_channels(rows)]
            loud = [one.engaged for one in find_passes(cut, self.fs, Rules(witness_share=0.0))]
            if len(loud) != 2 or (loud[0][0], loud[1][1]) != (0, cut.shape[1]):
                return False
            start, middle = cut[:, : loud[0][1]], cut[:, loud[0][1] : loud[1][0]]
            is_heard = (start.std(axis=1) <= MAX_QUIET_FACTOR * middle.std(axis=1)).all()
            return is_heard and np.diff(loud).sum() < Rules.main_pass_share * cut.shape[1]

        return all(map(has_loud_ends, np.linspace(0, len(rows) - 1, MAX_QUIET_CUTS, dtype=int)))

    def _output_shape(self, shape: Shape) -> Shape:
        if self.n_times_ is not None and shape[1] < self.n_times_:
            raise UnusableCutError(
                f"is too short: it has {shape[1]} samples ({shape[1] / self.fs:g} s), and "
                f"duration={self.duration!r} keeps {self.n_times_} ({self.n_times_ / self.fs:g} "
                "s). Set a shorter duration or duration=None, or leave the cut out."
            )
        return shape[0], self.n_times_ or shape[1]

    def _transform(self, rows: Rows, passes: list[list[Pass]] | None = None) -> Any:
        shapes = self._output_shapes(rows)
        passes = passes or self._passes(rows, self.rules_)
        parts = list(map(self._keep, rows.items, passes))
        if self.n_times_ is not None:
            return np.stack(parts, out=self._allocate(shapes), casting="unsafe")
        # Views where there is one pass, so that memory-mapped cuts stay on disk.
        parts = [_read_only(part.astype(np.float32, copy=False)) for part in parts]
        if not isinstance(rows.pandas_source, pd.DataFrame):
            return parts
        return [
            as_recording(part, None, None, after=cut[:, last.steady[1] : last.engaged[1]])
            for part, cut, (*_, last) in zip(parts, rows.items, passes, strict=True)
        ]

    def _keep(self, cut: np.ndarray, passes: list[Pass]) -> np.ndarray:
        parts, length = _steady_parts(passes), self.n_times_
        pieces = [cut[:, start:stop] for start, stop in parts]
        steady = np.hstack(pieces) if len(pieces) > 1 else pieces[0]
        if length is None or steady.shape[1] >= length:
            return steady[:, -(length or 0) :]
        engaged, (start, stop) = passes[_longest(parts)]
        repeats = self.duration == "auto" and self.rules_.repeats_short_cuts
        first, last = engaged if repeats else (0, cut.shape[1])
        if last - first < length:
            return np.pad(steady, [(0, 0), (length - steady.shape[1], 0)], "wrap")
        stop = np.clip(stop + (length - (stop - start)) // 2, first + length, last)
        return cut[:, stop - length : stop]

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

    def _passes(self, rows: Rows, rules: Rules) -> list[list[Pass]]:
        channels, speeds = self._judged_channels(rows), self._speeds(rows)

        def locate(span: slice) -> list[list[Pass]]:
            cuts = zip(rows.read(span), speeds[span], strict=True)
            return [self._locate(cut[channels], rpm, rules) for cut, rpm in cuts]

        # On short cuts the work is the interpreter's, and threads only take turns.
        found = map_threads(locate, rows.spans(), threaded=rows.items[0].size > 2**19)
        return [passes for batch in found for passes in batch]

    def _locate(self, cut: np.ndarray, rpm: float | None, rules: Rules) -> list[Pass]:
        whole = 0, cut.shape[1]
        if self.method == "trim":
            margin = int(rules.trimmed_share * cut.shape[1])
            return [Pass(whole, (margin, cut.shape[1] - margin))]
        if rpm and self.n_teeth:
            turn = 60 * self.fs / rpm
            return [Pass(whole, find_bounds_by_difference(cut, turn, self.n_teeth, rules))]
        passes = find_passes(cut, self.fs, rules)
        lengths = np.diff(parts := _steady_parts(passes))[:, 0]
        kept = lengths > rules.pass_share * lengths.max()
        kept[_longest(parts)] = True
        return list(compress(passes, kept))


def _steady_parts(passes: list[Pass]) -> np.ndarray:
    return np.array([one.steady for one in passes])


def _longest(parts: np.ndarray) -> int:
    """Return the position of the longest part; of equal ones, the last."""
    return len(parts) - 1 - int(np.diff(parts[::-1]).argmax())


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
