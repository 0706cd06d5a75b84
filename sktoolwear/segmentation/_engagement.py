"""Find where a tool is engaged in a recording, and where its cutting is steady.

`find_engagement` is the one judge of idling and cutting: the segmenter, `split_cuts` and the stream
all ask it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from ._envelope import (
    RMS_BLOCKS,
    block_statistics,
    log_magnitude,
    log_rms,
    median_of_five,
    true_runs,
)
from ._rules import Rules


class Engagement(NamedTuple):
    """The blocks in which a tool cuts, and the evidence for that."""

    is_cutting: np.ndarray  # (n_blocks,)
    is_telling: np.ndarray  # (n_channels,)
    magnitude: np.ndarray  # (n_telling, n_blocks), in logarithms
    contrast: float  # how many times louder cutting is than idling


class Pass(NamedTuple):
    """One engagement of the tool, as two ``(start, stop)`` pairs of sample indices."""

    engaged: tuple[int, int]
    steady: tuple[int, int]
    contrast: float = np.inf


def find_engagement(
    statistics: np.ndarray, block_seconds: float, rules: Rules
) -> Engagement | None:
    """Tell cutting from idling by a recording's `block_statistics`. Without idling, return None."""
    level, spread = statistics
    if level.shape[1] < rules.min_blocks:
        return None
    raw, rest = log_magnitude(level, spread, rules)
    magnitude = median_of_five(raw)
    jitter = np.median(np.abs(raw[:, RMS_BLOCKS:] - raw[:, :-RMS_BLOCKS]), axis=1)
    clear_change = np.maximum(np.log(rules.min_contrast), rules.jitter_factor * jitter)
    is_telling = np.ptp(magnitude, axis=1) > clear_change
    if not is_telling.any():
        return None

    magnitude = magnitude[is_telling]
    distance = np.abs(magnitude - np.median(magnitude[:, rest], axis=1, keepdims=True))
    activity = distance.clip(max=np.log(rules.full_contrast)).mean(axis=0)
    loud = activity > _otsu_threshold(activity)
    if _is_transient(loud, block_seconds, rules):
        return None
    if not rules.needs_proof:
        return Engagement(~loud if _is_idling(loud, rules) else loud, is_telling, magnitude, np.inf)
    contrast = _contrast(level[is_telling], spread[is_telling], loud, rules)
    if contrast < _needed_contrast(activity, loud, rules):
        return None
    return Engagement(loud, is_telling, magnitude, contrast)


def find_passes(signal: np.ndarray, fs: float, rules: Rules) -> list[Pass]:
    """Return the passes in a ``(n_channels, n_times)`` recording; none if it holds no idling."""
    n_times = signal.shape[-1]
    block = _block_size(n_times, fs, rules)
    found = find_engagement(block_statistics(signal, block), block / fs, rules)
    if found is None:
        return []

    def in_samples(start: int, stop: int) -> tuple[int, int]:
        return int(start * block), n_times if stop == n_times // block else int(stop * block)

    return [
        Pass(
            engaged=in_samples(start, stop),
            steady=in_samples(*_steady_blocks(found.magnitude, start, stop, rules)),
            contrast=found.contrast,
        )
        for start, stop in true_runs(found.is_cutting)
    ]


def find_cuts(signal: np.ndarray, fs: float, rules: Rules) -> np.ndarray:
    """Return the bounds of each pass that is no knock or, if there is none, of the recording."""
    passes = [one.engaged for one in find_passes(signal, fs, rules)]
    cuts = [(start, stop) for start, stop in passes if stop - start >= rules.knock_seconds * fs]
    return np.array(cuts or [(0, signal.shape[1])])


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
    return ordered[separation.argmax()]


