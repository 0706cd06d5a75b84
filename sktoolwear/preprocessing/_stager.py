"""Turn measured wear into ordered stages."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.mixture import GaussianMixture
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.checks import COUNT
from .._core.stages import check_thresholds, stages_of


class WearStager(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Divide wear into ordered, contiguous stages, numbered from 0.

    It takes a vector of wear or one column, and returns the same shape. A cut without a reading
    gets NaN.

    Parameters
    ----------
    n_stages : int, default=3
        The number of stages to find, by expectation-maximisation of a Gaussian mixture.
    thresholds : list of float, default=None
        The rising wear values at which each later stage begins. If given, nothing is learnt.

    Attributes
    ----------
    thresholds_ : ndarray of shape (n_stages - 1,)
        The wear at which each later stage begins.

    Notes
    -----
    A Gaussian mixture is fitted to the readings. Each threshold lies where it puts the least of the
    mixture's probability into a wrong stage, so stages stay contiguous where components overlap.

    References
    ----------
    "Research on Tool Wear State Recognition Method Based on Multi-Scale Feature Extraction and Deep
    Residual Network Fusion", Measurement Science Review, 2026, doi:10.2478/msr-2026-0003.

    Examples
    --------
    >>> from sktoolwear import WearStager
    >>> WearStager().fit_transform([0.02, 0.03, 0.14, 0.15, 0.17, 0.41, 0.45])
    array([0, 0, 1, 1, 1, 2, 2])
    """

    thresholds_: np.ndarray
    n_features_in_: int
    feature_names_in_: np.ndarray
    _parameter_constraints = {"n_stages": [COUNT], "thresholds": ["array-like", None]}

    def __init__(self, n_stages: int = 3, thresholds: list[float] | None = None) -> None:
        self.n_stages = n_stages
        self.thresholds = thresholds

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the thresholds.

        Parameters
        ----------
        X : array-like of shape (n_cuts,) or (n_cuts, 1)
            Measured wear; NaN is skipped.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted stager.
        """
        self._validate_params()
        wear = self._read(X, reset=True)
        self.thresholds_ = (
            _mixture_thresholds(wear[~np.isnan(wear)], self.n_stages)
            if self.thresholds is None
            else check_thresholds(self.thresholds)
        )
        return self

    def transform(self, X: Any) -> Any:
        """Return the stage of each wear value, in the shape of `X`."""
        check_is_fitted(self)
        stages = stages_of(self._read(X, reset=False), self.thresholds_)
        if isinstance(X, pd.Series):
            return pd.Series(stages, index=X.index, name=X.name)
        return stages.reshape(np.shape(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _read(self, X: Any, reset: bool) -> np.ndarray:
        column = np.asarray(X)[:, None] if np.ndim(X) == 1 else X
        wear = validate_data(self, column, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        if wear.shape[1] != 1:
            raise ValueError(
                f"Expected one wear value a cut, but X has {wear.shape[1]} columns. Reduce the "
                "edges first, for example with X.max(axis=1)."
            )
        return wear[:, 0]


def _mixture_thresholds(wear: np.ndarray, n_stages: int) -> np.ndarray:
    values, counts = np.unique(wear, return_counts=True)
    if len(values) < n_stages:
        raise ValueError(
            f"n_stages={n_stages} needs as many distinct wear readings, and there are "
            f"{len(values)}. Lower n_stages, or give thresholds."
        )
    if n_stages == 1:
        return np.array([])
    standard = (wear - wear.mean()) / wear.std()
    # The floor stops a component from collapsing on a repeated reading, such as 0 for new tools.
    mixture = GaussianMixture(n_stages, reg_covar=1e-3, n_init=5, max_iter=500, random_state=0)
    mixture.fit(standard[:, None])
    order = np.argsort(mixture.means_[:, 0])
    belief = mixture.predict_proba((values[:, None] - wear.mean()) / wear.std())[:, order]

    # A wide component can win on both sides of a narrow one. Each boundary therefore goes where
    # it misplaces the least probability, and leaves every stage at least one value.
    boundaries = [0]
    for stage in range(1, n_stages):
        later = belief[:, stage:].sum(axis=1)
        cost = np.cumsum(counts * (2 * later - 1))
        first = boundaries[-1]
        last = len(values) - (n_stages - stage)
        boundaries.append(first + 1 + int(cost[first:last].argmin()))
    above = np.array(boundaries[1:])
    return (values[above - 1] + values[above]) / 2
