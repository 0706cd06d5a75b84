"""Turn the blocks of an acquisition loop into cuts."""

import math
import warnings
from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._base import POSITIVE
from .._checks import check_channels
from .._recording import as_recording
from .._rows import BATCH_VALUES
from .._validation import ReadsCuts, read_one, read_samples
from ._gate import Gate, check_tells
from ._rules import Rules
from ._split import split_cuts

# The default gap, in seconds, and the shortest. Long cuts and pauses raise it, to these shares.
USUAL_GAP, LEAST_GAP = 0.1, 0.02
GAP_OF_CUT, GAP_OF_PAUSE = 1 / 20, 1 / 4
# By default a cut may last this many seconds, or this many times the longest one in training.
MAX_SECONDS, MAX_LENGTH_FACTOR = 60, 10
# A cut this many times longer than any in training may be several, between louder idling.
OVERDUE_FACTOR = 2


class CutStream(ReadsCuts, BaseEstimator):
    """Find cuts in a signal that never ends, and hand each over as soon as it has.

    The cuts do not depend on the sizes of the blocks. Only an open cut is held in memory, and
    :func:`sktoolwear.io.save_model` stores it with the rest. Feed a stream from one thread.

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
    The signal is read in frames of a quarter of the gap. The tool cuts in a frame if half of the
    telling channels pass a threshold between idling and cutting. That is one on vibration or, where
    vibration changes little, also on the level. Both states are running averages over about half a
    cut's duration, so the thresholds follow drift. A cut that lasts twice as long as any in `fit`
    is searched for pauses. If it has two, idling has become louder, and the cut is judged again.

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

    gate_: Gate
    min_gap_: float
    min_frames_: float
    max_frames_: int
    overdue_frames_: int
    n_samples_seen_: int
    bounds_: np.ndarray
    # The samples short of a frame; the open cut's frames, each with its measures; and how many of
    # those cut, and are idle at its end.
    rest_: np.ndarray
    frames_: list[tuple[np.ndarray, np.ndarray]]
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
        rows = read_one(recording, self.fs, type(self).__name__)
        signal = rows.items[0]
        gap = self.min_gap or self._usual_gap(signal)
        shortest = self._shortest(gap)
        if (self.max_duration or math.inf) <= shortest + gap:
            raise ValueError(f"max_duration must be more than {shortest + gap:g} seconds.")
        bounds = self._bounds(signal, gap)
        size = max(Rules.min_block_samples, int(gap * self.fs / Rules.blocks_per_gap))
        self.gate_ = Gate(self._judged(signal), bounds, size)
        self.min_gap_, self.min_frames_ = gap, shortest * self.fs / size
        longest = max(MAX_SECONDS * self.fs, MAX_LENGTH_FACTOR * np.diff(bounds).max())
        self.max_frames_ = math.ceil(((self.max_duration or 0) * self.fs or longest) / size)
        self.n_channels_in_, self.channel_names_in_ = len(signal), rows.channel_names
        self.fs_in_, self.n_samples_seen_, self.bounds_ = float(self.fs), 0, np.empty((0, 2), int)
        self.rest_, self.frames_, self.ended_ = np.empty((len(signal), 0), np.float32), [], []
        self.n_cutting_ = self.n_idle_ = 0
        self.overdue_frames_ = math.ceil(OVERDUE_FACTOR * np.diff(bounds).max() / size)
        # The stream must at least find the cuts that it has learnt from.
        trial = deepcopy(self)
        with warnings.catch_warnings(action="ignore"):
            blocks = np.array_split(signal, 1 + signal.size // BATCH_VALUES, axis=1)
            n_found = sum(cut.shape[1] for block in blocks for cut in trial.feed(block))
        n_found += len(trial.frames_) * size
        check_tells(n_found > np.diff(bounds).sum() / 2)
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
        signal, size = np.hstack([self.rest_, samples]), self.gate_.frame_size
        values: Any = self.gate_.measure(self._judged(signal)) if signal.shape[1] >= size else []
        frames = [(signal[:, i * size : (i + 1) * size], row) for i, row in enumerate(values)]
        position = self.n_samples_seen_ - self.rest_.shape[1]
        self.rest_ = signal[:, len(frames) * size :].copy()
        self.n_samples_seen_ += samples.shape[1]
        for message in list(self._take(deque(frames), position)):
            warnings.warn(message, stacklevel=2)
        return self._hand_over()

    def flush(self) -> list[np.ndarray]:
        """End the cut that is still open, if there is one, and return it as :meth:`feed` does."""
        check_is_fitted(self)
        stop, rest, self.rest_ = self.n_samples_seen_, self.rest_, self.rest_[:, :0]
        if self.frames_ and not self.n_idle_:
            self.frames_.append((rest, self.frames_[-1][1]))
        else:
            stop -= rest.shape[1]
        self._close(stop)
        return self._hand_over()

    def _take(self, frames: deque, position: int) -> Iterator[str]:
        """Judge frames that begin at `position`, and yield what the user should be told."""
        size = self.gate_.frame_size
        while frames:
            (samples, value), position = frames.popleft(), position + size
            is_cutting = self.gate_.is_cutting(value)
            if self.gate_.has_fallen:
                yield (
                    f"Idling has become quieter at about {position / self.fs:.0f} s. If a cut with "
                    "a very slow entry ended there, it was missed: fit the stream to such cuts."
                )
            if not (is_cutting or self.frames_):
                continue
            self.frames_.append((samples.copy(), value.copy()))
            self.n_cutting_ += is_cutting
            self.n_idle_ = 0 if is_cutting else self.n_idle_ + 1
            if self.n_idle_ >= self._gap_frames:
                self._close(position)
                continue
            if (pauses := self._find_pauses()) and not self.gate_.adopt(*pauses):
                yield (
                    f"The cut at about {position / self.fs:.0f} s is long, and its load comes and "
                    "goes. If those are several cuts between louder idling, fit the stream again."
                )
            elif pauses:
                frames.extendleft(reversed(self.frames_))
                position -= len(self.frames_) * size
                self.frames_, self.n_cutting_, self.n_idle_ = [], 0, 0
                yield (
                    f"Idling has become louder at about {position / self.fs:.0f} s, and the stream "
                    "goes on from that level. If that is a lighter load, fit it to such cuts."
                )
            if is_cutting and len(self.frames_) >= self.max_frames_:
                self.ended_.append((_joined(self.frames_[:-1]), position - size))
                self.frames_ = self.frames_[-1:]
                yield (
                    f"A cut has lasted {self.max_frames_ * size / self.fs:g} s, and is handed over "
                    "in pieces. Raise max_duration or, if the machine idles, fit the stream again."
                )

    def _find_pauses(self) -> tuple[np.ndarray, np.ndarray] | None:
        if len(self.frames_) % self.overdue_frames_:
            return None
        values = np.array([value for _, value in self.frames_])
        return self.gate_.find_pauses(values, self._gap_frames)

    def _shortest(self, gap: float) -> float:
        return self.min_duration or max(gap, 2 * USUAL_GAP)

    def _bounds(self, signal: np.ndarray, gap: float) -> np.ndarray:
        shortest = self._shortest(gap)
        options: dict[str, Any] = {"channels": self.channels, "min_duration": shortest}
        return split_cuts(signal, self.fs, **options, min_gap=gap, return_bounds=True)[1]

    def _usual_gap(self, signal: np.ndarray) -> float:
        """Return a gap that bridges the flicker of a slow entry or exit."""
        edges = np.r_[0, self._bounds(signal, USUAL_GAP).ravel(), signal.shape[1]] / self.fs
        pauses, cuts = np.diff(edges)[::2], np.diff(edges)[1::2]
        if not len(cuts):
            return USUAL_GAP
        # Weighted by their lengths, the flicker's own fragments do not count.
        cut, pause = (one @ one / (one.sum() or 1) for one in (cuts, pauses))
        longer = min(GAP_OF_CUT * cut, GAP_OF_PAUSE * pause)
        return float(max(longer, min(USUAL_GAP, pause / 2), LEAST_GAP))

    @property
    def _gap_frames(self) -> int:
        return max(2, round(self.min_gap_ * self.fs / self.gate_.frame_size))

    def _judged(self, signal: np.ndarray) -> np.ndarray:
        if self.channels is None:
            return signal
        return signal[check_channels(self.channels, len(signal), "channels")]

    def _close(self, stop: int) -> None:
        """End the open cut, unless it was only a knock."""
        if self.n_cutting_ >= self.min_frames_:
            cut = _joined(self.frames_[: len(self.frames_) - self.n_idle_])
            self.ended_.append((cut, stop - self.n_idle_ * self.gate_.frame_size))
        self.frames_, self.n_cutting_, self.n_idle_ = [], 0, 0

    def _hand_over(self) -> list[np.ndarray]:
        ended, self.ended_ = self.ended_, []
        bounds = [(stop - cut.shape[1], stop) for cut, stop in ended]
        self.bounds_ = np.array(bounds, int).reshape(-1, 2)
        return [as_recording(cut, self.fs_in_, self.channel_names_in_) for cut, _ in ended]


def _joined(frames: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    return np.hstack([samples for samples, _ in frames])
