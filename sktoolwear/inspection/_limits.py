"""Learn the limits of each channel's measures, and find the cuts that pass them."""

from typing import NamedTuple

import numpy as np

from .._fitted import Part
from ._measures import TINY, Measures

# Up to this share of the training cuts may be faulty.
MAX_FAULTY_SHARE = 0.15
# A gap of this factor parts those from the sound ones; a smaller one for a spike's measures.
SIZE_GAP, SPIKE_GAP = 10.0, 3.0
# The least limits, and the margins above the sound training cuts.
MIN_CREST, MIN_PEAK, SPIKE_MARGIN = 4.0, 2.5, 1.75


class Faults(NamedTuple):
    """Masks of shape ``(n_cuts, n_channels)``, each channel under its first fault only."""

    dead: np.ndarray
    stuck: np.ndarray
    too_quiet: np.ndarray
    too_loud: np.ndarray
    clipped: np.ndarray
    spiked: np.ndarray

    @property
    def is_lost(self) -> np.ndarray:
        """The channels whose samples cannot be repaired."""
        return np.any(self[:-1], axis=0)


class Limits(Part, kind="channel limits"):
    """For each channel, what its sound training cuts stay within."""

    least_swing: np.ndarray
    least_size: np.ndarray
    most_size: np.ndarray
    usual_crest: np.ndarray
    most_crest: np.ndarray
    most_peak: np.ndarray
    # A channel that clips, or rests, in the ordinary course of things does so at these values.
    rails: np.ndarray
    may_be_flat: np.ndarray
    # A channel this many times outside its range is dead, or in another unit.
    fault_factor: float = 15.0
    least_fault_factor: float = 4.0
    unit_factor: float = 500.0
    # Its swing may be this many, since a level can be steady in one cut and not in the next.
    swing_factor: float = 30.0
    # Most channels this many times below their range is no cut. One or two must be twice as far.
    air_factor: float = 1.75
    # The shares of flat blocks, and of samples at an extreme, that are a fault.
    flat_share: float = 0.2
    railed_share: float = 0.04

    def __init__(self, cuts: Measures) -> None:
        is_flat = cuts.flat > self.flat_share
        is_railed = (cuts.railed > self.railed_share) | is_flat
        # A fault repeats no value exactly, whereas a converter's limit is the same in every cut.
        self.rails = np.array([_repeated(end, is_railed) for end in (cuts.top, cuts.bottom)])
        self.may_be_flat = (is_flat & ~self._is_at_rail(cuts)).mean(axis=0) > MAX_FAULTY_SHARE
        moving = ~(is_flat & self._is_at_rail(cuts))
        least = _sound_range(cuts.swing, SIZE_GAP, moving)[0]
        # A sensor that fails slowly leaves no gap.
        low = np.quantile(cuts.swing, MAX_FAULTY_SHARE, axis=0)
        self.least_swing = np.maximum(least, low / SIZE_GAP)
        self.least_size, self.most_size = _sound_range(cuts.size, SIZE_GAP)
        self.usual_crest = np.median(cuts.crest, axis=0)
        crest, peak = (_sound_range(x, SPIKE_GAP, ~is_flat)[1] for x in (cuts.crest, cuts.peak))
        self.most_crest = np.maximum(MIN_CREST, SPIKE_MARGIN * crest)
        self.most_peak = np.maximum(MIN_PEAK, SPIKE_MARGIN * peak)

    def faults(self, cuts: Measures) -> Faults:
        """Judge each channel of each cut."""
        at_rail = self._is_at_rail(cuts)
        is_steady = (cuts.flat > self.flat_share) & (at_rail | self.may_be_flat)
        # Where sound cuts differ widely, a thousandfold one must still fall outside.
        room = self.unit_factor * self.least_size / (self.most_size + TINY)
        factor = room.clip(self.least_fault_factor, self.fault_factor)
        too_small = cuts.size * factor < self.least_size
        too_still = (cuts.swing * self.swing_factor < self.least_swing) & ~(is_steady | at_rail)
        found = [
            too_small & (cuts.top == cuts.bottom),
            (cuts.flat > self.flat_share) & ~is_steady,
            too_small | too_still,
            cuts.size > self.most_size * factor,
            (cuts.railed > self.railed_share) & ~at_rail & ~self.may_be_flat,
            ((cuts.crest > self.most_crest) | (cuts.peak > self.most_peak))
            & (~(is_steady | at_rail) | (np.maximum(cuts.top, -cuts.bottom) > 2 * self.most_size)),
        ]
        return Faults(*(found & (np.cumsum(found, axis=0) == 1)))

    def in_air(self, cuts: Measures) -> np.ndarray:
        """Return the channels that show no cut, in the cuts where most of them do."""
        factor = self.air_factor * (1 + (cuts.size.shape[1] < 3))
        is_quiet = (cuts.swing * factor < self.least_swing) | (cuts.size * factor < self.least_size)
        # An idle machine is still heard, unlike one through a dead sensor or in another unit.
        is_quiet &= (cuts.swing > 0) & (cuts.size * self.swing_factor > self.least_size)
        return is_quiet & (is_quiet.mean(axis=1, keepdims=True) > 0.5)

    def _is_at_rail(self, cuts: Measures) -> np.ndarray:
        return np.isclose([cuts.top, cuts.bottom], self.rails[:, None], 5e-3, 0).any(axis=0)


def _repeated(extremes: np.ndarray, is_railed: np.ndarray) -> np.ndarray:
    """Return the extreme at which a channel piles up in several cuts, and NaN if there is none."""
    rails = np.full(extremes.shape[1], np.nan)
    for channel, (values, piles) in enumerate(zip(extremes.T, is_railed.T, strict=True)):
        if piles.any():
            rail = np.sort(values[piles])[piles.sum() // 2]
            is_there = np.isclose(values, rail, 5e-3, 0)
            n_beyond = min((~is_there & side).sum() for side in (values > rail, values < rail))
            is_outermost = n_beyond < 0.02 * len(values)
            if is_there.mean() > MAX_FAULTY_SHARE or (rail and is_outermost and is_there.sum() > 2):
                rails[channel] = rail
    return rails


def _sound_range(values: np.ndarray, gap: float, counts: np.ndarray | bool = True) -> np.ndarray:
    """Return each column's least and largest value, without a few that a gap sets apart."""
    ranges = []
    for column, counted in zip(values.T, np.broadcast_to(counts, values.shape).T, strict=True):
        ordered = np.sort(column[counted] if counted.any() else column)
        n_faulty = int(MAX_FAULTY_SHARE * len(ordered))
        gaps = np.flatnonzero(ordered[1:] > gap * ordered[:-1] + TINY)
        first = max(gaps[gaps < n_faulty] + 1, default=0)
        last = min(gaps[gaps >= len(ordered) - 1 - n_faulty], default=-1)
        ranges.append([ordered[first], ordered[last]])
    return np.transpose(ranges)
