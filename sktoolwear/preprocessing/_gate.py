"""Tell cutting from idling frame by frame, and follow both as they drift."""

import numpy as np
from scipy.ndimage import median_filter

from .._fitted import Part
from ._envelope import block_statistics, true_runs

# A measure is used if its threshold puts this share of the idle and of the cutting frames right.
MIN_AGREEMENT = 0.75
# Vibration tells a cut if it grows by the first factor, and needs no help past the second.
MIN_CONTRAST, CLEAR_CONTRAST = 1.3, 2.5
# Vibration this many times below the level's rise is a mere ripple, which saturation can erase.
RIPPLE_FACTOR = 5.0
# A threshold lies this far from idling towards cutting, so that lighter cuts pass it too.
VIBRATION_SHARE, LEVEL_SHARE = 0.5, 0.2
# It is at most this many times the idle vibration.
MAX_FACTOR = 2.0
# Drift may shrink its distance from idling by this factor.
MAX_SHRINK = 2.0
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
    # Running averages, and the share of the way by which a frame moves them.
    idle: np.ndarray
    load: np.ndarray
    rate: float
    # A level far below idling is a standstill, or an offset that was set back. Cuts may rise from
    # either, so the floor follows it, at this rate. What rises from there and stays below idling is
    # mostly the spindle's start, and needs this share of the load to be a cut.
    floor: np.ndarray
    fast_rate: float = 0.25
    low_cut_share: float = 0.7
    # Idling that has risen since the fit comes down again once the signal rests lower, for this
    # many frames. A standstill, below the fitted idling, does not count.
    fitted_idle: np.ndarray
    fitted_load: np.ndarray
    n_lower: int = 0
    frames_to_fall: int = 4

    def __init__(self, signal: np.ndarray, bounds: np.ndarray, frame_size: int) -> None:
        level, spread = block_statistics(signal, frame_size)
        middles = (np.arange(level.shape[1]) + 0.5) * frame_size
        is_cutting = np.searchsorted(bounds.ravel(), middles) % 2 == 1
        check_tells(is_cutting.any() and not is_cutting.all())
        self.frame_size = frame_size
        self.silence = SILENCE * np.median(spread[:, is_cutting], axis=1) + np.finfo(float).tiny
        values = self._all_measures(level, spread)
        line, idle = _idling(values, is_cutting)
        rise = values - line

        load, is_level = np.median(rise[is_cutting], axis=0), np.repeat([False, True], len(level))
        signs = np.where(is_level, np.sign(load), 1)
        rise, load = signs * rise, signs * load
        shares = np.where(is_level, LEVEL_SHARE, VIBRATION_SHARE)
        most = np.where(is_level, shares * load, np.log(MAX_FACTOR))
        margin = np.minimum(shares * load, most)
        is_right = (rise > margin) == is_cutting[:, None]
        agreement = np.minimum(is_right[is_cutting].mean(0), is_right[~is_cutting].mean(0))
        tells = (agreement >= MIN_AGREEMENT) & (is_level | (load > np.log(MIN_CONTRAST)))
        # Beside a level that tells, a faint change of vibration only adds flicker.
        tells[~is_level] &= ~tells[is_level] | (load[~is_level] > np.log(CLEAR_CONTRAST))
        # An offset's drift cannot touch vibration.
        is_ripple = load[is_level] > RIPPLE_FACTOR * np.median(spread[:, is_cutting], axis=1)
        is_clear = tells & ~is_level & (load > np.log(CLEAR_CONTRAST)) & ~np.tile(is_ripple, 2)
        self.voters = voters = np.flatnonzero(is_clear if is_clear.any() else tells)
        check_tells(len(voters) > 0)

        self.signs, self.is_level, self.shares = signs[voters], is_level[voters], shares[voters]
        self.margins, self.load = np.array([margin / MAX_SHRINK, most])[:, voters], load[voters]
        self.fitted_load = self.load
        self.fitted_idle = self.idle = self.floor = self.signs * idle[voters]
        # Slower than the entry into a cut, and faster than drift.
        self.rate = min(1.0, 2 * frame_size / np.median(np.diff(bounds)))

    def measure(self, signal: np.ndarray) -> np.ndarray:
        """Return the voters' values, with a row for each whole frame."""
        values = self._all_measures(*block_statistics(signal, self.frame_size))
        return self.signs * values[:, self.voters]

    @property
    def has_fallen(self) -> bool:
        """Whether the latest frame has set idling to a lower level."""
        return self.n_lower > 0 and self.n_lower % self.frames_to_fall == 0

    def is_cutting(self, value: np.ndarray) -> bool:
        """Judge the next frame, and move the averages."""
        margin = np.minimum(np.maximum(self.shares * self.load, self.margins[0]), self.margins[1])
        rise, lift = value - self.idle, value - self.floor
        needed = np.where(rise < 0, self.low_cut_share * self.load, margin)
        is_lower = (rise < -margin) & (value > self.fitted_idle - margin)
        self.n_lower = self.n_lower + 1 if _most(is_lower) else 0
        if self.has_fallen:
            self.idle = self.floor = np.where(is_lower, value, self.idle)
            return False
        if _most((lift > needed) & (np.abs(rise) > margin / 2)):
            self.load = self.load + self.rate * (lift - self.load) * (lift > needed)
            return True
        # Drift is slow, so only what is near idling moves it.
        self.idle = self.idle + self.rate * rise * (np.abs(rise) < margin)
        floor = self.floor + lift * np.where(np.abs(lift) < margin, self.rate, self.fast_rate)
        is_low = self.is_level & (rise < -margin / 2)
        self.floor = np.where(is_low, np.minimum(floor, self.idle), self.idle)
        return False

    def find_pauses(self, values: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the idling and the load in a cut that will not end, if it holds two pauses."""
        smooth = median_filter(values, (gap, 1), mode="nearest")
        low = smooth[len(values) // 2 :].min(axis=0)
        pauses = true_runs(_most(values - low < self.margins[0]))
        pauses = pauses[np.diff(pauses)[:, 0] >= gap]
        if len(pauses) < 2 or not _most(low - self.floor > self.margins[0]):
            return None
        rise = smooth[pauses[0, 1] : pauses[-1, 0]] - low
        return (low, rise.max(axis=0)) if _most(rise > self.margins[1]).sum() >= 2 * gap else None

    def adopt(self, idle: np.ndarray, load: np.ndarray) -> bool:
        """Go on from louder idling, unless it vibrates nearly as a cut does, like a light load."""
        rise = idle - np.maximum(self.idle, self.fitted_idle)
        if _most(~self.is_level & (rise > self.low_cut_share * self.fitted_load)):
            return False
        self.idle = self.floor = np.maximum(idle, self.floor)
        self.load = load
        return True

    def _all_measures(self, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return np.hstack([np.log(np.maximum(spread.T, self.silence)), level.T])


def _most(votes: np.ndarray) -> np.ndarray:
    return 2 * votes.sum(axis=-1) >= votes.shape[-1]


def _idling(values: np.ndarray, is_cutting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a line through the pauses, so that drift is no load, and the typical pause."""
    pauses, frames = true_runs(~is_cutting), np.arange(len(values))
    medians = np.array([np.median(values[start:stop], axis=0) for start, stop in pauses])
    line = [np.interp(frames, pauses.mean(axis=1), one) for one in medians.T]
    return np.transpose(line), np.median(medians, axis=0)


def check_tells(tells: bool) -> None:
    """Refuse a training recording that does not show both states."""
    if not tells:
        raise ValueError(
            "No channel of the recording tells cutting from idling. Fit to one with a few cuts and "
            "the idle machine between them, name the channels that hear a cut in channels, or "
            "set a longer min_gap if the cutter is slow."
        )
