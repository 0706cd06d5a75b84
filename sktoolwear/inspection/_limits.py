"""Learn from the training cuts' measures what is doubtful, and what cannot be a sound cut."""

import numpy as np

from .._core.stored import StoredComponent
from ._measures import Measures
from ._sensors import MAX_FAULTY_SHARE, OUTLIER_FACTOR, TOO_LOUD, TOO_QUIET, Faults, SensorRanges

# A size this many times outside the training range is in another unit.
CERTAIN_FACTOR = 100.0
# Where training cuts differ widely the factor shrinks, down to this one,
LEAST_CERTAIN_FACTOR = 6.0
# so that a change of unit by this factor still leaves the range.
UNIT_FACTOR = 500.0
# Most channels this many times below the quieter training cuts is no cut.
AIR_FACTOR = 2.0
# A share of railed samples or of flat blocks is a fault from this one on,
LEAST_SHARE = 0.06
# and from this many times the training cuts' share.
MARGIN = 4.0

DEAD = "dead"
STUCK = "stuck at one value"


class Limits(StoredComponent, kind="channel limits"):
    """What a channel's measures stay within. Each array has a value for each channel."""

    # Beyond these a cut is refused. They allow for every training cut, sound or not.
    least_size: np.ndarray
    most_size: np.ndarray
    always_moves: np.ndarray
    # Beyond these it is in doubt.
    ranges: SensorRanges
    loud: np.ndarray  # far above the range, since damage makes a machine much louder
    air: np.ndarray  # (2, n_channels): of the size and of the swing
    most_railed: np.ndarray
    most_flat: np.ndarray
    most_sharpness: np.ndarray
    # A channel's size is at least this share of the largest value in its whole recording.
    least_share_of_whole: float = 0.1

    def __init__(self, measures: Measures, names: list[str]) -> None:
        channel_of = np.tile(np.arange(len(names)), 2)
        self.ranges = SensorRanges(
            _magnitudes(measures), names, channel_of, np.zeros(len(measures.size))
        )
        # A dead sensor may keep its offset, so one of the two is enough.
        self.ranges.n_witnesses = 1
        smallest = self.ranges.smallest[: len(names)]
        largest = self.ranges.largest[: len(names)]
        self.loud = CERTAIN_FACTOR * largest

        # A flag, a setpoint or a slowly logged channel may hold any value for a whole cut.
        is_lively = np.median(measures.flat, axis=0) < 0.5
        self.always_moves = is_lively & (measures.top > measures.bottom).all(axis=0)
        factor = (UNIT_FACTOR * smallest / largest).clip(LEAST_CERTAIN_FACTOR, CERTAIN_FACTOR)
        self.least_size = is_lively * self._size(measures).min(axis=0) / factor
        self.most_size = np.maximum(measures.size.max(axis=0), largest) * factor

        # One or two channels prove less.
        air_factor = AIR_FACTOR if len(names) > 2 else 2 * AIR_FACTOR
        self.air = (
            np.quantile([measures.size, measures.swing], MAX_FAULTY_SHARE, axis=1) / air_factor
        )
        railed = np.quantile(measures.railed, 1 - MAX_FAULTY_SHARE, axis=0)
        self.most_railed = np.maximum(LEAST_SHARE, MARGIN * railed)
        self.most_flat = np.maximum(LEAST_SHARE, MARGIN * measures.flat.max(axis=0))
        # Sound cuts' sharpness thins out gradually, so a gap of a factor of two sets spikes apart.
        ordered = np.sort(measures.sharpness, axis=0).clip(2)
        has_gap = np.diff(ordered, axis=0, append=np.inf) > ordered
        has_gap[: int(len(ordered) * (1 - MAX_FAULTY_SHARE)) - 1] = False
        self.most_sharpness = 1.5 * ordered.min(axis=0, where=has_gap, initial=np.inf)

    def certain(self, measures: Measures) -> Faults:
        """Return the channels that no sound cut can have."""
        is_flat = measures.top == measures.bottom
        is_small = self._size(measures) < self.least_size
        return {
            DEAD: is_flat & is_small,
            STUCK: is_flat & self.always_moves,
            TOO_QUIET: is_small,
            TOO_LOUD: measures.size > self.most_size,
        }

    def doubtful(self, measures: Measures) -> Faults:
        """Return those channels, and the ones that are probably faulty."""
        faults = self.certain(measures)
        is_quiet = self.ranges.faults(_magnitudes(measures))[TOO_QUIET]
        is_clipped = measures.railed > self.most_railed
        faults[DEAD] |= is_quiet & (measures.size == 0)
        faults[STUCK] |= is_clipped & (measures.top == measures.bottom)
        faults[TOO_QUIET] |= is_quiet
        faults[TOO_LOUD] |= measures.size > self.loud
        return faults | {
            "clipped": is_clipped,
            "stuck for a while": measures.flat > self.most_flat,
            "spiked": self.is_spiked(measures),
        }

    def is_spiked(self, measures: Measures) -> np.ndarray:
        """Return the channels that have a lone spike."""
        return measures.sharpness > self.most_sharpness

    def in_air(self, measures: Measures) -> np.ndarray:
        """Return the channels that show no cut, in the cuts where most of them do."""
        is_quiet = (measures.size < self.air[0]) | (measures.swing < self.air[1])
        # An idle machine is still heard, unlike one through a dead sensor or in another unit.
        is_quiet &= (measures.swing > 0) & (measures.size * OUTLIER_FACTOR > self.air[0])
        return is_quiet & (is_quiet.mean(axis=1, keepdims=True) > 0.5)

    def _size(self, measures: Measures) -> np.ndarray:
        # A pressure may rest at zero in just the part that a segmenter kept.
        whole = np.maximum(measures.top, -measures.bottom)
        return np.maximum(measures.size, self.least_share_of_whole * whole)


def _magnitudes(measures: Measures) -> np.ndarray:
    # The swing of a clipped channel says nothing about its sensor's gain.
    return np.hstack(
        [measures.size, np.where(measures.railed > LEAST_SHARE, np.nan, measures.swing)]
    )
