"""A support-vector classifier whose probabilities agree with its answers."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn import config_context
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_val_predict
from sklearn.svm import SVC
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

N_FOLDS = 3
# A fit's time grows with the square of its rows, and one temperature needs few.
MAX_ROWS_A_CLASS = 1000
TEMPERATURES = (0.05, 20.0)


class CalibratedSVC(SVC):
    """:class:`~sklearn.svm.SVC` with probabilities, and with all of its parameters.

    The most probable class is always the predicted one. It is SVC's answer too, unless no class
    beats all the others. Unlike SVC, it can be fitted to a single class, and then predicts that.

    Attributes
    ----------
    temperature_ : float
        Divides the margins before the softmax. It is 1 if a class has a single training row.

    Notes
    -----
    A class's score is its smallest one-against-one margin. The temperature minimises the log loss
    of the scores' softmax on three folds. Those are not shuffled, so where rows come tool by tool,
    they mostly hold out whole tools. They train on at most 1,000 rows a class. As in [1]_, the
    targets are softened by ``1 / (n + 2)``, so that classes which separate perfectly still leave
    some doubt.

    References
    ----------
    .. [1] J. Platt, "Probabilistic outputs for support vector machines and comparisons to
       regularized likelihood methods", 1999.

    Examples
    --------
    >>> from sktoolwear import CalibratedSVC
    >>> model = CalibratedSVC().fit([[0], [1], [2], [7], [8], [9]], ["sharp"] * 3 + ["worn"] * 3)
    >>> model.predict_proba([[1], [4.5]]).round(1)
    array([[0.9, 0.1],
           [0.5, 0.5]])
    """

    temperature_: float
    # Most of its state is scikit-learn's, which a model file holds as it is.
    _is_stored_whole = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit as :class:`~sklearn.svm.SVC` does, and then the temperature."""
        self.temperature_ = 1.0
        # A fold of whole machines may hold one class. A forest then answers with it, and so do we.
        if y is not None and len(classes := unique_labels(y)) == 1:
            validate_data(self, X, y, accept_sparse=True)
            self.classes_ = classes
            return self
        super().fit(X, y, sample_weight)
        y = column_or_1d(y)
        is_own = y[:, None] == self.classes_
        weights = np.ones(len(y)) if sample_weight is None else np.full(len(y), sample_weight)
        has_weight = weights > 0
        is_counted = is_own & has_weight[:, None]  # (n_rows, n_classes)
        counts = is_counted.sum(axis=0)
        if (rarest := counts.min()) == 0:
            raise ValueError(
                f"sample_weight is 0 for all rows of the class {self.classes_[counts.argmin()]}. "
                "Leave those rows out."
            )
        if rarest == 1:
            return self
        # Only rows with weight are dealt out, so that every fold trains on every class.
        fold = np.zeros(len(y), int)
        splits = StratifiedKFold(min(N_FOLDS, rarest)).split(y[has_weight], y[has_weight])
        for number, (_, test) in enumerate(splits):
            fold[np.flatnonzero(has_weight)[test]] = number
        plain = SVC(**self.get_params() | {"decision_function_shape": "ovo", "break_ties": False})
        # cross_val_predict numbers the classes.
        plain.set_params(class_weight=dict(enumerate(self.class_weight_)))
        # Of a large class, one row in every few stands for them all.
        step = np.ceil(counts / MAX_ROWS_A_CLASS)
        is_kept = is_counted & (is_counted.cumsum(axis=0) % step == 0)
        thinned = weights * (is_kept @ step)
        options = {"method": "decision_function", "params": {"sample_weight": thinned}}
        # These weights are our own, so the caller's routing has no say in them.
        with config_context(enable_metadata_routing=False):
            margins = cross_val_predict(plain, X, y, cv=PredefinedSplit(fold), **options)
        scores = self._scores(margins)
        targets = weights[:, None] * (len(y) * is_own + 2 / len(self.classes_))

        def loss(temperature: float) -> float:
            return -np.sum(targets * log_softmax(scores / temperature, axis=1))

        self.temperature_ = float(minimize_scalar(loss, bounds=TEMPERATURES).x)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class, of shape ``(n_rows, n_classes)``."""
        check_is_fitted(self, "classes_")
        if len(self.classes_) == 1:
            return np.ones((validate_data(self, X, accept_sparse=True, reset=False).shape[0], 1))
        pairwise = copy(self).set_params(decision_function_shape="ovo").decision_function(X)
        return softmax(self._scores(pairwise) / self.temperature_, axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of :meth:`predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable label."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, pairwise: np.ndarray) -> np.ndarray:
        """Return each class's margin over its strongest rival."""
        n_classes = len(self.classes_)
        # With two classes, scikit-learn flattens the margins and turns their sign.
        pairwise = -pairwise[:, None] if n_classes == 2 else pairwise
        first, second = np.triu_indices(n_classes, 1)
        margins = np.full((len(pairwise), n_classes, n_classes), np.inf)
        margins[:, first, second] = pairwise
        margins[:, second, first] = -pairwise
        return margins.min(axis=2)
