"""Find where a tool is engaged in a recording, and where its cutting is steady."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from .._rows import BATCH_VALUES
from ._rules import Rules


class Pass(NamedTuple):
    """One engagement of the tool, as two ``(start, stop)`` pairs of sample indices."""

    engaged: tuple[int, int]
    steady: tuple[int, int]


def find_passes(signal: np.ndarray, fs: float, rules: Rules) -> list[Pass]:
    """Return the passes in a ``(n_channels, n_times)`` recording, in time order.

    A recording whose magnitude never changes clearly is one pass from end to end.
    """
    n_times = signal.shape[-1]
    whole = [Pass((0, n_times), (0, n_times))]
    block = _block_size(n_times, fs, rules)
    if n_times // block < rules.min_blocks:
        return whole

    magnitude, rest = _log_magnitude(*_block_statistics(signal, block), rules)
    smooth = _median_of_five(magnitude)
    jitter = np.median(np.abs(magnitude[:, 3:] - magnitude[:, :-3]), axis=1)
    clear_change = np.maximum(np.log(rules.min_contrast), rules.jitter_factor * jitter)
    telling = np.ptp(smooth, axis=1) > clear_change
    if not telling.any():
        return whole
    smooth = smooth[telling]
    distance = np.abs(smooth - np.median(smooth[:, rest], axis=1, keepdims=True))
    activity = distance.clip(max=np.log(rules.full_contrast)).mean(axis=0)
    loud = activity > _otsu_threshold(activity)
    engaged = _engaged_blocks(loud, telling.mean(), block / fs, rules)

    def in_samples(start: int, stop: int) -> tuple[int, int]:
        return int(start * block), n_times if stop == len(engaged) else int(stop * block)

    return [
        Pass(in_samples(start, stop), in_samples(*_steady_blocks(smooth, start, stop, rules)))
        for start, stop in true_runs(engaged)
    ]


def find_bounds_by_difference(
    signal: np.ndarray, samples_per_turn: float, n_teeth: int, rules: Rules
) -> tuple[int, int]:
    """Return the end of the rise and the start of the fall of the smoothed resultant force."""
    # Whole turns cancel run-out.
    window = max(1, round(samples_per_turn * max(1, round(rules.smoothing_teeth / n_teeth))))
    n_times = signal.shape[-1]
    if n_times // window < rules.min_blocks:
        return 0, n_times
    level, spread = _block_statistics(signal, window)
    force = uniform_filter1d(np.sqrt((level**2 + spread**2).sum(axis=0)), 3, mode="nearest")
    change = np.diff(force)
    threshold = np.abs(change).mean() + rules.edge_deviations * np.abs(change).std()
    middle = np.median(np.flatnonzero(force >= np.median(force[force >= force.max() / 2])))

    def sustained(sign: int) -> np.ndarray:
        runs = true_runs(sign * change > threshold)
        heights = np.abs(force[runs[:, 1]] - force[runs[:, 0]])
        return runs[heights > rules.edge_height * force.max()]

    start = max((stop + 1 for _, stop in sustained(1) if stop < middle), default=0)
    stop = min((first for first, _ in sustained(-1) if first > middle), default=None)
    return int(start * window), n_times if stop is None else int(stop * window)


def true_runs(mask: np.ndarray) -> np.ndarray:
    """Return the ``(start, stop)`` of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _block_size(n_times: int, fs: float, rules: Rules) -> int:
    wanted = max(n_times / rules.most_blocks, rules.block_seconds * fs)
    allowed = min(rules.min_gap / rules.blocks_per_gap * fs, n_times / rules.wanted_blocks)
    return max(rules.min_block_samples, int(min(wanted, allowed)))


