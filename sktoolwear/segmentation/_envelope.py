"""How loud each channel is in each block of a recording."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from .._core.checks import check_channels
from .._core.collection import BATCH_VALUES
from ._rules import Rules

RMS_BLOCKS = 3


def judged(channels: list[int] | None, n_channels: int) -> list[int] | slice:
    """Return the index of the channels to judge by. For all of them it copies nothing."""
    return slice(None) if channels is None else check_channels(channels, n_channels, "channels")


def block_statistics(signal: np.ndarray, block: int) -> np.ndarray:
    """Return each whole block's mean and spread, of shape ``(2, n_channels, n_blocks)``."""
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
    return np.array([level, np.sqrt(variance.clip(0))])


def log_magnitude(
    level: np.ndarray, spread: np.ndarray, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's RMS about its resting level, and the blocks that are at rest."""
    size = np.abs(level)
    clipped = (spread == 0) & (size > rules.clipped_level * size.min(axis=1, keepdims=True))
    spread = np.where(clipped, spread.max(axis=1, keepdims=True), spread)
    logs = log_rms(spread, rules) + rules.rest_level_weight * log_rms(size + spread, rules)
    # A channel that drops out must not outvote the others.
    loudness = median_of_five((logs / np.ptp(logs, axis=1, keepdims=True).clip(1)).mean(axis=0))
    rest = np.argsort(loudness, kind="stable")[: rules.rest_blocks]
    resting = _resting_level(level, spread, rest, rules)
    return log_rms(np.hypot(spread, level - resting), rules), rest


def log_rms(values: np.ndarray, rules: Rules) -> np.ndarray:
    """Return the logarithm of each block's RMS with its two neighbours."""
    power = uniform_filter1d(values**2, RMS_BLOCKS, axis=-1, mode="nearest")
    lasting = median_of_five(values**2).mean(axis=-1, keepdims=True)
    usual = np.minimum(power.mean(axis=-1, keepdims=True), rules.spike_power * lasting)
    floor = rules.silence_floor * usual + np.finfo(float).tiny
    return np.log(np.maximum(power, floor)) / 2


def median_of_five(values: np.ndarray) -> np.ndarray:
    """Remove what lasts under three blocks, and leave edges where they are."""
    return median_filter(values, (1, 1, 5)[-values.ndim :], mode="mirror")


def true_runs(mask: np.ndarray) -> np.ndarray:
    """Return the ``(start, stop)`` of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _resting_level(
    level: np.ndarray, spread: np.ndarray, rest: np.ndarray, rules: Rules
) -> np.ndarray:
    """Follow a force's drift through the pauses that vibration alone shows."""
    constant = np.median(level[:, rest], axis=1, keepdims=True)
    vibration = log_rms(spread, rules)
    rise = vibration - vibration[:, rest].mean(axis=1, keepdims=True)
    shakes = (rise > np.log(rules.idle_contrast)).mean(axis=1) > rules.burst_share
    if not shakes.any():
        return constant
    is_pause = rise[shakes].clip(0).mean(axis=0) < np.log(rules.pause_contrast)
    pauses = np.flatnonzero(is_pause)
    blocks = np.arange(level.shape[1])
    if len(runs := true_runs(is_pause)) < 2:
        return constant
    # A level that moves much faster across one gap than over the whole recording is a load.
    span = np.ptp(level[:, pauses], axis=1, keepdims=True)
    before = runs[:-1, 1] - 1
    after = runs[1:, 0]
    slopes = np.abs(level[:, after] - level[:, before]) / (after - before).clip(rules.min_blocks)
    drifts = (slopes <= rules.drift_unevenness * span / len(blocks)).all(axis=1, keepdims=True)
    drifts &= span > np.median(spread[:, pauses], axis=1, keepdims=True)
    return np.where(drifts, [np.interp(blocks, pauses, row[pauses]) for row in level], constant)
