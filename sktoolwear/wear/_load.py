"""Follow a tool's load from cut to cut, and tell a sudden change from gradual wear."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._core.stored import StoredComponent
from ..inspection import SensorRanges
from ._cuts import SortedCuts, logarithms
from ._findings import Findings

# A feature measures the load if, within tools, its logarithm follows age at least this closely.
MIN_CORRELATION = 0.5
# A change is sudden if it is at least this factor, and in logarithms this many times a large change
# in training.
MIN_JUMP = 1.3
JUMP_MARGIN = 1.75


@dataclass(frozen=True)
class _Jump:
    """A sudden change of load that has not ended."""

    is_rise: bool
    features: np.ndarray
    age: float
    latest: np.ndarray
    n_cuts: int = 1

    def report(self, row: int, ranges: SensorRanges, found: Findings) -> np.ndarray | slice:
        """Note it for one cut, and return the features that count as missing there."""
        names = ranges.name(self.features) or "the load"
        if not self.is_rise:
            found.add(row, "sensor", f"{names} fell suddenly at age {self.age:g}: check the sensor")
            return np.isin(ranges.channel_of, ranges.channel_of[self.features])
        has_stayed = self.n_cuts > 1
        advice = ", and stayed high" if has_stayed else ": look at the edge"
        found.add(row, "breakage", f"{names} rose suddenly at age {self.age:g}{advice}")
        found.is_broken[row] = has_stayed
        return slice(None)


class LoadWatch(StoredComponent, kind="load watch"):
    """The features that grow with wear, and how much they may change from one cut to the next."""

    features: np.ndarray
    run_in: float
    usual_step: float
    # Limits on the change in each logarithm: while a new edge runs in, and after that.
    limits: np.ndarray
    # A jump needs this many features, or a third of them, that agree within this factor.
    n_witnesses: int = 4
    agreement: float = 1.5
    # It is measured from the highest, or lowest, of this many sound cuts.
    n_recent: int = 3
    # A rise has stayed if the next cut passes this share of the limits.
    staying_share: float = 0.8
    # A condition that changes by this share makes a new job; a smaller change explains its like.
    new_job_change: float = 0.2
    # Half of the features this many times below their training range is no cut; a quarter of them
    # this many times outside it is another job.
    air_factor: float = 2.0
    job_factor: float = 1.75

    def __init__(self, cuts: SortedCuts, ranges: SensorRanges, life: float, step: float) -> None:
        logs = pd.DataFrame(logarithms(cuts.features))
        by_tool = logs.groupby(cuts.tool)
        age = pd.Series(cuts.age) - cuts.per_tool(cuts.age).transform("mean")
        with np.errstate(invalid="ignore", divide="ignore"):
            follows_age = (logs - by_tool.transform("mean")).corrwith(age) > MIN_CORRELATION
        self.features = np.flatnonzero(follows_age.to_numpy(bool) & (ranges.smallest > 0))
        self.run_in = life / 30
        self.usual_step = step
        changes = by_tool.diff()[self.features].abs()
        is_early = self._runs_in(cuts)
        later = _jump_limits(changes[~is_early], cuts.tool[~is_early]).fillna(np.inf)
        early = np.fmax(later, _jump_limits(changes[is_early], cuts.tool[is_early]))
        self.limits = np.maximum([early, later], np.log(MIN_JUMP))

    def check_level(self, cuts: SortedCuts, ranges: SensorRanges, found: Findings) -> np.ndarray:
        """Return the features, without those of cuts in air."""
        size = np.abs(cuts.features[:, self.features])
        features = cuts.features.copy()
        smallest = ranges.smallest[self.features]
        largest = ranges.largest[self.features]
        in_air = size * self.air_factor < smallest
        is_new = (size * self.job_factor < smallest) | (size > largest * self.job_factor)
        is_unusual = is_new.sum(axis=1) > len(self.features) / 4
        # A load that leaves the range only late in life is more wear, not another job.
        is_other_job = cuts.running("unusual cuts", np.add, 2.0 * is_unusual - 1) > 0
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
        self, cuts: SortedCuts, ranges: SensorRanges, found: Findings
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features without the channels that jumped, and where a baseline begins."""
        features = cuts.features.copy()
        is_first = cuts.is_first
        begins = is_first.copy()
        rose_within_cut = found.status == "breakage"
        logs = logarithms(features[:, self.features])
        floor = np.log(ranges.smallest[self.features])
        limits, is_new_job = self._limits_for(cuts)
        was_unfamiliar = cuts.previous("unfamiliar", found.is_unfamiliar, False)
        earlier, jump, n_sound = cuts.before.get("load", ((), None, 0))
        sound = deque[np.ndarray](earlier, self.n_recent)
        for row, now in enumerate(logs if len(self.features) else ()):
            if is_first[row]:
                sound = deque(maxlen=self.n_recent)
                jump = None
                n_sound = 0
            if is_new_job[row]:
                sound.clear()
            staying = self.staying_share if jump and jump.is_rise else 1
            risen, fallen = self._changes(now, sound, limits[row] * staying)
            if jump and self._has_ended(jump, now, len(risen) > 0, len(fallen) > 0, limits[row]):
                # The level from before may be stale by now.
                sound = deque([now], self.n_recent)
                jump = None
            elif jump:
                if not np.isnan(now).all():
                    jump = replace(jump, latest=now, n_cuts=jump.n_cuts + 1)
            elif not (len(risen) or len(fallen) or rose_within_cut[row]):
                sound.append(now)
                n_sound += not np.isnan(now).all()
            elif not rose_within_cut[row] and (
                n_sound == 1 or (n_sound <= self.n_recent and (sound[-1] < floor).mean() > 0.25)
            ):
                # The first cuts may be the wrong ones. The next will show.
                names = ranges.name(np.r_[risen, fallen])
                found.add(row, "unfamiliar", f"{names} is far from the tool's earlier cuts")
                found.is_afresh[row] |= len(fallen) and was_unfamiliar[row]
                begins[row] = True
                sound = deque([now], self.n_recent)
                n_sound = 1
            else:
                is_rise = len(risen) > 0 or rose_within_cut[row]
                jump = _Jump(is_rise, risen if is_rise else fallen, cuts.age[row], now)
            if jump:
                jump = jump if len(jump.features) else replace(jump, features=risen)
                features[row, jump.report(row, ranges, found)] = np.nan
        cuts.after["load"] = sound, jump, n_sound
        return features, begins

    def _limits_for(self, cuts: SortedCuts) -> tuple[np.ndarray, np.ndarray]:
        """Return each cut's limits, and whether its conditions make it a new job."""
        now = np.nan_to_num(cuts.conditions)
        before = cuts.previous("conditions", now, 0)
        change = (np.abs(now - before) / (np.abs(now + before) + 1e-30)).max(axis=1, initial=0) * 2
        # Wear goes on through cuts that were not recorded.
        n_steps = (cuts.age - cuts.previous("given age", cuts.age, 0)) / (self.usual_step or np.inf)
        limits = self.limits[1 - self._runs_in(cuts)] * np.sqrt(n_steps.clip(2) / 2)[:, None]
        return limits + change[:, None], change > self.new_job_change

    def _changes(
        self, now: np.ndarray, recent: Sequence[np.ndarray], limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features that jumped above all recent cuts, and below them."""
        if not recent:
            return self.features[:0], self.features[:0]
        # A tool that has been wearing fast may go on so.
        trend = np.fmax(recent[-1] - recent[0], 0) / self.n_recent
        rise = now - np.fmax.reduce(recent) - trend
        fall = np.fmin.reduce(recent) - now
        return self._agree(rise, limits), self._agree(fall, limits)

    def _has_ended(
        self, jump: _Jump, now: np.ndarray, is_high: bool, is_low: bool, limits: np.ndarray
    ) -> bool:
        if np.isnan(now).all():
            return False
        up, down = self._changes(now, [jump.latest], limits)
        if jump.is_rise:
            return not is_high or (len(down) > 0 and jump.n_cuts > self.n_recent)
        # In time, wear alone lifts a load back to where it was.
        return len(up) > 0 or (not is_low and jump.n_cuts <= self.n_recent)

    def _agree(self, changes: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return the features that passed their limits together, by about one factor."""
        if (passed := changes > limits).any():
            passed &= np.abs(changes - np.median(changes[passed])) < np.log(self.agreement)
        needed = min(self.n_witnesses, len(self.features) / 3)
        return self.features[passed & (passed.sum() >= needed)]

    def _runs_in(self, cuts: SortedCuts) -> np.ndarray:
        return (cuts.age <= self.run_in) | (cuts.n_earlier < 2)


def _jump_limits(changes: pd.DataFrame, tool: np.ndarray) -> pd.Series:
    # A few broken training tools move neither a high quantile nor the typical tool's largest.
    return JUMP_MARGIN * np.minimum(changes.quantile(0.98), changes.groupby(tool).max().median())
