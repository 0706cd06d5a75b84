"""Run one model on one split, and replay the recorded answers to a scorer."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_validate
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel
from tqdm.auto import tqdm

from .._compat import safe_indexing
from .._groups import groups_for_fit


@dataclass
class Fold:
    """What one model answered for one held-out set; NaN if it failed."""

    answers: pd.Series
    probabilities: pd.DataFrame | None = None
    fit_time: float = 0.0
    predict_time: float = 0.0
    error: str | None = None


def run_all(jobs: Iterable, n_fits: int, n_jobs: int | None, progress: bool) -> list[Any]:
    """Run delayed fits, with a progress bar where there is a terminal or notebook."""
    finished = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
    return list(tqdm(finished, total=n_fits, unit="fit", disable=not progress or None))


def run_fold(
    model: Any,
    X: Any,
    y: np.ndarray,
    groups: np.ndarray,
    split: tuple[np.ndarray, np.ndarray],
    with_probabilities: bool,
) -> Fold:
    """Fit and predict, and turn a failure into a record of it."""
    try:
        run = cross_validate(
            model,
            X,
            y,
            cv=[split],
            params=groups_for_fit(model, groups),
            scoring=lambda *_: 0,  # scores are pooled later, from the answers
            return_estimator=True,
            error_score="raise",
        )
        fitted, held_out = run["estimator"][0], safe_indexing(X, split[1])
        start = time.perf_counter()
        fold = Fold(pd.Series(fitted.predict(held_out)), fit_time=run["fit_time"][0])
        fold.predict_time = time.perf_counter() - start
        if with_probabilities and hasattr(fitted, "predict_proba"):
            fold.probabilities = pd.DataFrame(
                fitted.predict_proba(held_out), columns=fitted.classes_
            )
        return fold
    except Exception as error:
        return Fold(
            pd.Series(np.nan, range(len(split[1]))), error=f"{type(error).__name__}: {error}"
        )


class Replay(BaseEstimator):
    """An estimator that looks answers up by row number, so any scorer can pool over folds."""

    def __init__(self, folds: list[Fold], classes_: np.ndarray | None) -> None:
        self.folds, self.classes_ = folds, classes_
        self.answers = pd.concat([fold.answers for fold in folds], ignore_index=True)

    def score_rows(self, scorer: Any, y: np.ndarray, chosen: np.ndarray) -> float:
        """Return the score of the chosen rows, or NaN where it is undefined."""
        if not chosen.any() or self.answers[chosen].isna().any():
            return np.nan
        try:
            return float(scorer(self, np.flatnonzero(chosen), y[chosen]))
        except ValueError as error:
            warnings.warn(f"A score is undefined, and reported as NaN: {error}", stacklevel=4)
            return np.nan

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the recorded answers."""
        return np.array(self.answers.iloc[X].tolist())

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the recorded probabilities; a class that a fold never saw has none."""
        tables = [fold.probabilities for fold in self.folds if fold.probabilities is not None]
        if len(tables) < len(self.folds):
            raise ValueError("The scoring needs predict_proba, which a model did not give.")
        return pd.concat(tables).reindex(columns=self.classes_).fillna(0).to_numpy()[X]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
