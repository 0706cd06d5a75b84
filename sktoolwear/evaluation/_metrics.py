"""Metrics that scikit-learn lacks. All skip cuts whose true value is NaN."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, multilabel_confusion_matrix

from .._core.checks import labelled_pairs, stated_order


def stage_report(y_true: Any, y_pred: Any, *, labels: Any = None) -> pd.DataFrame:
    """Tabulate precision, recall, specificity and F1 for each stage or class.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_cuts,)
        The true and the predicted labels.
    labels : array-like, default=None
        The rows of the table; ``None`` is the categories of an ordered categorical, or else every
        label that occurs, sorted.

    Returns
    -------
    DataFrame
        One row a label, with its ``support``. A ratio of no cuts to no cuts is NaN.

    Examples
    --------
    >>> from sktoolwear.evaluation import stage_report
    >>> stage_report([0, 0, 1, 1], [0, 1, 1, 1]).round(2)  # doctest: +NORMALIZE_WHITESPACE
           precision  recall  specificity    f1  support
    stage
    0           1.00     0.5          1.0  0.67        2
    1           0.67     1.0          0.5  0.80        2
    """
    labels = _stages(y_true, y_pred) if labels is None else labels
    y_true, y_pred = labelled_pairs(y_true, y_pred)
    counts = multilabel_confusion_matrix(y_true, y_pred, labels=labels).reshape(-1, 4)
    true_negative, false_positive, missed, found = map(pd.Series, counts.T)
    return pd.DataFrame(
        {
            "precision": found / (found + false_positive),
            "recall": found / (found + missed),
            "specificity": true_negative / (true_negative + false_positive),
            "f1": 2 * found / (2 * found + false_positive + missed),
            "support": found + missed,
        }
    ).set_axis(pd.Index(labels, name="stage"))


def specificity_score(y_true: Any, y_pred: Any, *, stage: Any = None, labels: Any = None) -> float:
    """Return the share of the cuts outside a stage that were not predicted to be in it.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_cuts,)
        The true and the predicted labels.
    stage : label, default=None
        The stage; ``None`` averages over all that occur.
    labels : array-like, default=None
        All stages, as in :func:`stage_report`. `stage` must be one of them.

    Returns
    -------
    float
        The specificity; 1 if no cut lies outside the stage.

    Examples
    --------
    >>> from sktoolwear.evaluation import specificity_score
    >>> specificity_score([0, 1, 1, 1, 2], [0, 1, 1, 2, 2], stage=2)
    0.75
    """
    chosen = np.union1d(*labelled_pairs(y_true, y_pred))
    if stage is not None:
        chosen = _one_of(stage, "stage", _stages(y_true, y_pred) if labels is None else labels)
    report = stage_report(y_true, y_pred, labels=chosen)
    return float(report["specificity"].fillna(1).mean())


def severe_recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    severe: Any = None,
    labels: Any = None,
    zero_division: float = np.nan,
) -> float:
    """Return the share of the severely worn cuts that were recognised.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_cuts,)
        The true and the predicted labels.
    severe : label, default=None
        The severe stage; ``None`` is the label ``"severe"``, or else the last of numbers, of an
        ordered categorical or of `labels`.
    labels : array-like, default=None
        All stages in order, as in :func:`stage_report`. `severe` must be one of them.
    zero_division : float, default=nan
        The answer where no cut is severe. A search needs a number, such as 0, to rank its folds.

    Returns
    -------
    float
        The recall.

    Examples
    --------
    >>> from sktoolwear.evaluation import severe_recall_score
    >>> severe_recall_score([0, 1, 2, 2], [0, 2, 2, 1])
    0.5
    """
    stages = _stages(y_true, y_pred) if labels is None else list(labels)
    if severe is None:
        is_ordered = labels is not None or stated_order(y_true, y_pred) is not None
        severe = _severe_stage(stages, is_ordered)
    report = stage_report(y_true, y_pred, labels=_one_of(severe, "severe", stages))
    return float(report["recall"].fillna(zero_division).iloc[0])


def specificity_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Score a classifier by :func:`specificity_score`; pass it as ``scoring``."""
    return specificity_score(y, estimator.predict(X))


def severe_recall_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Score a classifier by :func:`severe_recall_score`; pass it as ``scoring``.

    A fold without a severe cut scores 0 for every model, so a search can still rank them.
    :func:`compare` leaves such a group out instead.
    """
    return recall_of_severe(estimator, X, y, zero_division=0.0)


def recall_of_severe(
    estimator: Any, X: Any, y: Any, order: list | None = None, zero_division: float = np.nan
) -> float:
    """Score a classifier on cuts that may lack the severe stage: its own classes count too."""
    y_true, y_pred = labelled_pairs(y, estimator.predict(X))
    order = order or stated_order(y)
    stages = order or np.union1d(y_true, estimator.classes_).tolist()
    severe = _severe_stage(stages, is_ordered=order is not None)
    return severe_recall_score(
        y_true, y_pred, severe=severe, labels=stages, zero_division=zero_division
    )


def wear_error_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Score a regressor by its negated mean absolute error; pass it as ``scoring``."""
    return -float(mean_absolute_error(*labelled_pairs(y, estimator.predict(X))))


def _stages(y_true: Any, y_pred: Any) -> list[Any]:
    order = stated_order(y_true, y_pred) or []
    found = np.union1d(*labelled_pairs(y_true, y_pred)).tolist()
    return [label for label in found if label not in order] + order


def _severe_stage(stages: list, is_ordered: bool) -> Any:
    if "severe" in stages:
        return "severe"
    if isinstance(stages[-1], str) and not is_ordered:
        raise ValueError(
            f"The labels {stages} do not say which stage is severe. Name it: "
            "make_scorer(severe_recall_score, severe=...)."
        )
    return stages[-1]


def _one_of(stage: Any, parameter: str, labels: Any) -> Any:
    if stage not in list(labels):
        raise ValueError(
            f"{parameter}={stage!r} is not among the labels {list(labels)}. Correct it or, if "
            "these cuts merely lack that stage, list all stages in labels."
        )
    return [stage]
