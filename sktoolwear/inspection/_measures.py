"""What the inspector measures in a cut. Apart from two passes for the extremes, it samples."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.fft import rfft

from .._fitted import Part

TINY = 1e-30
# White noise correlates with itself by less than this, over the root of the number of samples.
CHANCE = 4.0


class Measures(NamedTuple):
    """Arrays with a value for each channel, or for each cut and channel."""

    centre: np.ndarray  # the median
    swing: np.ndarray  # the range of nine samples in ten
    size: np.ndarray  # the magnitude of the larger end of that range
    top: np.ndarray
    bottom: np.ndarray
    reach: np.ndarray  # the largest deviation from the centre in a typical block
    crest: np.ndarray  # the largest deviation of all, over the swing
    peak: np.ndarray  # the same, over the reach
    sharpness: np.ndarray  # the same, over the largest deviation close by: an impact rings on
    flat: np.ndarray  # the share of the blocks in which nothing changes
    railed: np.ndarray  # the share of the samples at the very top or bottom
    touched: np.ndarray  # the share of the blocks that get there
    levels: np.ndarray  # the converter steps in a typical block's range, at least
    structure: np.ndarray  # the largest autocorrelation at short lags: under 1 for white noise

    def of(self, chosen: np.ndarray | int) -> "Measures":
        """Return the measures of some of the cuts."""
        return Measures(*(values[chosen] for values in self))


class Gauge(Part, kind="cut gauge"):
    """How a cut is measured."""

    n_blocks: int = 32
    min_block: int = 8
    n_samples: int = 256
    # A signal of fewer converter steps often rests, also at an extreme, and that is no fault.
    min_levels: int = 20
    # What is close by a sample lies between these numbers of samples from it.
    near: int = 6
    far: int = 32
    # In fewer samples, anything may look still, clipped or sharp.
    min_length: int = 64
    n_lags: int = 4
    n_orders: int = 7
    n_octaves: int = 6
    # The spectrum is of the middle of a cut: this many turns, within these numbers of samples.
    n_turns: int = 128
    min_piece: int = 2**11
    max_piece: int = 2**16

    def measure(self, channels: np.ndarray) -> np.ndarray:
        """Return the `Measures` of each row of samples, as one array."""
        block = self._block_of(channels)
        high, low = _extremes(channels, block)
        top, bottom = high.max(axis=1), low.min(axis=1)
        samples, n = np.sort(self.sample(channels)), self.n_samples
        lower, centre, upper = samples[:, [n // 20, n // 2, -n // 20]].T.astype(float)
        size, is_long = np.maximum(upper, -lower), channels.shape[1] >= self.min_length
        swing = upper - lower if is_long else size

        deviations = np.maximum(high - centre[:, None], centre[:, None] - low)
        reach, largest = np.sort(deviations)[:, [high.shape[1] * 3 // 4, -1]].T
        around = self._around_largest(channels, centre, block * deviations.argmax(axis=1), block)
        crest, peak, sharpness = largest / np.maximum([swing, reach, around], 1e-3 * largest + TINY)

        steps = samples[:, 1:] - samples[:, :-1]
        step, ranges = np.where(steps > 0, steps, np.inf).min(axis=1), np.sort(high - low)
        flat = _share(ranges == 0) * (((top - bottom) / step > self.min_levels) | (step == np.inf))
        levels, ends = ranges[:, ranges.shape[1] // 2] / step, np.array([top, bottom])[..., None]
        railed = _share(samples == ends.astype(np.float32)).max(axis=0)
        # One block holds the extreme in any case.
        touched = _share(np.array([high, low]) == ends).max(axis=0) - 1 / high.shape[1]
        is_fine = levels > self.min_levels
        shapes = is_long * np.array([sharpness, flat, railed * is_fine, touched * is_fine])
        structure = self._structure(channels, lower, upper)
        sizes = centre, swing, size, top, bottom, reach
        return np.array([*sizes, crest, peak, *shapes, levels, structure])

    def rise_within(self, cut: np.ndarray, after: np.ndarray | None) -> np.ndarray:
        """Return each channel's highest lasting range, over that at the start of the cut."""
        block = self._block_of(cut)
        parts = [part for part in (cut, after) if part is not None and part.shape[1] >= block]
        ranges = np.hstack([np.subtract(*_extremes(part, block)) for part in parts])
        if ranges.shape[1] < self.n_blocks // 2:
            return np.ones(len(ranges))
        start = np.sort(ranges[:, :5])[:, 2]
        over_three_blocks = np.minimum(np.minimum(ranges[:, 2:], ranges[:, 1:-1]), ranges[:, :-2])
        return np.where(start > 0, over_three_blocks.max(axis=1) / (start + TINY), 1).clip(1)

    def sample(self, cut: np.ndarray) -> np.ndarray:
        """Return a few samples of each channel, at places that no period falls in step with."""
        return cut[:, (_places(self.n_samples) * cut.shape[1]).astype(int)]

    def profile(
        self, cut: np.ndarray, fs: float, rpm: float | None, n_teeth: int | None
    ) -> np.ndarray:
        """Return each channel's logarithmic amplitudes: at the spindle's orders, or in octaves."""
        length, n_bands = self.min_piece, self.n_octaves
        if rpm:
            length = min(max(int(self.n_turns * 60 * fs / rpm), length), self.max_piece)
            n_bands = max(self.n_orders, (n_teeth or 0) + 1)
        piece = _middle(cut, length).astype(float)
        window, bands = _window_and_bands(piece.shape[1], fs, rpm, n_bands)
        power = np.abs(rfft((piece - piece.mean(axis=1, keepdims=True)) * window)) ** 2 @ bands
        return np.log(power + 1e-6 * power.max(axis=1, keepdims=True) + TINY) / 2

    def _around_largest(
        self, channels: np.ndarray, centre: np.ndarray, starts: np.ndarray, block: int
    ) -> np.ndarray:
        """Return the largest deviation close by the largest of all, whose block is at `starts`."""
        around = np.zeros(len(channels))
        for row, start in enumerate(starts):
            first = max(0, start - self.far)
            piece = np.abs(channels[row, first : start + 2 * block + self.far] - float(centre[row]))
            at = int(piece.argmax())
            piece[max(0, at - self.near) : at + self.near + 1] = 0
            around[row] = piece[max(0, at - self.far) : at + self.far + 1].max()
        return around

    def _structure(self, channels: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        # Without the extremes, since one spike is white, and can outweigh all the rest.
        low, high = np.array([lower, upper], np.float32)[..., None]
        piece = np.minimum(np.maximum(_middle(channels, self.min_piece), low), high) - low
        piece /= high - low + TINY
        piece -= piece.mean(axis=1, keepdims=True)
        lagged = [np.vecdot(piece[:, lag:], piece[:, :-lag]) for lag in range(1, self.n_lags + 1)]
        correlation = np.abs(lagged).max(axis=0) / (np.vecdot(piece, piece) + TINY)
        return correlation * np.sqrt(piece.shape[1]) / CHANCE

    def _block_of(self, cut: np.ndarray) -> int:
        return max(cut.shape[1] // self.n_blocks, min(self.min_block, cut.shape[1]))


@lru_cache(maxsize=8)
def _window_and_bands(
    length: int, fs: float, rpm: float | None, n_bands: int
) -> tuple[np.ndarray, np.ndarray]:
    window, frequencies = np.hanning(length + 2)[1:-1], np.fft.rfftfreq(length, 1 / fs)[:, None]
    if rpm:
        orders = np.arange(1, n_bands + 1)
        bands = np.abs(frequencies * 60 / rpm - orders) < np.maximum(0.1, 0.02 * orders)
    else:
        edges = fs / 2 ** np.arange(1, n_bands + 2)
        bands = (frequencies <= edges[:-1]) & (frequencies > edges[1:])
    return window / window.sum(), bands.astype(float)


def _extremes(cut: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(0, cut.shape[1] - block + 1, block)  # the last block takes the rest
    high, low = np.maximum.reduceat(cut, starts, axis=1), np.minimum.reduceat(cut, starts, axis=1)
    return high.astype(float), low.astype(float)


def _middle(cut: np.ndarray, length: int) -> np.ndarray:
    return cut[:, max(0, (cut.shape[1] - length) // 2) :][:, :length]


def _share(mask: np.ndarray) -> np.ndarray:
    return mask.sum(axis=-1) / mask.shape[-1]


@lru_cache
def _places(n_samples: int) -> np.ndarray:
    # RandomState's stream, unlike a Generator's, is the same in every version of NumPy.
    return (np.arange(n_samples) + np.random.RandomState(0).rand(n_samples)) / n_samples
