"""What the inspector measures in a cut. Apart from two passes for the extremes, it samples."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.fft import rfft

N_BLOCKS, MIN_BLOCK, N_SAMPLES = 32, 8, 256
N_ORDERS, N_BANDS = 7, 6
# The spectrum is of the middle of a cut: this many turns, within these numbers of samples.
N_TURNS, MIN_PIECE, MAX_PIECE = 128, 2**11, 2**16
MIN_LEVELS = 20
TINY = 1e-30


class Measures(NamedTuple):
    """Arrays with a value for each channel, or for each cut and channel."""

    centre: np.ndarray  # the median
    swing: np.ndarray  # the range of nine samples in ten
    size: np.ndarray  # the magnitude of the larger end of that range
    top: np.ndarray
    bottom: np.ndarray
    crest: np.ndarray  # the largest deviation from the centre, over the swing
    peak: np.ndarray  # the same, over the largest deviation in a typical block
    flat: np.ndarray  # the share of the blocks in which nothing changes
    railed: np.ndarray  # the share of the samples at the very top or bottom


def measure(channels: np.ndarray) -> np.ndarray:
    """Return the `Measures` of each row of samples, as one array."""
    high, low = _extremes(channels, _block_of(channels))
    top, bottom = high.max(axis=1), low.min(axis=1)
    samples = np.sort(sample_of(channels))
    lower, centre, upper = samples[:, [N_SAMPLES // 20, N_SAMPLES // 2, -N_SAMPLES // 20]].T
    reach = np.sort(np.maximum(high - centre[:, None], centre[:, None] - low))
    largest, size = reach[:, -1], np.maximum(upper, -lower)
    crest = largest / np.maximum(upper - lower, 1e-3 * largest + TINY)
    peak = largest / np.maximum(reach[:, reach.shape[1] * 3 // 4], 1e-3 * largest + TINY)
    # A signal of a few converter steps often rests, also at an extreme, and that is no fault.
    steps = np.diff(samples)
    step = np.where(steps > 0, steps, np.inf).min(axis=1)
    is_fine = (top - bottom > MIN_LEVELS * step) | (step == np.inf)
    flat = (high == low).mean(axis=1) * is_fine
    railed = np.maximum(*((samples == end[:, None]).mean(axis=1) for end in (top, bottom)))
    railed *= np.median(high - low, axis=1) > MIN_LEVELS * step
    return np.array([centre, upper - lower, size, top, bottom, crest, peak, flat, railed], float)


def rise_within(cut: np.ndarray, after: np.ndarray | None) -> np.ndarray:
    """Return each channel's highest lasting range, over that at the start of its steady part."""
    block = _block_of(cut)
    parts = [part for part in (cut, after) if part is not None and part.shape[1] >= block]
    ranges = np.hstack([np.subtract(*_extremes(part, block)) for part in parts])
    if ranges.shape[1] < N_BLOCKS // 2:
        return np.ones(len(ranges))
    start = np.sort(ranges[:, :5])[:, 2]
    lasting = np.minimum(np.minimum(ranges[:, 2:], ranges[:, 1:-1]), ranges[:, :-2]).max(axis=1)
    return np.where(start > 0, lasting / (start + TINY), 1).clip(1)


def sample_of(cut: np.ndarray) -> np.ndarray:
    """Return a few samples of each channel, at places that no period falls in step with."""
    return cut[:, (_places() * cut.shape[1]).astype(int)]


def profile(cut: np.ndarray, fs: float, rpm: float | None, n_teeth: int | None) -> np.ndarray:
    """Return each channel's logarithmic amplitudes: at the spindle's orders, or in octaves."""
    length = int(np.clip(N_TURNS * 60 * fs / rpm, MIN_PIECE, MAX_PIECE)) if rpm else MIN_PIECE
    piece = cut[:, max(0, (cut.shape[1] - length) // 2) :][:, :length].astype(float)
    window, bands = _window_and_bands(piece.shape[1], fs, rpm, n_teeth)
    power = np.abs(rfft((piece - piece.mean(axis=1, keepdims=True)) * window)) ** 2 @ bands
    return np.log(power + 1e-6 * power.max(axis=1, keepdims=True) + TINY) / 2


@lru_cache(maxsize=8)
def _window_and_bands(
    length: int, fs: float, rpm: float | None, n_teeth: int | None
) -> tuple[np.ndarray, np.ndarray]:
    window, frequencies = np.hanning(length + 2)[1:-1], np.fft.rfftfreq(length, 1 / fs)[:, None]
    if rpm:
        orders = np.arange(1, max(N_ORDERS, (n_teeth or 0) + 1) + 1)
        bands = np.abs(frequencies * 60 / rpm - orders) < np.maximum(0.1, 0.02 * orders)
    else:
        edges = fs / 2 ** np.arange(1, N_BANDS + 2)
        bands = (frequencies <= edges[:-1]) & (frequencies > edges[1:])
    return window / window.sum(), bands.astype(float)


def _extremes(cut: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(0, cut.shape[1] - block + 1, block)  # the last block takes the rest
    high, low = np.maximum.reduceat(cut, starts, axis=1), np.minimum.reduceat(cut, starts, axis=1)
    return high.astype(float), low.astype(float)


def _block_of(cut: np.ndarray) -> int:
    return max(cut.shape[1] // N_BLOCKS, min(MIN_BLOCK, cut.shape[1]))


@lru_cache
def _places() -> np.ndarray:
    return (np.arange(N_SAMPLES) + np.random.default_rng(0).random(N_SAMPLES)) / N_SAMPLES
