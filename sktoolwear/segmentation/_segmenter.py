"""Keep the steady part of each cut."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from .._core.checks import COUNT, POSITIVE
from .._core.collection import CutCollection, Shape
from .._core.compat import StrOptions
from .._core.reading import check_rate, read_cuts
from .._core.recording import Origin, as_recording
from .._core.resources import map_threads
from .._core.transformer import SampleTransformer
from ._engagement import Pass, find_bounds_by_difference, find_passes
from ._envelope import judged
from ._rules import Rules

# A cut damps the machine by this factor at most. What is quieter still is a pause.
MAX_QUIET_FACTOR = 6.0
QUIETER = Rules(needs_proof=False, both_ends_share=1.0, one_end_share=1.0)
# If more of the training recordings than this hold no idling, they are all taken for steady pieces.
STEADY_SHARE = 1 / 3
N_ORIGIN_SAMPLES = 256


class CutSegmenter(SampleTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keep the steady part of each cut, without idling, entry and exit.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    duration : float, "auto" or None, default="auto"
        Seconds to keep, taken nearest the exit. A shorter steady part is extended on both sides;
        only a shorter recording is an error. ``"auto"`` learns a length that nine in ten training
        cuts hold steady, and returns a shorter recording whole, in a list. ``None`` keeps each
        whole steady part, and returns a list.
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
        training cuts are all loud at both ends, and up to six times quieter between. It also
        learns `least_contrast_`.

    Attributes
    ----------
    n_times_ : int or None
        The length of each output cut, in samples.
    least_contrast_ : float
        How many times louder than idling a cut must be, beyond what `rules_` ask. It is 8 if over a
        third of the training recordings are steady pieces without idling, and otherwise 0.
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
    least_contrast_: float = 0.0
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
        cuts = read_cuts(X)
        check_rate(cuts, self.fs, type(self).__name__)
        rules = getattr(self, "rules_", None) or self._stated_rules()
        return [_steady_parts(passes) for passes in self._kept(cuts, self._passes(cuts, rules))]

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X` and transform it, locating each cut once."""
        cuts = self._read_training(X)
        return self._wrap(cuts, self.transform_cuts(cuts, self._learn(cuts)))

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        self._learn(cuts)

    def _learn(self, cuts: CutCollection) -> list[list[Pass]]:
        """Fit, and return the cuts' passes."""
        self.rules_ = self._stated_rules()
        found = self._passes(cuts, self.rules_)
        # One or two recordings with loud ends may just as well hold a pause.
        are_quiet = len(cuts) > 2 and all(map(_has_loud_ends, found, cuts.shapes))
        if self.cutting == "auto" and are_quiet:
            self.rules_ = replace(QUIETER)
            found = self._passes(cuts, self.rules_)
        is_steady = self.cutting == "auto" and found.count([]) > STEADY_SHARE * len(found)
        self.least_contrast_ = self.rules_.sure_contrast if is_steady else 0.0
        passes = self._kept(cuts, found)
        self.n_times_ = None
        if self.duration == "auto":
            steady = [np.diff(_steady_parts(one)).sum() for one in passes]
            lengths = np.array(cuts.shapes)[:, 1]
            # Where lengths vary, a later recording may be shorter than any seen here.
            room = np.median(lengths) / 2 if np.ptp(lengths) else np.inf
            allowed = (self.max_duration or np.inf) * self.fs
            self.n_times_ = max(1, int(min(np.quantile(steady, 0.1), lengths.min(), room, allowed)))
        elif self.duration is not None:
            self.n_times_ = max(1, round(float(self.duration) * self.fs))
        return passes

    def _stated_rules(self) -> Rules:
        return replace(QUIETER) if self.cutting == "quieter" else Rules()

    def output_shape(self, shape: Shape) -> Shape:
        n_channels, n_times = shape
        length = self.n_times_ or n_times
        if n_times < length and self.duration != "auto":
            raise ValueError(
                f"is too short: it lasts {n_times / self.fs:g} s, and duration={self.duration!r}. "
                "Set a shorter duration or duration=None, or leave the cut out."
            )
        return n_channels, min(length, n_times)

    def transform_cuts(self, cuts: CutCollection, passes: list[list[Pass]] | None = None) -> Any:
        shapes = self._output_shapes(cuts)
        passes = passes or self._kept(cuts, self._passes(cuts, self.rules_))
        parts = list(map(self._samples, cuts.items, passes))
        origins = list(map(_origin, cuts.items, passes))
        if self.n_times_ is not None and len(set(shapes)) == 1:
            stacked = np.stack(parts, out=self._allocate(shapes), casting="unsafe")
            if cuts.pandas_source is None:
                return as_recording(stacked, None, None, origins)
            parts = list(stacked)
        else:
            # Views where there is one pass, so that memory-mapped cuts stay on disk.
            parts = [_read_only(part.astype(np.float32, copy=False)) for part in parts]
        return [as_recording(x, None, None, [one]) for x, one in zip(parts, origins, strict=True)]

    def _samples(self, cut: np.ndarray, passes: list[Pass]) -> np.ndarray:
        parts = _steady_parts(passes)
        pieces = [cut[:, start:stop] for start, stop in parts]
        steady = np.hstack(pieces) if len(pieces) > 1 else pieces[0]
        length = min(self.n_times_ or steady.shape[1], cut.shape[1])
        if steady.shape[1] >= length:
            return steady[:, -length:]
        # Reach into the entry and the exit, and only then into the idling.
        (first, last), (start, stop), _ = passes[_longest(parts)]
        if last - first < length:
            first = 0
            last = cut.shape[1]
        stop = np.clip(stop + (length - (stop - start)) // 2, first + length, last)
        return cut[:, stop - length : stop]

    def _speeds(self, cuts: CutCollection) -> list[Any]:
        if self.method != "difference":
            return [None] * len(cuts)
        if self.rpm is None or self.n_teeth is None:
            raise ValueError('method="difference" needs rpm and n_teeth. Give both.')
        return cuts.per_cut(self.rpm, "rpm")

    def _passes(self, cuts: CutCollection, rules: Rules) -> list[list[Pass]]:
        channels = judged(self.channels, cuts.shapes[0][0])
        speeds = self._speeds(cuts)

        def locate(span: slice) -> list[list[Pass]]:
            pairs = zip(cuts.read(span), speeds[span], strict=True)
            return [self._locate(cut[channels], rpm, rules) for cut, rpm in pairs]

        # On short cuts the work is the interpreter's, and threads only take turns.
        found = map_threads(locate, cuts.spans(), threaded=cuts.items[0].size > 2**19)
        return [passes for batch in found for passes in batch]

    def _locate(self, cut: np.ndarray, rpm: float | None, rules: Rules) -> list[Pass]:
        whole = 0, cut.shape[1]
        if self.method == "trim":
            margin = int(rules.trimmed_share * cut.shape[1])
            return [Pass(whole, (margin, cut.shape[1] - margin))]
        if rpm and self.n_teeth:
            turn = 60 * self.fs / rpm
            return [Pass(whole, find_bounds_by_difference(cut, turn, self.n_teeth, rules))]
        if not (passes := find_passes(cut, self.fs, rules)):
            return []
        parts = _steady_parts(passes)
        lengths = np.diff(parts)[:, 0]
        kept = lengths > rules.pass_share * lengths.max()
        kept[_longest(parts)] = True
        return list(compress(passes, kept))

    def _kept(self, cuts: CutCollection, found: list[list[Pass]]) -> list[list[Pass]]:
        """Make one pass of each whole recording in which no idling is clear enough."""
        return [
            [one for one in passes if one.contrast >= self.least_contrast_]
            or [Pass((0, n_times), (0, n_times))]
            for passes, (_, n_times) in zip(found, cuts.shapes, strict=True)
        ]


def _has_loud_ends(passes: list[Pass], shape: Shape) -> bool:
    """Tell whether a recording is mostly a quiet middle, which may be a cut that damps it."""
    if len(passes) != 2:
        return False
    (first, start), (stop, last) = (one.engaged for one in passes)
    is_mostly_quiet = last - first == shape[1] and stop - start > shape[1] / 2
    return is_mostly_quiet and passes[0].contrast <= MAX_QUIET_FACTOR


def _origin(cut: np.ndarray, passes: list[Pass]) -> Origin:
    sample = cut[:, :: max(1, cut.shape[1] // N_ORIGIN_SAMPLES)]
    after = cut[:, passes[-1].steady[1] : passes[-1].engaged[1]]
    return Origin(sample.max(axis=1), sample.min(axis=1), after)


def _steady_parts(passes: list[Pass]) -> np.ndarray:
    return np.array([one.steady for one in passes])


def _longest(parts: np.ndarray) -> int:
    """Return the position of the longest part; of equal ones, the last."""
    return len(parts) - 1 - int(np.diff(parts[::-1]).argmax())


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
