"""Compare models on groups that they never saw."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, check_consistent_length
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._checks import as_labels
from .._containers import from_polars
from .._groups import is_search
from ._baselines import baselines
from ._folds import Replay, run_fold
from ._metrics import wear_error_scorer

RESERVED_NAMES = {"dummy", "clock", "group", "fold", "y"}


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    groups: Any,
    *,
    ages: Any = None,
    conditions: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Bunch:
    """Cross-validate models on unseen groups, beside baselines that use no sensor.

    Groups reach every nested step that takes them. Unlabelled cuts are predicted but not scored,
    and train only a :class:`~sktoolwear.WearTracker`. A model that fails gets a warning, NaN
    scores and an entry under ``error``; the other results stand.

    Parameters
    ----------
    models : dict of str to estimator
        All classifiers or all regressors.
    X : DataFrame, array, list or Series
        One row a cut. A loader's ``frame`` suits every recipe.
    y : array-like of shape (n_cuts,)
        The labels or the wear; NaN or None where there is none.
    groups : array-like of shape (n_cuts,)
        Each cut's tool, machine or speed.
    ages : array-like of shape (n_cuts,), default=None
        Each tool's age at the cut. It adds ``"clock"``, a random forest on age and `conditions`
        alone. ``None`` takes the column ``age`` if `X` is a DataFrame that has one.
    conditions : DataFrame, array or list of column names of `X`, default=None
        The cutting conditions that the clock may use.
    cv : splitter, int or iterable of splits, default=None
        ``None`` leaves one group out at a time; an integer gives that many group folds.
    scoring : str or callable, default=None
        Any scikit-learn scorer. ``None`` gives accuracy, or the mean absolute error.
    n_jobs : int, default=None
        Fits to run at once, through joblib.
    progress : bool, default=True
        Whether to show a progress bar in a terminal or notebook.

    Returns
    -------
    Bunch
        scores : DataFrame
            The metric, with a row for each model and a column for each group.
        summary : DataFrame
            A row for each model, ``"dummy"`` included: the metric pooled over all cuts, under its
            own name; ``group_mean`` and ``group_std``; ``fit_time`` and ``predict_time`` in
            seconds over all folds; and ``error``.
        predictions : DataFrame
            A row for each held-out cut, in the order of `X`: ``group``, ``fold``, ``y`` and each
            model's answer. A splitter that holds a cut out twice gives it two rows.
        metric : str
            The metric's name.

    Examples
    --------
    >>> from sktoolwear import make_svm_pipeline
    >>> from sktoolwear.datasets import make_milling
    >>> from sktoolwear.evaluation import compare
    >>> cuts = make_milling(n_tools=3, n_cuts=10, random_state=0)
    >>> models = {"svm": make_svm_pipeline(cuts.fs)}
    >>> result = compare(models, cuts.frame, cuts.target, cuts.groups)
    >>> list(result.summary.index), result.scores.shape
    (['svm', 'dummy', 'clock'], (3, 3))
    """
    classifies = _check_models(models)
    X, conditions = from_polars(X), from_polars(conditions)
    check_consistent_length(X, y, groups, ages)
    y, groups = as_labels(y), np.asarray(groups)
    if groups.ndim != 1 or pd.isna(groups).any() or len(np.unique(groups)) < 2:
        raise ValueError("groups must name each cut's tool, and at least two different tools.")
    labelled = ~pd.isna(y)
    if classifies:
        # A placeholder for the gaps gives the labels back their own type.
        known = np.array(y[labelled].tolist())
        fit_y = np.full(len(y), known[0], dtype=known.dtype)
        fit_y[labelled] = known
    else:
        fit_y = y = np.where(labelled, y, np.nan).astype(float)

    splitter = LeaveOneGroupOut() if cv is None else GroupKFold(cv) if isinstance(cv, int) else cv
    splits = list(check_cv(splitter).split(X, fit_y, groups))
    entries = {name: (model, X) for name, model in models.items()}
    entries |= baselines(classifies, X, len(y), ages, conditions)
    classes = np.unique(fit_y) if classifies else None
    metric, scorer = _choose_metric(scoring, classifies)

    jobs = [
        delayed(run_fold)(
            model,
            data,
            fit_y,
            groups,
            (train if _learns_from_unlabelled(model) else train[labelled[train]], test),
            with_probabilities=classifies and scoring is not None,
        )
        for model, data in entries.values()
        for train, test in splits
    ]
    finished = Parallel(n_jobs=n_jobs, return_as="generator")(jobs)
    results = iter(list(tqdm(finished, total=len(jobs), unit="fit", disable=not progress or None)))

    rows = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    predictions = pd.DataFrame({"group": groups[rows], "fold": fold, "y": y[rows]})
    scores, summary = {}, {}
    for name in entries:
        folds = [next(results) for _ in splits]
        error = next((one.error for one in folds if one.error), None)
        if error:
            warnings.warn(f"The model {name!r} failed: {error}", stacklevel=2)
        replay = Replay(folds, classes)
        predictions[name] = replay.answers
        scores[name] = {
            group: replay.score_rows(scorer, fit_y[rows], labelled[rows] & (groups[rows] == group))
            for group in np.unique(groups[rows]).tolist()
        }
        by_group = pd.Series(scores[name])
        summary[name] = {
            metric: replay.score_rows(scorer, fit_y[rows], labelled[rows]),
            "group_mean": by_group.mean() if error is None else np.nan,
            "group_std": by_group.std() if error is None else np.nan,
            "fit_time": sum(one.fit_time for one in folds),
            "predict_time": sum(one.predict_time for one in folds),
            "error": error,
        }
    predictions.index = X.index[rows] if isinstance(X, pd.Series | pd.DataFrame) else rows
    return Bunch(
        scores=pd.DataFrame.from_dict(scores, "index").rename_axis(index="model", columns="group"),
        summary=pd.DataFrame.from_dict(summary, "index").rename_axis("model"),
        predictions=predictions.iloc[np.argsort(rows, kind="stable")],
        metric=metric,
    )


def _check_models(models: Mapping[str, Any]) -> bool:
    """Return whether the models classify."""
    if not isinstance(models, Mapping) or not models:
        raise TypeError('models must be a dict of estimators, such as {"svm": pipeline}.')
    if taken := RESERVED_NAMES & set(models):
        raise ValueError(f"The results use the name(s) {sorted(taken)}. Rename those models.")
    kinds = {is_classifier(model) for model in models.values()}
    if len(kinds) > 1:
        raise ValueError("models mixes classifiers and regressors. Compare each kind on its own.")
    return kinds.pop()


def _choose_metric(scoring: Any, classifies: bool) -> tuple[str, Any]:
    if scoring is None and not classifies:
        return "mae", lambda *arguments: -wear_error_scorer(*arguments)
    scoring = scoring or "accuracy"
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError("scoring takes one scorer. Compute other metrics from the predictions.")
    return scoring if isinstance(scoring, str) else "score", check_scoring(scoring=scoring)


def _learns_from_unlabelled(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _learns_from_unlabelled(model[-1])
    if is_search(model):
        return _learns_from_unlabelled(model.estimator)
    return getattr(model, "_learns_from_unlabelled", False)
