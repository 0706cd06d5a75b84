"""Follow a tool's load from cut to cut, and tell a sudden change from gradual wear.

Two things are watched, and each ends without a trace when the load comes back:

- A jump: several features that grow with wear leave their recent values together. A rise is a
  breakage once the next cut bears it out. A fall is blamed on the sensor.
- A loss: nearly all of the load is faulty or has jumped, and the other channels have changed too,
  as when a tool snaps off. Three such cuts in a row are a breakage.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._core.stored import StoredComponent
from ..inspection import SensorRanges
from ._history import Findings, SortedCuts, logarithms

# A feature measures the load if, within tools, its logarithm follows age at least this closely.
MIN_CORRELATION = 0.5
# A change is sudden if it is at least this factor, and in logarithms this many times a large change
# in training.
MIN_JUMP = 1.3
JUMP_MARGIN = 1.75


@dataclass(frozen=True)
class Jump:
    """A sudden change of load that has not ended."""

    is_rise: bool
    features: np.ndarray  # the positions of those that jumped
    age: float
    latest: np.ndarray  # the logarithms of all features
    n_cuts: int = 1


@dataclass
class ToolLoad:
    """What is remembered of one tool's load. Its arrays are logarithms of all features."""

    # How far the load has moved in jumps that someone has acknowledged.
    shift: np.ndarray
    # The latest cut outside a loss, faulty channels included.
    latest: np.ndarray
    # The change from that cut to the next one, with which a jump or a loss began.
    step: np.ndarray
    recent: tuple[np.ndarray, ...] = ()  # the latest sound cuts
    n_sound: int = 0
    jump: Jump | None = None
    n_lost: int = 0
    had_load: bool = False  # a load that was never there is not lost

    def go_on_from(self, now: np.ndarray) -> None:
        """End any jump or loss, and measure later cuts from this one."""
        self.latest = now
        self.recent = (now,)
        self.jump = None
        self.n_lost = 0

    def forget_shift_if_over(self, given: np.ndarray) -> None:
        """Drop the shift if a cut is nearer to the latest one without it."""
        change = given - self.latest
        if np.nansum(np.abs(change)) < np.nansum(np.abs(change - self.shift)):
            self.shift = np.zeros_like(given)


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
    # It is measured from the highest, or lowest, of this many sound cuts. A loss needs as many.
    n_recent: int = 3
    # A rise has stayed if the next cut passes this share of the limits.
    staying_share: float = 0.8
    # A condition that changes by this share makes a new job; a smaller change explains its like.
    new_job_change: float = 0.2
    # Half of the features this many times below their training range is no cut; a quarter of them
    # this many times outside it is another job.
    air_factor: float = 2.0
    job_factor: float = 1.75
    # A loss takes this share of the load's features, and changes this share of the others.
    lost_share: float = 0.75
    changed_share: float = 0.15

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
            if in_air[row].mean() > 0.5 and found.n_alike[row]:
                names = ranges.name(self.features[in_air[row]])
                found.add(row, "no cut", f"{names} is far quieter than in any training cut")
                features[row] = np.nan
            else:
                names = ranges.name(self.features[is_new[row]])
                found.add(row, "unfamiliar", f"the load on {names} is unlike any training cut's")
                found.n_alike[row] *= not is_other_job[row]
        return features

    def check_changes(
        self, cuts: SortedCuts, given: np.ndarray, ranges: SensorRanges, found: Findings
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features without the channels that jumped, and where a baseline begins.

        `given` has the features as they came, with the faulty channels that `cuts` lacks.
        """
        features = cuts.features.copy()
        sound_logs = logarithms(features)
        given_logs = np.where(ranges.smallest > 0, logarithms(given), np.nan)
        # An empty or repeated cut tells nothing, unless it is silent or the inspector emptied it.
        is_stale = np.isnan(given) | (given == cuts.previous("features", given))
        is_unrecorded = is_stale.all(axis=1) & given.any(axis=1) & pd.isna(cuts.inspection)
        rose_within_cut = found.status == "breakage"
        limits, has_new_setting = self._limits_for(cuts)
        begins = cuts.is_first
        nothing = np.full(given.shape[1], np.nan)
        unused = ToolLoad(shift=np.zeros_like(nothing), latest=nothing, step=nothing)
        load = replace(cuts.before.get("load", unused))

        for row, logs in enumerate(given_logs if given.size else ()):
            if begins[row]:
                load = replace(unused)
            if has_new_setting[row]:
                load.recent = ()
                load.latest = nothing
            if not (load.jump or load.n_lost):
                load.step = logs - load.latest
            if load.shift.any():
                load.forget_shift_if_over(logs)
                features[row] /= np.exp(load.shift)

            now = sound_logs[row] - load.shift
            onset = self._follow_jump(load, now, limits[row], cuts.age[row], rose_within_cut[row])
            if onset and not rose_within_cut[row] and self._may_have_begun_badly(load, now, ranges):
                names = ranges.name(onset.features)
                found.add(row, "unfamiliar", f"{names} is far from the tool's earlier cuts")
                found.is_afresh[row] |= not onset.is_rise
                begins[row] = True
                load.go_on_from(now)
                # After a rise the new cuts may be the odd ones, so they stay in doubt for longer.
                load.n_sound = 1 - onset.is_rise * self.n_recent
            if load.jump:
                channels = ranges.channel_of[load.jump.features]
                features[row, np.isin(ranges.channel_of, channels)] = np.nan
            if not is_unrecorded[row]:
                self._follow_loss(load, logs - load.shift, np.isnan(features[row] + now))
            if load.jump and load.jump.is_rise:
                features[row] = np.nan

            if cuts.is_acknowledged[row] and (load.jump or load.n_lost):
                load.shift = np.nan_to_num(load.step)
                load.go_on_from(logs - load.shift)
                load.had_load = not np.isnan(now).all()
            self._report(load, row, ranges, found)
        cuts.after["load"] = load
        return features, begins

    def _follow_jump(
        self, load: ToolLoad, now: np.ndarray, limits: np.ndarray, age: float, rose: bool
    ) -> Jump | None:
        """Begin a jump, go on with it or end it. Return the jump if this cut begins one."""
        jump = load.jump
        is_empty = np.isnan(now[self.features]).all()
        share = self.staying_share if jump and jump.is_rise else 1
        risen, fallen = self._changes(now, load.recent, share * limits)
        if not jump and len(self.features) and (rose or risen.size or fallen.size):
            is_rise = rose or risen.size > 0
            load.jump = Jump(is_rise, risen if is_rise else fallen, age, now)
            return load.jump
        if not jump:
            load.recent = (*load.recent, now)[-self.n_recent :]
            load.n_sound += not is_empty
        elif not is_empty:
            up, down = self._changes(now, (jump.latest,), limits)
            if jump.is_rise:
                # Wear goes on meanwhile, so the load may come back and still be above where it was.
                has_ended = (
                    not risen.size or np.isin(down, jump.features).sum() > jump.features.size / 2
                )
            else:  # in time, wear alone lifts a load back to where it was
                has_ended = up.size > 0 or (not fallen.size and jump.n_cuts <= self.n_recent)
            load.jump = replace(jump, latest=now, n_cuts=jump.n_cuts + 1)
            if has_ended and jump.is_rise and fallen.size:
                load.jump = Jump(False, fallen, age, now)
            elif has_ended:
                load.go_on_from(now)  # the level from before may be stale by now
        return None

    def _follow_loss(self, load: ToolLoad, now: np.ndarray, is_missing: np.ndarray) -> None:
        """Count the cuts in a row that have lost the tool's load."""
        watched = self.features if len(self.features) else slice(None)
        change = np.abs(now - load.latest)
        is_gone = (is_missing | (change > np.log(2)))[watched].mean() > self.lost_share
        is_lost = False
        if load.n_lost:
            # Wear goes on during a loss, so after a large step the load need not come quite back.
            is_back = change < np.fmin(np.abs(load.step) / 2, np.log(2))
            has_left = ~(np.abs(load.step) < np.log(MIN_JUMP)) & np.isfinite(load.latest)
            is_lost = (is_back & has_left)[watched].sum() < self.lost_share * has_left[
                watched
            ].sum()
            if not is_lost:
                load.go_on_from(now)
        elif is_gone and is_missing[watched].any() and load.had_load:
            # A sensor that fails leaves other channels, and leaves them as they were.
            others = change[~is_missing & np.isfinite(change)]
            have_changed = (others > np.log(MIN_JUMP)).sum() >= self.changed_share * len(others)
            is_lost = have_changed or is_missing.mean() > self.lost_share
            load.step = now + load.shift - load.latest
        if is_lost:
            load.n_lost += 1
        else:
            load.n_lost = 0
            load.had_load = bool(load.jump and load.jump.is_rise) or not is_gone
            load.latest = now

    def _report(self, load: ToolLoad, row: int, ranges: SensorRanges, found: Findings) -> None:
        jump = load.jump
        if jump:
            names = ranges.name(jump.features) or "the load"
            when = f"suddenly at age {jump.age:g}"
            if not jump.is_rise:
                found.add(row, "sensor", f"{names} fell {when}: check the sensor")
            elif jump.n_cuts == 1:
                found.add(row, "breakage", f"{names} rose {when}: look at the edge")
            else:
                found.add(row, "breakage", f"{names} rose {when}, and stayed high")
                found.is_broken[row] = True
        if load.n_lost >= self.n_recent and not found.is_broken[row]:
            found.add(row, "breakage", "the whole load rose or fell suddenly, and stayed so")
            found.is_broken[row] = True

    def _may_have_begun_badly(self, load: ToolLoad, now: np.ndarray, ranges: SensorRanges) -> bool:
        """Tell whether the cuts before a jump are too few, or too light, to be trusted."""
        lightness = np.exp([load.recent[-1], now]) < ranges.smallest
        was_light, is_light = lightness[:, self.features].mean(axis=1) > 0.25
        if was_light:
            return load.n_sound <= self.n_recent
        return load.n_sound <= 1 and not is_light

    def _limits_for(self, cuts: SortedCuts) -> tuple[np.ndarray, np.ndarray]:
        """Return each cut's limits, and whether its conditions are a new setting."""
        now = np.nan_to_num(cuts.conditions)
        before = cuts.previous("conditions", now, 0)
        change = (np.abs(now - before) / (np.abs(now + before) + 1e-30)).max(axis=1, initial=0) * 2
        # Each operation may have conditions of its own.
        change *= cuts.operation == cuts.previous("operation", cuts.operation, 0)
        # Wear goes on through cuts that were not recorded.
        n_steps = (cuts.age - cuts.previous("given age", cuts.age, 0)) / (self.usual_step or np.inf)
        limits = self.limits[1 - self._runs_in(cuts)] * np.sqrt(n_steps.clip(2) / 2)[:, None]
        return limits + change[:, None], change > self.new_job_change

    def _changes(
        self, now: np.ndarray, recent: tuple[np.ndarray, ...], limits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features that jumped above all recent cuts, and below them."""
        if not recent:
            return self.features[:0], self.features[:0]
        # A tool that has been wearing fast may go on so.
        trend = np.fmax(recent[-1] - recent[0], 0) / self.n_recent
        rise = now - np.fmax.reduce(recent) - trend
        fall = np.fmin.reduce(recent) - now
        return self._agree(rise[self.features], limits), self._agree(fall[self.features], limits)

    def _agree(self, changes: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return the features that passed their limits together, by about one factor."""
        passed = changes > limits
        if not passed.any():
            return self.features[:0]
        passed &= np.abs(changes - np.median(changes[passed])) < np.log(self.agreement)
        needed = min(self.n_witnesses, len(self.features) / 3)
        return self.features[passed & (passed.sum() >= needed)]

    def _runs_in(self, cuts: SortedCuts) -> np.ndarray:
        return (cuts.age <= self.run_in) | (
            cuts.running("cuts", np.add, np.ones_like(cuts.tool)) <= 2
        )


def _jump_limits(changes: pd.DataFrame, tool: np.ndarray) -> pd.Series:
    # A few broken training tools move neither a high quantile nor the typical tool's largest.
    return JUMP_MARGIN * np.minimum(changes.quantile(0.98), changes.groupby(tool).max().median())
