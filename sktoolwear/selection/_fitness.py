"""How good a subset of features is: in closed form, or by fitting any estimator."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.stats import chi2
from sklearn import config_context
from sklearn.base import clone

Splits = list[tuple[np.ndarray, np.ndarray]]

# The ridge penalty, for features of unit variance, as a share of the number of rows.
PENALTY = 0.01


class RidgeFitness:
    """The cross-validated R² of a ridge model on standardised features.

    Each fold's Gram matrix is computed once, and a subset only selects from it. For classes the
    targets are their indicators: unlike accuracy, this R² still ranks subsets that make no mistake.

    A search over many features finds some that help on these folds by luck. So each kept feature
    inflates the error by what the luckiest useless feature would be expected to gain.
    """

    def __init__(self, X: np.ndarray, targets: np.ndarray, splits: Splits) -> None:
        freedom = max(1, targets.shape[1] - 1)
        luckiest = chi2.isf(1 / (X.shape[1] + 1), freedom) / freedom
        # Cross-validation already charges an ordinary useless feature about 2 / n.
        self.price = max(0, luckiest - 2) / len(X)
        self.folds = []
        self.total = 0.0
        for train, test in splits:
            centre = X[train].mean(axis=0)
            spread = X[train].std(axis=0)
            spread[spread <= 1e-12 * np.abs(centre)] = np.inf
            fitted = (X[train] - centre) / spread
            held_out = (X[test] - centre) / spread
            gram = fitted.T @ fitted
            gram[np.diag_indices_from(gram)] += PENALTY * len(train)
            residual = targets[test] - targets[train].mean(axis=0)
            self.folds.append((gram, fitted.T @ targets[train], held_out.T.copy(), residual))
            self.total += np.square(residual).sum()

    def __call__(self, mask: np.ndarray) -> float:
        kept = np.flatnonzero(mask)
        error = 0.0
        for gram, moments, held_out, residual in self.folds:
            # w = (X'X + penalty)^-1 X'y, on the kept columns
            coefficients = dposv(gram[kept][:, kept], moments[kept])[1]
            error += np.square(residual - held_out[kept].T @ coefficients).sum()
        return 1 - error / self.total * (1 + self.price * len(kept)) if self.total else 0.0


def estimator_fitness(
    mask: np.ndarray, *, estimator: Any, scorer: Any, X: np.ndarray, y: np.ndarray, splits: Splits
) -> float:
    """Return the mean cross-validated score of any estimator."""
    X = X[:, mask]
    scores = []
    # X was checked once, and need not be again for every subset and fold.
    with config_context(assume_finite=True):
        for train, test in splits:
            fitted = clone(estimator).fit(X[train], y[train])
            scores.append(scorer(fitted, X[test], y[test]))
    return float(np.mean(scores))


def rank_features(X: np.ndarray, targets: np.ndarray, n_steps: int) -> list[np.ndarray]:
    """Return two orders of the features: by their own merit, and by forward selection.

    Forward selection also finds a feature that helps only beside another.
    """
    X = X - X.mean(axis=0)
    targets = targets - targets.mean(axis=0)
    norms = np.linalg.norm(X, axis=0)
    X = X / np.where(norms > 0, norms, np.inf)
    moments = X.T @ targets
    alone = np.argsort(-np.square(moments).sum(axis=1), kind="stable")

    # A pivoted Cholesky factorisation: `unexplained` is what is left of each feature's variance.
    unexplained = np.full(X.shape[1], 1 + PENALTY)
    factor = np.zeros((n_steps, X.shape[1]))
    forward: list[int] = []
    for step in range(n_steps):
        gain = np.square(moments).sum(axis=1) / unexplained.clip(PENALTY)
        gain[forward] = -1
        best = int(gain.argmax())
        forward.append(best)
        root = np.sqrt(unexplained[best])
        factor[step] = (X[:, best] @ X - factor[:step, best] @ factor[:step]) / root
        moments = moments - np.outer(factor[step], moments[best] / root)
        unexplained -= factor[step] ** 2
    return [alone[:n_steps], np.array(forward)]
