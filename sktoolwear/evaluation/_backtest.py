"""Replay a tracker's advice on tools that it never saw, and count what it would have saved."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.utils import Bunch, check_consistent_length

from .. import LifeTracker
from .._core.checks import as_numbers
from .._core.pipelines import final_estimator, prepare, split_fitted
from .._core.tables import from_polars
from ._age_baseline import TRACKERS, without_features
from ._folds import Fold, in_cut_order, run_folds
from ._inputs import as_flags, scored_cuts, shares_of_life, tools_and_ages
from ._policy import FIXED, Lives, totals
from ._resampling import mean_with_interval
from ._signal_steps import folds_sharing_features

SAVINGS = ["saving", "saving_low", "saving_high", "gain", "gain_low", "gain_high"]


def backtest(
    model: Any,
    frame: pd.DataFrame,
    wear: Any,
    limit: float,
    *,
    coverage: float = 0.9,
    risk: float | None = None,
    overrun_cost: float | list[float] = 1.0,
    scored: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Bunch:
    """Find what a tracker's advice would have cost, beside two policies that read no sensor.

    Each tool is left out in turn. The age baseline, which the tables call ``"clock"``, is the same
    tracker without features. The fixed interval is the cheapest one under a log-normal fit of the
    other tools' lives. Costs are those of :func:`policy_cost`.

    Parameters
    ----------
    model : estimator
        A :class:`~sktoolwear.WearTracker` or :class:`~sktoolwear.LifeTracker`, a Pipeline that ends
        in one, or a search over either. It is cloned, and nested steps get the tools as groups.
    frame : DataFrame
        What the model takes, with the tracker's columns of the tool and its age.
    wear : array-like of shape (n_cuts,)
        The model's ``y``: wear, NaN where there is no reading. For a ``LifeTracker`` it is true on
        the last cut of each worn tool; that cut is past the limit, and errors are shares of a life.
    limit : float
        The wear limit; 1 for a ``LifeTracker``.
    coverage, risk : float
        As in :func:`~sktoolwear.wear_report`.
    overrun_cost : float or list of float, default=1.0
        As in :func:`policy_cost`; the advice follows it too. A list tries each cost on the same
        fits, and gives every table a first index level ``overrun_cost``.
    scored : array-like of bool, default=None
        The cuts that count towards ``wear_error`` and ``coverage``, as in :func:`compare`.
    n_jobs : int, default=None
        Tools to fit at once, through joblib.
    progress : bool, default=True
        Whether to show a progress bar in a terminal or notebook.

    Returns
    -------
    Bunch
        report, clock_report : DataFrame
            With the index of `frame`, each tool's :func:`~sktoolwear.wear_report` from a fit
            without it.
        summary : DataFrame
            The rows ``"model"``, ``"clock"`` and ``"fixed interval"``. ``wear_error`` (the mean
            absolute error) and ``coverage`` are over cuts, and NaN for the fixed interval.
            ``unused_life``, ``overrun_share`` and ``cost`` are over tools.
        savings : DataFrame
            The rows ``"clock"`` and ``"fixed interval"``. ``saving`` is their cost less the
            model's, and ``gain`` their wear error less the model's. Each has a 95% interval from
            resampling tools, in ``saving_low``, ``saving_high``, ``gain_low`` and ``gain_high``.
        tools : DataFrame
            A row for each policy and tool: ``life``, ``unused_life``, ``cuts_past_limit``, ``cost``
            and, for the fixed one, ``interval``.

    Examples
    --------
    >>> from sktoolwear import make_wear_tracker_pipeline
    >>> from sktoolwear.datasets import make_milling
    >>> from sktoolwear.evaluation import backtest
    >>> cuts = make_milling(n_tools=3, n_cuts=10, random_state=0)
    >>> result = backtest(make_wear_tracker_pipeline(cuts.fs), cuts.frame, cuts.wear, limit=0.15)
    >>> list(result.summary.index)
    ['model', 'clock', 'fixed interval']
    """
    frame = from_polars(frame)
    tracker = final_estimator(model)
    if not isinstance(tracker, TRACKERS):
        raise TypeError(
            f"model ends in {type(tracker).__name__}, not in a tracker. Build one with "
            "make_wear_tracker_pipeline, or use compare."
        )
    tools, ages = tools_and_ages(tracker, frame)
    check_consistent_length(frame, wear)
    if isinstance(tracker, LifeTracker):
        y = as_flags(wear, "For a LifeTracker, wear")
        n_worn = len(set(tools[y]))
        if limit != 1 or n_worn < 2:
            raise ValueError(
                "A LifeTracker's backtest needs limit=1, the end of a life, and at least two worn "
                f"tools; got limit={limit!r} and {n_worn}."
            )
        truth = shares_of_life(y, tools, ages)
        # A tool that was not worn out is known to have stayed below the limit.
        known_wear = np.nan_to_num(truth)
    else:
        known_wear = truth = y = as_numbers(wear)
    costs = np.atleast_1d(overrun_cost).tolist()
    lives_at = {cost: Lives(known_wear, tools, ages, limit, cost) for cost in costs}
    lives = lives_at[costs[0]]
    if np.isfinite(lives.life).sum() < 2:
        raise ValueError("A backtest leaves out one tool, so wear must cover at least two tools.")
    truth = np.where(scored_cuts(frame, truth, scored), truth, np.nan)

    splits = list(LeaveOneGroupOut().split(frame, groups=lives.tool))
    folds = folds_sharing_features(model, frame, y, tools, splits)
    answer = partial(_reports, costs=costs, limit=limit, coverage=coverage, risk=risk)
    by_fold = run_folds(answer, folds, len(splits), n_jobs, progress)
    held_out = [test for _, test in splits]
    results = {}
    for cost in costs:
        report, age_report = (
            in_cut_order(parts, held_out).set_axis(frame.index)
            for parts in zip(*(reports[cost] for reports in by_fold), strict=True)
        )
        tables = _judge({"model": report, "clock": age_report}, truth, lives_at[cost])
        results[cost] = Bunch(report=report, clock_report=age_report, **tables)
    if np.ndim(overrun_cost) == 0:
        return results[costs[0]]
    by_name = {name: {cost: results[cost][name] for cost in costs} for name in results[costs[0]]}
    return Bunch(**{name: pd.concat(by_name[name], names=["overrun_cost"]) for name in by_name})


def _reports(fold: Fold, costs: list[float], **advice: Any) -> dict[float, list[pd.DataFrame]]:
    """Return for each cost the model's report on the held-out tool, and the age baseline's."""
    model = fold.fit()
    steps, tracker = split_fitted(model)
    test = prepare(steps, fold.X.iloc[fold.test])

    # The baseline follows the fitted tracker, since a search may have chosen its conditions.
    baseline, columns = without_features(tracker)
    train = fold.X.iloc[fold.train]
    if not set(columns) <= set(train):  # a step makes a condition
        train = prepare(steps, train)
    baseline.fit(train[columns], fold.y[fold.train])
    return {
        cost: [one.report(test, overrun_cost=cost, **advice) for one in (tracker, baseline)]
        for cost in costs
    }


def _judge(reports: dict[str, pd.DataFrame], truth: np.ndarray, lives: Lives) -> dict[str, Any]:
    """Return the tables ``summary``, ``savings`` and ``tools``."""
    outcomes = {}
    errors = {FIXED: np.nan}
    coverages = {}
    for name, report in reports.items():
        outcomes[name] = lives.outcome(lives.made_under(report["change"]))
        errors[name] = np.abs(report["wear"].to_numpy() - truth)
        is_inside = (report["lower"] <= truth) & (truth <= report["upper"])
        coverages[name] = is_inside[~np.isnan(truth)].mean()
    intervals = np.array([lives.planned_interval(without=tool) for tool in range(len(lives.names))])
    outcomes[FIXED] = lives.outcome(lives.age <= intervals[lives.tool])
    outcomes[FIXED]["interval"] = pd.Series(intervals, lives.names)

    summary = totals(outcomes)
    summary = summary.assign(wear_error=pd.DataFrame(errors).mean(), coverage=pd.Series(coverages))
    savings = {}
    for name in ("clock", FIXED):
        saved = outcomes[name]["cost"] - outcomes["model"]["cost"]
        saving = mean_with_interval(saved, saved.index)
        gain = mean_with_interval(errors[name] - errors["model"], lives.tool)
        savings[name] = saving + gain
    return {
        "summary": summary[["wear_error", "coverage", "unused_life", "overrun_share", "cost"]],
        "savings": pd.DataFrame.from_dict(savings, "index", columns=SAVINGS),
        "tools": pd.concat(outcomes, names=["policy"]),
    }
