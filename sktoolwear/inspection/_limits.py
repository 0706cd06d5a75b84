"""Learn the limits of each channel's measures, and find the cuts that pass them."""

from typing import NamedTuple

import numpy as np

from .._fitted import Part
from ._measures import TINY, Measures

# Up to this share of the training cuts may be faulty.
MAX_FAULTY_SHARE = 0.15
# A gap of this factor parts those from the sound ones; a smaller one for a spike's measures.
SIZE_GAP, SPIKE_GAP = 10.0, 3.0
# The least limits, and the margin above the sound training cuts.
MIN_CREST, MIN_PEAK, MIN_SHARPNESS, SPIKE_MARGIN = 4.0, 2.5, 4.0, 1.75
# A channel this many times outside its range is dead, or in another unit. Wear makes it louder.
QUIET_FACTOR, LOUD_FACTOR = 15.0, 50.0
# Where sound cuts differ widely the factors shrink, so that this one still leaves the range.
UNIT_FACTOR, MIN_FACTOR = 500.0, 4.0
# Most channels this many times below their range is no cut. Fewer cuts or channels prove less.
AIR_FACTOR, ENOUGH_CUTS, ENOUGH_CHANNELS = 1.75, 30, 3
# White noise is a dead sensor where sound cuts have this much structure, and are this much louder.
MIN_STRUCTURE, NOISE_FACTOR = 1.5, 2.0
# A converter's limit shows in this many cuts, and no more than this share of the cuts passes it.
MIN_RAILED_CUTS, MAX_SHARE_BEYOND = 3, 0.02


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
        return self.dead | self.stuck | self.too_quiet | self.too_loud | self.clipped

    @property
    def is_faulty(self) -> np.ndarray:
        """The channels with any fault."""
        return self.is_lost | self.spiked


