"""One distribution of each tool's wear, now and after more cutting, behind every answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._core.stored import StoredComponent
from ._history import Findings, SmoothedCuts
from ._prior import Prior

QUANTILES = np.linspace(0, 1, 201)
# Pairs of one tool's cuts lie these shares of its labelled cuts apart.
PAIR_GAPS = (0.05, 0.1, 0.2, 0.4, 0.7)
# Forecasts are judged over at least this dose, where a typical life is about 2.
MIN_HORIZON = 0.4
N_BISECTIONS = 24
# Times the cost of an overrun, about the cheapest risk where a life is known within a quarter.
USUAL_RISK = 0.15
# A row tells of a tool whose wear is this factor from what its age suggests.
NOTABLE_PACE = 1.2


class Uncertainty(StoredComponent, kind="uncertainty"):
    """Calibrated on estimates for tools that the experts had not seen."""

    typical_wear: float
    fresh_wear: float
    # The quantiles of the absolute error, as a share of `error_scale`.
    error_quantiles: np.ndarray
    # How many times larger the errors of the prior are, and those of the sensors alone.
    prior_handicap: float
    sensor_handicap: float
    # The dose over which an error, and so a reading's worth, fades.
    reading_memory: float
    # The error of a forecast rise in wear, as a share of that rise, in units of those quantiles.
    rise_spread: float

    # A fresh tool's error is in proportion to this share of the typical wear.
    error_floor: float = 0.5
    # One tool shows nothing of how tools differ, and a few show little. With n tools of a job,
    # the standard error is at least this share of `error_scale`, over n.
    lone_tool_spread: float = 0.3
    # The same with none.
    unknown_spread: float = 0.55
    # Without any sensor, errors are at least this many times larger.
    min_handicap: float = 1.25
    # Of the error's variance, this share is gone right after a reading.
    reading_worth: float = 0.9
    # A reading this many times the typical wear is refused, and one this many times from the
    # estimate is not used.
    max_reading_factor: float = 20.0
    reading_slip: float = 6.0
    # Until the next cut bears it out, an estimate rises by at most twice what the prior expects
    # and this share of `error_scale`.
    max_surprise: float = 0.25

    def __init__(
        self,
        cuts: SmoothedCuts,
        by_all: np.ndarray,
        by_sensors: np.ndarray,
        expected: np.ndarray,
        prior: Prior,
    ) -> None:
        labelled = ~np.isnan(cuts.wear)
        self.typical_wear = np.abs(cuts.wear[labelled]).mean() or 1.0
        self.fresh_wear = np.median(expected[np.unique(cuts.first)])
        estimate = self.never_falling("all", cuts, by_all, expected)
        errors = (cuts.wear - estimate) / self.error_scale(estimate)
        self.error_quantiles = np.quantile(np.abs(errors[labelled]), QUANTILES)
        sensed = self.never_falling("sensors", cuts, by_sensors, expected)
        mean_errors = np.nanmean(np.abs(cuts.wear - [estimate, expected, sensed]), axis=1)
        self.prior_handicap, self.sensor_handicap = mean_errors[1:] / (mean_errors[0] or 1.0)

        earlier, later = _pairs(cuts)
        dose = prior.dose(cuts)
        memories = np.geomspace(0.1, 30, 25)
        kept = np.exp(-np.outer(1 / memories, dose[later] - dose[earlier]))
        left_over = np.abs(errors[later] - kept * errors[earlier]).sum(axis=1)
        self.reading_memory = memories[left_over.argmin()]

        # Near pairs show mostly noise.
        far = dose[later] - dose[earlier] >= MIN_HORIZON
        earlier = earlier[far]
        later = later[far]
        rise = prior.rise(dose[earlier], estimate[earlier], dose[later])
        misses = np.abs((estimate[later] - estimate[earlier]) / rise - 1) if far.any() else [1.0]
        n_tools = len(np.unique(cuts.tool[labelled]))
        self.rise_spread = np.median(misses) / float(self.error_quantile(0.5, n_tools))

    def error_scale(self, estimate: np.ndarray) -> np.ndarray:
        """Return a measure that errors are proportional to: they grow with wear."""
        return np.maximum(estimate, 0) + self.typical_wear * self.error_floor

    def error_quantile(self, coverage: Any, n_alike: Any, handicap: Any = 1.0) -> np.ndarray:
        """Return the share of `error_scale` that this share of a new tool's errors stay within.

        `n_alike` training tools did its job, and its errors are `handicap` times the usual ones.
        """
        table = self.error_quantiles
        seen = np.interp(coverage, np.linspace(0, 1, len(table)), table)
        # A tool's errors move together, so the sample's size is nearer the tools than the cuts.
        n_tools = np.maximum(n_alike, 1)
        least = np.where(n_alike, self.lone_tool_spread / n_tools, self.unknown_spread)
        least = least * np.minimum(handicap, self.min_handicap)
        return np.maximum(
            seen * handicap * np.sqrt(1 + 1 / n_tools), normal_quantile(coverage) * least
        )

    def without_surprises(
        self,
        name: str,
        cuts: SmoothedCuts,
        fused: np.ndarray,
        expected: np.ndarray,
        afresh: Any = False,
    ) -> np.ndarray:
        """Return the estimates, none of them far above the one before."""
        before = np.where(afresh, np.nan, cuts.previous(f"by {name}", fused))
        usual_rise = (expected - cuts.previous("prior", expected)).clip(0)
        return np.fmin(
            fused, before + 2 * usual_rise + self.max_surprise * self.error_scale(before)
        )

    def never_falling(
        self,
        name: str,
        cuts: SmoothedCuts,
        fused: np.ndarray,
        expected: np.ndarray,
        afresh: Any = False,
    ) -> np.ndarray:
        """Return each tool's running maximum, which no single cut lifts far."""
        steady = self.without_surprises(name, cuts, fused, expected, afresh)
        return cuts.running(f"highest by {name}", np.maximum, steady.clip(0), afresh)

    def check_readings(self, readings: np.ndarray, rows: pd.Index, name: str | None) -> None:
        """Refuse a reading that cannot be wear in the training labels' unit."""
        is_wrong = (readings < -self.typical_wear / 4) | (
            readings > self.max_reading_factor * self.typical_wear
        )
        if is_wrong.any():
            raise ValueError(
                f"The reading {readings[is_wrong][0]:g} in row {rows[is_wrong.argmax()]} of "
                f"{name!r} cannot be: the training wear averages {self.typical_wear:.3g}. Give it "
                "in the same unit, or leave it empty."
            )

    def plausible_readings(
        self, readings: np.ndarray, fused: np.ndarray, found: Findings
    ) -> np.ndarray:
        """Return the readings, without those that are many times from the estimate."""
        too_low = readings * self.reading_slip < fused - self.typical_wear / 4
        is_odd = too_low | (readings > self.reading_slip * self.error_scale(fused))
        for row in np.flatnonzero(is_odd):
            detail = f"the reading {readings[row]:g} is far from the estimate, and is not used"
            found.add(row, "unfamiliar", f"{detail}: check its unit")
        return np.where(is_odd, np.nan, readings)

    def apply_readings(
        self, cuts: SmoothedCuts, fused: np.ndarray, dose: np.ndarray, afresh: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the final estimates, and how much of the last reading's correction each keeps."""
        is_read = ~np.isnan(cuts.reading)
        at_readings = np.where(is_read, [cuts.reading, dose, fused], np.nan).T
        latest = cuts.last_filled("latest reading", at_readings)
        reading, dose_then, fused_then = cuts.previous("earlier reading", latest).T
        kept = np.fmax(np.exp(-(dose - dose_then).clip(0) / self.reading_memory), 0)
        miss = (reading - fused_then) * self.error_scale(fused) / self.error_scale(fused_then)
        floored = np.fmax(fused + np.where(kept > 0, kept * miss, 0), reading).clip(0)
        afresh = afresh | cuts.previous("is read", is_read, False)
        return cuts.running("wear", np.maximum, floored, afresh), kept


@dataclass
class Forecast:
    """Wear is its estimate, plus any rise to come, plus an error that grows with both.

    Every array has one value a cut.
    """

    prior: Prior
    uncertainty: Uncertainty
    cuts: SmoothedCuts
    found: Findings
    dose: np.ndarray
    wear: np.ndarray
    expected: np.ndarray  # the wear that the tool's age suggests
    unusual: np.ndarray  # the chance that the tool does not wear like the others
    doubt: np.ndarray  # the standard error from the disagreement of age and sensors
    kept: np.ndarray  # the share of the last reading's correction that still holds
    blind_share: np.ndarray  # the share of the features that are missing
    step: np.ndarray  # the age that the next cut is expected to add
    longest_life: float
    n_tools: int

    def half_width(self, coverage: Any, rise: Any = 0.0) -> np.ndarray:
        """Return how far wear may be from its median, once that has risen by `rise`.

        It is the root of ``(q * scale)² + (z * doubt)² + (q₀ * rise_spread * rise)²``, with ``z``
        the normal quantile, ``q₀`` that of the held-out errors, and ``q`` the same for a tool with
        this one's handicaps. A reading shrinks the first two terms.
        """
        known = self.uncertainty
        blindness = 1 + self.blind_share * (max(known.prior_handicap, known.min_handicap) - 1)
        # A tool first seen in mid-life has only the prior to vouch for its earlier wear.
        at_start = self.cuts.at_first("first prior", self.expected)
        unseen = (at_start - known.fresh_wear).clip(0) * known.prior_handicap
        # Held-out errors say nothing about a broken edge.
        n_alike = self.found.n_alike * ~self.found.is_broken

        scale = known.error_scale(self.wear + rise)
        mixed = np.sqrt(1 - self.unusual + self.unusual * known.sensor_handicap**2)
        handicap = np.hypot(np.maximum(mixed, blindness), unseen / scale)
        own = known.error_quantile(coverage, n_alike, handicap) * scale
        now = np.hypot(own, normal_quantile(coverage) * self.doubt)
        unread = np.sqrt(1 - known.reading_worth * self.kept**2)
        ahead = known.error_quantile(coverage, n_alike) * known.rise_spread * rise
        return np.hypot(now * unread, ahead)

    def interval(self, coverage: float) -> np.ndarray:
        """Return the lower and the upper bounds of the wear now."""
        half = self.half_width(coverage)
        return np.column_stack([(self.wear - half).clip(0), self.wear + half])

    def wear_quantile(self, share: Any, rise: np.ndarray) -> np.ndarray:
        """Return the wear that is passed with the chance `share`, after that rise of the median."""
        return (
            self.wear + rise + np.sign(0.5 - share) * self.half_width(np.abs(2 * share - 1), rise)
        )

    def remaining_life(self, limit: np.ndarray, quantile: float = 0.5) -> np.ndarray:
        """Return the age to come at which the wear has that chance of having reached the limit."""
        rise = (limit - self.wear).clip(0)
        if quantile != 0.5:
            rise = np.zeros_like(rise)
            for step in 2 * 0.5 ** np.arange(N_BISECTIONS):
                further = rise + step * limit
                rise = np.where(self.wear_quantile(quantile, further) < limit, further, rise)
        dose = self.prior.dose_for(self.dose, self.wear, rise)
        life = np.minimum(dose / self.prior.pace(self.cuts), self.longest_life)
        return life * self.found.age_unit * ~(self.found.is_broken | self._has_reached(limit))

    def advise(self, limit: np.ndarray, risk: float | None, overrun_cost: float) -> np.ndarray:
        """Return where to change the tool, and note why in `found`.

        Few training tools leave so wide a doubt that heeding it all costs more than it saves. So
        without a given `risk`, ``0.5 / n_tools`` is accepted if that is more than the usual one. On
        a new job, the training tools count as two at most.
        """
        cuts = self.cuts
        accepted: Any = risk
        if risk is None:
            n_tools = np.where(self.found.is_new_job, min(2, self.n_tools), self.n_tools)
            accepted = np.minimum(
                np.maximum(USUAL_RISK, 0.5 / n_tools) / (overrun_cost + 1e-30), 0.5
            )
        rise = self.prior.rise(self.dose, self.wear, self.dose + self.step * self.prior.pace(cuts))
        has_reached = self._has_reached(limit)
        is_due = has_reached | (self.wear_quantile(accepted, rise) >= limit)

        # Advice stays only if its cut was in no doubt. A reading counts from the tool's next cut.
        is_sure = (is_due & (self.found.severity == 0)) | (cuts.reading >= limit)
        afresh = cuts.previous("read below limit", cuts.reading < limit, False)
        afresh |= self.found.is_afresh | cuts.is_acknowledged
        is_worn = is_due | cuts.running("change", np.logical_or, is_sure, afresh)

        pace = self.uncertainty.error_scale(self.wear) / self.uncertainty.error_scale(self.expected)
        for rows, words in [
            (has_reached, "the tool has reached its limit"),
            (is_worn & ~has_reached, "one more cut may take the tool past its limit"),
            (pace > NOTABLE_PACE, "the tool wears faster than its age suggests"),
            (pace < 1 / NOTABLE_PACE, "the tool wears slower than its age suggests"),
        ]:
            for row in np.flatnonzero(rows):
                self.found.add(row, "ok", words)
        return is_worn | self.found.is_broken

    def _has_reached(self, limit: np.ndarray) -> np.ndarray:
        return np.fmax(self.cuts.reading, self.wear) >= limit


def normal_quantile(coverage: Any) -> np.ndarray:
    """Return the standard deviations that hold this central share of a normal distribution."""
    return ndtri((1 + coverage) / 2)


def _pairs(cuts: SmoothedCuts) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of an earlier and a later labelled cut of one tool."""
    rows = np.flatnonzero(~np.isnan(cuts.wear))
    tool = cuts.tool[rows]
    gaps = np.ceil(np.outer(PAIR_GAPS, np.bincount(tool)[tool])).astype(int)
    earlier = np.broadcast_to(np.arange(len(rows)), gaps.shape)
    valid = earlier + gaps < np.searchsorted(tool, tool, side="right")
    return rows[earlier[valid]], rows[(earlier + gaps)[valid]]
