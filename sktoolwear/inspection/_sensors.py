"""Judge sensors by their magnitudes: a cut's own measures, or a tracker's features."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from .._core.stored import StoredComponent

# Up to this share of the training cuts may be faulty.
MAX_FAULTY_SHARE = 0.15
# Training values this many times from the usual one are faults themselves, if they are that rare.
OUTLIER_FACTOR = 30.0
MAX_LISTED = 20
TOO_QUIET = "far quieter than in training: dead, or in another unit"
TOO_LOUD = "far louder than in training: disturbed, or in another unit"

# Under each finding, which continues "The channel is", a mask of shape (n_cuts, n_channels).
Faults = dict[str, np.ndarray]


class SensorRanges(StoredComponent, kind="sensor ranges"):
    """Each column's channel, and its magnitudes in the sound training cuts.

    Tables have a row for each cut. `previous` is the row of the same tool's cut before, or NaN.
    """

    channels: list[str]
    channel_of: np.ndarray
    smallest: np.ndarray  # zero for a column that may vanish or change its sign
    largest: np.ndarray
    always_changes: np.ndarray
    always_filled: np.ndarray
    # A channel is faulty if this many and this share of its columns are this far out of range.
    n_witnesses: int = 2
    witness_share: float = 0.1
    fault_factor: float = 6.0

    def __init__(
        self,
        table: np.ndarray,
        channels: list[str],
        channel_of: np.ndarray,
        tool: np.ndarray,
        previous: Any = np.nan,
    ) -> None:
        self.channels = channels
        self.channel_of = channel_of
        size = np.ma.masked_invalid(np.abs(table))
        keeps_sign = keeps_its_sign(table)
        # Near zero, a signed column is far below its usual size: its upper range is the guide.
        usual = _quantile(size, np.where(keeps_sign, 0.5, 1 - MAX_FAULTY_SHARE))
        too_small = size < usual / OUTLIER_FACTOR
        too_large = size > usual * OUTLIER_FACTOR
        too_large &= _is_rare(too_large, tool)
        has_floor = keeps_sign & _is_rare(too_small, tool)
        self.smallest = np.ma.masked_where(too_small, size).min(axis=0).filled(0) * has_floor
        self.largest = np.ma.masked_where(too_large, size).max(axis=0).filled(0)
        self.largest[self.largest == 0] = np.inf
        self.always_filled = np.isnan(table).mean(axis=0) < MAX_FAULTY_SHARE
        self.always_changes = _is_rare(table == previous, tool)

    def faults(self, table: np.ndarray, previous: Any = np.nan) -> Faults:
        """Return the channels that are empty, out of range or frozen."""
        size = np.abs(table)
        members = np.eye(len(self.channels))[self.channel_of]
        n_members = members.sum(axis=0)
        needed = np.maximum(n_members.clip(max=self.n_witnesses), self.witness_share * n_members)
        changing = self.always_changes @ members
        n_repeats = ((table == previous) & self.always_changes) @ members
        # One value may repeat by chance, above all a rounded one.
        is_stuck = (n_repeats == changing) & ((changing > 2) | (n_repeats.sum(1)[:, None] > 2))
        return {
            "empty": (np.isnan(size) & self.always_filled) @ members == n_members,
            TOO_QUIET: (size < self.smallest / self.fault_factor) @ members >= needed,
            TOO_LOUD: (size > self.largest * self.fault_factor) @ members >= needed,
            "stuck at the last cut's values": is_stuck & (changing > 0),
        }

    def describe(self, faults: Faults) -> dict[int, str]:
        """Say what is wrong with each faulty cut, with a channel under its first fault only."""
        masks = np.stack([*faults.values()], axis=1)  # (n_cuts, n_findings, n_channels)
        masks &= masks.cumsum(axis=1) == 1
        parts = defaultdict(list)
        for row, finding in np.argwhere(masks.any(axis=2)).tolist():
            channels = masks[row, finding]
            verb = "is" if channels.sum() == 1 else "are"
            parts[row].append(f"{self.name(channels[self.channel_of])} {verb} {[*faults][finding]}")
        return {row: "; ".join(texts) for row, texts in parts.items()}

    def name(self, columns: np.ndarray) -> str:
        """Name the channels of some columns, given by their mask or positions."""
        names = [self.channels[channel] for channel in np.unique(self.channel_of[columns])]
        return listed(names, ", ")


def listed(items: list[str], separator: str) -> str:
    """Join the first items for a message, and count the others."""
    n_more = len(items) - MAX_LISTED
    return separator.join(items[:MAX_LISTED]) + f" (and {n_more} more)" * (n_more > 0)


def channels_of(columns: list[Any]) -> tuple[list[str], np.ndarray]:
    """Return the channels in names like ``<channel>_<indicator>``, and each column's.

    The indicator is the ending that most columns share.
    """
    names = list(map(str, columns))
    splits = [
        [(name[: gap.start()], name[gap.end() :]) for gap in re.finditer(r"(?<=.)[\W_]+", name)]
        for name in names
    ]
    counts = Counter(ending for options in splits for _, ending in options)
    starts = [
        max(options, key=lambda split: counts[split[1]])[0] if options else name
        for name, options in zip(names, splits, strict=True)
    ]
    # "force_spectral" is part of the channel "force".
    known = set(starts)
    owners = [
        next((start for start, _ in options if start in known), own)
        for own, options in zip(starts, splits, strict=True)
    ]
    channels, channel_of = np.unique(owners, return_inverse=True)
    return channels.tolist(), channel_of


def keeps_its_sign(table: np.ndarray) -> np.ndarray:
    """Tell magnitudes, whose ratios mean something, from columns that pass through zero."""
    n_above = (table > 0).sum(axis=0)
    n_below = (table < 0).sum(axis=0)
    return np.minimum(n_above, n_below) < 0.01 * np.maximum(n_above, n_below)


def _is_rare(cells: np.ndarray, tool: np.ndarray) -> np.ndarray:
    """Tell a fault from a state of the machine, which many cuts or many tools show."""
    cells = np.ma.filled(cells, False)
    by_tool = pd.DataFrame(cells).groupby(tool).any().to_numpy()
    is_widespread = by_tool.sum(axis=0) > max(2, MAX_FAULTY_SHARE * len(by_tool))
    return cells.mean(axis=0) < np.where(is_widespread, MAX_FAULTY_SHARE**2, MAX_FAULTY_SHARE)


def _quantile(values: np.ma.MaskedArray, shares: np.ndarray) -> np.ndarray:
    ranks = (shares * (values.count(axis=0) - 1)).clip(0).astype(int)
    return np.take_along_axis(np.sort(values.filled(np.inf), axis=0), ranks[None], axis=0)[0]
