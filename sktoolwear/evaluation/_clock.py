"""The clock: a tracker that reads no sensor."""

import warnings
from contextlib import suppress
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from ..wear import Tracker

# Labels follow a tool's life if they fall back by less than this share of their rise.
MAX_FALL = 0.25
ONE_SIGMA = 0.6827


def clock_of(tracker: Tracker) -> tuple[Tracker, list[str]]:
    """Return an unfitted copy of a tracker without its features, and the columns that it reads."""
    conditions = [] if tracker.conditions is None else list(tracker.conditions)
    # Readings stay, or the sensors would be credited with the microscope's work.
    named = [tracker.tool, tracker.age, *conditions, tracker.measured]
    columns = [name for name in dict.fromkeys(named) if name is not None]
    return clone(tracker).set_params(features=[]), columns


class WearClock(BaseEstimator):
    """The tracker where labels rise through a life, and a forest where it has nothing to follow.

    `X` has the columns ``tool`` and ``age``, and the conditions.
    """

    _forest = RandomForestRegressor
    _learns_from_unlabelled = True

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        """Fit the tracker, or else the forest."""
        return self._learn(X, y, y)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return each cut's wear."""
        return self.model_.predict(X if self.tracks_ else self._numbers(X))

    def _learn(self, X: pd.DataFrame, y: np.ndarray, level: np.ndarray) -> Self:
        self.tracks_ = False
        if _fall(X, level) < MAX_FALL:
            # The tracker refuses or doubts what cannot be wear, but these labels need not be.
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                self.model_, self.tracks_ = clone(self.tracker).fit(X, level), True
        if not self.tracks_:
            self.columns_, known = pd.get_dummies(X.drop(columns="tool")).columns, ~pd.isna(y)
            self.model_ = self._forest(random_state=0).fit(self._numbers(X)[known], y[known])
        return self

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        table = pd.get_dummies(X.drop(columns="tool")).reindex(columns=self.columns_, fill_value=0)
        return table.to_numpy(dtype=float, na_value=np.nan)


class StageClock(WearClock):
    """The same for classes: the k-th stage, from 0, is taken for a wear between k and k + 1."""

    _forest = RandomForestClassifier
    _learns_from_unlabelled = False

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        """Find the stages' order, and track their number."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        # Names do not sort as stages do, so their place in the tools' lives is tried too.
        lateness = X.groupby("tool")["age"].rank(pct=True).groupby(codes).mean().to_numpy()
        orders = np.arange(len(lateness)), lateness.argsort().argsort()
        self.ranks_ = min(orders, key=lambda ranks: _fall(X, ranks[codes]))
        stage = self.ranks_[codes]
        self._learn(X, y, stage + 0.5)
        if self.tracks_:
            level = self.model_.predict(X)
            self.edges_ = [_edge(level, stage, later) for later in range(1, len(lateness))]
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return each cut's class."""
        found = super().predict(X)
        if not self.tracks_:
            return found
        return self.classes_[self.ranks_.argsort()[np.searchsorted(np.sort(self.edges_), found)]]

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """Return each class's share of a normal distribution as wide as the tracker's."""
        if not self.tracks_:
            return self.model_.predict_proba(self._numbers(X))
        level = self.model_.predict(X)[:, None]
        spread = (self.model_.predict_interval(X, ONE_SIGMA)[:, 1:] - level).clip(1e-9)
        below = ndtr((np.sort(self.edges_) - level) / spread)
        return np.diff(below, prepend=0, append=1)[:, self.ranks_]


def _edge(level: np.ndarray, stage: np.ndarray, later: int) -> float:
    """Return where a stage begins: at its number, or in the gap if training shows a clean one."""
    below, above = level[stage < later].max(), level[stage >= later].min()
    return (below + above) / 2 if below < above else later


def _fall(X: pd.DataFrame, level: np.ndarray) -> float:
    """Return how far labels lie below their tool's highest so far, over their rise."""
    cuts = X[["tool", "age"]].assign(level=level).dropna().reset_index(drop=True)
    # Different labels at one age count as a fall.
    cuts = cuts.sort_values(["age", "level"], ascending=[True, False])
    own = cuts.groupby("tool")["level"]
    rise = (cuts["level"] - own.transform("min")).sum()
    return (own.cummax() - cuts["level"]).sum() / rise if rise else np.inf
