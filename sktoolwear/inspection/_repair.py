"""Mend what can be mended in a cut."""

import numpy as np
from scipy.ndimage import binary_dilation

from .._fitted import Part
from ._measures import Measures

# Channels that correlate this closely can stand in for each other.
TWIN_CORRELATION = 0.98
# Uniform noise of this range has a swing of one.
NOISE_RANGE = 1 / 0.9


class Repairs(Part, kind="cut repairs"):
    """What stands in for spikes and for lost channels."""

    centre: np.ndarray
    swing: np.ndarray
    twins: np.ndarray  # for each channel the one that all but repeats it, or -1
    spike_flank: int = 2
    # Less than this share of a cut's channels may be in doubt, or be replaced by their twins.
    spare_share: float = 0.3

    def __init__(self, cuts: Measures, samples: list[np.ndarray]) -> None:
        self.centre, self.swing = np.median([cuts.centre, cuts.swing], axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            each = [np.atleast_2d(np.corrcoef(cut.astype(float))) for cut in samples]
        alike = np.median(np.nan_to_num(each), axis=0) * (1 - np.eye(len(self.swing)))
        is_twin = (alike > TWIN_CORRELATION) & (self.swing > 0)
        self.twins = np.where(is_twin.any(axis=1), (alike * is_twin).argmax(axis=1), -1)

    def has_twin(self, lost: np.ndarray) -> np.ndarray:
        """Tell which channels have a twin that is not lost."""
        return (self.twins >= 0) & ~lost[..., self.twins]

    def bridge(self, cut: np.ndarray, is_spike: np.ndarray) -> None:
        """Draw a line over these instants in every channel, since interference reaches them all."""
        is_gap = binary_dilation(is_spike, iterations=self.spike_flank)
        gaps, kept = np.flatnonzero(is_gap), np.flatnonzero(~is_gap)
        for channel in cut if len(kept) else ():
            channel[gaps] = np.interp(gaps, kept, channel[kept])

    def replace(self, cut: np.ndarray, lost: np.ndarray) -> None:
        """Give each lost channel its twin's samples, or else noise, at its own usual size."""
        has_twin = self.has_twin(lost)
        for channel in np.flatnonzero(lost):
            if has_twin[channel]:
                twin = self.twins[channel]
                shape = (cut[twin] - self.centre[twin]) / self.swing[twin]
            else:
                shape = NOISE_RANGE * (np.random.default_rng(channel).random(cut.shape[1]) - 0.5)
            cut[channel] = self.centre[channel] + self.swing[channel] * shape
