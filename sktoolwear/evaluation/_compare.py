"""Compare models on groups that they never saw."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_consistent_length, check_scalar

from .._core.tables import from_polars
from ._baselines import baselines
from ._cross_validation import CrossValidation, Result
from ._seeds import reseeded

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
    scored: Any = None,
    baseline: str | None = None,
    n_repeats: int = 1,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Bunch:
    """Cross-validate models on unseen groups, beside baselines that use no sensor.

    Groups reach every nested step that takes them. Unlabelled cuts are predicted but not scored,
    and train only a tracker. A model that fails gets a warning, NaN scores and an entry under
    ``error``; the other results stand.

    Parameters
    ----------
    models : dict of str to estimator
        All classifiers or all regressors.
    X : DataFrame, array, list or Series
        One row a cut. A loader's ``frame`` suits every recipe.
    y : array-like of shape (n_cuts,)
        The labels or the wear; NaN or None where there is none. With a
        :class:`~sktoolwear.LifeTracker` it is that model's ``y``, and shares of a life are scored.
    groups : array-like of shape (n_cuts,)
        Each cut's tool, machine or speed.
    ages : array-like of shape (n_cuts,), default=None
        Each tool's age at the cut, as numbers, durations or dates. It adds the age baseline.
        ``None`` takes the column ``age``, or a tracker's, if `X` is a DataFrame that has it.
    conditions : DataFrame, array or list of column names of `X`, default=None
        The cutting conditions for the age baseline; ``None`` takes a tracker's in `models`.
    cv : splitter, int or iterable of splits, default=None
        ``None`` leaves one group out at a time; an integer gives that many group folds.
    scoring : str or callable, default=None
        Any scikit-learn scorer. ``None`` gives accuracy, or the mean absolute error.
    scored : array-like of bool, default=None
        The cuts to score; the others still train. ``None`` is all, less those that a frame's column
        ``interpolated`` marks. For the ``data`` of ``slice_recordings``, pass its ``measured``.
    baseline : str, default=None
        The row that the gains are over: any of `models`, ``"dummy"`` or ``"clock"``. ``None``
        takes the better of those two.
    n_repeats : int, default=1
        How often each model is cross-validated, on the same splits. The first repeat takes the
        models as they are, and each later one gives every ``random_state`` in them a new seed.
        Scores and times are then means over the repeats.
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
            seconds over all folds; and ``error``. ``gain`` is how much better the pooled score is
            than the baseline's, and ``gain_low`` and ``gain_high`` are its 95% interval, which
            allows for other groups and other seeds. With repeats, ``repeat_std`` is the pooled
            score's standard deviation over them.
        predictions : DataFrame
            A row for each held-out cut, in the order of `X`: ``group``, ``fold``, ``y`` and each
            model's answer in the first repeat. A splitter that holds a cut out twice gives it two
            rows.
        metric : str
            The metric's name.
        baseline : str
            The baseline that the gains are over.

    Notes
    -----
    The age baseline has the row ``"clock"``. It is a tracker without features:
    ``WearTracker(features=[])`` on the tool, its age and the conditions. The tool is a frame's
    column ``tool``, or else the group. For classes, it tracks the stage's number. Where the labels
    do not rise through each tool's life, as with kinds of fault or with groups that mix tools, it
    is a random forest on the age and the conditions.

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
    if not isinstance(models, Mapping) or not models:
        raise TypeError('models must be a dict of estimators, such as {"svm": pipeline}.')
    if taken := RESERVED_NAMES & set(models):
        raise ValueError(f"The results use the name(s) {sorted(taken)}. Rename those models.")
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    X = from_polars(X)
    check_consistent_length(X, ages)
    estimators = list(models.values())
    validation = CrossValidation(estimators, X, y, groups, cv, scoring, scored)
    classifies = validation.classes is not None
    blind = baselines(estimators, classifies, X, validation.groups, ages, from_polars(conditions))
    entries = {name: (model, X) for name, model in models.items()} | blind
    if baseline not in [None, *entries]:
        raise ValueError(f"baseline={baseline!r} names no model. Choose from {list(entries)}.")
    repeats = [validation.evaluate(entries, n_jobs, progress)]
    for repeat in range(1, n_repeats):
        varied = {name: (reseeded(model, repeat), own) for name, (model, own) in entries.items()}
        repeats.append(validation.evaluate(varied, n_jobs, progress))
    results = {name: [repeat[name] for repeat in repeats] for name in entries}
    pooled = {name: np.array([result.pooled for result in results[name]]) for name in entries}
    if baseline is None:
        baseline = max(blind, key=lambda name: np.nan_to_num(pooled[name].mean(), nan=-np.inf))

    # Scorers negate an error, and the tables show the error itself.
    sign = -1 if validation.metric == "mae" else 1
    scores = {}
    summary = {}
    for name, own in results.items():
        folds = [fold for result in own for fold in result.answers.folds]
        error = next((fold.error for fold in folds if fold.error), None)
        by_group: pd.Series = sign * sum(result.by_group for result in own) / n_repeats
        gain, low, high = validation.gain(own, results[baseline])
        scores[name] = by_group
        summary[name] = {
            validation.metric: sign * pooled[name].mean(),
            **({"repeat_std": pooled[name].std(ddof=1)} if n_repeats > 1 else {}),
            "group_mean": np.nan if error else by_group.mean(),
            "group_std": np.nan if error else by_group.std(),
            "fit_time": sum(fold.fit_time for fold in folds) / n_repeats,
            "predict_time": sum(fold.predict_time for fold in folds) / n_repeats,
            "error": error,
            "gain": gain,
            "gain_low": low,
            "gain_high": high,
        }
    return Bunch(
        scores=pd.DataFrame(scores).T.rename_axis(index="model", columns="group"),
        summary=pd.DataFrame.from_dict(summary, "index").rename_axis("model"),
        predictions=_predictions(validation, repeats[0], X),
        metric=validation.metric,
        baseline=baseline,
    )


def _predictions(validation: CrossValidation, results: dict[str, Result], X: Any) -> pd.DataFrame:
    rows = validation.rows
    labels = {name: result.answers.predicted for name, result in results.items()}
    labels = {"y": validation.truth[rows]} | labels
    if validation.order is not None:
        labels = {k: pd.Categorical(v, validation.order, ordered=True) for k, v in labels.items()}
    folds = [number for number, (_, test) in enumerate(validation.splits) for _ in test]
    columns = {"group": validation.groups[rows], "fold": folds}
    index = X.index[rows] if isinstance(X, pd.Series | pd.DataFrame) else rows
    return pd.DataFrame(columns | labels, index).iloc[np.argsort(rows, kind="stable")]
