"""Decide which of a tool's cuts and channels can be trusted, and how well its job is known."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .._core.stored import StoredComponent
from ..inspection import SensorRanges, channels_of
from ._history import SENSOR, Findings, SmoothedCuts, SortedCuts
from ._load import LoadWatch
from ._table import TableReader


class FaultDetector(StoredComponent, kind="fault detector"):
    """What is usual for the training tools. What is not gets a finding, and counts as missing."""

    jobs: KnownJobs
    ranges: SensorRanges
    load: LoadWatch

    def __init__(self, cuts: SortedCuts, reader: TableReader, names: list[str]) -> None:
        """Learn from the training cuts. In details, `names` replace ``ch0``, ``ch1`` and so on."""
        channels, channel_of = channels_of(reader.features)
        name_of = {f"ch{position}": name for position, name in enumerate(names)}
        channels = [name_of.get(channel, channel) for channel in channels]
        self.jobs = KnownJobs(cuts)
        # The ranges of all cuts find the faulty ones, and are then learnt again without those.
        self.ranges = SensorRanges(cuts.features, channels, channel_of, cuts.tool, _previous(cuts))
        sound = replace(cuts, features=self._sound_channels(cuts, Findings.none(len(cuts.tool))))
        self.ranges = SensorRanges(
            sound.features, channels, channel_of, cuts.tool, _previous(sound)
        )
        self.load = LoadWatch(sound, self.ranges, reader.life, self.jobs.typical_step)

    def apply(self, cuts: SortedCuts, reader: TableReader) -> tuple[SmoothedCuts, Findings]:
        """Return the tools' histories without what is faulty, and what was found."""
        found = Findings.none(len(cuts.tool))
        conditions = self.jobs.check_conditions(cuts, reader, found)
        age = self.jobs.check_ages(cuts, reader.age, found)
        for row in np.flatnonzero(cuts.operation < 0):
            found.add(row, "unfamiliar", f"{reader.operation} is empty, or new since training")
        given = cuts.features
        cuts = replace(cuts, conditions=conditions, features=self._sound_channels(cuts, found))
        cuts = replace(cuts, features=self.load.check_level(cuts, self.ranges, found))
        features, begins = self.load.check_changes(cuts, given, self.ranges, found)
        return reader.follow(replace(cuts, age=age, features=features), begins), found

    def _sound_channels(self, cuts: SortedCuts, found: Findings) -> np.ndarray:
        # Where CutInspector has seen the samples, SignalFeatures has emptied the faulty channels.
        for row, finding in enumerate(cuts.inspection):
            # Another job may well rise within a cut.
            excused = "breakage" if found.is_new_job[row] else None
            if isinstance(finding, dict) and finding["status"] != excused:
                found.add(row, finding["status"], finding["detail"])
        faults = self.ranges.faults(cuts.features, _previous(cuts))
        faults["empty"] &= ((found.severity < SENSOR) & (cuts.operation >= 0))[:, None]
        is_faulty = np.any([*faults.values()], axis=0)
        for row, detail in self.ranges.describe(faults).items():
            found.add(row, "sensor", detail)
        return np.where(is_faulty[:, self.ranges.channel_of], np.nan, cuts.features)


