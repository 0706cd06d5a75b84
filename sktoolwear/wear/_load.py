"""Follow a tool's load from cut to cut, and tell a sudden change from gradual wear."""

from collections import deque

import numpy as np
import pandas as pd

from .._fitted import Part
from ._findings import Findings
from ._sensors import SensorRanges
from ._tracks import Cuts

# A feature measures the load if, within tools, its logarithm follows age at least this closely.
MIN_CORRELATION = 0.5
# A change is sudden if it is at least this factor, and in logarithms this many times a large change
# in training.
MIN_JUMP, JUMP_MARGIN = 1.3, 1.75


class LoadWatch(Part, kind="load watch"):
    """The features that grow with wear, and how much they may change from one cut to the next."""

    features: np.ndarray
    run_in: float
    # Limits on the change in each logarithm: while a new edge runs in, and after that.
    limits: np.ndarray
    # A jump needs this many features, or a third of them, that agree within this factor.
    n_witnesses: int = 4
    agreement: float = 1.5
    # It is measured from the highest, or lowest, of this many sound cuts.
    n_recent: int = 3
    # A rise has stayed if the next cut passes this share of the limits.
    staying_share: float = 0.8
    # An edge's very first cut may be this many times lighter than its second.
    first_cut_factor: float = 3.0
    # Half of the features this many times below their training range is no cut; a quarter of them
    # this many times outside it is another job.
    air_factor: float = 2.0
    job_factor: float = 1.75

    def __init__(self, cuts: Cuts, ranges: SensorRanges, life: float) -> None:
        logs = pd.DataFrame(_logarithms(cuts.features))
        by_tool = logs.groupby(cuts.tool)
        age = pd.Series(cuts.age) - cuts.per_tool(cuts.age).transform("mean")
        with np.errstate(invalid="ignore", divide="ignore"):
            follows_age = (logs - by_tool.transform("mean")).corrwith(age) > MIN_CORRELATION
        self.features = np.flatnonzero(follows_age.to_numpy(bool) & (ranges.smallest > 0))
        self.run_in = life / 30
        changes = by_tool.diff()[self.features].abs()
        is_early = self._runs_in(cuts)
        later, early = (
            _jump_limits(changes[rows], cuts.tool[rows]) for rows in (~is_early, is_early)
        )
        later, early = later.fillna(np.inf), np.fmax(later.fillna(np.inf), early)
        self.limits = np.maximum([early, later], np.log(MIN_JUMP))

    def check_level(self, cuts: Cuts, ranges: SensorRanges, found: Findings) -> np.ndarray:
        """Return the features, without those of cuts in air."""
        size, features = np.abs(cuts.features[:, self.features]), cuts.features.copy()
        smallest, largest = ranges.smallest[self.features], ranges.largest[self.features]
        in_air = size * self.air_factor < smallest
        is_new = (size * self.job_factor < smallest) | (size > largest * self.job_factor)
        is_unusual = is_new.sum(axis=1) > len(self.features) / 4
        # A load that leaves the range only late in life is more wear, not another job.
        is_other_job = cuts.per_tool(2.0 * is_unusual - 1).cumsum().to_numpy() > 0
        for row in np.flatnonzero(is_unusual):
            if in_air[row].mean() > 0.5 and not found.is_unfamiliar[row]:
                names = ranges.name(self.features[in_air[row]])
                found.add(row, "no cut", f"{names} is far quieter than in any training cut")
                features[row] = np.nan
            else:
                names = ranges.name(self.features[is_new[row]])
                found.add(row, "unfamiliar", f"the load on {names} is unlike any training cut's")
                found.is_unfamiliar[row] |= is_other_job[row]
        return features

    def check_jumps(
        self, cuts: Cuts, ranges: SensorRanges, found: Findings
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features without those of cuts that jumped, and where a baseline begins."""
        features, is_first = cuts.features.copy(), cuts.first == np.arange(len(cuts.tool))
        if not len(self.features):
            return features, is_first
        logs, limits = _logarithms(features[:, self.features]), self.limits[1 - self._runs_in(cuts)]
        settings = np.nan_to_num(cuts.conditions)
        is_new_job = ~np.isclose(settings, np.roll(settings, 1, axis=0), rtol=0.05).all(axis=1)
        begins, rose_within_cut = is_first.copy(), found.status == "breakage"
        recent: deque[np.ndarray] = deque(maxlen=self.n_recent)
        for row, now in enumerate(logs):
            if is_first[row]:
                n_sound, has_risen, broken = 0, False, ""
            if is_first[row] or is_new_job[row]:
                recent.clear()
            limit = limits[row] * (self.staying_share if has_risen else 1)
            if n_sound == 1:
                limit = limit.clip(np.log(self.first_cut_factor))
            # A tool that has been wearing fast may go on so.
            trend = np.fmax(recent[-1] - recent[0], 0) / self.n_recent if recent else 0
            rise = self._agree(now - np.fmax.reduce(recent or [np.nan]) - trend, limit)
            fall = self._agree(np.fmin.reduce(recent or [np.nan]) - now, limits[row])
            rises, falls = len(rise) > 0, len(fall) > 0
            if broken:
                found.add(row, "breakage", broken)
            elif (rises or falls) and n_sound == 1:
                # Either of the two may be the wrong one. The next cut will show.
                names = ranges.name(np.r_[rise, fall])
                found.add(row, "unfamiliar", f"{names} is far from the tool's first cut")
                found.is_afresh[row] |= falls and found.is_unfamiliar[row - 1]
                begins[row] = True
                recent = deque([now], self.n_recent)
                continue
            elif rises:
                names = ranges.name(rise)
                detail = f"{names} rose suddenly at age {cuts.age[row - has_risen]:g}"
                broken = f"{detail}, and stayed high" if has_risen else ""
                found.add(row, "breakage", broken or f"{detail}: look at the edge")
            elif falls:
                names = ranges.name(fall)
                found.add(row, "sensor", f"{names} fell suddenly: check the sensor and the cut")
            elif not rose_within_cut[row]:
                recent.append(now)
                n_sound += not np.isnan(now).all()
                has_risen &= np.isnan(now).all()
                continue
            has_risen = rises or rose_within_cut[row]
            found.is_broken[row] = bool(broken)
            if not broken:  # a rise that has stayed is the tool's, and counts
                features[row] = np.nan
        return features, begins

    def _agree(self, changes: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return the features that passed their limits together, by about one factor."""
        if (passed := changes > limits).any():
            passed &= np.abs(changes - np.median(changes[passed])) < np.log(self.agreement)
        needed = min(self.n_witnesses, len(self.features) / 3)
        return self.features[passed & (passed.sum() >= needed)]

    def _runs_in(self, cuts: Cuts) -> np.ndarray:
        is_second = np.arange(len(cuts.tool)) - cuts.first < 2
        return (cuts.age <= self.run_in) | is_second


def _jump_limits(changes: pd.DataFrame, tool: np.ndarray) -> pd.Series:
    # A few broken training tools move neither a high quantile nor the typical tool's largest.
    return JUMP_MARGIN * np.minimum(changes.quantile(0.98), changes.groupby(tool).max().median())


def _logarithms(features: np.ndarray) -> np.ndarray:
    return np.log(np.where(features == 0, np.nan, np.abs(features)))
