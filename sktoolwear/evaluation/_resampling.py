"""How sure a figure is: intervals from drawing whole groups again, with replacement."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

N_DRAWS = 2000
# A score that is no mean over cuts is computed anew for each draw, and so gets fewer.
N_SLOW_DRAWS = 400
# This many draws show whether a score is such a mean.
N_PROBES = 12
# The share of the draws on each side of a 95% interval.
TAIL = 0.025


def drawn_scores(score: Callable, members: list[np.ndarray], by_group: np.ndarray) -> Any:
    """Return the pooled `score` in each draw, given each group's rows and its own score."""
    rows = np.concatenate(members)
    sizes = np.array(list(map(len, members)))
    by_group = by_group[sizes > 0]
    sizes = sizes[sizes > 0]

    @cache
    def pooled(counts: tuple) -> float:
        return score(rows.repeat(np.repeat(counts, sizes)))

    draws = list(map(tuple, _draw_groups(len(sizes))[:N_SLOW_DRAWS].tolist()))
    means = _drawn_means(by_group, sizes)
    probes = list(map(pooled, draws[:N_PROBES]))
    is_mean = np.allclose(means[:N_PROBES], probes, rtol=1e-9, atol=0)
    return means if is_mean else list(map(pooled, draws))


def interval(drawn: Any, n_groups: int) -> list[float]:
    """Return the middle 95% of the draws that have a value, stretched as Student's t is.

    Draws from few groups scatter too little: of three, the plain middle holds the truth only about
    three times in four.
    """
    if n_groups < 2:
        return [np.nan, np.nan]
    low, middle, high = pd.Series(drawn).quantile([TAIL, 0.5, 1 - TAIL])
    # sqrt(n / (n - 1)) * t(n - 1) / z
    stretch = np.sqrt(n_groups / (n_groups - 1)) * stdtrit(n_groups - 1, TAIL) / ndtri(TAIL)
    return [middle + stretch * (bound - middle) for bound in (low, high)]


def widened(bounds: list[float], repeats: np.ndarray) -> list[float]:
    """Add to the bounds of a mean the doubt that is left after averaging so few `repeats`."""
    n_repeats = len(repeats)
    if n_repeats == 1:
        return bounds
    # Student's margin, t(n - 1) * s / sqrt(n). Seeds and groups err independently, so squares add.
    margin = stdtrit(n_repeats - 1, TAIL) * repeats.std(ddof=1) / np.sqrt(n_repeats)
    mean = repeats.mean()
    low, high = bounds
    return [mean - np.hypot(mean - low, margin), mean + np.hypot(high - mean, margin)]


def mean_with_interval(values: Any, groups: Any) -> list[float]:
    """Return the mean of the values that are not NaN, and its bounds; one group gives none."""
    table = pd.DataFrame({"value": values, "group": groups}).dropna()
    if table.empty:
        return [np.nan, np.nan, np.nan]
    by_group = table.groupby("group")["value"]
    drawn = _drawn_means(by_group.mean().to_numpy(), by_group.size().to_numpy())
    return [table["value"].mean(), *interval(drawn, by_group.ngroups)]


def _draw_groups(n_groups: int) -> np.ndarray:
    """Return how often each draw holds each group. The draws are the same in every call."""
    return np.random.default_rng(0).multinomial(n_groups, [1 / n_groups] * n_groups, N_DRAWS)


def _drawn_means(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the pooled mean in each draw, from each group's mean and size."""
    weights = _draw_groups(len(means)) * sizes  # (N_DRAWS, n_groups)
    return weights @ means / weights.sum(axis=1)
