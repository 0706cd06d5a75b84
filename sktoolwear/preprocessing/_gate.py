"""Tell cutting from idling frame by frame, and follow both as they drift."""

import numpy as np

from .._fitted import Part
from ._envelope import block_statistics, true_runs

# A measure is used if its threshold puts this share of the idle and of the cutting frames right.
MIN_AGREEMENT = 0.75
# Vibration tells a cut if it grows by the first factor, and needs no help past the second.
MIN_CONTRAST, CLEAR_CONTRAST = 1.3, 2.5
# A threshold lies this far from idling towards cutting, so that lighter cuts pass it too.
VIBRATION_SHARE, LEVEL_SHARE = 0.5, 0.3
# It is at most this many times the idle vibration.
MAX_FACTOR = 3.0
# Drift may shrink its distance from idling by this factor.
MAX_SHRINK = 3.0
# Of a channel's vibration in a cut. It keeps the logarithm of digital silence finite.
SILENCE = 0.01


class Gate(Part, kind="gate"):
    """Each channel has two measures: the logarithm of its vibration, and its level.

    Those that told the cuts in training vote. Each is signed so that cutting raises it.
    """

    frame_size: int
    silence: np.ndarray
    voters: np.ndarray
    signs: np.ndarray
    is_level: np.ndarray
    shares: np.ndarray
    margins: np.ndarray  # the least and the most by which a threshold exceeds idling
    lowest_idle: np.ndarray
    # Running averages, and the share of the way by which a frame moves them.
    idle: np.ndarray
    load: np.ndarray
    rate: float
    has_begun: bool = False
    # A level that drops to this share of the idle one is a machine that was switched off.
    off_share: float = 0.25

    def __init__(self, signal: np.ndarray, bounds: np.ndarray, frame_size: int) -> None:
        level, spread = block_statistics(signal, frame_size)
        middles = (np.arange(level.shape[1]) + 0.5) * frame_size
        is_cutting = np.searchsorted(bounds.ravel(), middles) % 2 == 1
        _check_tells(is_cutting.any() and not is_cutting.all())
        self.frame_size = frame_size
        self.silence = SILENCE * np.median(spread[:, is_cutting], axis=1) + np.finfo(float).tiny
        values = self._measures(level, spread)
        rise = values - _idle_line(values, is_cutting)

        load, is_level = np.median(rise[is_cutting], axis=0), np.repeat([False, True], len(level))
        signs = np.where(is_level, np.sign(load), 1)
        rise, load = signs * rise, signs * load
        shares = np.where(is_level, LEVEL_SHARE, VIBRATION_SHARE)
        most = np.where(is_level, shares * load, np.log(MAX_FACTOR))
        margin = np.minimum(shares * load, most)
        is_right = (rise > margin) == is_cutting[:, None]
        agreement = np.minimum(is_right[is_cutting].mean(0), is_right[~is_cutting].mean(0))
        tells = (agreement >= MIN_AGREEMENT) & (is_level | (load > np.log(MIN_CONTRAST)))
        # An offset's drift cannot touch vibration.
        is_clear = tells & ~is_level & (load > np.log(CLEAR_CONTRAST))
        self.voters = voters = np.flatnonzero(is_clear if is_clear.any() else tells)
        _check_tells(len(voters) > 0)

        self.signs, self.is_level, self.shares = signs[voters], is_level[voters], shares[voters]
        self.margins, self.load = np.array([margin / MAX_SHRINK, most])[:, voters], load[voters]
        self.idle = self.signs * np.median(values[~is_cutting][:, voters], axis=0)
        # Silence is a machine at a standstill, and must not make its idling look like a cut.
        self.lowest_idle = np.where(self.is_level, -np.inf, self.idle)
        # Slower than the entry into a cut, and faster than drift.
        self.rate = min(1.0, 2 * frame_size / np.median(np.diff(bounds)))

    def judge(self, signal: np.ndarray) -> list[bool]:
        """Tell for each of the next whole frames whether the tool cuts."""
        values = self._measures(*block_statistics(signal, self.frame_size))
        return list(map(self._judge_frame, self.signs * values[:, self.voters]))

    def _judge_frame(self, value: np.ndarray) -> bool:
        margin = np.minimum(np.maximum(self.shares * self.load, self.margins[0]), self.margins[1])
        idle, rise = self.idle, value - self.idle
        is_off = (rise < -margin) & (np.abs(value) < self.off_share * np.abs(idle))
        # A level's offset may have moved since the fit, or be set back by the amplifier.
        has_moved = (rise < -margin) | (not self.has_begun)
        idle, self.has_begun = np.where(self.is_level & has_moved & ~is_off, value, idle), True
        rise = value - idle
        is_cutting = bool(2 * np.count_nonzero(rise > margin) >= len(rise))
        if is_cutting:
            self.load = self.load + self.rate * (rise - self.load)
        else:
            idle = np.maximum(idle + self.rate * rise * ~is_off, self.lowest_idle)
        self.idle = idle
        return is_cutting

    def _measures(self, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return np.hstack([np.log(np.maximum(spread.T, self.silence)), level.T])


def _idle_line(values: np.ndarray, is_cutting: np.ndarray) -> np.ndarray:
    """Join the pauses' medians by straight lines, so that drift does not count as load."""
    pauses, frames = true_runs(~is_cutting), np.arange(len(values))
    medians = np.array([np.median(values[start:stop], axis=0) for start, stop in pauses])
    return np.array([np.interp(frames, pauses.mean(axis=1), one) for one in medians.T]).T


def _check_tells(tells: bool) -> None:
    if not tells:
        raise ValueError(
            "No channel of the recording tells cutting from idling. Fit to one with a few cuts and "
            "the idle machine between them, name the channels that hear a cut in channels, or "
            "set a longer min_gap if the cutter is slow."
        )
