"""The RMS magnitude of a continuous wavelet transform in each column, without the full transform.

One FFT of the signal serves every scale. A scale's wavelet covers a narrow band, so an inverse FFT
of that band alone gives its coefficients at a lower rate, a whole number of them in each column.
Where a column is many wavelets long, the magnitude is also smooth across scales: there only some
scales are computed, and a spline through their logarithms gives the others.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import torch
from scipy.interpolate import CubicSpline

from ..spectra import MIN_AMPLITUDE
from ._wavelets import wavelet_spectrum

# Starting one more inverse FFT costs about as much as this many more points.
CALL_COST = 16_000
# A column must be this many wavelet durations long before it is smooth across scales.
SMOOTH_COLUMN = 12
# The step in log scale between computed rows, in units of the wavelet's relative bandwidth.
SCALE_STEP = 0.6
# How far the outer columns may lie from their exact place, in columns.
MAX_DRIFT = 0.002
SIGNAL_VALUES = 2**16


@dataclass(frozen=True)
class _Plan:
    """Everything that depends on the length and the scales, but not on the samples."""

    source: torch.Tensor  # the sample at each position of the padded signal
    n_slots: int  # columns in the padded signal
    # For neighbouring scales: their first bin, each bin's phase, and their filters.
    bands: list[tuple[int, torch.Tensor, torch.Tensor]]
    log_gains: torch.Tensor  # each computed row's sqrt(scale)
    spline: torch.Tensor | None  # from the computed rows at the top to all rows there


def log_column_magnitude(
    signals: torch.Tensor, wavelet: str, centre: float, scales: tuple[float, ...], n_columns: int
) -> torch.Tensor:
    """Map ``(n, n_times)`` to natural logarithms, ``(n, n_scales, n_columns)``. Scales rise.

    Scale ``a`` stands for the frequency ``centre / a``, in cycles a sample.
    """
    plan = _plan(wavelet, centre, scales, signals.shape[1], n_columns, signals.device)
    period = len(plan.source)
    n_bins = max(first + filters.shape[1] for first, _, filters in plan.bands)
    images = []
    for chunk in signals.split(max(1, SIGNAL_VALUES // period)):
        centred = chunk - chunk.mean(dim=1, keepdim=True)
        # At unit size, float32 holds the squares whatever the signal's unit.
        size = centred.abs().amax(dim=1, keepdim=True).clamp_(min=MIN_AMPLITUDE)
        positive = torch.fft.rfft(centred.div_(size).index_select(1, plan.source), norm="forward")
        beyond = positive.new_zeros(len(chunk), max(0, n_bins - period))
        spectrum = torch.cat([positive[:, 1:].flip(1).conj(), positive[:, :-1], beyond], dim=1)
        rows = []
        for first, shift, filters in plan.bands:
            band = spectrum[:, None, first : first + len(shift)] * shift * filters
            parts = torch.view_as_real(torch.fft.ifft(band, norm="forward"))
            columns = parts.view(*band.shape[:2], plan.n_slots, -1)[:, :, :n_columns]
            rows.append(torch.linalg.vector_norm(columns, dim=3))
        image = torch.cat(rows, dim=1).clamp_(min=MIN_AMPLITUDE).log_().add_(plan.log_gains)
        if plan.spline is not None:
            top, rest = image.tensor_split([plan.spline.shape[1]], dim=1)
            image = torch.cat([plan.spline @ top, rest], dim=1)
        images.append(image.add_(size.log().unsqueeze(1)).clamp_(min=math.log(MIN_AMPLITUDE)))
    return torch.cat(images)


@lru_cache(maxsize=1)
def _plan(
    wavelet: str,
    centre: float,
    scales: tuple[float, ...],
    n_times: int,
    n_columns: int,
    device: torch.device,
) -> _Plan:
    mother = wavelet_spectrum(wavelet)
    column = n_times / n_columns
    margin = min(mother.reach * scales[-1], 2 * n_times)
    period, n_slots = _padded_size(column, n_columns, margin)
    # Mirrored ends continue an offset or a drift, and keep the wrap-around out of reach.
    before = (period - n_times) // 2
    source = np.pad(np.arange(n_times), (before, period - n_times - before), "reflect")
    source = np.roll(source, -before)
    start = (n_times - n_columns * period / n_slots - 1) / 2

    computed, spline = _thin_out(scales, mother.duration, centre, column)
    low, high = np.outer(mother.band, period / computed).clip(-period // 2, period // 2).astype(int)
    # Power varies faster than the coefficients do, and a short column resolves more of that.
    spread = mother.bandwidth * period / computed
    needed = np.maximum(high - low + 1, np.clip(3 * n_slots, 8 * spread, 18 * spread))
    needed = needed.clip(max=period)

    def put(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(device)

    fast = _smooth_numbers(5)
    bands = []
    first = 0
    while first < len(computed):
        per_column = int(fast[np.searchsorted(fast, needed[first] / n_slots)])
        length = per_column * n_slots
        widths = np.maximum.accumulate(high[first:]) - np.minimum.accumulate(low[first:])
        waste = np.cumsum(length - needed[first:])
        last = first + max(1, int(np.sum((widths <= length) & (waste < CALL_COST + length))))
        lowest = int(low[first:last].min())
        # This phase puts each coefficient at the middle of its part of a column.
        bins = np.arange(length, dtype=np.float32)
        phase = bins * (2 * math.pi * (start / period + 0.5 / length))
        shift = np.column_stack([np.cos(phase), np.sin(phase)]) / math.sqrt(per_column)
        filters = mother.filters(computed[first:last] / period, bins + lowest)
        bands.append((lowest + period // 2, put(shift.view(np.complex64)[:, 0]), put(filters)))
        first = last
    log_gains = put(np.log(computed, dtype=np.float32)[:, None] / 2)
    return _Plan(put(source), n_slots, bands, log_gains, None if spline is None else put(spline))


def _padded_size(column: float, n_columns: int, margin: float) -> tuple[int, int]:
    """Return a padded length that holds a whole number of columns, and that number.

    Both have only small prime factors, so the signal's own length never slows an FFT.
    """
    fewest = n_columns + 2 * margin / column + 0.1
    first, last = np.searchsorted(_smooth_numbers(13), np.ceil([fewest, 1.4 * fewest + 3]))
    # The padded length enters one FFT only, so it can afford larger factors.
    slots = _smooth_numbers(13)[first:last]
    fast = _smooth_numbers(23)
    above = np.searchsorted(fast, slots * column / 2)
    periods = 2 * fast[(above[:, None] - [1, 0]).clip(0)]
    drift = np.abs(periods / (slots[:, None] * column) - 1) * n_columns / 2
    drift[periods < column * n_columns] = np.inf
    best, side = np.unravel_index(drift.clip(min=MAX_DRIFT).argmin(), drift.shape)
    return int(periods[best, side]), int(slots[best])


def _thin_out(
    scales: tuple[float, ...], duration: float, centre: float, column: float
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the scales to compute, and the spline that restores the finest ones from them."""
    n_smooth = bisect_left(scales, column / (SMOOTH_COLUMN * duration))
    step = SCALE_STEP / (4 * math.pi * duration * centre)
    knots, spline = _spline(scales[:n_smooth], step)
    return np.array(knots + scales[n_smooth:]), spline


@lru_cache
def _spline(scales: tuple[float, ...], step: float) -> tuple[tuple[float, ...], np.ndarray | None]:
    """Return knots about `step` apart in log scale, and the matrix from them to all scales."""
    logs = np.log(scales)
    n_knots = max(4, math.ceil(np.ptp(logs) / step) + 1) if scales else 0
    if n_knots >= len(scales):
        return scales, None
    knots = np.linspace(logs[0], logs[-1], n_knots)
    return tuple(np.exp(knots)), CubicSpline(knots, np.eye(n_knots))(logs).astype(np.float32)


@cache
def _smooth_numbers(largest_factor: int) -> np.ndarray:
    """Return the numbers below 2 ** 32 that have no larger prime factor, in order."""
    numbers = np.ones(1)
    for prime in (2.0, 3.0, 5.0, 7.0, 11.0, 13.0, 17.0, 19.0, 23.0):
        if prime <= largest_factor:
            numbers = np.outer(numbers, prime ** np.arange(math.log(2**32, prime))).ravel()
            numbers = numbers[numbers < 2**32]
    return np.sort(numbers)
