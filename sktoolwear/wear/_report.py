"""All of a tracker's answers in one table."""

from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._core.pipelines import prepare, split_fitted
from .._core.stages import stages_of
from .._core.tables import from_polars
from ._tracker import Tracker


def wear_report(
    model: Any,
    frame: pd.DataFrame,
    limit: Any,
    *,
    coverage: float = 0.9,
    risk: float | None = None,
    overrun_cost: float = 1.0,
    thresholds: Any = None,
) -> pd.DataFrame:
    """Tell for each cut how worn the tool is, how long it will last and whether to change it.

    Parameters
    ----------
    model : estimator
        A fitted :class:`WearTracker` or :class:`LifeTracker`, a Pipeline that ends in one, or a
        fitted search over either.
    frame : DataFrame
        What the model takes, with all of each tool's cuts so far.
    limit : float or mapping
        The wear limit in millimetres, or one for each tool's name; 1 for a :class:`LifeTracker`.
    coverage : float, default=0.9
        The coverage of the interval.
    risk : float, default=None
        The accepted chance that one more cut, as long as the last, ends past the limit. By default
        it is ``0.15 / overrun_cost``, and more after very few training tools or on a new job.
    overrun_cost : float, default=1.0
        The cost of cutting past the limit, in tool lives.
    thresholds : list of float, default=None
        The wear at which each later stage begins. It adds the column ``stage``.

    Returns
    -------
    DataFrame
        With the index of `frame`: ``wear``, its bounds ``lower`` and ``upper``, the median
        ``remaining_life`` in the unit of age, and ``change``, true if the tool should be changed
        after this cut. ``status`` is ``"ok"``, ``"sensor"``, ``"no cut"``, ``"unfamiliar"`` or
        ``"breakage"``, and ``detail`` says what was seen, why a change is advised, and whether the
        tool wears faster or slower than its age suggests.

    Examples
    --------
    >>> from sktoolwear import make_wear_tracker_pipeline, wear_report
    >>> from sktoolwear.datasets import make_milling
    >>> cuts = make_milling(n_tools=3, n_cuts=10, random_state=0)
    >>> model = make_wear_tracker_pipeline(cuts.fs).fit(cuts.frame[:20], cuts.wear[:20])
    >>> list(wear_report(model, cuts.frame[20:], limit=0.15))
    ['wear', 'lower', 'upper', 'remaining_life', 'change', 'status', 'detail']
    """
    steps, tracker = split_model(model)
    frame = from_polars(frame)
    table = prepare(steps, frame)
    report = tracker.report(table, limit, coverage=coverage, risk=risk, overrun_cost=overrun_cost)
    if thresholds is not None:
        report["stage"] = stages_of(report["wear"].to_numpy(), thresholds)
    return report.set_axis(frame.index)


def split_model(model: Any) -> tuple[list[Any], Tracker]:
    """Return the transformers before a model's tracker, and the tracker."""
    steps, last = split_fitted(model)
    if not isinstance(last, Tracker):
        raise TypeError(
            f"The model ends in {type(last).__name__}, not in a tracker. Build one with "
            "make_wear_tracker_pipeline."
        )
    check_is_fitted(last)
    return steps, last
