"""What the experts see: the prior, the conditions, and each feature's level and growth."""

from dataclasses import replace

import numpy as np

from .._core.stored import StoredComponent
from ..inspection import keeps_its_sign
from ._history import History
from ._prior import Prior
from ._standardiser import Standardiser
from ._tracks import Tracks, logarithms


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

    def __init__(self, tracks: Tracks, prior: np.ndarray) -> None:
        self.fresh_wear, self.mean_prior = np.median(prior[np.unique(tracks.first)]), prior.mean()
        self.standardise_level = Standardiser(tracks.level)
        level = self.standardise_level(tracks.level)
        self.level_slope = _slopes(level, prior[:, None] - self.mean_prior)
        since_baseline = prior[:, None] - _prior_at_baseline(tracks, prior)
        self.growth_slope = _slopes(tracks.growth, since_baseline)
        self.standardise_growth = Standardiser(self._growth_since_new(tracks, prior))

    def level(self, tracks: Tracks, prior: np.ndarray) -> np.ndarray:
        """Return the standardised levels."""
        expected = np.outer(prior - self.mean_prior, self.level_slope)
        level = self.standardise_level(tracks.level)
        return self._filled("level", level, expected, self.level_slope, tracks)

    def growth(self, tracks: Tracks, prior: np.ndarray) -> np.ndarray:
        """Return the standardised growths."""
        return self.standardise_growth(self._growth_since_new(tracks, prior))

    def _growth_since_new(self, tracks: Tracks, prior: np.ndarray) -> np.ndarray:
        """Add the growth that the prior expects before a tool's baseline."""
        scale = np.nan_to_num(self.standardise_level.scale, posinf=1.0)
        slope = self.growth_slope / scale
        unseen = (_prior_at_baseline(tracks, prior) - self.fresh_wear) * slope
        expected = np.outer(prior - self.fresh_wear, slope)
        growth = tracks.growth / scale + unseen
        return self._filled("growth", growth, expected, slope, tracks) * scale

    def _filled(
        self, name: str, values: np.ndarray, expected: np.ndarray, slope: np.ndarray, tracks: Tracks
    ) -> np.ndarray:
        """Let an empty cell go on from its last value, as the prior and the others suggest."""
        is_empty = np.isnan(values)
        # Without gaps only the last row matters, for later cuts to go on from.
        rows = slice(None if is_empty.any() else -1, None)
        known, expected, history = (
            values[rows],
            expected[rows],
            History(tracks.tool[rows], before=tracks.before, after=tracks.after),
        )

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
    logarithmic: FeatureScales | None
    # Added to wear before its logarithm is taken, so that a new tool's noise does not rule.
    log_offset: float

    def __init__(self, tracks: Tracks, prior: Prior) -> None:
        self.prior, expected = prior, prior.predict(tracks)
        self.standardise_conditions = Standardiser(tracks.conditions)
        self.plain = FeatureScales(tracks, expected)
        self.magnitudes = np.flatnonzero(keeps_its_sign(tracks.level))
        self.logarithmic = FeatureScales(self._in_logarithms(tracks), expected)
        self.log_offset = np.nanmean(np.abs(tracks.wear)) / 4 or 1.0

    def __call__(self, tracks: Tracks) -> dict[str, np.ndarray]:
        prior = self.prior.predict(tracks)
        blocks = {
            "wear": prior[:, None],
            "prior": (prior[:, None] - self.plain.mean_prior) / self.prior.scale,
            # These are zero where the conditions did not help the prior on held-out tools.
            "conditions": self.prior.conditions(tracks),
            "all conditions": np.nan_to_num(self.standardise_conditions(tracks.conditions)),
            "level": self.plain.level(tracks, prior),
            "growth": self.plain.growth(tracks, prior),
        }
        if self.logarithmic is not None:
            logarithms = self._in_logarithms(tracks)
            blocks["log prior"] = np.log(prior[:, None].clip(0) + self.log_offset)
            blocks["log level"] = self.logarithmic.level(logarithms, prior)
            blocks["log growth"] = self.logarithmic.growth(logarithms, prior)
        return blocks

    def _in_logarithms(self, tracks: Tracks) -> Tracks:
        level = tracks.level[:, self.magnitudes]
        baseline = logarithms(level - tracks.growth[:, self.magnitudes])
        # The same scans run on these, so they keep a past of their own.
        before, after = tracks.before.get("logs", {}), tracks.after.setdefault("logs", {})
        level = logarithms(level)
        return replace(tracks, level=level, growth=level - baseline, before=before, after=after)


def _prior_at_baseline(tracks: Tracks, prior: np.ndarray) -> np.ndarray:
    """Return, for each cell, the prior's wear when its tool first showed that feature."""
    is_shown = ~np.isnan(tracks.growth)
    if is_shown.all() and not tracks.before:
        is_shown = is_shown[:, :1]  # one column speaks for all
    was_shown = tracks.running("shown", np.add, is_shown.astype(int)) > is_shown
    return tracks.last_filled("prior at baseline", np.where(was_shown, np.nan, prior[:, None]))


def _or_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)


def _slopes(values: np.ndarray, driver: np.ndarray) -> np.ndarray:
    """Regress each column on `driver`, through the origin and over its filled cells."""
    return np.nansum(driver * values, 0) / ((driver**2 * ~np.isnan(values)).sum(0) + 1e-30)