def _is_transient(loud: np.ndarray, block_seconds: float, rules: Rules) -> bool:
    """Tell impacts, knocks and bursts from cuts, which last."""
    longest = np.diff(true_runs(loud)).max(initial=0)
    if longest * block_seconds < rules.knock_seconds:
        return longest < rules.knock_share * len(loud)
    rare = rules.cut_end_share if loud[0] or loud[-1] else rules.burst_share
    return longest * block_seconds < rules.burst_seconds and loud.mean() < rare


def _is_idling(loud: np.ndarray, rules: Rules) -> bool:
    """Tell whether the loud blocks are the ends around a quieter cut."""
    n_ends = loud[[0, -1]].sum()
    most = rules.both_ends_share if n_ends == 2 else rules.one_end_share
    return len(true_runs(loud)) == n_ends and loud.mean() < most


def _contrast(level: np.ndarray, spread: np.ndarray, loud: np.ndarray, rules: Rules) -> float:
    """Return the factor by which half of the channels fall from the loud blocks to a floor."""
    # Both the vibration and the whole signal, which is all that a power or an AE RMS has.
    loudness = median_of_five(log_rms(np.array([spread, np.hypot(level, spread)]), rules))
    quiet = np.sort(loudness[..., ~loud])
    floor = quiet[..., quiet.shape[-1] // 4]
    contrast = np.median(loudness[..., loud], axis=-1) - floor  # (2, n_channels)
    # A tool enters quickly, where a load may rise all the way.
    edge = max(rules.plateau_blocks, math.ceil(rules.edge_share * len(loud)))
    fastest = np.abs(loudness[..., edge:] - loudness[..., :-edge]).max(axis=-1)
    contrast *= fastest > np.log(rules.min_contrast)
    if loud[0] and loud[-1]:
        # Between two cuts the machine stays at its floor. A lighter load only dips towards it.
        contrast *= np.median(quiet, axis=-1) - floor < rules.level_tolerance * contrast

    cutting_level, cutting_wander = _centre_and_scatter(level[:, loud])
    idle_level, idle_wander = _centre_and_scatter(level[:, ~loud])
    # The steps of a slowly logged level are no vibration.
    contrast[0] *= np.median(spread[:, loud], axis=1) > cutting_wander
    # An offset hides a level's ratio, so two levels that both hold still count as clear.
    wander = np.maximum(cutting_wander, idle_wander)
    has_two_levels = wander < rules.level_tolerance * np.abs(cutting_level - idle_level)
    factors = np.maximum(np.exp(contrast.max(axis=0)), rules.clear_contrast * has_two_levels)
    return np.sort(factors)[len(factors) // 2]


def _needed_contrast(activity: np.ndarray, loud: np.ndarray, rules: Rules) -> float:
    """Ask for more contrast the less the activity looks like two steady states."""
    high = activity[loud].mean()
    low = activity[~loud].mean()
    scatter = np.std(activity - np.where(loud, high, low))
    unexplained = scatter / activity.std()
    is_recurring = len(true_runs(~loud)) > 2
    if unexplained < rules.crisp_unexplained:
        # A machine that keeps coming back to one floor is idling, however its cuts differ.
        unevenness = activity[~loud].std() if is_recurring else scatter
        is_crisp = unevenness < rules.crisp_share * (high - low)
        # A faint contrast never costs most of a recording.
        if is_crisp and loud.mean() > 0.5:
            return 0 if is_recurring else rules.min_contrast
        return rules.clear_contrast
    if loud[0] and loud[-1] and loud.mean() > 1 - rules.dip_share:
        return np.inf
    if unexplained < rules.most_unexplained:
        return rules.clear_contrast
    return np.inf if is_recurring else rules.sure_contrast


def _centre_and_scatter(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = np.median(values, axis=1)
    return centre, np.median(np.abs(values - centre[:, None]), axis=1)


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
    first = start + plateau.start
    last = start + plateau.stop
    # The outermost blocks may still hold the last of a ramp.
    margin = int(last - first > rules.plateau_blocks)
    return first + margin * (first > 0), last - margin * (last < smooth.shape[1])
