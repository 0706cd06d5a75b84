"""Figures of comparisons, training and selection."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from ._axes import axes_or_new, literal

METRIC_LABELS = {"accuracy": "Accuracy", "mae": "Mean absolute error (mm)"}
LOSS_LABELS = {"accuracy": "error rate", "mae": "mean absolute error"}
BLUE = "lightsteelblue"
GREY = "0.8"
# The prefix of each history entry, with the name and the colour of its curves.
CURVES = [("train", "Training", "C0"), ("valid", "Validation", "C1")]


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
    names = result.summary.index
    ax = axes_or_new(ax)
    rows = _name_rows(ax, names)
    colours = np.where(names.isin(["dummy", "clock"]), GREY, BLUE)
    ax.barh(rows, result.summary[result.metric], color=colours, label="All cuts")
    heights = rows[:, None] + np.linspace(-0.25, 0.25, len(result.scores.columns))
    ax.scatter(result.scores, heights, marker=".", color="black", label="One held-out group")
    ax.set_xlabel(METRIC_LABELS.get(result.metric, result.metric))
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
    names = importance["channel"].astype(str)
    if "band" in importance:
        names = names + [f", {low:g} to {high:g} Hz" for low, high in importance["band"]]
    ax = axes_or_new(ax)
    rows = _name_rows(ax, names)
    low = importance["importance_low"]
    ax.barh(rows, importance["importance"], color=np.where(low > 0, BLUE, GREY))
    ax.hlines(rows, low, importance["importance_high"], "black")
    ax.axvline(0, color="black", linewidth=1)
    ax.use_sticky_edges = False
    loss = LOSS_LABELS.get(importance.attrs.get("metric", ""), "loss")
    ax.set_xlabel(f"Rise in {loss} without it")
    return ax


def plot_history(network: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a network's loss in each epoch and, where its history has it, its accuracy.

    Accuracy is dashed, on a second axis at the right. A classifier with a ``train_split`` records
    ``valid_acc``. For ``train_acc``, give it the callback
    ``EpochScoring("accuracy", name="train_acc", on_train=True, lower_is_better=False)``.

    Parameters
    ----------
    network : estimator
        A fitted network, or a fitted Pipeline, search or per-window classifier that holds one. Of
        several networks, the last is drawn.
    ax : Axes, default=None
        Where to draw.

    Returns
    -------
    Axes
        The axes of the loss.
    """
    check_is_fitted(network)
    histories = _histories(network)
    if not histories:
        raise TypeError(f"{type(network).__name__} holds no trained network, and so no history.")
    history = pd.DataFrame(list(histories[-1])).set_index("epoch")
    ax = top = axes_or_new(ax)
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.locator_params(axis="x", integer=True)
    if "train_acc" in history or "valid_acc" in history:
        top = ax.twinx()
        top.set_ylabel("Accuracy")
    lines = []
    for prefix, name, colour in CURVES:
        if (key := f"{prefix}_loss") in history:
            lines += ax.plot(history[key], color=colour, label=f"{name} loss")
        if (key := f"{prefix}_acc") in history:
            lines += top.plot(history[key], "--", color=colour, label=f"{name} accuracy")
    # Loss falls and accuracy rises, which leaves the middle free.
    top.legend(handles=lines, loc="center right")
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
    history = selector.history_
    ax = axes_or_new(ax)
    best = history["best_score"]
    ax.plot(best, marker="o", label="Best subset")
    ax.plot(history["mean_score"], label="Population mean")
    # The first, random subsets can be so poor that they would flatten the rest.
    depth = max(abs(best[0]), 0.1)
    if min(history["mean_score"]) < best[0] - depth:
        ax.set_ylim(best[0] - depth, best[-1] + ax.get_ymargin() * depth)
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
    importance = selector.feature_importances_
    names = getattr(selector, "feature_names_in_", [f"x{i}" for i in range(len(importance))])
    order = np.argsort(-importance, kind="stable")[:top][::-1]
    rows = np.arange(len(order))
    ax = axes_or_new(ax)
    is_selected = selector.support_[order]
    for shown, colour, label in (
        (is_selected, "C0", "Selected"),
        (~is_selected, GREY, "Not selected"),
    ):
        if shown.any():
            ax.barh(rows[shown], importance[order][shown], color=colour, label=label)
    ax.set_yticks(rows, [literal(names[index]) for index in order])
    ax.set(xlabel="Share of the fittest subsets", xlim=(0, 1))
    ax.legend(loc="lower right")
    return ax


def _name_rows(ax: Axes, names: Any) -> np.ndarray:
    """Give each name a row, from the top down, and return the rows' heights."""
    rows = np.arange(len(names))
    ax.set_yticks(rows, list(map(literal, names)))
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return rows


def _histories(model: Any) -> list:
    """Return the history of each trained network in a fitted model."""
    if isinstance(model, Pipeline):
        return [history for _, step in model.steps for history in _histories(step)]
    for wrapped in ("best_estimator_", "estimator_"):
        if hasattr(model, wrapped):
            return _histories(getattr(model, wrapped))
    return [model.history] if getattr(model, "history", None) else []
