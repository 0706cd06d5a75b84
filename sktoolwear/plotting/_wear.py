"""Figures of one tool's life."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ._axes import axes_or_new, literal, stage_colours

STATUS_MARKERS = {"sensor": "x", "no cut": "_", "unfamiliar": "+", "breakage": "^"}
LEGEND_COLUMN_INCHES = 1.3


def plot_wear_curve(
    ages: Any,
    wear: Any,
    stages: Any,
    predicted: Any = None,
    *,
    age_unit: str = "cuts",
    ax: Axes | None = None,
) -> Axes:
    """Draw one tool's wear, with its true stages as rings and the predicted ones as dots inside.

    Parameters
    ----------
    ages, wear, stages : array-like of shape (n_cuts,)
        Each cut's age, wear in millimetres and true stage.
    predicted : array-like of shape (n_cuts,), default=None
        The predicted stages.
    age_unit : str, default="cuts"
        The unit of `ages`, for the label.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    said_stages = stages if predicted is None else predicted
    columns = {"age": ages, "wear": wear, "true": stages, "predicted": said_stages}
    cuts = pd.DataFrame({k: np.asarray(v) for k, v in columns.items()}).dropna().sort_values("age")
    ax = axes_or_new(ax)
    ax.plot(cuts["age"], cuts["wear"], color="0.7", zorder=0)
    for stage, colour in stage_colours(stages, said_stages).items():
        true = cuts[cuts["true"] == stage]
        said = cuts[cuts["predicted"] == stage]
        label = literal(stage)
        ax.scatter(true["age"], true["wear"], s=90, c="white", edgecolors=colour, label=label)
        ax.scatter(said["age"], said["wear"], s=20, c=colour, zorder=2)
    ax.set(xlabel=f"Tool age ({literal(age_unit)})", ylabel="Flank wear (mm)")
    ax.legend(title="Stage" if predicted is None else "Stage (ring: true, dot: predicted)")
    return ax


def plot_wear_track(
    report: pd.DataFrame,
    ages: Any,
    limit: float,
    *,
    wear: Any = None,
    age_unit: str = "cuts",
    ylabel: str = "Flank wear (mm)",
    ax: Axes | None = None,
) -> Axes:
    """Draw one tool's estimated wear, its interval, the forecast and the advice to change it.

    Parameters
    ----------
    report : DataFrame
        One tool's rows of :func:`~sktoolwear.wear_report`. The forecast starts at the first cut
        that advises a change, or else at the last.
    ages : array-like of shape (n_cuts,)
        The tool's age in each row.
    limit : float
        The wear limit in millimetres.
    wear : array-like of shape (n_cuts,), default=None
        Measured wear, NaN where there is none.
    age_unit : str, default="cuts"
        The unit of `ages`, for the label.
    ylabel : str, default="Flank wear (mm)"
        What is tracked, such as ``"Share of life used"`` for a :class:`~sktoolwear.LifeTracker`.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    cuts = report.reset_index(drop=True).assign(age=np.asarray(ages)).sort_values("age")
    ax = axes_or_new(ax)
    ax.fill_between(cuts["age"], cuts["lower"], cuts["upper"], alpha=0.2, label="Interval")
    ax.plot(cuts["age"], cuts["wear"], label="Estimate")
    if wear is not None:
        ax.plot(np.asarray(ages), np.asarray(wear), "k.", label="Measured")
    for status, marked in cuts.groupby(cuts.get("status", np.full(len(cuts), "ok"))):
        if status != "ok":
            marker = STATUS_MARKERS[status]
            ax.plot(marked["age"], marked["wear"], marker, color="C4", label=status.capitalize())
    ax.axhline(limit, color="C3", linewidth=1, label="Limit")
    now = cuts.iloc[int(cuts["change"].argmax()) if cuts["change"].any() else -1]
    if now["remaining_life"] > 0:
        end = now["age"] + now["remaining_life"]
        ax.plot([now["age"], end], [now["wear"], limit], "--", color="C1", label="Forecast")
    ax.set(xlabel=f"Tool age ({literal(age_unit)})", ylabel=literal(ylabel))
    if now["change"]:
        # Not axvline, which would run through the legend.
        heights = ax.dataLim.intervaly.copy()
        ax.plot([now["age"]] * 2, heights, ":", color="C3", label="Change after this cut")
    _legend_above_data(ax)
    return ax


def _legend_above_data(ax: Axes) -> None:
    """Make room for the legend, since the curve and the limit leave no corner free."""
    n_columns = max(2, int(ax.bbox.width / ax.figure.dpi / LEGEND_COLUMN_INCHES))
    legend = ax.legend(
        loc="upper left",
        ncols=n_columns,
        fontsize="small",
        frameon=False,
        columnspacing=1,
        handlelength=1.2,
        labelspacing=0.2,
        borderaxespad=0,
    )
    # The extra quarter allows for a layout that shrinks the axes later.
    share = min(1.25 * legend.get_window_extent().height / ax.bbox.height, 0.75)
    bottom, top = ax.dataLim.intervaly
    margin = ax.get_ymargin() * (top - bottom)
    ax.set_ylim(bottom - margin, bottom + (top + margin - bottom) / (1 - share))
