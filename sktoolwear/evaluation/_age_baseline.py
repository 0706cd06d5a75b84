"""The age baseline, which the tables call "clock": a tracker that reads no sensor."""

import warnings
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from .. import LifeTracker, WearTracker

TRACKERS = WearTracker | LifeTracker
# Labels follow a tool's life if they fall back by less than this share of their rise.
MAX_FALL = 0.25
# The share of a normal distribution within one standard deviation of its mean.
ONE_SIGMA = 0.6827


def without_features(tracker: Any) -> tuple[Any, list[str]]:
    """Return an unfitted copy of a tracker without its features, and the columns that it reads."""
    conditions = [] if tracker.conditions is None else tracker.conditions
    # Readings stay, or the sensors would be credited with the microscope's work.
    named = [tracker.tool, tracker.age, *conditions, tracker.measured, tracker.operation]
    columns = [name for name in dict.fromkeys(named) if name is not None]
    return clone(tracker).set_params(features=[]), columns


class AgeBaseline(BaseEstimator):
    """The tracker where labels rise through a life, and a forest where it has nothing to follow.

    `X` has the columns ``tool`` and ``age``, and the conditions.
    """

    def __init__(self, tracker: WearTracker) -> None:
        self.tracker = tracker

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return the tracker's level, or the forest's answer."""
        return self.model_.predict(X if self.tracks_ else self._numbers(X))

    def _learn(self, X: pd.DataFrame, y: np.ndarray, level: np.ndarray, forest: type) -> Self:
        """Fit the tracker to `level`, or else a `forest` to `y`."""
        self.tracks_ = False
        if _fall(X, level) < MAX_FALL:
            # The tracker refuses or doubts what cannot be wear, but these labels need not be.
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                self.model_ = clone(self.tracker).fit(X, level)
                self.tracks_ = True
                return self
        self.columns_ = pd.get_dummies(X.drop(columns="tool")).columns
        is_labelled = pd.notna(y)
        self.model_ = forest(random_state=0).fit(self._numbers(X)[is_labelled], y[is_labelled])
        return self

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        table = pd.get_dummies(X.drop(columns="tool")).reindex(columns=self.columns_, fill_value=0)
        return table.to_numpy(dtype=float, na_value=np.nan)


class AgeRegressor(AgeBaseline):
    """The age baseline for wear."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        return self._learn(X, y, y, RandomForestRegressor)


class AgeClassifier(AgeBaseline):
    """The age baseline for classes: stage k, from 0, is taken for a wear between k and k + 1."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        """Find the stages' order, and track their number."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        # Names do not sort as stages do, so their place in the tools' lives is tried too.
        lateness = X.groupby("tool")["age"].rank(pct=True).groupby(codes).mean().to_numpy()
        by_name = np.arange(len(lateness))
        by_lateness = lateness.argsort().argsort()
        self.ranks_ = min(by_name, by_lateness, key=lambda ranks: _fall(X, ranks[codes]))
        stage = self.ranks_[codes]
        self._learn(X, y, stage + 0.5, RandomForestClassifier)
        if self.tracks_:
            level = self.model_.predict(X)
            self.edges_ = np.sort([_edge(level, stage, later) for later in by_name[1:]])
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return each cut's class."""
        found = super().predict(X)
        if not self.tracks_:
            return found
        stage = np.searchsorted(self.edges_, found)
        return self.classes_[self.ranks_.argsort()[stage]]

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """Return each class's share of a normal distribution as wide as the tracker's."""
        if not self.tracks_:
            return self.model_.predict_proba(self._numbers(X))
        level = self.model_.predict(X)[:, None]
        upper = self.model_.predict_interval(X, ONE_SIGMA)[:, 1:]
        spread = (upper - level).clip(1e-9)
        below = ndtr((self.edges_ - level) / spread)  # (n_cuts, n_classes - 1)
        return np.diff(below, prepend=0, append=1)[:, self.ranks_]


def _edge(level: np.ndarray, stage: np.ndarray, later: int) -> float:
    """Return where a stage begins: at its number, or in the gap if training shows a clean one."""
    below = level[stage < later].max()
    above = level[stage >= later].min()
    return (below + above) / 2 if below < above else later


def _fall(X: pd.DataFrame, level: np.ndarray) -> float:
    """Return how far labels lie below their tool's highest so far, over their rise."""
    cuts = X.assign(level=level).dropna(subset=["tool", "age", "level"])
    # Different labels at one age count as a fall.
    cuts = cuts.sort_values(["age", "level"], ascending=[True, False], ignore_index=True)
    by_tool = cuts.groupby("tool")["level"]
    rise = (cuts["level"] - by_tool.transform("min")).sum()
    fall = (by_tool.cummax() - cuts["level"]).sum()
    return fall / rise if rise else np.inf
