"""Hand another model's estimate of wear to the tracker, without handing it the labels."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.model_selection import GroupKFold
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from .._core.checks import as_numbers
from .._core.compat import HasMethods, Interval

ESTIMATE = "estimate"


class HeldOutEstimate(BaseEstimator):
    """Add the column ``estimate`` to a frame, from regressors that never saw the row's tool.

    A network all but repeats the labels that it was trained on. A tracker fitted to those outputs
    trusts them too much, and its intervals are too narrow on new tools. So :meth:`fit_transform`,
    which a Pipeline calls, differs from :meth:`fit` followed by :meth:`transform`.

    Parameters
    ----------
    estimator : regressor
        It gets the whole frame; a recipe with ``task="wear"``, say.
    tool : str, default="tool"
        The column that names each cut's tool.
    n_splits : int, default=4
        The tools are dealt into at most this many folds, and `estimator` is fitted without each.

    Attributes
    ----------
    estimators_ : list of regressors
        One for each fold. New cuts get the mean of their estimates.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sktoolwear import HeldOutEstimate, WearTracker, make_svm_pipeline
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=3, n_cuts=10, random_state=0)
    >>> step = HeldOutEstimate(make_svm_pipeline(cuts.fs, task="wear"))
    >>> model = make_pipeline(step, WearTracker(features=["estimate"]))
    >>> model.fit(cuts.frame, cuts.wear).predict(cuts.frame).shape
    (30,)
    """

    estimators_: list[Any]
    _parameter_constraints = {
        "estimator": [HasMethods(["fit", "predict"])],
        "tool": [str],
        "n_splits": [Interval(Integral, 2, None, closed="left")],
    }

    def __init__(self, estimator: Any, tool: str = "tool", n_splits: int = 4) -> None:
        self.estimator = estimator
        self.tool = tool
        self.n_splits = n_splits

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Fit a regressor for each fold, to the cuts whose wear `y` is not NaN."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any) -> pd.DataFrame:
        """Fit, and give each row of `X` the estimate of the regressor that lacked its tool."""
        self._validate_params()
        self._check_frame(X)
        if not is_regressor(self.estimator):
            raise TypeError('estimator must be a regressor. Give a recipe task="wear".')
        check_consistent_length(X, y)
        wear = as_numbers(y)
        tools = pd.factorize(X[self.tool], sort=True)[0]
        labelled = ~np.isnan(wear)
        if (n_tools := len(set(tools[labelled]))) < 2:
            raise ValueError(f"y must label cuts of at least two tools; it labels {n_tools}.")
        fitted = []
        estimates = np.full(len(X), np.nan)
        known = tools[labelled]
        for _, test in GroupKFold(min(self.n_splits, n_tools)).split(known, groups=known):
            held_out = np.isin(tools, known[test]) | ~np.isin(tools, known)
            train = labelled & ~held_out
            fitted.append(clone(self.estimator).fit(X[train], wear[train]))
            estimates[held_out] = fitted[-1].predict(X[held_out])
        self.estimators_ = fitted
        return X.assign(**{ESTIMATE: estimates})

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return `X` with the mean of the regressors' estimates."""
        check_is_fitted(self)
        self._check_frame(X)
        return X.assign(**{ESTIMATE: np.mean([one.predict(X) for one in self.estimators_], axis=0)})

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: the output is always a pandas DataFrame."""
        return self

    def _check_frame(self, X: Any) -> None:
        if not isinstance(X, pd.DataFrame) or self.tool not in X or ESTIMATE in X:
            raise ValueError(
                f"X must be a pandas DataFrame with the column {self.tool!r}, and without one "
                f"named {ESTIMATE!r}. Pass a loader's frame."
            )
