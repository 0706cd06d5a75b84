"""Fit a model without some cuts, and ask it about them. Every evaluation runs its folds here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._core.compat import safe_indexing
from .._core.groups import fit_with_groups


@dataclass
class Fold:
    """An unfitted model, all cuts, and the positions of those to train on and to hold out."""

    model: Any
    X: Any
    y: np.ndarray
    groups: np.ndarray
    train: np.ndarray
    test: np.ndarray

    def fit(self) -> Any:
        """Return a clone of the model that is fitted to the training cuts."""
        train = self.train
        X = safe_indexing(self.X, train)
        return fit_with_groups(self.model, X, self.y[train], self.groups[train])


def run_folds(
    answer: Callable, folds: Iterable[Fold], n_folds: int, n_jobs: int | None, progress: bool
) -> list:
    """Return ``answer(fold)`` for each fold, with a progress bar in a terminal or notebook."""
    finished = Parallel(n_jobs=n_jobs, return_as="generator")(map(delayed(answer), folds))
    return list(tqdm(finished, total=n_folds, unit="fit", disable=None if progress else True))


def in_cut_order(tables: Sequence[pd.DataFrame], positions: Sequence) -> pd.DataFrame:
    """Join tables, given the position among the cuts of each table's rows."""
    return pd.concat(tables).iloc[np.concatenate(positions).argsort(kind="stable")]
