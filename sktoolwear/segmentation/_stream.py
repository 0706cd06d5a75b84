"""Turn the blocks of an acquisition loop into cuts."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._core.checks import POSITIVE
from .._core.reading import ReadsCuts, read_one, read_samples
from .._core.recording import as_recording
from ._engagement import find_cuts, find_engagement
from ._envelope import block_statistics, judged, true_runs
from ._idling import Idling
from ._rules import Rules

# The default gap and the shortest, in seconds.
USUAL_GAP = 0.1
LEAST_GAP = 0.02
# Long cuts and pauses raise the gap, to these shares of their lengths.
GAP_OF_CUT = 1 / 20
GAP_OF_PAUSE = 1 / 4
# By default a cut may last this many seconds,
MAX_SECONDS = 60
# or this many times the longest one in training.
MAX_LENGTH_FACTOR = 10


class CutStream(ReadsCuts, BaseEstimator):
    """Find cuts in a signal that never ends, and hand each over as soon as it has.

    The cuts do not depend on the sizes of the blocks. The stream holds the open cut or a few cuts'
    worth of idling, and :func:`sktoolwear.io.save_model` stores that too. Feed it from one thread.

    Parameters
    ----------
    fs : float
        Sampling rate in hertz.
    channels : list of int, default=None
        The channels to judge by; ``None`` is all. The cuts always have every channel.
    min_duration : float, default=None
        Engagements of fewer seconds are knocks, and are dropped. ``None`` is the gap, and at least
        0.2.
    min_gap : float, default=None
        The pause, in seconds, after which a cut has ended. ``None`` is 0.1, or half the usual pause
        in `fit` if that is less. Long cuts raise it to a twentieth of one, or a quarter of a pause.
    max_duration : float, default=None
        A cut of more seconds is handed over in pieces, with a warning. ``None`` is a minute, or ten
        times the longest cut in `fit` if that is more.

    Attributes
    ----------
    min_gap_ : float
        The gap in use, in seconds.
    n_samples_seen_ : int
        The samples fed since `fit`, and so where to go on after a restart.
    bounds_ : ndarray of shape (n_cuts, 2)
        For each cut that the latest call returned, its first sample and the one after its last.

    Notes
    -----
    The signal is read in frames of a quarter of the gap. `fit` tells idling from cutting as
    :class:`CutSegmenter` does. A later frame cuts if its RMS about the resting level is well above
    that of idling, which is a running average over about half a cut's duration. When no cut has
    ended for two usual cycles, the stream does as in `fit` with the frames that it holds. If those
    show two cuts or more, idling has changed, and they are judged again.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import CutStream
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=1, n_cuts=8, random_state=0)
    >>> stream = CutStream(cuts.fs).fit(np.hstack(cuts.data[:3]))
    >>> blocks = np.array_split(np.hstack(cuts.data[3:]), 100, axis=1)
    >>> sum(len(stream.feed(block)) for block in blocks) + len(stream.flush())
    5
    """

    idling_: Idling
    frame_size_: int
    min_gap_: float
    min_frames_: float
    max_frames_: int
    # After this many frames without the end of a cut, the stream asks whether idling has changed.
    overdue_frames_: int
    n_samples_seen_: int
    bounds_: np.ndarray
    # The samples short of a frame, and the frames since the last cut.
    rest_: np.ndarray
    frames_: list[np.ndarray]
    # How many of those are the open cut; how many of these cut, and are idle at its end.
    n_open_: int
    n_cutting_: int
    n_idle_: int
    # Cuts that have ended, each with its end. They wait here if a warning is raised as an error.
    ended_: list[tuple[np.ndarray, int]]
    _parameter_constraints = {
        "fs": [POSITIVE],
        "channels": ["array-like", None],
        "min_duration": [POSITIVE, None],
        "min_gap": [POSITIVE, None],
        "max_duration": [POSITIVE, None],
    }

    def __init__(
        self,
        fs: float,
        *,
        channels: list[int] | None = None,
        min_duration: float | None = None,
        min_gap: float | None = None,
        max_duration: float | None = None,
    ) -> None:
        self.fs = fs
        self.channels = channels
        self.min_duration = min_duration
        self.min_gap = min_gap
        self.max_duration = max_duration

    def fit(self, recording: Any, y: None = None) -> Self:
        """Learn idling from cutting, and start a new stream.

        Parameters
        ----------
        recording : array of shape (n_channels, n_times) or (n_times,)
            A few cuts with the idle machine between them, or a result of ``read_signal``.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted stream.
        """
        self._validate_params()
        whole = read_one(recording, self.fs, type(self).__name__)
        signal = whole.items[0]
        whole.check_finite()
        gap = self.min_gap or self._usual_gap(signal)
        shortest = self._shortest(gap)
        if (self.max_duration or math.inf) <= shortest + gap:
            raise ValueError(f"max_duration must be more than {shortest + gap:g} seconds.")
        size = max(Rules.min_block_samples, int(gap * self.fs / Rules.blocks_per_gap))
        self.frame_size_ = size
        self.min_gap_ = gap
        self.min_frames_ = shortest * self.fs / size
        rules = Rules(min_gap=gap, knock_seconds=shortest)
        statistics = self._statistics(signal)
        idling, cuts = self._find_cuts(statistics, rules)
        is_doubtful = idling is None
        if is_doubtful:
            # The caller vouches for pauses, so it is enough to say that they are in doubt.
            idling, cuts = self._find_cuts(statistics, replace(rules, needs_proof=False))
        if idling is None:
            raise ValueError(
                "No channel of the recording tells cutting from idling. Fit to one with a few cuts "
                "and the idle machine between them, name the channels that hear a cut in channels, "
                "or set a longer min_gap if the cutter is slow."
            )
        idling.rules = rules
        if is_doubtful:
            warnings.warn(
                "The quiet stretches of the recording may be a lighter load, and no idling. Check "
                "the cuts that the stream finds, or fit to a recording with clear pauses.",
                stacklevel=2,
            )
        longest = max(MAX_SECONDS * self.fs, MAX_LENGTH_FACTOR * max(cuts) * size)
        self.max_frames_ = math.ceil(((self.max_duration or 0) * self.fs or longest) / size)
        self.overdue_frames_ = math.ceil(2 * signal.shape[1] / size / len(cuts))
        self.n_channels_in_ = len(signal)
        self.channel_names_in_ = whole.channel_names
        self.fs_in_ = float(self.fs)
        self.n_samples_seen_ = 0
        self.bounds_ = np.empty((0, 2), int)
        self.idling_ = idling
        self.rest_ = np.empty((len(signal), 0), np.float32)
        self.ended_ = []
        self._clear()
        return self

    def feed(self, block: Any) -> list[np.ndarray]:
        """Take in the next samples. A block that is refused leaves the stream as it was.

        Parameters
        ----------
        block : array of shape (n_channels, n)
            Any number of samples. They are copied, so the array may be filled again.

        Returns
        -------
        list of arrays of shape (n_channels, n_times_i)
            The cuts that ended, each from entry to exit.
        """
        check_is_fitted(self)
        samples = read_samples(block, self)
        signal = np.hstack([self.rest_, samples])
        size = self.frame_size_
        position = self.n_samples_seen_ - self.rest_.shape[1]
        self.rest_ = signal[:, signal.shape[1] // size * size :].copy()
        self.n_samples_seen_ += samples.shape[1]
        for message in list(self._take(signal, position)):
            warnings.warn(message, stacklevel=2)
        return self._hand_over()

    def flush(self) -> list[np.ndarray]:
        """End the cut that is still open, if there is one, and return it as :meth:`feed` does."""
        check_is_fitted(self)
        stop = self.n_samples_seen_
        rest = self.rest_
        self.rest_ = self.rest_[:, :0]
        if self.n_open_ and not self.n_idle_:
            self.frames_[-1] = np.hstack([self.frames_[-1], rest])
        else:
            stop -= rest.shape[1]
        self._close(stop)
        self._clear()
        return self._hand_over()

    def _take(self, signal: np.ndarray, position: int, *, learns: bool = True) -> Iterator[str]:
        """Judge the whole frames of a signal that begins at `position`, and yield any warnings."""
        size = self.frame_size_
        if signal.shape[1] < size:
            return
        gap = max(2, round(self.min_gap_ * self.fs / size))
        most_held = min(2 * self.overdue_frames_, self.max_frames_)
        for level, spread in self._statistics(signal).transpose(2, 0, 1):
            self.frames_.append(signal[:, :size].copy())
            signal = signal[:, size:]
            position = position + size
            is_cutting = self.idling_.is_cutting(level, spread)
            if is_cutting or self.n_open_:
                self.n_open_ += 1
                self.n_cutting_ += is_cutting
                self.n_idle_ = 0 if is_cutting else self.n_idle_ + 1
            if self.n_idle_ >= gap:
                self._close(position)
            elif is_cutting and self.n_open_ >= self.max_frames_:
                self.ended_.append((np.hstack(self.frames_[-self.n_open_ : -1]), position - size))
                self.frames_ = self.frames_[-1:]
                self.n_open_ = 1
                yield (
                    f"A cut has lasted {self.max_frames_ * size / self.fs:g} s, and is handed over "
                    "in pieces. Raise max_duration or, if the machine idles, fit the stream again."
                )
            del self.frames_[: -max(self.n_open_, most_held)]
            is_overdue = len(self.frames_) >= self.overdue_frames_
            if learns and is_overdue and position // size % self.overdue_frames_ == 0:
                yield from self._learn_again(position)

    def _learn_again(self, position: int) -> Iterator[str]:
        """Look for cuts among the frames in which none has ended."""
        recent = self.frames_[-2 * self.overdue_frames_ :]
        statistics = np.dstack(list(map(self._statistics, recent)))
        idling, cuts = self._find_cuts(statistics, self.idling_.rules)
        if idling is None or len(cuts) < 2:
            return
        seconds = position / self.fs
        was_merged = 2 * self.n_open_ > len(recent)
        if self.idling_.agrees_with(idling):
            yield (
                f"Idling has become {'louder' if was_merged else 'quieter'} before {seconds:.0f} "
                "s, and the stream goes on from that level. If it has not, fit to such cuts."
            )
            signal = np.hstack(self.frames_)
            self.idling_ = idling
            self._clear()
            yield from self._take(signal, position - signal.shape[1], learns=False)
        elif was_merged:
            yield (
                f"The cut at about {seconds:.0f} s is long, and its load comes and goes. If those "
                "are several cuts between louder idling, fit the stream again."
            )

    def _find_cuts(self, statistics: np.ndarray, rules: Rules) -> tuple[Idling | None, list]:
        """Return the idling in some frames, and the number of frames in each cut."""
        found = find_engagement(statistics, self.frame_size_ / self.fs, rules)
        runs = true_runs(found.is_cutting).tolist() if found else []
        lengths = [stop - start for start, stop in runs if stop - start >= self.min_frames_]
        if not (found and lengths):
            return None, lengths
        # Slower than the entry into a cut, and faster than drift.
        return Idling.of(statistics, found, rules, min(1.0, 2 / np.median(lengths))), lengths

    def _shortest(self, gap: float) -> float:
        return self.min_duration or max(gap, 2 * USUAL_GAP)

    def _usual_gap(self, signal: np.ndarray) -> float:
        """Return a gap that bridges the flicker of a slow entry or exit."""
        rules = Rules(min_gap=USUAL_GAP / 2, knock_seconds=self._shortest(0), needs_proof=False)
        bounds = find_cuts(signal[judged(self.channels, len(signal))], self.fs, rules)
        edges = np.r_[0, bounds.ravel(), signal.shape[1]] / self.fs
        pauses = np.diff(edges)[::2]
        cuts = np.diff(edges)[1::2]
        # Weighted by their lengths, the flicker's own fragments do not count.
        cut, pause = (one @ one / (one.sum() or 1) for one in (cuts, pauses))
        longer = min(GAP_OF_CUT * cut, GAP_OF_PAUSE * pause)
        return float(max(longer, min(USUAL_GAP, pause / 2), LEAST_GAP))

    def _statistics(self, signal: np.ndarray) -> np.ndarray:
        return block_statistics(signal[judged(self.channels, len(signal))], self.frame_size_)

    def _close(self, stop: int) -> None:
        """End the open cut, unless it was only a knock."""
        if self.n_cutting_ >= self.min_frames_:
            cut = np.hstack(self.frames_[-self.n_open_ :][: self.n_open_ - self.n_idle_])
            self.ended_.append((cut, stop - self.n_idle_ * self.frame_size_))
            self.frames_ = []
        self.n_open_ = self.n_cutting_ = self.n_idle_ = 0

    def _clear(self) -> None:
        self.frames_ = []
        self.n_open_ = self.n_cutting_ = self.n_idle_ = 0

    def _hand_over(self) -> list[np.ndarray]:
        ended = self.ended_
        self.ended_ = []
        bounds = [(stop - cut.shape[1], stop) for cut, stop in ended]
        self.bounds_ = np.array(bounds, int).reshape(-1, 2)
        return [as_recording(cut, self.fs_in_, self.channel_names_in_) for cut, _ in ended]
