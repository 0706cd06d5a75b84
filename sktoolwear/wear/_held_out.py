"""Judge the prior and the experts on tools that they have not seen, and weigh them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from ._cuts import SmoothedCuts
from ._experts import Experts
from ._prior import Prior

MAX_FOLDS = 8
# With one tool, this many stretches of its life have to stand in for other tools.
N_STRETCHES = 4
# Where the trust goes until held-out tools show otherwise; every other expert has one share.
DEFAULT_SHARES = {"prior": 3, "corrected_prior": 4}
# The pull to those weights, with two tools.
PULL = 4.5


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


def weigh_experts(estimates: pd.DataFrame, wear: np.ndarray, n_tools: int) -> np.ndarray:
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
    return weights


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
