"""What a spike is, and how it is mended: for `OutlierClipper` and for `CutInspector`."""

import numpy as np
from scipy.ndimage import maximum_filter1d

NEIGHBOURHOOD = 25
MAX_SPIKE_WIDTH = 3


def surroundings(
    distance: np.ndarray, neighbourhood: int = NEIGHBOURHOOD, width: int = MAX_SPIKE_WIDTH
) -> np.ndarray:
    """Return the largest distance among each sample's neighbours, which begin `width` places away.

    A spike stands far above them, whereas an impact rings on into them.
    """
    reach = width + neighbourhood // 2
    nearby = maximum_filter1d(np.pad(distance, reach), neighbourhood, mode="constant")
    return np.maximum(nearby[: -2 * reach], nearby[2 * reach :])


def bridge(channel: np.ndarray, is_spike: np.ndarray) -> None:
    """Replace the spikes, in place, by a straight line between their neighbours."""
    if len(spikes := np.flatnonzero(is_spike)):
        sound = np.setdiff1d(np.r_[spikes - 1, spikes + 1], [-1, *spikes, len(channel)])
        channel[spikes] = np.interp(spikes, sound, channel[sound])
