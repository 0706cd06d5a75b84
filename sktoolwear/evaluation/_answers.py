"""Record a model's held-out answers, so that any scorer can pool them over folds."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._core.compat import safe_indexing
from ._folds import Fold
from ._inputs import fill_gaps


@dataclass
class FoldAnswers:
    """What a model answered for one fold's held-out cuts; NaN if it failed."""

    predicted: pd.Series
    # Under the name of each method that rates the classes, a column a class.
    ratings: dict[str, pd.DataFrame]
    fit_time: float = 0.0
    predict_time: float = 0.0
    error: str | None = None


def answer_fold(fold: Fold, rating_methods: list[str]) -> FoldAnswers:
    """Fit and predict, and turn a failure into a record of it."""
    try:
        started = perf_counter()
        model = fold.fit()
        held_out = safe_indexing(fold.X, fold.test)
        fitted = perf_counter()
        predicted = pd.Series(model.predict(held_out))
        finished = perf_counter()
        ratings = {}
        for method in rating_methods:
            if hasattr(model, method):
                rated = getattr(model, method)(held_out)
                if rated.ndim == 1:  # the margin of the second of two classes
                    rated = np.column_stack([-rated, rated])
                if rated.shape[1] == len(model.classes_):  # not so for one against one
                    ratings[method] = pd.DataFrame(rated, columns=model.classes_)
        return FoldAnswers(predicted, ratings, fitted - started, finished - fitted)
    except Exception as error:
        return FoldAnswers(
            pd.Series(np.nan, fold.test), {}, error=f"{type(error).__name__}: {error}"
        )


class HeldOutAnswers(BaseEstimator):
    """All folds' answers in a row, as an estimator whose `X` is the positions to look up."""

    def __init__(self, folds: list[FoldAnswers], classes_: np.ndarray | None) -> None:
        self.folds = folds
        self.classes_ = classes_
        self.error = next((fold.error for fold in folds if fold.error), None)
        self.predicted = pd.concat([fold.predicted for fold in folds]).to_numpy()
        self.is_missing = pd.isna(self.predicted)
        self.labels = fill_gaps(self.predicted)
        self.ratings = {}
        for method in set.intersection(*(set(fold.ratings) for fold in folds)):
            table = pd.concat([fold.ratings[method] for fold in folds])
            self.ratings[method] = table.reindex(columns=classes_).to_numpy()

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the recorded answers."""
        return self.labels[X]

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
