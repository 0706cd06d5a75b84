"""Tell from a table of features that a channel is dead, stuck, spiked or in another unit."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from .._fitted import Part
from ._findings import SENSOR, Findings
from ._tracks import Cuts, keeps_its_sign

# Training values this many times from a feature's median are faults themselves, if they are rare.
OUTLIER_FACTOR = 30.0
MAX_FAULTY_SHARE = 0.15


class SensorRanges(Part, kind="sensor ranges"):
    """Each feature's channel, and its magnitudes in training."""

    channels: list[str]
    channel_of: np.ndarray
    smallest: np.ndarray  # zero for a feature that may vanish or change its sign
    largest: np.ndarray
    always_changes: np.ndarray
    always_filled: np.ndarray
    # A channel is faulty if this many and this share of its features are this far out of range.
    n_witnesses: int = 2
    witness_share: float = 0.1
    fault_factor: float = 6.0

    def __init__(self, cuts: Cuts, names: list[Any]) -> None:
        channels, self.channel_of = np.unique(_channels_of(names), return_inverse=True)
        self.channels = channels.tolist()
        size = np.ma.masked_invalid(np.abs(cuts.features))
        median = np.ma.median(size, axis=0).filled(0)
        keeps_sign = keeps_its_sign(cuts.features)
        # Near zero, a signed feature is far below its usual size: its upper range is the guide.
        usual = np.where(keeps_sign, median, _quantile(size, 1 - MAX_FAULTY_SHARE))
        too_small, too_large = size < usual / OUTLIER_FACTOR, size > usual * OUTLIER_FACTOR
        too_large &= _is_rare(too_large, cuts)
        has_floor = keeps_sign & _is_rare(too_small, cuts)
        self.smallest = np.ma.masked_where(too_small, size).min(axis=0).filled(0) * has_floor
        self.largest = np.ma.masked_where(too_large, size).max(axis=0).filled(0)
        self.largest[self.largest == 0] = np.inf
        self.always_filled = np.isnan(cuts.features).mean(axis=0) < MAX_FAULTY_SHARE
        self.always_changes = _is_rare(_repeats(cuts), cuts)

    def check(self, cuts: Cuts, found: Findings) -> np.ndarray:
        """Return the features, with those of faulty channels emptied."""
        size, members = np.abs(cuts.features), np.eye(len(self.channels))[self.channel_of]
        n_members = members.sum(axis=0)
        needed = np.maximum(n_members.clip(max=self.n_witnesses), self.witness_share * n_members)
        changing = self.always_changes @ members
        is_loud = (size > self.largest * self.fault_factor) @ members >= needed
        is_silent = (size < self.smallest / self.fault_factor) @ members >= needed
        n_repeats = (_repeats(cuts) & self.always_changes) @ members
        # One value may repeat by chance, above all a rounded one.
        is_stuck = (n_repeats == changing) & ((changing > 2) | (n_repeats.sum(1)[:, None] > 2))
        is_empty = (np.isnan(size) & self.always_filled) @ members == n_members
        faults = {
            "is empty": is_empty & (found.severity < SENSOR)[:, None],
            "is far smaller than in training: dead, or in another unit": is_silent,
            "is far larger than in training: spiked, or in another unit": is_loud & ~is_silent,
            "repeats the last cut's values: stuck": is_stuck & (changing > 0) & ~is_silent,
        }
        for finding, is_faulty in faults.items():
            for row in np.flatnonzero(is_faulty.any(axis=1)):
                found.add(row, "sensor", f"{self.name(is_faulty[row, self.channel_of])} {finding}")
        return np.where(
            np.any([*faults.values()], axis=0)[:, self.channel_of], np.nan, cuts.features
        )

    def name(self, features: np.ndarray) -> str:
        """Name the channels of some features, given by their mask or positions."""
        names = [self.channels[channel] for channel in np.unique(self.channel_of[features])]
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _is_rare(cells: np.ndarray, cuts: Cuts) -> np.ndarray:
    """Tell a fault from a state of the machine, which many cuts or most tools show."""
    cells = np.ma.filled(cells, False)
    by_tool = pd.DataFrame(cells).groupby(cuts.tool).any().to_numpy()
    is_widespread = by_tool.sum(axis=0) > max(2, len(by_tool) / 6)
    share = cells.mean(axis=0)
    return share < np.where(is_widespread, MAX_FAULTY_SHARE / 5, MAX_FAULTY_SHARE)


def _repeats(cuts: Cuts) -> np.ndarray:
    return cuts.features == cuts.previous("features", cuts.features)


def _quantile(values: np.ma.MaskedArray, share: float) -> np.ndarray:
    ranks = (share * (values.count(axis=0) - 1)).clip(0).astype(int)
    return np.take_along_axis(np.sort(values.filled(np.inf), axis=0), ranks[None], axis=0)[0]


def _channels_of(columns: list[Any]) -> list[str]:
    """Read ``<channel>_<indicator>``: the indicator is the ending that most columns share."""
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
    return [
        next((start for start, _ in options if start in known), own)
        for own, options in zip(starts, splits, strict=True)
    ]
