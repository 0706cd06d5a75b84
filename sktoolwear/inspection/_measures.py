"""What the inspector measures in a cut. Apart from two passes for the extremes, it samples."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.fft import prev_fast_len, rfft
from scipy.ndimage import minimum_filter1d

from .._core.recording import Origin
from .._core.stored import StoredComponent
from ._spikes import MAX_SPIKE_WIDTH, surroundings

TINY = 1e-30
# A spike may straddle two blocks. What shows in a third is signal.
LASTING_BLOCKS = 3
# A lone spike may be wider than those that `OutlierClipper` removes wherever it finds them.
SPIKE_WIDTH = 2 * MAX_SPIKE_WIDTH


class Measures(NamedTuple):
    """Arrays of shape ``(n_cuts, n_channels)``."""

    centre: np.ndarray  # the median
    swing: np.ndarray  # the range of nine samples in ten
    size: np.ndarray  # the magnitude of the larger end of that range
    lone: np.ndarray  # a deviation from the centre beyond this one is not repeated
    railed: np.ndarray  # the share of the samples at the very top or bottom, unless that is zero
    flat: np.ndarray  # the share of the blocks in which nothing changes
    sharpness: np.ndarray  # a lone deviation, over the largest one close by
    # The extremes, which include the recording that a segmenter took the cut from.
    top: np.ndarray
    bottom: np.ndarray


class Gauge(StoredComponent, kind="cut gauge"):
    """How a cut is measured."""

    n_blocks: int = 32
    min_block: int = 8
    n_samples: int = 256
    # A lone deviation is this many times those of all other blocks but one.
    lone_factor: float = 1.5
    n_orders: int = 7
    n_octaves: int = 6
    # The spectrum is of the middle of a cut: this many turns, within these numbers of samples.
    n_turns: int = 128
    min_piece: int = 2**11
    max_piece: int = 2**16

    def measure(self, channels: np.ndarray) -> Measures:
        """Return the measures of each row of samples, as arrays of shape ``(n_rows,)``."""
        high, low = _extremes(channels, self._block_of(channels))
        places = (_places(self.n_samples) * channels.shape[1]).astype(int)
        samples = np.sort(channels[:, places]).astype(float)
        tail = self.n_samples // 20
        lower, centre, upper = samples[:, [tail, self.n_samples // 2, -tail - 1]].T
        size = np.maximum(upper, -lower)
        # In a few samples, anything may look still, clipped or spiked.
        is_long = channels.shape[1] >= 2 * self.n_blocks
        swing = upper - lower if is_long else size

        top = high.max(axis=1)
        bottom = low.min(axis=1)
        ends = np.array([top, bottom])
        railed = ((samples == ends[..., None]).mean(axis=-1) * (ends != 0)).max(axis=0)
        flat = (high == low).mean(axis=1)
        deviations = np.sort(np.maximum(high - centre[:, None], centre[:, None] - low))
        lone = self.lone_factor * deviations[:, -LASTING_BLOCKS:][:, 0]
        sharpness = np.ones(len(channels))
        for row in np.flatnonzero((deviations[:, -1] > lone) & is_long):
            distance = np.abs(channels[row] - centre[row])
            # A blip on a channel that stands still, at its rail for example, is no spike.
            around = surroundings(distance, width=SPIKE_WIDTH)[distance.argmax()] or np.inf
            sharpness[row] = distance.max() / around
        return Measures(
            centre=centre,
            swing=swing,
            size=size,
            lone=lone,
            railed=railed * is_long,
            flat=flat,
            sharpness=sharpness,
            top=top,
            bottom=bottom,
        )

    def rise_within(self, cut: np.ndarray, origin: Origin | None) -> np.ndarray:
        """Return each channel's highest lasting range, over that at the start of the cut."""
        block = self._block_of(cut)
        parts = [cut, origin.after] if origin and origin.after.shape[1] >= block else [cut]
        ranges = np.hstack([np.subtract(*_extremes(part, block)) for part in parts])
        if ranges.shape[1] < self.n_blocks // 2:
            return np.ones(len(ranges))
        start = np.sort(ranges[:, :5])[:, 2]
        lasting = minimum_filter1d(ranges, LASTING_BLOCKS, mode="constant").max(axis=1)
        return np.where(start > 0, lasting / (start + TINY), 1).clip(1)

    def profile(
        self, cut: np.ndarray, fs: float, rpm: float | None, n_teeth: int | None
    ) -> np.ndarray:
        """Return the channels' logarithmic amplitudes: at the spindle's orders, or in octaves."""
        length = self.min_piece
        n_bands = self.n_octaves
        turn = rpm and 60 * fs / rpm  # in samples
        if turn:
            length = min(max(int(self.n_turns * turn), length), self.max_piece)
            n_bands = max(self.n_orders, (n_teeth or 0) + 1)
        length = prev_fast_len(min(length, cut.shape[1]), real=True)
        piece = cut[:, (cut.shape[1] - length) // 2 :][:, :length].astype(float)
        window, bands = _window_and_bands(length, turn, n_bands)
        power = np.abs(rfft((piece - piece.mean(axis=1, keepdims=True)) * window)) ** 2 @ bands
        return np.log(power + 1e-6 * power.max(axis=1, keepdims=True) + TINY).ravel() / 2

    def _block_of(self, cut: np.ndarray) -> int:
        return max(cut.shape[1] // self.n_blocks, min(self.min_block, cut.shape[1]))


@lru_cache(maxsize=8)
def _window_and_bands(
    length: int, turn: float | None, n_bands: int
) -> tuple[np.ndarray, np.ndarray]:
    window = np.hanning(length + 2)[1:-1]
    frequencies = np.fft.rfftfreq(length)[:, None]  # in cycles a sample
    if turn:
        orders = np.arange(1, n_bands + 1)
        bands = np.abs(frequencies * turn - orders) < np.maximum(0.1, 0.02 * orders)
    else:
        edges = 0.5 ** np.arange(1, n_bands + 2)
        bands = (frequencies <= edges[:-1]) & (frequencies > edges[1:])
    return window / window.sum(), bands.astype(float)


def _extremes(cut: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(0, cut.shape[1] - block + 1, block)  # the last block takes the rest
    high = np.maximum.reduceat(cut, starts, axis=1)
    low = np.minimum.reduceat(cut, starts, axis=1)
    return high.astype(float), low.astype(float)


@lru_cache
def _places(n_samples: int) -> np.ndarray:
    """Return shares of a cut's length that no period falls in step with."""
    # RandomState's stream, unlike a Generator's, is the same in every version of NumPy.
    return (np.arange(n_samples) + np.random.RandomState(0).rand(n_samples)) / n_samples
