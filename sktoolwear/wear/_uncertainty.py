"""What the errors on held-out tools say about the next tool's."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._fitted import Part
from ._findings import Findings
from ._prior import Prior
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
        self, tracks: Tracks, fused: np.ndarray, expected: np.ndarray, prior: Prior
    ) -> None:
        labelled = ~np.isnan(tracks.wear)
        self.n_tools = len(np.unique(tracks.tool[labelled]))
        self.typical_wear = np.abs(tracks.wear[labelled]).mean() or 1.0
        self.fresh_wear = np.median(expected[np.unique(tracks.first)])
        estimate = self.never_falling(fused, expected, tracks.tool)
        errors = (tracks.wear - estimate) / self.error_scale(estimate)
        self.error_quantiles = np.quantile(np.abs(errors[labelled]), QUANTILES)
        mean_errors = np.nanmean(np.abs(tracks.wear - [expected, estimate]), axis=1)
        self.prior_handicap = mean_errors[0] / (mean_errors[1] or 1.0)

        earlier, later = _pairs(tracks)
        dose = prior.dose(tracks)
        memories = np.geomspace(0.1, 30, 25)
        kept = np.exp(-np.outer(1 / memories, dose[later] - dose[earlier]))
        left_over = np.abs(errors[later] - kept * errors[earlier]).sum(axis=1)
        self.reading_memory = memories[left_over.argmin()]

        # Near pairs show mostly noise.
        far = dose[later] - dose[earlier] >= MIN_HORIZON
        earlier, later = earlier[far], later[far]
        rise = prior.rise(dose[earlier], estimate[earlier], dose[later])
        misses = np.abs((estimate[later] - estimate[earlier]) / rise - 1) if far.any() else [1.0]
        self.rise_spread = np.median(misses) / self.error_quantile(0.5)

    def error_scale(self, estimate: np.ndarray) -> np.ndarray:
        """Return a measure that errors are proportional to: they grow with wear."""
        return estimate.clip(0) + self.typical_wear * self.error_floor

    def error_quantile(self, coverage: float) -> float:
        """Return the share of `error_scale` that this share of a new tool's errors stay within."""
        table = self.error_quantiles
        # A tool's errors move together, so the sample's size is nearer the tools than the cuts.
        seen = np.interp(coverage, np.linspace(0, 1, len(table)), table)
        widened = seen * np.sqrt(1 + 1 / self.n_tools)
        return max(widened, normal_quantile(coverage) * self.lone_tool_spread / self.n_tools)

    def never_falling(self, fused: np.ndarray, expected: np.ndarray, run: np.ndarray) -> np.ndarray:
        """Return the running maximum within each run of cuts, which no single cut lifts far."""
        before = pd.Series(fused).groupby(run).shift().to_numpy()
        usual_rise = np.diff(expected, prepend=0).clip(0)
        most = before + 2 * usual_rise + self.max_surprise * self.error_scale(before)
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


def normal_quantile(coverage: float) -> float:
    """Return the standard deviations that hold this central share of a normal distribution."""
    return float(ndtri((1 + coverage) / 2))


def _pairs(tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of an earlier and a later labelled cut of one tool."""
    rows = np.flatnonzero(~np.isnan(tracks.wear))
    tool = tracks.tool[rows]
    gaps = np.ceil(np.outer(PAIR_GAPS, np.bincount(tool)[tool])).astype(int)
    earlier = np.broadcast_to(np.arange(len(rows)), gaps.shape)
    valid = earlier + gaps < np.searchsorted(tool, tool, side="right")
    return rows[earlier[valid]], rows[(earlier + gaps)[valid]]
