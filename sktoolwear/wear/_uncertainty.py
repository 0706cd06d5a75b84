"""What the errors on held-out tools say: intervals, the worth of a reading, and remaining life."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from .._fitted import Part
from ._clock import Clock
from ._findings import Findings
from ._tracks import Tracks

QUANTILES = np.linspace(0, 1, 201)
# Pairs of one tool's cuts lie these shares of its labelled cuts apart.
PAIR_GAPS = (0.05, 0.1, 0.2, 0.4, 0.7)
# Forecasts are judged over at least this dose, where a typical life is about 2.
MIN_HORIZON = 0.4


class Uncertainty(Part, kind="uncertainty"):
    """Calibrated on estimates for tools that the experts had not seen."""

    typical_wear: float
    fresh_wear: float
    n_tools: int
    clock_handicap: float
    reading_memory: float
    error_quantiles: np.ndarray
    forecast_quantiles: np.ndarray
    # Of a wear estimate's error, this share of the variance is gone right after a reading.
    reading_worth: float = 0.9
    # Without any sensor, errors are at least this many times larger.
    min_handicap: float = 1.25
    # The standard error on an unfamiliar job, as a share of `error_scale`.
    unknown_spread: float = 0.55
    # Until the next cut bears it out, an estimate rises by at most twice what the clock expects
    # and this share of `error_scale`.
    max_surprise: float = 0.25
    # A reading this many times the typical wear is refused, and one this many times from the
    # estimate is not used.
    max_reading_factor: float = 20.0
    reading_slip: float = 6.0
    # A fresh tool's error is in proportion to this share of the typical wear.
    error_floor: float = 0.5
    # Early in life the wear so far says little, so a tool's rate starts from the typical tool's,
    # as if this share of the spread in wear had already been seen at that rate.
    rate_inertia: float = 0.5
    rate_bounds: tuple[float, float] = (0.2, 5.0)

    def __init__(
        self, tracks: Tracks, fused: np.ndarray, prior: np.ndarray, clock: Clock, n_tools: int
    ) -> None:
        labelled = ~np.isnan(tracks.wear)
        self.typical_wear = np.abs(tracks.wear[labelled]).mean() or 1.0
        estimate = self.never_falling(fused, prior, tracks.tool)
        self.fresh_wear = np.median(prior[np.unique(tracks.first)])
        errors = (tracks.wear - estimate) / self.error_scale(estimate)
        self.error_quantiles = np.quantile(np.abs(errors[labelled]), QUANTILES)
        self.n_tools = n_tools
        self.clock_handicap = np.nanmean(np.abs(tracks.wear - prior)) / (
            np.nanmean(np.abs(tracks.wear - estimate)) or 1.0
        )

        earlier, later = _pairs(tracks)
        dose = clock.dose(tracks)
        memories = np.geomspace(0.1, 30, 25)
        kept = np.exp(-np.outer(1 / memories, dose[later] - dose[earlier]))
        left_over = np.abs(errors[later] - kept * errors[earlier]).sum(axis=1)
        self.reading_memory = memories[left_over.argmin()]

        # How well the time to each later estimate was forecast; near pairs show mostly noise.
        forecast = self.dose_left(clock, dose[earlier], estimate[earlier], estimate[later])
        actual = dose[later] - dose[earlier]
        usable = (forecast > 0) & (actual >= MIN_HORIZON)
        misses = np.abs(np.log(actual[usable] / forecast[usable])) if usable.any() else [1.0]
        self.forecast_quantiles = np.quantile(misses, QUANTILES)

    def error_scale(self, estimate: np.ndarray) -> np.ndarray:
        """Return a measure that errors are proportional to: they grow with wear."""
        return estimate.clip(0) + self.typical_wear * self.error_floor

    def never_falling(self, fused: np.ndarray, prior: np.ndarray, run: np.ndarray) -> np.ndarray:
        """Return the running maximum within each run of cuts, which no single cut lifts far."""
        before = pd.Series(fused).groupby(run).shift().to_numpy()
        expected = np.diff(prior, prepend=0).clip(0)
        most = before + 2 * expected + self.max_surprise * self.error_scale(before)
        return pd.Series(np.fmin(fused, most).clip(0)).groupby(run).cummax().to_numpy()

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
        self, tracks: Tracks, fused: np.ndarray, dose: np.ndarray, run: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the final estimates, and how much of the last reading's correction each keeps."""
        read = np.where(np.isnan(tracks.reading), np.nan, np.arange(len(fused)))
        last = tracks.per_tool(read).shift().groupby(tracks.tool).ffill().fillna(-1).to_numpy(int)
        kept = np.exp(-(dose - dose[last]).clip(0) / self.reading_memory) * (last >= 0)
        reading = np.where(last >= 0, tracks.reading[last], 0)
        scale = self.error_scale(fused)
        corrected = fused + kept * (reading - fused[last]) * scale / scale[last]
        floored = pd.Series(np.maximum(corrected, reading).clip(0))
        return floored.groupby([run, last]).cummax().to_numpy(), kept

    def half_width(
        self,
        estimate: np.ndarray,
        kept: np.ndarray,
        first_prior: np.ndarray,
        blind: np.ndarray,
        is_unknown: np.ndarray,
        coverage: float,
    ) -> np.ndarray:
        """Return the distance from each estimate to its interval's ends."""
        # A tool first seen in mid-life has only the clock to vouch for its earlier wear.
        unseen = (first_prior - self.fresh_wear).clip(0) * self.clock_handicap
        after_reading = np.sqrt(1 - self.reading_worth * kept**2)
        scale = np.hypot(self.error_scale(estimate), unseen) * after_reading
        # A tool's errors move together, so the sample's size is nearer the tools than the cuts.
        few_tools = 1 + 1 / self.n_tools
        without_sensors = 1 + blind * (max(self.clock_handicap, self.min_handicap) - 1)
        half = _quantile(self.error_quantiles, coverage) * scale * few_tools * without_sensors
        # Held-out errors say nothing about another job: there, wear may be anywhere in its range.
        anywhere = norm.ppf((1 + coverage) / 2) * self.unknown_spread * self.error_scale(estimate)
        return np.maximum(half, anywhere * after_reading * is_unknown)

    def forecast_factor(self, coverage: float) -> float:
        """Return the factor that this share of the forecasts missed by at most."""
        return float(np.exp(_quantile(self.forecast_quantiles, coverage)))

    def dose_left(
        self, clock: Clock, dose: np.ndarray, wear: np.ndarray, limit: np.ndarray | float
    ) -> np.ndarray:
        """Follow the typical curve from here on, as much faster as this tool has been so far."""
        expected = clock.wear_at(dose)
        inertia = self.rate_inertia * clock.scale - clock.curve[0]
        rate = ((wear + inertia) / (expected + inertia)).clip(*self.rate_bounds)
        return (clock.dose_at(expected + (limit - wear) / rate) - dose).clip(0) * (wear < limit)


def _quantile(table: np.ndarray, share: float) -> float:
    return float(np.interp(share, np.linspace(0, 1, len(table)), table))


def _pairs(tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of an earlier and a later labelled cut of one tool."""
    rows = np.flatnonzero(~np.isnan(tracks.wear))
    tool = tracks.tool[rows]
    gaps = np.ceil(np.outer(PAIR_GAPS, np.bincount(tool)[tool])).astype(int)
    earlier = np.broadcast_to(np.arange(len(rows)), gaps.shape)
    valid = earlier + gaps < np.searchsorted(tool, tool, side="right")
    return rows[earlier[valid]], rows[(earlier + gaps)[valid]]
