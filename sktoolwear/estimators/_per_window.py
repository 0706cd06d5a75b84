"""Train on windows, answer per cut."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._core.checks import check_labelled
from .._core.compat import HasMethods, check_sample_weight
from .._core.groups import groups_for_fit, weights_for_fit
from .._core.reading import WINDOWS, ReadsCuts, read_cuts
from .._core.resources import check_fits_in_memory

PREDICTION_BATCH_VALUES = 2**21


class PerWindowClassifier(ReadsCuts, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Train a classifier on every window of every cut, and give one answer a cut.

    The windows are taken apart only inside this step, so cross-validation never puts those of one
    cut on both sides of a split. Cuts may have different numbers of windows.

    Parameters
    ----------
    estimator : classifier
        Takes signals of shape ``(n, n_channels, size)``; usually a Pipeline. A cut's answer
        averages its windows' probabilities, or counts their votes if there are none.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone.
    classes_ : ndarray
        The labels.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> from sktoolwear import PerWindowClassifier, SignalFeatures, Windower
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=1, n_cuts=6, random_state=0)
    >>> inner = make_pipeline(SignalFeatures(cuts.fs), SVC())
    >>> model = make_pipeline(Windower(5000), PerWindowClassifier(inner))
    >>> model.fit(cuts.data, cuts.target).predict(cuts.data).shape
    (6,)
    """

    estimator_: Any
    classes_: np.ndarray
    __metadata_request__fit = {"groups": True}
    _parameter_constraints = {"estimator": [HasMethods(["fit", "predict"])]}

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit a clone of `estimator` to all windows, each labelled as its cut is.

        Parameters
        ----------
        X : array of shape (n_cuts, n_windows, n_channels, size), DataFrame, list or Series
            The output of :class:`Windower`.
        y : array-like of shape (n_cuts,)
            The labels.
        groups : array-like of shape (n_cuts,), default=None
            Each cut's tool. Inner steps that take ``groups`` get each window's tool or, without
            these, the index of its cut.
        sample_weight : array-like of shape (n_cuts,), default=None
            Each cut's weight. The estimator, or a Pipeline's last step, gets it for each window.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._validate_params()
        cuts = read_cuts(X, WINDOWS, self)
        y = column_or_1d(check_labelled(y), warn=True)
        check_consistent_length(cuts.items, y, groups)
        check_classification_targets(y)
        cuts.check_finite()
        # The position of each window's cut.
        owner = np.repeat(np.arange(len(cuts)), [shape[0] for shape in cuts.shapes])
        estimator = clone(self.estimator)
        params = groups_for_fit(estimator, owner if groups is None else np.asarray(groups)[owner])
        if sample_weight is not None:
            weights = check_sample_weight(sample_weight, y, ensure_non_negative=True)
            params |= weights_for_fit(estimator, weights[owner])
        self.estimator_ = estimator.fit(
            cuts.as_recordings(_stack_windows(cuts.items)), y[owner], **params
        )
        self.classes_ = self.estimator_.classes_
        return self

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the mean of each cut's window probabilities."""
        return self._average(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return one label a cut."""
        winners = self._average(X).argmax(axis=1)
        return self.classes_[winners]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = get_tags(self.estimator).classifier_tags.poor_score
        return tags

    def _average(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        cuts = read_cuts(X, WINDOWS, self, reset=False)
        means = []
        for batch in cuts.batches(PREDICTION_BATCH_VALUES):
            windows = cuts.as_recordings(_stack_windows(batch))
            if hasattr(self.estimator_, "predict_proba"):
                shares = self.estimator_.predict_proba(windows)
            else:
                shares = self.estimator_.predict(windows)[:, None] == self.classes_
            means.append(shares.reshape(*batch.shape[:2], -1).mean(axis=1))
        return np.concatenate(means)


def _stack_windows(cuts: Any) -> np.ndarray:
    check_fits_in_memory(sum(cut.size for cut in cuts), "The set of all windows")
    return np.concatenate(list(cuts), dtype=np.float32, casting="unsafe")