class KnownJobs(StoredComponent, kind="known jobs"):
    """The ranges of the training tools' conditions and ages."""

    n_tools: int
    lowest: np.ndarray  # (n_tools, n_conditions)
    highest: np.ndarray
    may_be_empty: np.ndarray
    oldest: float
    latest_start: float
    shortest_step: float
    typical_step: float
    # A condition may lie this share of its range outside it, and an age this share above it.
    condition_margin: float = 0.1
    age_margin: float = 0.25
    # Ages whose steps are this many times too short, or that are too high, are in another unit.
    unit_factor: float = 4.0
    # A step in age this much longer than usual is a gap in the record, not one long cut.
    gap_factor: float = 4.0

    def __init__(self, cuts: SortedCuts) -> None:
        conditions = pd.DataFrame(cuts.conditions)
        by_tool = conditions.fillna(conditions.median()).fillna(0).groupby(cuts.tool)
        self.lowest = by_tool.min().to_numpy()
        self.highest = by_tool.max().to_numpy()
        self.n_tools = len(np.unique(cuts.tool[~np.isnan(cuts.wear)]))
        self.may_be_empty = np.isnan(cuts.conditions).any(axis=0)
        steps = cuts.per_tool(cuts.age).diff().replace(0, np.nan)
        steps = steps.groupby(cuts.tool).median()
        self.typical_step = np.nan_to_num(steps.median())
        self.shortest_step = np.nan_to_num(steps.min())
        self.oldest = float(cuts.age.max())
        self.latest_start = float(cuts.age[cuts.first].max()) + 2 * self.typical_step

    def check_conditions(
        self, cuts: SortedCuts, reader: TableReader, found: Findings
    ) -> np.ndarray:
        """Return the conditions, held within the known ranges, and count the tools alike.

        Those are the tools that lie at a cut's condition or beyond it, on its emptier side and for
        its rarest condition. An empty cell keeps the tool's last value.
        """
        values = cuts.last_filled("filled conditions", cuts.conditions)
        lowest = self.lowest.min(axis=0)
        highest = self.highest.max(axis=0)
        margin = self.condition_margin * (highest - lowest) + 0.01 * np.abs(highest)
        # Shape (n_cuts, n_conditions). NaN is neither above nor below any tool.
        above = (values[:, None] > self.highest + margin).mean(axis=1)
        below = (values[:, None] < self.lowest - margin).mean(axis=1)
        is_unknown = np.isnan(values) & ~self.may_be_empty
        share_alike = (1 - np.maximum(above, below)) * ~is_unknown
        found.n_alike = self.n_tools * share_alike.min(axis=1, initial=1)

        is_new = (share_alike == 0) | (np.isnan(cuts.conditions) & ~self.may_be_empty)
        # A condition of text has a column for each category.
        names = [name for name, kinds in reader.categories.items() for _ in kinds or [name]]
        for row in np.flatnonzero(is_new.any(axis=1)):
            for name, column in {names[c]: c for c in np.flatnonzero(is_new[row])}.items():
                if np.isnan(cuts.conditions[row, column]):
                    detail = "is empty"
                elif reader.categories[name]:
                    detail = "has a value that no training tool had"
                else:
                    seen = f"{lowest[column]:g} to {highest[column]:g}"
                    detail = f"is {values[row, column]:g}, and in training {seen}"
                found.add(row, "unfamiliar", f"{name} {detail}")
        return values.clip(lowest - margin, highest + margin)

    def check_ages(self, cuts: SortedCuts, name: str, found: Findings) -> np.ndarray:
        """Return the ages. Where their unit is in doubt, each cut adds a typical step."""
        age = cuts.age
        start = cuts.at_first("first age", cuts.age)
        n_steps = cuts.running("steps", np.add, 1 * (age > cuts.previous("given age", age)))
        step = np.where(n_steps, (age - start) / n_steps.clip(1), age)
        too_old = age > (1 + self.age_margin) * self.oldest
        # A first cut's age is a weaker sign: it may be the end of a short trial cut.
        factor = self.unit_factor ** (1 + (n_steps == 0))
        too_slow = (step > 0) & (step * factor < self.shortest_step)
        too_fast = (step > self.unit_factor * self.typical_step) & too_old
        other_unit = (too_slow | too_fast) & (self.typical_step > 0)
        mostly_unseen = (start > self.latest_start) & (age < 2 * start)
        for row in np.flatnonzero(other_unit | too_old | mostly_unseen):
            if other_unit[row]:
                detail = (
                    f"{name} rises by {step[row]:.3g} a cut, and in training by about "
                    f"{self.typical_step:.3g}: check its unit"
                )
            elif too_old[row]:
                detail = f"{name} is {age[row]:g}, and no training tool passed {self.oldest:g}"
            else:
                detail = f"the tool's cuts before {name} {start[row]:g} are missing: pass them too"
            found.add(row, "unfamiliar", detail)
        found.n_alike[other_unit] = 0
        found.is_afresh |= other_unit & (n_steps == 1)
        found.age_unit[other_unit] = step[other_unit] / self.typical_step
        return np.where(other_unit, (n_steps + 1) * self.typical_step, age)

    def next_steps(self, cuts: SortedCuts) -> np.ndarray:
        """Expect each tool's next cut to be as long as its last, unless that was a gap."""
        step = cuts.age - cuts.previous("age", cuts.age)
        # Several operations may share an age, and a first cut has no step.
        step = cuts.last_filled("latest step", np.where(step > 0, step, np.nan)[:, None])[:, 0]
        usual = np.fmax(cuts.previous("step", step), self.typical_step)
        step = np.where(step > self.gap_factor * usual, usual, step)
        return np.where(step > 0, step, self.shortest_step)


def _previous(cuts: SortedCuts) -> np.ndarray:
    return cuts.previous("features", cuts.features)
