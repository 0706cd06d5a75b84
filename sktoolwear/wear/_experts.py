"""Unlike estimates of wear, and how far to trust each."""

import numpy as np
import pandas as pd
from scipy.linalg import solve
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesRegressor

from .._fitted import Part
from ._clock import Clock, Standardiser
from ._forest import ArrayForest
from ._tracks import Tracks

# Each linear expert's trusted inputs, its features, and its relative ridge penalty.
LINEAR_EXPERTS = {
    "corrected_clock": ("clock", "growth", 1.0),
    "freely_corrected_clock": ("clock", "growth", 0.1),
    "feature_growth": ("conditions", "growth", 1.0),
    "feature_level": ("conditions", "level", 0.01),
}
EXPERTS = ("clock", "trees", *LINEAR_EXPERTS)
# Where the trust goes until held-out tools show otherwise.
DEFAULT_EXPERT = "corrected_clock"
MAX_TREE_ROWS = 4000


class Experts(Part, kind="experts"):
    """The clock, extra trees, and ridge models with more or less faith in the sensors."""

    clock: Clock
    fresh_wear: float
    mean_prior: float
    standardise_level: Standardiser
    standardise_growth: Standardiser
    level_slope: np.ndarray
    growth_slope: np.ndarray
    trees: ArrayForest
    # Each linear expert's inputs, and its intercept and coefficients.
    linear: dict[str, tuple[list[str], np.ndarray]]

    def __init__(self, tracks: Tracks, seed: int, n_trees: int) -> None:
        labelled = ~np.isnan(tracks.wear)
        wear = tracks.wear[labelled]
        self.clock = Clock(tracks)
        prior = self.clock.predict(tracks)
        self.fresh_wear, self.mean_prior = np.median(prior[np.unique(tracks.first)]), prior.mean()
        self.standardise_level = Standardiser(tracks.level)
        self.level_slope = _slopes(
            self.standardise_level(tracks.level), prior[:, None] - self.mean_prior
        )
        self.growth_slope = _slopes(
            tracks.growth, prior[:, None] - _prior_at_baseline(tracks, prior)
        )
        self.standardise_growth = Standardiser(self._growth(tracks, prior))

        inputs = {name: values[labelled] for name, values in self._inputs(tracks, prior).items()}
        self.linear = {
            name: ([trusted, features], _ridge(inputs[trusted], inputs[features], wear, penalty))
            for name, (trusted, features, penalty) in LINEAR_EXPERTS.items()
        }
        # Beyond some thousands of rows each tree takes a sample, so its size stays bounded.
        sample = (
            {"bootstrap": True, "max_samples": MAX_TREE_ROWS} if len(wear) > MAX_TREE_ROWS else {}
        )
        forest = ExtraTreesRegressor(
            n_trees, min_samples_leaf=2, max_features=0.25, random_state=seed, **sample
        )
        self.trees = ArrayForest(forest.fit(_tree_inputs(inputs), wear))

    def predict(self, tracks: Tracks) -> np.ndarray:
        """Return a column for the clock, the trees and each linear expert."""
        prior = self.clock.predict(tracks)
        inputs = self._inputs(tracks, prior)
        linear = [
            weights[0] + np.vecdot(np.hstack([inputs[name] for name in names]), weights[1:])
            for names, weights in self.linear.values()
        ]
        return np.column_stack([prior, self.trees.predict(_tree_inputs(inputs)), *linear])

    def _growth(self, tracks: Tracks, prior: np.ndarray) -> np.ndarray:
        """Add the growth that the clock expects before a tool was seen, and in empty cells."""
        unseen = (_prior_at_baseline(tracks, prior) - self.fresh_wear) * self.growth_slope
        expected = np.outer(prior - self.fresh_wear, self.growth_slope)
        scale = np.nan_to_num(self.standardise_level.scale, posinf=1.0)
        filled = _filled(
            (tracks.growth + unseen) / scale, expected / scale, self.growth_slope / scale, tracks
        )
        return filled * scale

    def _inputs(self, tracks: Tracks, prior: np.ndarray) -> dict[str, np.ndarray]:
        level = self.standardise_level(tracks.level)
        expected = np.outer(prior - self.mean_prior, self.level_slope)
        return {
            "clock": (prior[:, None] - self.mean_prior) / self.clock.scale,
            "conditions": self.clock.conditions(tracks),
            "level": _filled(level, expected, self.level_slope, tracks),
            "growth": self.standardise_growth(self._growth(tracks, prior)),
        }


