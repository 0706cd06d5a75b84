"""Replay a tracker's advice on tools that it never saw, and count what it would have saved."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_consistent_length
from sklearn.utils.parallel import delayed

from .. import LifeTracker, wear_report
from .._core.checks import as_numbers
from .._core.groups import final_estimator, fit_with_groups
from .._core.tables import from_polars
from ..wear import DEFAULT_RISK, Tracker, prepare, split_model
from ._clock import clock_of
from ._folds import run_all
from ._inputs import as_flags, scored_cuts, shares_of_life
from ._policy import Lives, totals
from ._resampling import mean_with_interval
from ._signal_steps import SignalSteps

FIXED = "fixed interval"


def backtest(
    model: Any,
    frame: pd.DataFrame,
    wear: Any,
    limit: float,
    *,
    coverage: float = 0.9,
    risk: float = DEFAULT_RISK,
    overrun_cost: float = 1.0,
    scored: Any = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Bunch:
    """Find what a tracker's advice would have cost, beside the clock's and a fixed interval's.

    Each tool is left out in turn. The clock is the same tracker without features. The fixed
    interval is the cheapest one for the other tools. Costs are those of :func:`policy_cost`.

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
    overrun_cost : float, default=1.0
        As in :func:`policy_cost`.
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
    tracker = _check_tracker(model, frame)
    check_consistent_length(frame, wear)
    tools, ages = frame[tracker.tool].to_numpy(), frame[tracker.age]
    if isinstance(tracker, LifeTracker):
        y = as_flags(wear, "For a LifeTracker, wear")
        if limit != 1 or len(set(tools[y])) < 2:
            raise ValueError(
                "A LifeTracker's backtest needs limit=1, the end of a life, and at least two worn "
                f"tools; got limit={limit!r} and {len(set(tools[y]))}."
            )
        truth = shares_of_life(y, tools, ages)
        # A tool that was not worn out is known to have stayed below the limit.
        lives = Lives(np.nan_to_num(truth), tools, ages, limit, overrun_cost)
    else:
        truth = y = as_numbers(wear)
        lives = Lives(truth, tools, ages, limit, overrun_cost)
    if np.isfinite(lives.life).sum() < 2:
        raise ValueError("A backtest leaves out one tool, so wear must cover at least two tools.")
    truth = np.where(scored_cuts(frame, truth, scored), truth, np.nan)

    steps, numbers = SignalSteps(model, frame), range(len(lives.names))
    advice = {"limit": limit, "coverage": coverage, "risk": risk}
    jobs = (
        delayed(_held_out_reports)(steps.rest, steps.run(train, y), y, tools, train, advice)
        for train in (lives.tool != number for number in numbers)
    )
    folds = run_all(jobs, len(numbers), n_jobs, progress)
    position = lives.tool.argsort(kind="stable").argsort()
    reports = {
        name: pd.concat([fold[name] for fold in folds]).iloc[position].set_axis(frame.index)
        for name in folds[0]
    }
    return Bunch(
        report=reports["model"], clock_report=reports["clock"], **_judge(reports, truth, lives)
    )


def _check_tracker(model: Any, frame: Any) -> Tracker:
    if not isinstance(tracker := final_estimator(model), Tracker):
        raise TypeError(
            f"model ends in {type(tracker).__name__}, not in a tracker. Build one with "
            "make_wear_tracker_pipeline, or use compare."
        )
    if not isinstance(frame, pd.DataFrame) or not {tracker.tool, tracker.age} <= set(frame):
        raise ValueError(
            f"frame must be a DataFrame with the columns {tracker.tool!r} and {tracker.age!r}. "
            "Add them, or name the right ones in the tracker's parameters tool and age."
        )
    return tracker


def _held_out_reports(
    model: Any, X: pd.DataFrame, y: np.ndarray, tools: Any, train: np.ndarray, advice: dict
) -> dict[str, pd.DataFrame]:
    fitted = fit_with_groups(model, X[train], y[train], tools[train])
    steps, tracker = split_model(fitted)
    clock, columns = clock_of(tracker)
    # A condition may be made by a step.
    blind = (X if set(columns) <= set(X) else prepare(steps, X))[columns]
    return {
        "model": wear_report(fitted, X[~train], **advice),
        "clock": wear_report(clock.fit(blind[train], y[train]), blind[~train], **advice),
    }


def _judge(reports: dict[str, pd.DataFrame], truth: np.ndarray, lives: Lives) -> dict[str, Any]:
    """Return the tables ``summary``, ``savings`` and ``tools``."""
    outcomes, errors, covered = {}, {FIXED: np.full(len(truth), np.nan)}, {}
    for name, report in reports.items():
        outcomes[name] = lives.outcome(lives.made_under(report["change"]))
        errors[name] = np.abs(report["wear"].to_numpy() - truth)
        is_inside = (report["lower"] <= truth) & (truth <= report["upper"])
        covered[name] = is_inside[~np.isnan(truth)].mean()
    intervals = np.array([lives.best_interval(without=tool) for tool in range(len(lives.names))])
    outcomes[FIXED] = lives.outcome(lives.age <= intervals[lives.tool])
    outcomes[FIXED]["interval"] = pd.Series(intervals, lives.names)

    summary = pd.DataFrame(map(totals, outcomes.values()), list(outcomes))
    summary = summary.assign(wear_error=pd.DataFrame(errors).mean(), coverage=pd.Series(covered))
    savings = {}
    for name in ("clock", FIXED):
        saved = (outcomes[name]["cost"] - outcomes["model"]["cost"]).to_numpy()
        savings[name] = [
            *mean_with_interval(saved, np.arange(len(saved))),
            *mean_with_interval(errors[name] - errors["model"], lives.tool),
        ]
    columns = [name + end for name in ("saving", "gain") for end in ("", "_low", "_high")]
    return {
        "summary": summary[["wear_error", "coverage", "unused_life", "overrun_share", "cost"]],
        "savings": pd.DataFrame.from_dict(savings, "index", columns=columns),
        "tools": pd.concat(outcomes, names=["policy"]),
    }
