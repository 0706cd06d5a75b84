"""What the experts see: the prior, the conditions, and each feature's level and growth."""

from dataclasses import replace

import numpy as np

from .._core.stored import StoredComponent
from ..inspection import keeps_its_sign
from ._history import History, SmoothedCuts, logarithms
from ._prior import Prior, Standardiser


class FeatureScales(StoredComponent, kind="feature scales"):
    """Standardise features' levels and growths, and fill in what is missing of them."""

    fresh_wear: float
    mean_prior: float
    standardise_level: Standardiser
    standardise_growth: Standardiser
    # How each follows the prior.
    level_slope: np.ndarray
    growth_slope: np.ndarray
    # Channels agree only in part, so an empty cell follows the filled ones by this share.
    faith_in_others: float = 0.5

    def __init__(self, cuts: SmoothedCuts, prior: np.ndarray) -> None:
        self.fresh_wear = np.median(prior[np.unique(cuts.first)])
        self.mean_prior = prior.mean()
        self.standardise_level = Standardiser(cuts.level)
        level = self.standardise_level(cuts.level)
        self.level_slope = _slopes(level, prior[:, None] - self.mean_prior)
        since_baseline = prior[:, None] - _prior_at_baseline(cuts, prior)
        self.growth_slope = _slopes(cuts.growth, since_baseline)
        self.standardise_growth = Standardiser(self._growth_since_new(cuts, prior))

    def level(self, cuts: SmoothedCuts, prior: np.ndarray) -> np.ndarray:
        """Return the standardised levels."""
        expected = np.outer(prior - self.mean_prior, self.level_slope)
        level = self.standardise_level(cuts.level)
        return self._filled("level", level, expected, self.level_slope, cuts)

    def growth(self, cuts: SmoothedCuts, prior: np.ndarray) -> np.ndarray:
        """Return the standardised growths."""
        return self.standardise_growth(self._growth_since_new(cuts, prior))

    def _growth_since_new(self, cuts: SmoothedCuts, prior: np.ndarray) -> np.ndarray:
        """Add the growth that the prior expects before a tool's baseline."""
        scale = np.nan_to_num(self.standardise_level.scale, posinf=1.0)
        slope = self.growth_slope / scale
        unseen = (_prior_at_baseline(cuts, prior) - self.fresh_wear) * slope
        expected = np.outer(prior - self.fresh_wear, slope)
        growth = cuts.growth / scale + unseen
        return self._filled("growth", growth, expected, slope, cuts) * scale

    def _filled(
        self,
        name: str,
        values: np.ndarray,
        expected: np.ndarray,
        slope: np.ndarray,
        cuts: SmoothedCuts,
    ) -> np.ndarray:
        """Let an empty cell go on from its last value, as the prior and the others suggest."""
        is_empty = np.isnan(values)
        # Without gaps only the last row matters, for later cuts to go on from.
        rows = slice(None if is_empty.any() else -1, None)
        known = values[rows]
        expected = expected[rows]
        history = History(cuts.tool[rows], before=cuts.before, after=cuts.after)

        def carried(scan: str, table: np.ndarray) -> np.ndarray:
            return _or_zero(history.last_filled(f"{name} {scan}", table))

        # The wear beyond the prior's that the filled cells show. Empty ones count as showing none.
        shown = np.ascontiguousarray(_or_zero(known - expected))
        excess = np.vecdot(shown, slope) / (slope @ slope + 1e-30)
        excess = carried("excess", np.where(is_empty[rows].all(axis=1), np.nan, excess)[:, None])
        expected = expected + self.faith_in_others * excess * slope
        return np.where(is_empty, expected + carried("offset", known - expected), values)


class Inputs(StoredComponent, kind="inputs"):
    """Make the blocks of columns that an expert may name."""

    prior: Prior
    standardise_conditions: Standardiser
    plain: FeatureScales
    # The features that keep their sign, and the scales of their logarithms.
    magnitudes: np.ndarray
    logarithmic: FeatureScales
    # Added to wear before its logarithm is taken, so that a new tool's noise does not rule.
    log_offset: float

    def __init__(self, cuts: SmoothedCuts, prior: Prior) -> None:
        self.prior = prior
        expected = prior.predict(cuts)
        self.standardise_conditions = Standardiser(cuts.conditions)
        self.plain = FeatureScales(cuts, expected)
        self.magnitudes = np.flatnonzero(keeps_its_sign(cuts.level))
        self.logarithmic = FeatureScales(self._in_logarithms(cuts), expected)
        self.log_offset = np.nanmean(np.abs(cuts.wear)) / 4 or 1.0

    def __call__(self, cuts: SmoothedCuts) -> dict[str, np.ndarray]:
        prior = self.prior.predict(cuts)
        in_logarithms = self._in_logarithms(cuts)
        log_level = self.logarithmic.level(in_logarithms, prior)
        log_growth = self.logarithmic.growth(in_logarithms, prior)
        return {
            "wear": prior[:, None],
            "prior": (prior[:, None] - self.plain.mean_prior) / self.prior.scale,
            # These are zero where the conditions did not help the prior on held-out tools.
            "conditions": self.prior.conditions(cuts),
            "all conditions": np.nan_to_num(self.standardise_conditions(cuts.conditions)),
            "level": self.plain.level(cuts, prior),
            "growth": self.plain.growth(cuts, prior),
            "log prior": np.log(prior[:, None].clip(0) + self.log_offset),
            "log level": log_level,
            "log growth": log_growth,
            "log both": np.hstack([log_level, log_growth]),
        }

    def _in_logarithms(self, cuts: SmoothedCuts) -> SmoothedCuts:
        level = cuts.level[:, self.magnitudes]
        baseline = logarithms(level - cuts.growth[:, self.magnitudes])
        # The same scans run on these, so they keep a state of their own.
        before = cuts.before.get("logs", {})
        after = cuts.after.setdefault("logs", {})
        level = logarithms(level)
        return replace(cuts, level=level, growth=level - baseline, before=before, after=after)


def _prior_at_baseline(cuts: SmoothedCuts, prior: np.ndarray) -> np.ndarray:
    """Return, for each cell, the prior's wear when its tool first showed that feature."""
    is_shown = ~np.isnan(cuts.growth)
    if is_shown.all() and not cuts.before:
        is_shown = is_shown[:, :1]  # one column speaks for all
    was_shown = cuts.running("shown", np.add, is_shown.astype(int)) > is_shown
    return cuts.last_filled("prior at baseline", np.where(was_shown, np.nan, prior[:, None]))


def _or_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)


def _slopes(values: np.ndarray, driver: np.ndarray) -> np.ndarray:
    """Regress each column on `driver`, through the origin and over its filled cells."""
    return np.nansum(driver * values, 0) / ((driver**2 * ~np.isnan(values)).sum(0) + 1e-30)