class Limits(Part, kind="channel limits"):
    """For each channel, what its sound training cuts stay within."""

    least_swing: np.ndarray
    least_size: np.ndarray
    most_size: np.ndarray
    quiet_size: np.ndarray
    loud_size: np.ndarray
    noise_swing: np.ndarray
    most_crest: np.ndarray
    most_peak: np.ndarray
    most_sharpness: np.ndarray
    air_factor: float
    # A channel that clips in the ordinary course of things does so at this top and bottom.
    rails: np.ndarray
    may_be_flat: np.ndarray
    may_clip: np.ndarray
    # A swing this many times below its range is a fault: a level can be steady in one cut and not
    # in the next. Up to the second factor, sound sensors have been seen to do so too.
    swing_factor: float = 30.0
    sure_swing_factor: float = 100.0
    # The shares of flat blocks, and of samples or blocks at an extreme, that are a fault.
    flat_share: float = 0.2
    railed_share: float = 0.04
    touched_share: float = 0.6
    # Among this many converter steps, chance hardly ever repeats an extreme.
    many_levels: int = 4000
    exact_touched_share: float = 0.1
    rail_tolerance: float = 5e-3
    # A sharp spike is at least this many times the reach, and this share of it is its tip.
    least_sharp_peak: float = 1.5
    tip_share: float = 0.7

    def __init__(self, cuts: Measures, is_trusted: np.ndarray) -> None:
        """Learn from `cuts`. Those that are trusted count as sound, however they stand apart."""
        n_cuts, n_channels = cuts.size.shape
        self.air_factor = AIR_FACTOR * max(1, ENOUGH_CUTS / n_cuts)
        self.air_factor *= 1 if n_channels >= ENOUGH_CHANNELS else 2
        # Cuts in air leave no wide gap, so they are found against the quieter ordinary ones.
        low_swing, low_size = np.quantile([cuts.swing, cuts.size], MAX_FAULTY_SHARE, axis=1)
        is_cut = ~self._quiet_majority(cuts, low_swing, low_size).any(axis=1) | is_trusted
        if is_cut.any():
            cuts, is_trusted = cuts.of(is_cut), is_trusted[is_cut]

        def sound_range(values: np.ndarray, gap: float, counts: np.ndarray) -> np.ndarray:
            columns = zip(values.T, counts.T, strict=True)
            return np.transpose([_sound_range(x, gap, c, is_trusted) for x, c in columns])

        def is_common(mask: np.ndarray) -> np.ndarray:
            return (mask.mean(axis=0) > MAX_FAULTY_SHARE) | mask[is_trusted].any(axis=0)

        is_flat, is_railed = cuts.flat > self.flat_share, self._is_railed(cuts)
        piles_up, ends = is_railed | is_flat, (cuts.top, cuts.bottom)
        self.rails = np.array([list(map(self._rail, end.T, piles_up.T)) for end in ends])
        at_rail = self._is_at_rail(cuts)
        self.may_be_flat = is_common(is_flat & ~at_rail)
        self.may_clip = is_common(is_railed & ~at_rail) | self.may_be_flat

        least = sound_range(cuts.swing, SIZE_GAP, ~(is_flat & at_rail))[0]
        # A sensor that fails slowly leaves no gap.
        self.least_swing = least if is_trusted.any() else np.maximum(least, low_swing / SIZE_GAP)
        self.least_size, self.most_size = sound_range(cuts.size, SIZE_GAP, np.ones_like(is_flat))
        room = UNIT_FACTOR * self.least_size / (self.most_size + TINY)
        self.quiet_size = self.least_size / room.clip(MIN_FACTOR, QUIET_FACTOR)
        self.loud_size = self.most_size * room.clip(MIN_FACTOR, LOUD_FACTOR)
        nearly_white = (cuts.structure >= 1) & (cuts.structure < MIN_STRUCTURE)
        may_be_white = is_common(cuts.structure < 1) | nearly_white.any(axis=0)
        self.noise_swing = np.median(cuts.swing, axis=0) / NOISE_FACTOR * ~may_be_white

        def spike_limit(values: np.ndarray, least: float) -> np.ndarray:
            return np.maximum(least, SPIKE_MARGIN * sound_range(values, SPIKE_GAP, ~is_flat)[1])

        self.most_crest = spike_limit(cuts.crest, MIN_CREST)
        self.most_peak = spike_limit(cuts.peak, MIN_PEAK)
        self.most_sharpness = spike_limit(cuts.sharpness, MIN_SHARPNESS)

    def faults(self, cuts: Measures, *, sure: bool = False) -> Faults:
        """Judge each channel of each cut; `sure` gives a still one the benefit of the doubt."""
        at_rail, is_flat = self._is_at_rail(cuts), cuts.flat > self.flat_share
        rests = at_rail | (is_flat & self.may_be_flat)
        too_small = cuts.size < self.quiet_size
        factor = self.sure_swing_factor if sure else self.swing_factor
        too_still = cuts.swing * factor < self.least_swing
        only_noise = (cuts.structure < 1) & (cuts.swing < self.noise_swing) & ~is_flat
        stands_out = (
            (cuts.crest > self.most_crest) | (cuts.peak > self.most_peak) | self._is_sharp(cuts)
        )
        # Any move stands out from a channel at rest, so there a spike must also leave its range.
        leaves_range = np.maximum(cuts.top, -cuts.bottom) > 2 * self.most_size
        found = np.array(
            Faults(
                dead=too_small & (cuts.top == cuts.bottom),
                stuck=is_flat & ~rests,
                too_quiet=too_small | ((too_still | only_noise) & ~rests),
                too_loud=cuts.size > self.loud_size,
                clipped=self._is_railed(cuts) & ~(at_rail | self.may_clip),
                spiked=stands_out & (~rests | leaves_range),
            )
        )
        return Faults(*(found & (found.cumsum(axis=0) == 1)))

    def in_air(self, cuts: Measures) -> np.ndarray:
        """Return the channels that show no cut, in the cuts where most of them do."""
        return self._quiet_majority(cuts, self.least_swing, self.least_size)

    def spike_height(self, cut: Measures) -> np.ndarray:
        """Return the deviation from the centre beyond which a sample of a cut is a spike."""
        tip = np.where(self._is_sharp(cut), self.tip_share * cut.peak, np.inf)
        return np.minimum(self.most_crest * cut.swing, np.minimum(self.most_peak, tip) * cut.reach)

    def _is_sharp(self, cuts: Measures) -> np.ndarray:
        return (cuts.sharpness > self.most_sharpness) & (cuts.peak > self.least_sharp_peak)

    def _quiet_majority(self, cuts: Measures, swing: np.ndarray, size: np.ndarray) -> np.ndarray:
        is_quiet = (cuts.swing * self.air_factor < swing) | (cuts.size * self.air_factor < size)
        # An idle machine is still heard, unlike one through a dead sensor or in another unit.
        is_quiet &= (cuts.swing > 0) & (cuts.size * self.swing_factor > size)
        return is_quiet & (2 * is_quiet.sum(axis=1, keepdims=True) > len(size))

    def _is_railed(self, cuts: Measures) -> np.ndarray:
        is_exact = cuts.levels > self.many_levels
        share = np.where(is_exact, self.exact_touched_share, self.touched_share)
        return (cuts.railed > self.railed_share) | (cuts.touched > share)

    def _is_at_rail(self, cuts: Measures) -> np.ndarray:
        return self._is_near(cuts.top, self.rails[0]) | self._is_near(cuts.bottom, self.rails[1])

    def _is_near(self, values: np.ndarray, rail: np.ndarray | float) -> np.ndarray:
        return np.abs(values - rail) <= self.rail_tolerance * np.abs(rail)

    def _rail(self, extremes: np.ndarray, piles_up: np.ndarray) -> float:
        """Return the value at which one end of a channel piles up in cut after cut, or NaN."""
        if not piles_up.any():
            return np.nan
        rail = np.quantile(extremes[piles_up], 0.5, method="higher")
        is_there = self._is_near(extremes, rail)
        if is_there.sum() > max(1, MAX_FAULTY_SHARE * len(extremes)):
            return rail
        # A rarer one must be the converter's limit. Dead sensors repeat a value too, which is 0.
        others = extremes[~is_there]
        n_beyond = min((others > rail).sum(), (others < rail).sum())
        is_outermost = n_beyond < MAX_SHARE_BEYOND * len(extremes)
        return rail if rail and is_outermost and is_there.sum() >= MIN_RAILED_CUTS else np.nan


def _sound_range(
    values: np.ndarray, gap: float, counts: np.ndarray, is_trusted: np.ndarray
) -> tuple[float, float]:
    """Return the least and the largest value that counts, without a few that a gap sets apart."""
    ordered = np.sort(values[counts] if counts.any() else values)
    n_faulty = int(MAX_FAULTY_SHARE * len(ordered))
    gaps = np.flatnonzero(ordered[1:] > gap * ordered[:-1] + TINY)
    first = max(gaps[gaps < n_faulty] + 1, default=0)
    last = min(gaps[gaps >= len(ordered) - 1 - n_faulty], default=-1)
    trusted = values[is_trusted]
    return trusted.min(initial=ordered[first]), trusted.max(initial=ordered[last])
