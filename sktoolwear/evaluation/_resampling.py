"""How sure a figure is: intervals from drawing whole groups again, with replacement."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import ndtri, stdtrit

N_DRAWS = 2000
# A score that is no mean over cuts is computed anew for each draw, and so gets fewer. This many
# draws show whether it is one.
N_SLOW_DRAWS, N_PROBES = 400, 12


def draw_groups(n_groups: int) -> np.ndarray:
    """Return how often each draw holds each group. The draws are the same in every call."""
    return np.random.default_rng(0).multinomial(n_groups, [1 / n_groups] * n_groups, N_DRAWS)


def drawn_means(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the pooled mean in each draw, from each group's mean and size."""
    weights = draw_groups(len(means)) * sizes
    return weights @ means / weights.sum(axis=1)


def drawn_scores(
    score: Callable[[np.ndarray], float], members: list[np.ndarray], by_group: np.ndarray
) -> np.ndarray:
    """Return the pooled `score` in each draw, given each group's rows and its own score."""
    sizes = np.array(list(map(len, members)))
    rows, by_group, sizes = np.concatenate(members), by_group[sizes > 0], sizes[sizes > 0]
    if len(sizes) < 2:
        return np.array([np.nan])

    @cache
    def pooled(counts: tuple[int, ...]) -> float:
        return score(rows.repeat(np.repeat(counts, sizes)))

    draws = list(map(tuple, draw_groups(len(sizes))[:N_SLOW_DRAWS].tolist()))
    means = drawn_means(by_group, sizes)
    is_mean = np.allclose(means[:N_PROBES], list(map(pooled, draws[:N_PROBES])), rtol=1e-9, atol=0)
    return means if is_mean else np.array(list(map(pooled, draws)))


def interval(drawn: np.ndarray, n_groups: int) -> list[float]:
    """Return the middle 95% of the draws that have a value, stretched as Student's t is.

    Draws from few groups scatter too little: of three, the plain middle holds the truth only about
    three times in four.
    """
    if not len(known := drawn[~np.isnan(drawn)]) or n_groups < 2:
        return [np.nan, np.nan]
    low, middle, high = np.quantile(known, [0.025, 0.5, 0.975])
    stretch = np.sqrt(n_groups / (n_groups - 1)) * stdtrit(n_groups - 1, 0.975) / ndtri(0.975)
    return (middle + stretch * (np.array([low, high]) - middle)).tolist()


def mean_with_interval(values: np.ndarray, groups: np.ndarray) -> list[float]:
    """Return the mean of the values that are not NaN, and its bounds; one group gives none."""
    known = ~np.isnan(values)
    _, codes, sizes = np.unique(groups[known], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return [values[known].mean() if known.any() else np.nan, np.nan, np.nan]
    means = np.bincount(codes, values[known]) / sizes
    return [values[known].mean(), *interval(drawn_means(means, sizes), len(sizes))]
