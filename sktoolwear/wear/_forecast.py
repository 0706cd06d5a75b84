"""One distribution of each tool's wear, now and after more cutting, behind every answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ._cuts import SmoothedCuts
from ._findings import Findings
from ._prior import Prior
from ._uncertainty import Uncertainty, normal_quantile

N_BISECTIONS = 24


@dataclass
class Forecast:
    """Wear is its estimate, plus any rise to come, plus an error that grows with both."""

    prior: Prior
    uncertainty: Uncertainty
    cuts: SmoothedCuts
    found: Findings
    dose: np.ndarray
    wear: np.ndarray
    kept: np.ndarray  # the share of the last reading's correction that still holds
    unseen_wear: np.ndarray  # what the prior expects from before the tool's first cut
    step: np.ndarray  # the age that the next cut is expected to add
    longest_life: float

    def half_width(self, coverage: float) -> Callable[[np.ndarray | float], np.ndarray]:
        """Return how far wear may be from its median, as a function of that median's rise."""
        known = self.uncertainty
        features = self.cuts.features
        blind = np.isnan(features).sum(axis=1) / max(1, features.shape[1])
        without_sensors = 1 + blind * (max(known.prior_handicap, known.min_handicap) - 1)
        # A tool first seen in mid-life has only the prior to vouch for its earlier wear.
        unseen = self.unseen_wear * known.prior_handicap
        quantile = known.error_quantile(coverage)
        # Held-out errors say nothing about another job, or about a broken edge.
        anywhere = normal_quantile(coverage) * known.unknown_spread * (1 + blind / 2)
        anywhere *= self.found.is_unfamiliar | self.found.is_broken
        unread = np.sqrt(1 - known.reading_worth * self.kept**2)

        def after(rise: np.ndarray | float) -> np.ndarray:
            scale = known.error_scale(self.wear + rise)
            now = np.maximum(quantile * np.hypot(scale * without_sensors, unseen), anywhere * scale)
            return np.hypot(now * unread, quantile * known.rise_spread * rise)

        return after

    def interval(self, coverage: float) -> np.ndarray:
        """Return the lower and the upper bounds of the wear now."""
        half = self.half_width(coverage)(0)
        return np.column_stack([(self.wear - half).clip(0), self.wear + half])

    def remaining_life(self, limit: float, quantile: float) -> np.ndarray:
        """Return the age to come at which the wear has that chance of having reached the limit."""
        side = np.sign(0.5 - quantile)
        coverage = abs(2 * quantile - 1)
        rise = (limit - self.wear).clip(0)
        if side:
            low = np.zeros_like(rise)
            high = np.full_like(rise, 4 * limit)
            half_width = self.half_width(coverage)
            for _ in range(N_BISECTIONS):
                rise = (low + high) / 2
                reached = self.wear + rise + side * half_width(rise) >= limit
                low = np.where(reached, low, rise)
                high = np.where(reached, rise, high)
            rise = low
        dose = self.prior.dose_for(self.dose, self.wear, rise)
        life = np.minimum(dose / self.prior.pace(self.cuts), self.longest_life)
        is_spent = self.found.is_broken | (self.cuts.reading >= limit) | (self.wear >= limit)
        return life * self.found.age_unit * ~is_spent

    def change(self, limit: float, risk: float) -> np.ndarray:
        """Advise a change once one more cut runs that risk, and until a reading says otherwise."""
        is_due = self.remaining_life(limit, risk) <= self.step * self.found.age_unit
        # A reading counts from the tool's next cut.
        afresh = self.cuts.previous("read below limit", self.cuts.reading < limit, False)
        return self.cuts.running("change", np.logical_or, is_due, afresh | self.found.is_afresh)
