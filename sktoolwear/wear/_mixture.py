"""Weigh the experts on tools that they have not seen, and tell when to leave age aside."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import expit, logit

from .._core.stored import StoredComponent
from ._experts import Experts
from ._history import SmoothedCuts
from ._prior import Prior

MAX_FOLDS = 8
# With one tool, this many stretches of its life have to stand in for other tools.
N_STRETCHES = 4
# Where the trust goes until held-out tools show otherwise; every other expert has one share.
DEFAULT_SHARES = {"prior": 3, "corrected_prior": 4, "log_level_and_growth": 3}
# The pull to those weights, with two tools.
PULL = 4.5


class Mixture(StoredComponent, kind="mixture"):
    """Tell a tool that wears like the training tools from one that does not.

    ``m`` is the estimate of all experts, and ``s`` that of the experts that read no age. On
    held-out tools, their logarithms keep to a line, up to a residual::

        r = log(s + offset) - intercept - slope * log(m + offset)

    An ordinary tool has ``r ~ N(0, spread ** 2)``. An unusual one is further from ``m`` by a normal
    amount, of which the sensors show the share ``slope``::

        r ~ N(0, spread ** 2 + (slope * pace_spread) ** 2)

    Bayes' rule then gives the chance that a tool is unusual. Sensors that do not follow wear have a
    slope of zero, and never overrule age.
    """

    offset: float
    intercept: float
    slope: float
    spread: float
    pace_spread: float = 0.4
    # At least this share of the tools is unusual. After n tools of a job, 1 / (n + 1) may be.
    unusual_share: float = 0.1
    # The odds of an unusual tool are this many times higher if it is fast, and lower if slow. Tools
    # fail early more often than they last long, and at a higher cost.
    fast_odds: float = 2.0
    # Even for an ordinary tool, this share of s - m counts as a standard error.
    doubt_share: float = 0.5

    def __init__(self, cuts: SmoothedCuts, by_all: np.ndarray, by_sensors: np.ndarray) -> None:
        self.offset = np.nanmean(np.abs(cuts.wear)) / 2 or 1.0
        logs = pd.DataFrame(np.log(np.c_[by_all, by_sensors] + self.offset))
        # Within tools, since the conditions alone set tools apart.
        log_m, log_s = (logs - logs.groupby(cuts.tool).transform("mean")).to_numpy().T
        slope = log_m @ log_s / (log_m @ log_m or 1.0)
        self.slope = np.clip(slope, 0, 1) if cuts.features.size else 0.0
        residuals = logs[1] - self.slope * logs[0]
        self.intercept = residuals.mean()
        self.spread = residuals.std() or 1.0

    def unusual_chance(
        self, by_all: np.ndarray, by_sensors: np.ndarray, n_alike: np.ndarray
    ) -> np.ndarray:
        """Return for each cut the chance that its tool does not wear like the others."""
        expected = self.intercept + self.slope * np.log(by_all + self.offset)
        residual = np.log(by_sensors + self.offset) - expected
        ordinary = self.spread**2
        unusual = ordinary + (self.slope * self.pace_spread) ** 2
        log_ratio = (np.log(ordinary / unusual) + residual**2 * (1 / ordinary - 1 / unusual)) / 2
        chance_before = self.slope * np.maximum(self.unusual_share, 1 / (n_alike + 1))
        # tanh and not the sign, so that a tiny change of a feature moves the chance little.
        direction = np.tanh(2 * residual / self.spread)
        return expit(logit(chance_before) + direction * np.log(self.fast_odds) + log_ratio)

    def doubt(self, difference: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """Return the standard error that ``s - m`` adds to the mixture of the two."""
        return np.abs(difference) * np.sqrt(
            chance * (1 - chance) + (self.doubt_share * self.slope) ** 2
        )


def estimate_held_out(cuts: SmoothedCuts, seed: int) -> tuple[pd.DataFrame, bool]:
    """Return each expert's estimates from fits without that tool; NaN for unlabelled tools.

    Also return whether the conditions help the prior. Where each tool has conditions of its own,
    their effects only fit the differences between the training tools.
    """
    choices = [True, False] if cuts.conditions.size else [False]
    priors: dict[bool, list[Prior]] = {choice: [] for choice in choices}
    errors = dict.fromkeys(choices, 0.0)
    # A fold is a copy of nearly all rows, so they are made twice, and never held together.
    for training, whole, rows in _folds(cuts):
        for choice in choices:
            priors[choice].append(prior := Prior(training, choice))
            errors[choice] += np.nansum(np.abs(prior.predict(whole) - whole.wear)[rows.to_numpy()])

    uses_conditions = min(choices, key=errors.__getitem__)
    parts = []
    for prior, (training, whole, rows) in zip(priors[uses_conditions], _folds(cuts), strict=True):
        estimates = Experts(training, prior, seed, is_final=False).predict(whole)
        parts.append(pd.DataFrame(estimates, rows.index)[rows])
    return pd.concat(parts).reindex(range(len(cuts.tool))), uses_conditions


def weigh_experts(estimates: pd.DataFrame, wear: np.ndarray, n_tools: int) -> dict[str, float]:
    """Return weights on the simplex that about minimise the held-out absolute error.

    This is an L1 fit by iteratively reweighted least squares. Each round is a non-negative least
    squares problem, in which one heavy row makes the weights sum to one. A ridge pulls them to the
    defaults, the harder the fewer tools there are, unless one expert more than halves their error.
    """
    errors = estimates.to_numpy() - wear[:, None]
    shares = np.array([DEFAULT_SHARES.get(name, 1) for name in estimates])
    weights = default = shares / shares.sum()
    best = np.abs(errors).mean(axis=0).min()
    usual = np.abs(errors @ default).mean() + 1e-30
    pull = PULL / max(1, n_tools - 1) * min(1, 2 * best / usual) ** 3
    for _ in range(3):
        size = np.abs(errors @ weights)
        if not size.any():
            break
        robust = errors / np.sqrt(size + size.mean() / 2)[:, None]
        robust /= np.linalg.norm(robust @ weights)
        system = np.vstack([robust, pull * np.eye(len(default)), np.full(len(default), 100)])
        weights = nnls(system, np.r_[np.zeros(len(wear)), pull * default, 100])[0]
        weights /= weights.sum()
    return dict(zip(estimates, weights.tolist(), strict=True))


def fuse(estimates: Any, weights: dict[str, float]) -> np.ndarray:
    """Return the weighted mean of the experts that have a weight."""
    return np.clip(
        sum(weight * np.asarray(estimates[name]) for name, weight in weights.items()), 0, None
    )


def _folds(cuts: SmoothedCuts) -> Iterator[tuple[SmoothedCuts, SmoothedCuts, pd.Series]]:
    """Yield what to train on, the held-out tools, and by position which of their rows count."""
    labelled = ~np.isnan(cuts.wear)
    tools = np.unique(cuts.tool[labelled])
    if len(tools) > 1:
        fold = np.searchsorted(tools, cuts.tool) % MAX_FOLDS
    else:
        fold = np.ceil(labelled.cumsum().clip(1) / labelled.sum() * N_STRETCHES).astype(int)
    fold = np.where(np.isin(cuts.tool, tools), fold, -1)
    for rows in (fold == number for number in np.unique(fold[fold >= 0])):
        hidden = replace(cuts, wear=np.where(rows, np.nan, cuts.wear))
        whole = np.isin(cuts.tool, cuts.tool[rows])
        yield hidden[~rows] if len(tools) > 1 else hidden, cuts[whole], pd.Series(rows)[whole]