def _block_statistics(signal: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of each whole block, per channel."""
    n_blocks = signal.shape[-1] // block
    level, variance = np.empty((2, len(signal), n_blocks))
    step = max(1, BATCH_VALUES // (block * len(signal)))
    for first in range(0, n_blocks, step):
        last = min(first + step, n_blocks)
        blocks = np.asarray(signal[:, first * block : last * block], dtype=np.float32)
        blocks = blocks.reshape(len(signal), -1, block)
        # Measuring from each block's first sample keeps float32 exact under a large offset.
        shifted = blocks - blocks[..., :1]
        mean = np.einsum("cbt->cb", shifted) / block
        level[:, first:last] = mean + blocks[..., 0]
        variance[:, first:last] = np.vecdot(shifted, shifted) / block - mean**2
    return level, np.sqrt(variance.clip(0))


def _log_magnitude(
    level: np.ndarray, spread: np.ndarray, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's RMS about its resting level, and the blocks that are at rest."""
    size = np.abs(level)
    clipped = (spread == 0) & (size > rules.clipped_level * size.min(axis=1, keepdims=True))
    spread = np.where(clipped, spread.max(axis=1, keepdims=True), spread)
    logs = _log_rms(spread, rules) + rules.rest_level_weight * _log_rms(size + spread, rules)
    # A channel that drops out must not outvote the others.
    loudness = _median_of_five((logs / np.ptp(logs, axis=1, keepdims=True).clip(1)).mean(axis=0))
    rest = np.argsort(loudness, kind="stable")[: rules.rest_blocks]
    offset = level - np.median(level[:, rest], axis=1, keepdims=True)
    return _log_rms(np.hypot(spread, offset), rules), rest


def _log_rms(values: np.ndarray, rules: Rules) -> np.ndarray:
    power = uniform_filter1d(values**2, 3, axis=-1, mode="nearest")
    floor = rules.silence_floor * power.mean(axis=-1, keepdims=True) + np.finfo(float).tiny
    return np.log(np.maximum(power, floor)) / 2


def _median_of_five(values: np.ndarray) -> np.ndarray:
    return median_filter(values, (1, 5)[-values.ndim :], mode="mirror")


def _otsu_threshold(values: np.ndarray) -> float:
    ordered = np.sort(values)
    below = np.arange(1, len(ordered))
    separation = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    return float(ordered[separation.argmax()])


def _engaged_blocks(
    loud: np.ndarray, channel_share: float, block_seconds: float, rules: Rules
) -> np.ndarray:
    """Decide whether the loud state is the cut, the idle machine or a transient."""
    runs, share = true_runs(loud), loud.mean()
    longest = np.diff(runs).max(initial=0) * block_seconds
    only_knocks = longest < rules.knock_seconds and share < rules.knock_share
    rare = rules.minority_burst_share if channel_share < rules.minority else rules.burst_share
    only_bursts = longest < rules.burst_seconds and share < rare
    if only_knocks or only_bursts:
        return np.ones_like(loud)
    around_the_rest = len(runs) == 2 and loud[0] and loud[-1] and share < rules.both_ends_share
    at_one_end = len(runs) == 1 and (loud[0] or loud[-1]) and share < rules.one_end_share
    return ~loud if around_the_rest or at_one_end else loud


def _steady_blocks(smooth: np.ndarray, start: int, stop: int, rules: Rules) -> tuple[int, int]:
    """Trim the ramps and the entry spike from one pass."""
    brief = (stop - start) // rules.plateau_parts
    # A wide median calms the plateau, and leaves a ramp where it is.
    width = min(brief // 2 * 2 + 1, rules.max_median_blocks)
    part = np.array([median_filter(row, width, mode="mirror") for row in smooth[:, start:stop]])
    plateau = slice(None)
    # Long ramps bias the first guess at the steady level and its scatter, so measure them again.
    for _ in range(2):
        level = np.median(part[:, plateau], axis=1, keepdims=True)
        distance = np.median(np.abs(part - level), axis=0)
        scatter = np.median(distance[plateau])
        runs = true_runs(distance <= max(rules.steady_tolerance, rules.scatter_factor * scatter))
        lengths = runs[:, 1] - runs[:, 0]
        # A ramp crosses the steady level on its way to a spike, but does not stay there.
        runs = runs[lengths >= min(max(rules.plateau_blocks, brief), lengths.max())]
        plateau = slice(runs[0, 0], runs[-1, 1])
    first, last = start + plateau.start, start + plateau.stop
    # The outermost blocks may still hold the last of a ramp.
    margin = int(last - first > rules.plateau_blocks)
    return first + margin * (first > 0), last - margin * (last < smooth.shape[1])
