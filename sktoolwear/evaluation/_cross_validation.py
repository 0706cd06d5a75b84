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

from .. import LifeTracker
from .._core.checks import as_labels, stated_order
from .._core.pipelines import final_estimator
from ._age_baseline import TRACKERS, AgeRegressor
from ._answers import HeldOutAnswers, answer_fold
from ._folds import Fold, run_folds
from ._inputs import as_flags, fill_gaps, scored_cuts, shares_of_life, tools_and_ages
from ._metrics import recall_of_severe, severe_recall_scorer, wear_error_scorer
from ._resampling import drawn_scores, interval, widened


@dataclass
class Result:
    """One model's answers, and its score over all cuts, on each group and in each draw of groups.

    Higher scores are better, as in scikit-learn. An undefined score is NaN.
    """

    answers: HeldOutAnswers
    pooled: float
    by_group: pd.Series
    drawn: pd.Series


class CrossValidation:
    """The labels, the splits and the metric. The parameters are those of `compare`."""

    def __init__(
        self, models: list, X: Any, y: Any, groups: Any, cv: Any, scoring: Any, scored: Any
    ) -> None:
        kinds = set(map(is_classifier, models))
        if len(kinds) > 1:
            raise ValueError(
                "models mixes classifiers and regressors. Compare each kind on its own."
            )
        classifies = kinds.pop()
        check_consistent_length(X, y, groups)
        groups = np.asarray(groups)
        if groups.ndim != 1 or pd.isna(groups).any() or len(set(groups)) < 2:
            raise ValueError("groups must name each cut's tool, and at least two different tools.")
        self.groups = groups
        self.order = stated_order(y) if classifies else None

        truth = as_labels(y)
        for last in map(final_estimator, models):
            if isinstance(last, LifeTracker):
                self.ends = as_flags(y, "For a LifeTracker, y")
                truth = shares_of_life(self.ends, *tools_and_ages(last, X))
                break
        is_scored = scored_cuts(X, truth, scored)
        self.is_labelled = pd.notna(truth)
        # The user's tables show `truth`; models, splitters and scorers get `y`.
        if classifies:
            self.truth = truth
            self.y = fill_gaps(truth)
        else:
            self.truth = self.y = np.where(self.is_labelled, truth, np.nan).astype(float)
        self.classes = np.unique(self.y) if classifies else None

        self.metric, self.scorer = _choose_metric(scoring, classifies, self.order)
        may_rate = classifies and scoring is not None
        self.rating_methods = ["predict_proba", "decision_function"] if may_rate else []

        if cv is None:
            cv = LeaveOneGroupOut()
        elif isinstance(cv, Integral):
            cv = GroupKFold(cv)
        self.splits = list(check_cv(cv).split(X, self.y, groups))
        # The cut behind each held-out answer and, for each group, the answers that are scored.
        self.rows = rows = np.concatenate([test for _, test in self.splits])
        members = pd.Series(rows).groupby(groups[rows]).indices
        self.members = {group: own[is_scored[rows[own]]] for group, own in members.items()}

    def evaluate(
        self, entries: Mapping[str, tuple], n_jobs: int | None, progress: bool = False
    ) -> dict[str, Result]:
        """Fit and score each entry, a model and its own input, on every split."""
        folds = [self._fold(*entry, *split) for entry in entries.values() for split in self.splits]
        answer = partial(answer_fold, rating_methods=self.rating_methods)
        finished = iter(run_folds(answer, folds, len(folds), n_jobs, progress))
        results = {}
        for name in entries:
            answers = HeldOutAnswers([next(finished) for _ in self.splits], self.classes)
            if answers.error:
                warnings.warn(f"The model {name!r} failed: {answers.error}", stacklevel=3)
            results[name] = self._result(answers)
        return results

    def gain(self, one: list[Result], other: list[Result]) -> list[float]:
        """Return how much better `one` is on average over the repeats, and the bounds of that."""
        n_groups = sum(len(own) > 0 for own in self.members.values())
        pairs = list(zip(one, other, strict=True))
        gains = np.array([ours.pooled - theirs.pooled for ours, theirs in pairs])
        drawn = sum(ours.drawn - theirs.drawn for ours, theirs in pairs) / len(pairs)
        return [gains.mean(), *widened(interval(drawn, n_groups), gains)]

    def _fold(self, model: Any, X: Any, train: np.ndarray, test: np.ndarray) -> Fold:
        last = final_estimator(model)
        # To a tracker, unlabelled cuts are part of a tool's history.
        if not isinstance(last, TRACKERS | AgeRegressor):
            train = train[self.is_labelled[train]]
        y = self.ends if isinstance(last, LifeTracker) else self.y
        return Fold(model, X, y, self.groups, train, test)

    def _result(self, answers: HeldOutAnswers) -> Result:
        score = partial(self._score, answers)
        members = list(self.members.values())
        pooled = score(np.sort(np.concatenate(members)))
        # One group, or one draw, often lacks a class.
        with warnings.catch_warnings(action="ignore"):
            by_group = np.array(list(map(score, members)))
            drawn = [] if np.isnan(pooled) else drawn_scores(score, members, by_group)
        return Result(
            answers,
            pooled,
            by_group=pd.Series(by_group, list(self.members)),
            drawn=pd.Series(drawn, dtype=float),
        )

    def _score(self, answers: HeldOutAnswers, chosen: np.ndarray) -> float:
        if not len(chosen) or answers.is_missing[chosen].any():
            return np.nan
        try:
            return float(self.scorer(answers, chosen, self.y[self.rows[chosen]]))
        except ValueError as error:
            warnings.warn(f"A score is undefined, and reported as NaN: {error}", stacklevel=5)
            return np.nan


def _choose_metric(scoring: Any, classifies: bool, order: list | None) -> tuple[str, Callable]:
    """Return the metric's name, and its scorer."""
    if scoring is None and not classifies:
        return "mae", wear_error_scorer
    if scoring is severe_recall_scorer:
        return "score", partial(recall_of_severe, order=order)
    if callable(scoring):
        return "score", check_scoring(scoring=scoring)
    name = scoring or "accuracy"
    if not isinstance(name, str):
        raise TypeError("scoring takes one scorer. Compute other metrics from the predictions.")
    return name, check_scoring(scoring=name)
