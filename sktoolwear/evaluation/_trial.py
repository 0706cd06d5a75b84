"""Run models on the same splits, and score them on the same cuts."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, check_cv
from sklearn.utils import check_consistent_length
from sklearn.utils.parallel import delayed

from .. import LifeTracker
from .._core.checks import as_labels, stated_order
from .._core.groups import final_estimator
from ._folds import Replay, run_all, run_fold
from ._inputs import as_flags, scored_cuts, shares_of_life
from ._metrics import recall_of_severe, severe_recall_scorer, wear_error_scorer
from ._resampling import drawn_scores, interval


@dataclass
class Score:
    """One model's score over all cuts, on each group, and in each draw of the groups."""

    pooled: float
    by_group: pd.Series
    drawn: np.ndarray


class Trial:
    """The labels, the splits and the metric. The parameters are those of `compare`."""

    def __init__(
        self, models: list[Any], X: Any, y: Any, groups: Any, cv: Any, scoring: Any, scored: Any
    ) -> None:
        if len(kinds := set(map(is_classifier, models))) > 1:
            raise ValueError(
                "models mixes classifiers and regressors. Compare each kind on its own."
            )
        classifies = kinds.pop()
        check_consistent_length(X, y, groups)
        self.order = stated_order(y) if classifies else None
        self.y, self.groups = as_labels(y), np.asarray(groups)
        if self.groups.ndim != 1 or pd.isna(self.groups).any() or len(set(self.groups)) < 2:
            raise ValueError("groups must name each cut's tool, and at least two different tools.")
        if life := next(filter(_tracks_life, map(final_estimator, models)), None):
            if not {life.tool, life.age} <= set(getattr(X, "columns", ())):
                raise ValueError(f"A LifeTracker needs the columns {life.tool!r} and {life.age!r}.")
            self.ends = as_flags(y, "For a LifeTracker, y")
            self.y = shares_of_life(self.ends, X[life.tool], X[life.age])
        self.labelled, is_scored = ~pd.isna(self.y), scored_cuts(X, self.y, scored)
        if classifies:
            # A placeholder for the gaps gives the labels back their own type.
            known = np.array(self.y[self.labelled].tolist())
            self.filled = np.full(len(self.y), known[0], dtype=known.dtype)
            self.filled[self.labelled] = known
        else:
            self.filled = self.y = np.where(self.labelled, self.y, np.nan).astype(float)
        self.classes = np.unique(self.filled) if classifies else None
        self.needs_ratings = classifies and scoring is not None
        self.metric, self.scorer = _choose_metric(scoring, classifies, self.order)
        self.sign = -1 if self.metric == "mae" else 1

        cv = (
            LeaveOneGroupOut() if cv is None else GroupKFold(cv) if isinstance(cv, Integral) else cv
        )
        self.splits = list(check_cv(cv).split(X, self.filled, self.groups))
        # The cut behind each answer and, for each group, the answers that are scored.
        self.rows = np.concatenate([test for _, test in self.splits])
        members = pd.Series(self.rows).groupby(self.groups[self.rows]).indices
        self.members = {group: own[is_scored[self.rows[own]]] for group, own in members.items()}

    def run(
        self, entries: Mapping[str, tuple[Any, Any]], n_jobs: int | None, progress: bool
    ) -> dict[str, Replay]:
        """Fit each model to its own input on every split, and return its held-out answers."""
        jobs = [self._job(*entry, *split) for entry in entries.values() for split in self.splits]
        folds = iter(run_all(jobs, len(jobs), n_jobs, progress))
        replays = {
            name: Replay([next(folds) for _ in self.splits], self.classes) for name in entries
        }
        for name, replay in replays.items():
            if replay.error:
                warnings.warn(f"The model {name!r} failed: {replay.error}", stacklevel=3)
        return replays

    def score(self, replay: Replay) -> Score:
        """Score one model's answers; NaN where a score is undefined."""
        score = partial(self._score_answers, replay)
        members = list(self.members.values())
        pooled = score(np.sort(np.concatenate(members)))
        # One group, or one draw, often lacks a class.
        with warnings.catch_warnings(action="ignore"):
            by_group = np.array(list(map(score, members)))
            drawn = (
                np.array([np.nan]) if np.isnan(pooled) else drawn_scores(score, members, by_group)
            )
        return Score(pooled, pd.Series(by_group, list(self.members)), drawn)

    def gain(self, one: Score, other: Score) -> list[float]:
        """Return how much better `one` is, and the bounds of that."""
        n_draws = min(len(one.drawn), len(other.drawn))
        ahead, behind = (one, other) if self.sign > 0 else (other, one)
        drawn = ahead.drawn[:n_draws] - behind.drawn[:n_draws]
        n_groups = sum(len(rows) > 0 for rows in self.members.values())
        return [ahead.pooled - behind.pooled, *interval(drawn, n_groups)]

    def _job(self, model: Any, X: Any, train: np.ndarray, test: np.ndarray) -> Any:
        last = final_estimator(model)
        if not getattr(last, "_learns_from_unlabelled", False):
            train = train[self.labelled[train]]
        y = self.ends if _tracks_life(last) else self.filled
        return delayed(run_fold)(model, X, y, self.groups, (train, test), self.needs_ratings)

    def _score_answers(self, replay: Replay, chosen: np.ndarray) -> float:
        if not len(chosen) or not replay.is_answered[chosen].all():
            return np.nan
        try:
            return float(self.scorer(replay, chosen, self.filled[self.rows[chosen]]))
        except ValueError as error:
            warnings.warn(f"A score is undefined, and reported as NaN: {error}", stacklevel=4)
            return np.nan


def _tracks_life(estimator: Any) -> bool:
    return isinstance(estimator, LifeTracker)


def _choose_metric(scoring: Any, classifies: bool, order: list | None) -> tuple[str, Callable]:
    if scoring is None and not classifies:
        return "mae", lambda *arguments: -wear_error_scorer(*arguments)
    if scoring is severe_recall_scorer:
        return "score", partial(recall_of_severe, order=order)
    scoring = scoring or "accuracy"
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError("scoring takes one scorer. Compute other metrics from the predictions.")
    return scoring if isinstance(scoring, str) else "score", check_scoring(scoring=scoring)
