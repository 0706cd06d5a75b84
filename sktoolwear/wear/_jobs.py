"""Tell conditions, ages and histories that are unlike those of the training tools."""

import numpy as np

from .._core.stored import StoredComponent
from ._cuts import SortedCuts
from ._findings import Findings


class KnownJobs(StoredComponent, kind="known jobs"):
    """The ranges of the training tools' conditions and ages."""

    lowest: np.ndarray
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
        conditions = np.ma.masked_invalid(cuts.conditions)
        self.lowest = conditions.min(0).filled(0)
        self.highest = conditions.max(0).filled(0)
        self.may_be_empty = np.isnan(cuts.conditions).any(axis=0)
        steps = cuts.per_tool(cuts.age).diff().groupby(cuts.tool).median().dropna()
        self.typical_step = float(steps.median()) if len(steps) else 0.0
        self.shortest_step = float(steps.min()) if len(steps) else 0.0
        self.oldest = float(cuts.age.max())
        self.latest_start = float(cuts.age[cuts.first].max()) + 2 * self.typical_step

    def check_conditions(self, cuts: SortedCuts, names: list[str], found: Findings) -> np.ndarray:
        """Return the conditions, held within the known ranges."""
        values = cuts.conditions
        margin = self.condition_margin * (self.highest - self.lowest) + 0.01 * np.abs(self.highest)
        held = values.clip(self.lowest - margin, self.highest + margin)
        is_new = np.where(np.isnan(values), ~self.may_be_empty, held != values)
        for row in np.flatnonzero(is_new.any(axis=1)):
            # A condition of text has a column for each category.
            for name, column in {names[c]: c for c in np.flatnonzero(is_new[row])}.items():
                seen = _span(self.lowest[column], self.highest[column])
                detail = f"{name} is {values[row, column]:g}, and in training {seen}"
                if np.isnan(values[row, column]):
                    detail = f"{name} is empty, or has a value that no training tool had"
                found.add(row, "unfamiliar", detail)
            found.is_unfamiliar[row] = True
        return held

    def check_ages(self, cuts: SortedCuts, name: str, found: Findings) -> np.ndarray:
        """Return the ages. Where their unit is in doubt, each cut adds a typical step."""
        age = cuts.age
        start = cuts.at_first("first age", cuts.age)
        n_steps = cuts.n_earlier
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
        found.is_unfamiliar |= other_unit
        found.is_afresh |= other_unit & (n_steps == 1)
        found.age_unit[other_unit] = step[other_unit] / self.typical_step
        return np.where(other_unit, (n_steps + 1) * self.typical_step, age)

    def next_steps(self, cuts: SortedCuts) -> np.ndarray:
        """Expect each tool's next cut to be as long as its last, unless that was a gap."""
        step = cuts.age - cuts.previous("age", cuts.age)
        step = np.where(step > 0, step, self.typical_step)
        usual = np.fmax(cuts.previous("step", step), self.typical_step)
        return np.where(step > self.gap_factor * usual, usual, step)


def _span(low: float, high: float) -> str:
    return f"always {low:g}" if low == high else f"from {low:g} to {high:g}"
