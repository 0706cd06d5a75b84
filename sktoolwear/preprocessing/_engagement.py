"""Find where a tool is engaged in a recording, and where its cutting is steady."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from ._envelope import (
    block_statistics,
    log_magnitude,
    log_rms,
    median_of_five,
    true_runs,
)
from ._rules import Rules


class Pass(NamedTuple):
    """One engagement of the tool, as two ``(start, stop)`` pairs of sample indices."""

    engaged: tuple[int, int]
    steady: tuple[int, int]


def find_passes(signal: np.ndarray, fs: float, rules: Rules) -> list[Pass]:
    """Return the passes in a ``(n_channels, n_times)`` recording, in time order.

    A recording in which the machine is not seen to idle is one pass from end to end.
    """
    n_times = signal.shape[-1]
    whole = [Pass((0, n_times), (0, n_times))]
    block = _block_size(n_times, fs, rules)
    if n_times // block < rules.min_blocks:
        return whole

    level, spread = block_statistics(signal, block)
    magnitude, rest = log_magnitude(level, spread, rules)
    smooth = median_of_five(magnitude)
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
    if rules.witness_share and not _holds_idling(level[telling], spread[telling], engaged, rules):
        return whole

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
    level, spread = block_statistics(signal, window)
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


def _block_size(n_times: int, fs: float, rules: Rules) -> int:
    wanted = max(n_times / rules.most_blocks, rules.block_seconds * fs)
    allowed = min(rules.min_gap / rules.blocks_per_gap * fs, n_times / rules.wanted_blocks)
    return max(rules.min_block_samples, int(min(wanted, allowed)))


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
    is_at_one_end = len(runs) == 1 and (loud[0] or loud[-1])
    is_cut_short = is_at_one_end and share > rules.cut_end_share
    if (only_knocks or only_bursts) and not is_cut_short:
        return np.ones_like(loud)
    around_the_rest = len(runs) == 2 and loud[0] and loud[-1] and share < rules.both_ends_share
    beside_the_rest = is_at_one_end and share < rules.one_end_share
    return ~loud if around_the_rest or beside_the_rest else loud


def _holds_idling(level: np.ndarray, spread: np.ndarray, engaged: np.ndarray, rules: Rules) -> bool:
    """Tell an idle machine from a lighter load, which wanders, and differently in each channel."""
    if engaged.all() or not engaged.any():
        return False
    # Both the vibration and the whole signal, which is all that a power or an AE RMS has.
    loudness = median_of_five(log_rms(np.array([spread, np.hypot(level, spread)]), rules))
    idle = np.sort(loudness[..., ~engaged])
    floor, typical = idle[..., idle.shape[-1] // 4], idle[..., idle.shape[-1] // 2]
    contrast = np.median(loudness[..., engaged], axis=-1) - floor
    is_louder = contrast > np.log(rules.min_contrast)
    is_one_main_pass = len(true_runs(engaged)) == 1 and engaged.mean() > rules.main_pass_share
    is_clear = (contrast > np.log(rules.idle_contrast)) | (is_louder & is_one_main_pass)
    end = math.ceil(rules.edge_share * len(engaged))
    edge = max(rules.plateau_blocks, end)
    largest_change = np.abs(loudness[..., edge:] - loudness[..., :-edge]).max(axis=-1)
    is_sudden = largest_change > np.log(rules.min_contrast)
    is_flat = typical - floor < rules.level_tolerance * contrast
    has_idle_end = not (engaged[:end].any() and engaged[-end:].any())
    falls_silent = (is_clear & is_sudden & (is_flat | has_idle_end)).any(axis=0)
    witnesses = falls_silent | (_has_two_levels(level, engaged, rules) & ~is_louder[0])
    return witnesses.mean() >= rules.witness_share


def _has_two_levels(level: np.ndarray, engaged: np.ndarray, rules: Rules) -> np.ndarray:
    """Tell which channels mostly stay at one level while engaged, and at another while not."""
    parts = level[:, engaged], level[:, ~engaged]
    centres = [np.median(part, axis=1, keepdims=True) for part in parts]
    scatter = [np.median(np.abs(p - c), axis=1) for p, c in zip(parts, centres, strict=True)]
    return np.maximum(*scatter) < rules.level_tolerance * np.abs(np.subtract(*centres))[:, 0]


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