def weigh_experts(estimates: np.ndarray, wear: np.ndarray, n_tools: int) -> np.ndarray:
    """Return weights that sum to one and about minimise the held-out absolute error.

    Few tools are little evidence, so they move the weights little from the default expert, unless
    another one more than halves its error.
    """
    errors = estimates - wear[:, None]
    weights = default = np.array([name == DEFAULT_EXPERT for name in EXPERTS], dtype=float)
    mean_errors = np.abs(errors).mean(axis=0) + 1e-30
    doubt = min(1, 2 * mean_errors.min() / (mean_errors @ default)) ** 3
    pull = np.sqrt(1.5 / max(1, n_tools - 1)) * doubt
    for _ in range(3):
        size = np.abs(errors @ weights)
        if not size.any():
            break
        robust = errors / np.sqrt(size + size.mean() / 2)[:, None]
        robust /= np.linalg.norm(robust @ weights)
        system = np.vstack([robust, pull * np.eye(len(default)), np.full(len(default), 100)])
        weights = nnls(system, np.r_[np.zeros(len(wear)), pull * default, 100])[0]
        weights /= weights.sum()
    return weights


def _prior_at_baseline(tracks: Tracks, prior: np.ndarray) -> np.ndarray:
    """Return, for each cell, the clock's wear when its tool first showed that feature."""
    if not (is_empty := np.isnan(tracks.growth)).any():
        return prior[tracks.first, None]
    rows = np.arange(len(prior))[:, None]
    seen = pd.DataFrame(np.where(is_empty, len(prior), rows)).groupby(tracks.tool).cummin()
    return prior[np.minimum(seen.to_numpy(), rows)]


def _filled(
    values: np.ndarray, expected: np.ndarray, slope: np.ndarray, tracks: Tracks
) -> np.ndarray:
    """Let an empty cell go on from its tool's last value, as the clock and the others suggest.

    All are standardised, and `slope` is how each feature follows wear.
    """
    if not (is_empty := np.isnan(values)).any():
        return values

    def carried(known: np.ndarray) -> np.ndarray:
        return pd.DataFrame(known).groupby(tracks.tool).ffill().fillna(0).to_numpy()

    evidence = np.vecdot(~is_empty, slope**2)
    # The wear beyond the clock's that the filled cells show; few of them are not believed.
    excess = np.nansum((values - expected) * slope, 1) / (evidence + slope @ slope / 10 + 1e-30)
    expected = expected + carried(np.where(evidence > 0, excess, np.nan)) * slope
    return np.where(is_empty, expected + carried(values - expected), values)


def _tree_inputs(inputs: dict[str, np.ndarray]) -> np.ndarray:
    """Given the clock, which has already fitted their tools, trees would not learn the sensors."""
    others = np.hstack([inputs["conditions"], inputs["level"], inputs["growth"]])
    return others if others.size else inputs["clock"]


def _slopes(values: np.ndarray, driver: np.ndarray) -> np.ndarray:
    """Regress each column on `driver`, through the origin and over its filled cells."""
    return np.nansum(driver * values, 0) / ((driver**2 * ~np.isnan(values)).sum(0) + 1e-30)


def _ridge(
    trusted: np.ndarray, features: np.ndarray, wear: np.ndarray, penalty: float
) -> np.ndarray:
    """Fit a ridge that spares the `trusted` columns, and a feature as far as it follows wear.

    The penalty grows with the rows: more cuts by the same tools say little about the next tool.
    """
    relevance = np.square(features.T @ (wear - wear.mean()))
    relevance = np.sqrt(relevance / (relevance.sum() or 1) * 100 / penalty)
    free = np.column_stack([np.ones(len(wear)), trusted])
    design = np.hstack([free, features * relevance])
    ridge = np.r_[np.full(free.shape[1], 1e-6), np.ones(features.shape[1])] * len(wear)
    solution = solve(design.T @ design + np.diag(ridge), design.T @ wear, assume_a="pos")
    return solution * np.r_[np.ones(free.shape[1]), relevance]
