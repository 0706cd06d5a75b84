"""Run one model on one split, and replay the recorded answers to a scorer."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel
from tqdm.auto import tqdm

from .._core.compat import safe_indexing
from .._core.groups import fit_with_groups


@dataclass
class Fold:
    """What one model answered for one held-out set; NaN if it failed."""

    answers: pd.Series
    # For each method that rates the classes, a column a class.
    ratings: dict[str, pd.DataFrame] = field(default_factory=dict)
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
    with_ratings: bool,
) -> Fold:
    """Fit and predict, and turn a failure into a record of it."""
    try:
        (train, test), start = split, time.perf_counter()
        fitted = fit_with_groups(model, safe_indexing(X, train), y[train], groups[train])
        held_out, middle = safe_indexing(X, test), time.perf_counter()
        fold = Fold(pd.Series(fitted.predict(held_out)), fit_time=middle - start)
        fold.predict_time = time.perf_counter() - middle
        for method in ("predict_proba", "decision_function") if with_ratings else ():
            if hasattr(fitted, method):
                rated = getattr(fitted, method)(held_out)
                rated = np.column_stack([-rated, rated]) if rated.ndim == 1 else rated
                if rated.shape[1] == len(fitted.classes_):  # not so for one against one
                    fold.ratings[method] = pd.DataFrame(rated, columns=fitted.classes_)
        return fold
    except Exception as error:
        return Fold(
            pd.Series(np.nan, range(len(split[1]))), error=f"{type(error).__name__}: {error}"
        )


class Replay(BaseEstimator):
    """An estimator that looks answers up by row number, so any scorer can pool over folds."""

    def __init__(self, folds: list[Fold], classes_: np.ndarray | None) -> None:
        self.folds, self.classes_ = folds, classes_
        self.error = next((fold.error for fold in folds if fold.error), None)
        self.answers = pd.concat([fold.answers for fold in folds], ignore_index=True)
        self.is_answered, self.labels = (
            self.answers.notna().to_numpy(),
            np.array(self.answers.tolist()),
        )
        self.ratings = {
            method: pd.concat([fold.ratings[method] for fold in folds])
            .reindex(columns=classes_)
            .to_numpy()
            for method in set.intersection(*(set(fold.ratings) for fold in folds))
        }

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the recorded answers."""
        # A failed fold's gaps change the type of the array.
        return np.array(self.answers.iloc[X].tolist()) if self.error else self.labels[X]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the recorded probabilities; a class that a fold never saw has none."""
        if "predict_proba" not in self.ratings:
            raise ValueError(
                "The scoring needs predict_proba, which a model did not give. Wrap it in "
                "CalibratedClassifierCV."
            )
        return np.nan_to_num(self.ratings["predict_proba"][X])

    @available_if(lambda self: "decision_function" in self.ratings)
    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return the recorded margins; a class that a fold never saw has the lowest."""
        margins = np.nan_to_num(self.ratings["decision_function"][X], nan=-1e30)
        return margins[:, 1] if margins.shape[1] == 2 else margins

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags
