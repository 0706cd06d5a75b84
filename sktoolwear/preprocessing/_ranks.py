"""Scale features by their ranks."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.compat import Interval

# Features come from float32 samples, so smaller relative differences are rounding.
RESOLUTION = 1e-4


class RankScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Map each feature to its rank among the training rows, from 0 to 1.

    A few extreme rows then cannot set a feature's scale. Unlike under
    :class:`~sklearn.preprocessing.QuantileTransformer`, a feature that is a non-zero constant
    but for rounding stays near 0, and does not become noise of full size.

    Parameters
    ----------
    n_quantiles : int, default=10
        The quantiles between which ranks are interpolated.

    Attributes
    ----------
    quantiles_ : ndarray of shape (n_quantiles, n_features)
        The training quantiles.
    widths_ : ndarray of shape (n_quantiles - 1, n_features)
        The gaps between them, each at least a ten-thousandth of the quantiles' size.

    Notes
    -----
    The output is the mean over ``k`` of ``clip((x - quantiles_[k]) / widths_[k], 0, 1)``.

    Examples
    --------
    >>> from sktoolwear import RankScaler
    >>> RankScaler(3).fit_transform([[1, 1.0], [2, 1.0000001], [900, 1.0000002]]).round(2)
    array([[0. , 0. ],
           [0.5, 0. ],
           [1. , 0. ]])
    """

    quantiles_: np.ndarray
    widths_: np.ndarray
    n_features_in_: int
    feature_names_in_: np.ndarray
    _parameter_constraints = {"n_quantiles": [Interval(Integral, 2, None, closed="left")]}

    def __init__(self, n_quantiles: int = 10) -> None:
        self.n_quantiles = n_quantiles

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the quantiles of each column of `X`. `y` is ignored."""
        self._validate_params()
        X = validate_data(self, X, dtype=float)
        self.quantiles_ = np.quantile(X, np.linspace(0, 1, self.n_quantiles), axis=0)
        rounding = (RESOLUTION * np.abs(self.quantiles_[:-1])).clip(1e-30)
        self.widths_ = np.maximum(np.diff(self.quantiles_, axis=0), rounding)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the rank of each value, in the shape of `X`."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        ranks = np.zeros_like(X)
        for start, width in zip(self.quantiles_[:-1], self.widths_, strict=True):
            ranks += (X - start).clip(0, width) / width
        return ranks / len(self.widths_)
