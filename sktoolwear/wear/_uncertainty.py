"""What the errors on held-out tools say about the next tool's."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._core.stored import StoredComponent
from ._cuts import SmoothedCuts
from ._findings import Findings
from ._prior import Prior

QUANTILES = np.linspace(0, 1, 201)
# Pairs of one tool's cuts lie these shares of its labelled cuts apart.
PAIR_GAPS = (0.05, 0.1, 0.2, 0.4, 0.7)
# Forecasts are judged over at least this dose, where a typical life is about 2.
MIN_HORIZON = 0.4


class Uncertainty(StoredComponent, kind="uncertainty"):
    """Calibrated on estimates for tools that the experts had not seen."""

    typical_wear: float
    fresh_wear: float
    n_tools: int
    # The quantiles of the absolute error, as a share of `error_scale`.
    error_quantiles: np.ndarray
    # How many times larger the prior's error is.
    prior_handicap: float
    # The dose over which an error, and so a reading's worth, fades.
    reading_memory: float
    # The error of a forecast rise in wear, as a share of that rise, in units of those quantiles.
    rise_spread: float

    # A fresh tool's error is in proportion to this share of the typical wear.
    error_floor: float = 0.5
    # One tool shows nothing of how tools differ, and a few show little. With n of them, the
    # standard error is at least this share of `error_scale`, over n.
    lone_tool_spread: float = 0.22
    # The same on an unfamiliar job, with any number of tools.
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
        self, cuts: SmoothedCuts, fused: np.ndarray, expected: np.ndarray, prior: Prior
    ) -> None:
        labelled = ~np.isnan(cuts.wear)
        self.n_tools = len(np.unique(cuts.tool[labelled]))
        self.typical_wear = np.abs(cuts.wear[labelled]).mean() or 1.0
        self.fresh_wear = np.median(expected[np.unique(cuts.first)])
        estimate = self.never_falling(cuts, fused, expected)
        errors = (cuts.wear - estimate) / self.error_scale(estimate)
        self.error_quantiles = np.quantile(np.abs(errors[labelled]), QUANTILES)
        mean_errors = np.nanmean(np.abs(cuts.wear - [expected, estimate]), axis=1)
        self.prior_handicap = mean_errors[0] / (mean_errors[1] or 1.0)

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
        self.rise_spread = np.median(misses) / self.error_quantile(0.5)

    def error_scale(self, estimate: np.ndarray) -> np.ndarray:
        """Return a measure that errors are proportional to: they grow with wear."""
        return np.maximum(estimate, 0) + self.typical_wear * self.error_floor

    def error_quantile(self, coverage: float) -> float:
        """Return the share of `error_scale` that this share of a new tool's errors stay within."""
        table = self.error_quantiles
        # A tool's errors move together, so the sample's size is nearer the tools than the cuts.
        seen = np.interp(coverage, np.linspace(0, 1, len(table)), table)
        widened = seen * np.sqrt(1 + 1 / self.n_tools)
        return max(widened, normal_quantile(coverage) * self.lone_tool_spread / self.n_tools)

    def never_falling(
        self, cuts: SmoothedCuts, fused: np.ndarray, expected: np.ndarray, afresh: Any = False
    ) -> np.ndarray:
        """Return each tool's running maximum, which no single cut lifts far."""
        before = np.where(afresh, np.nan, cuts.previous("fused", fused))
        usual_rise = (expected - cuts.previous("prior", expected)).clip(0)
        most = before + 2 * usual_rise + self.max_surprise * self.error_scale(before)
        return cuts.running("highest", np.maximum, np.fmin(fused, most).clip(0), afresh)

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


def normal_quantile(coverage: float) -> float:
    """Return the standard deviations that hold this central share of a normal distribution."""
    return float(ndtri((1 + coverage) / 2))


def _pairs(cuts: SmoothedCuts) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of an earlier and a later labelled cut of one tool."""
    rows = np.flatnonzero(~np.isnan(cuts.wear))
    tool = cuts.tool[rows]
    gaps = np.ceil(np.outer(PAIR_GAPS, np.bincount(tool)[tool])).astype(int)
    earlier = np.broadcast_to(np.arange(len(rows)), gaps.shape)
    valid = earlier + gaps < np.searchsorted(tool, tool, side="right")
    return rows[earlier[valid]], rows[(earlier + gaps)[valid]]
