"""Figures of comparisons, training and selection."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from ._axes import axes_or_new, literal

METRIC_LABELS = {"accuracy": "Accuracy", "mae": "Mean absolute error (mm)"}
LOSS_LABELS = {"accuracy": "error rate", "mae": "mean absolute error"}


def plot_comparison(result: Bunch, *, ax: Axes | None = None) -> Axes:
    """Draw each model's pooled score as a bar, and each held-out group's as a dot.

    Parameters
    ----------
    result : Bunch
        What :func:`sktoolwear.evaluation.compare` returned.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    ax, names = axes_or_new(ax), result.summary.index
    rows = np.arange(len(names))
    colours = ["0.8" if name in ("dummy", "clock") else "lightsteelblue" for name in names]
    ax.barh(rows, result.summary[result.metric], color=colours, label="All cuts")
    spread = rows[:, None] + np.linspace(-0.25, 0.25, result.scores.shape[1])
    ax.scatter(result.scores.to_numpy(), spread, 12, "black", label="One held-out group")
    ax.set_yticks(rows, [literal(name) for name in names])
    ax.set(xlabel=METRIC_LABELS.get(result.metric, result.metric), ylim=(len(names) - 0.4, -0.6))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def plot_channel_importance(importance: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw how much the loss rises without each channel or band, with its 95% interval.

    A bar is coloured where the whole interval lies above zero.

    Parameters
    ----------
    importance : DataFrame
        What :func:`sktoolwear.evaluation.channel_importance` returned, or some of its rows.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    ax, rows = axes_or_new(ax), np.arange(len(importance))
    names = importance["channel"].astype(str)
    if "band" in importance:
        names = names + [f", {low:g} to {high:g} Hz" for low, high in importance["band"]]
    low, high = importance["importance_low"], importance["importance_high"]
    ax.barh(rows, importance["importance"], color=np.where(low > 0, "lightsteelblue", "0.8"))
    ax.hlines(rows, low, high, "black")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(rows, [literal(name) for name in names])
    ax.use_sticky_edges = False
    loss = LOSS_LABELS.get(importance.attrs.get("metric", ""), "loss")
    ax.set(xlabel=f"Rise in {loss} without it", ylim=(len(rows) - 0.4, -0.6))
    return ax


def plot_history(network: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a network's training loss, and its validation loss if it had a ``train_split``.

    Parameters
    ----------
    network : estimator
        A fitted network.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    check_is_fitted(network)
    ax, history = axes_or_new(ax), network.history
    for key, label in (("train_loss", "Training"), ("valid_loss", "Validation")):
        epochs = [epoch for epoch in history if key in epoch]
        if epochs:
            ax.plot([e["epoch"] for e in epochs], [e[key] for e in epochs], label=label)
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax


def plot_genetic_search(selector: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the best and the mean fitness in each generation.

    Parameters
    ----------
    selector : GAFeatureSelector
        A fitted selector.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    check_is_fitted(selector)
    ax, history = axes_or_new(ax), selector.history_
    ax.plot(history["generation"], history["best_score"], marker="o", label="Best subset")
    ax.plot(history["generation"], history["mean_score"], label="Population mean")
    # The first, random subsets can be so poor that they would flatten the rest.
    first_best, bottom = history["best_score"][0], ax.get_ylim()[0]
    floor = first_best - max(abs(first_best), 0.1)
    if bottom < floor:
        ax.set_ylim(floor, history["best_score"][-1] + 0.05 * (first_best - floor))
    ax.set(xlabel="Generation", ylabel="Cross-validated fitness")
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax


def plot_feature_importance(selector: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw how often the fittest subsets keep each feature.

    Parameters
    ----------
    selector : GAFeatureSelector
        A fitted selector.
    top : int, default=20
        The number of features to show.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes.
    """
    check_is_fitted(selector)
    ax, importance = axes_or_new(ax), selector.feature_importances_
    names = getattr(selector, "feature_names_in_", [f"x{i}" for i in range(len(importance))])
    order = np.argsort(-importance, kind="stable")[:top][::-1]
    rows = np.arange(len(order))
    for kept, colour, label in ((True, "C0", "Selected"), (False, "0.8", "Not selected")):
        if (shown := selector.support_[order] == kept).any():
            ax.barh(rows[shown], importance[order][shown], color=colour, label=label)
    ax.set_yticks(rows, [literal(names[index]) for index in order])
    ax.set(xlabel="Share of the fittest subsets", xlim=(0, 1))
    ax.legend(loc="lower right")
    return ax
