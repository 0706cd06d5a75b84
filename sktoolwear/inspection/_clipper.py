"""Remove isolated spikes."""

from typing import Any

import numpy as np

from .._core.checks import POSITIVE
from .._core.collection import CutCollection
from .._core.transformer import SampleTransformer
from ._spikes import MAX_SPIKE_WIDTH, NEIGHBOURHOOD, bridge, surroundings


class OutlierClipper(SampleTransformer):
    """Replace isolated spikes, such as electrical glitches, and leave real impacts alone.

    A sample is a spike when it lies `threshold` times farther from its cut's median than both the
    channel's typical sample and every sample from 3 to 27 places away. An impact rings for longer
    than that, so it is kept. A spike of up to three samples is replaced by a straight line between
    its neighbours; all other samples are unchanged.

    Parameters
    ----------
    threshold : float, default=3.0
        How many times a spike must exceed its surroundings.

    Attributes
    ----------
    neighbourhood_ : int
        The samples on each side that a spike is compared with.
    max_spike_width_ : int
        The most samples in a spike.

    Examples
    --------
    >>> import numpy as np
    >>> from sktoolwear import OutlierClipper
    >>> signal = np.sin(np.arange(200) / 5).reshape(1, 1, -1)
    >>> signal[0, 0, 80] = 50
    >>> bool(OutlierClipper().fit_transform(signal).max() <= 1)
    True
    """

    neighbourhood_: int
    max_spike_width_: int
    _parameter_constraints = {"threshold": [POSITIVE]}

    def __init__(self, threshold: float = 3.0) -> None:
        self.threshold = threshold

    def fit_cuts(self, cuts: CutCollection, y: Any) -> None:
        self.neighbourhood_ = NEIGHBOURHOOD
        self.max_spike_width_ = MAX_SPIKE_WIDTH

    def transform_batch(self, batch: np.ndarray) -> np.ndarray:
        if batch.shape[-1] > self.neighbourhood_:
            for channel in batch.reshape(-1, batch.shape[-1]):
                self._remove_spikes(channel)
        return batch

    def _remove_spikes(self, channel: np.ndarray) -> None:
        # A thousand samples are enough to place the medians.
        sample = channel[:: 1 if len(channel) < 8000 else 7]
        centre = np.median(sample)
        typical = 1.4826 * np.median(np.abs(sample - centre))
        distance = np.abs(channel - centre)
        around = surroundings(distance, self.neighbourhood_, self.max_spike_width_)
        bridge(channel, distance > self.threshold * np.maximum(around, typical))
