"""Unlike estimates of wear. To try another, add a line to `EXPERTS`.

A model file holds the fitted experts by name, so a change here leaves stored trackers as they are.
An expert is any object with ``predict(blocks)``; one from outside the package needs ``trusted=``.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from sklearn.ensemble import ExtraTreesRegressor

from .._core.forest import ArrayForest
from .._core.stored import StoredComponent
from ._growth import Inputs
from ._history import SmoothedCuts
from ._prior import Prior, spread_evenly

Blocks = dict[str, np.ndarray]


class Training(NamedTuple):
    """The labelled rows that an expert learns from."""

    blocks: Blocks
    wear: np.ndarray
    log_offset: float
    seed: int
    is_final: bool  # false in the folds that only weigh the experts


class Ridge(StoredComponent, kind="ridge"):
    """A linear model of wear, or of its logarithm, that trusts some blocks and shrinks one.

    A feature is shrunk less the more it follows wear. The penalty grows with the rows, since more
    cuts by the same tools say little about the next tool.
    """

    blocks: list[str]
    coefficients: np.ndarray  # the intercept comes first
    # For a model of the logarithm: what is added to wear first, and the highest answer.
    log_offset: float | None = None
    most: float = np.inf

    def __init__(
        self, data: Training, trusted: list[str], shrunk: str, penalty: float, log: bool = False
    ) -> None:
        self.blocks = [*trusted, shrunk]
        target = data.wear
        if log:
            self.log_offset = data.log_offset
            self.most = np.log(3 * target.max() + data.log_offset)
            target = np.log(target.clip(0) + self.log_offset)
        free = np.column_stack([np.ones(len(target)), *(data.blocks[name] for name in trusted)])
        features = data.blocks[shrunk]
        relevance = _covariances(features, target) ** 2
        relevance = np.sqrt(relevance / (relevance.sum() or 1) * 100 / penalty)
        design = np.hstack([free, features * relevance])
        ridge = np.r_[np.full(free.shape[1], 1e-6), np.ones(len(relevance))] * len(target)
        solution = solve(design.T @ design + np.diag(ridge), design.T @ target, assume_a="pos")
        self.coefficients = solution * np.r_[np.ones(free.shape[1]), relevance]

    def predict(self, blocks: Blocks) -> np.ndarray:
        """Return each cut's wear."""
        # In one memory order, a row's sum does not depend on how many rows there are.
        columns = np.ascontiguousarray(np.hstack([blocks[name] for name in self.blocks]))
        linear = self.coefficients[0] + np.vecdot(columns, self.coefficients[1:])
        if self.log_offset is None:
            return linear
        return np.exp(linear.clip(max=self.most)) - self.log_offset


class Trees(StoredComponent, kind="trees"):
    """Extra trees on some blocks, and on the levels and growths that follow wear most closely."""

    blocks: list[str]
    columns: np.ndarray | slice
    forest: ArrayForest

    def __init__(self, data: Training, always: list[str], n_features: int) -> None:
        self.blocks = [*always, "level", "growth"]
        table = np.hstack([data.blocks[name] for name in self.blocks])
        relevance = np.abs(_covariances(table, data.wear))
        n_always = sum(data.blocks[name].shape[1] for name in always)
        relevance[:n_always] = np.inf
        self.columns = np.sort(np.argsort(-relevance, kind="stable")[: n_always + n_features])
        if not len(self.columns):
            self.blocks = ["prior"]
            self.columns = slice(None)
            table = data.blocks["prior"]
        # Neighbouring cuts are near copies, so a bounded number of them teaches as much.
        n_trees, n_rows = (60, 800) if data.is_final else (15, 300)
        rows = spread_evenly(len(table), n_rows)
        forest = ExtraTreesRegressor(
            n_trees, min_samples_leaf=2, max_features=0.3, random_state=data.seed
        )
        self.forest = ArrayForest(forest.fit(table[rows][:, self.columns], data.wear[rows]))

    def predict(self, blocks: Blocks) -> np.ndarray:
        """Return each cut's wear, which lies within the training labels."""
        return self.forest.predict(np.hstack([blocks[b] for b in self.blocks])[:, self.columns])


Fit = Callable[[Training], Ridge | Trees]
LogRidge = partial(Ridge, log=True)
# These read the sensors and the conditions, but no age.
SENSOR_EXPERTS: dict[str, Fit] = {
    "trees": partial(Trees, always=["all conditions"], n_features=100),
    "growth": partial(Ridge, trusted=["conditions"], shrunk="growth", penalty=1),
    "level": partial(Ridge, trusted=["conditions"], shrunk="level", penalty=0.01),
    "log_growth": partial(LogRidge, trusted=[], shrunk="log growth", penalty=1),
    "log_level": partial(LogRidge, trusted=["conditions"], shrunk="log level", penalty=1),
    "log_level_and_growth": partial(
        LogRidge, trusted=["conditions"], shrunk="log both", penalty=1.5
    ),
}
# Beside these, the prior itself is an expert.
EXPERTS: dict[str, Fit] = SENSOR_EXPERTS | {
    "trees_with_prior": partial(Trees, always=["prior", "all conditions"], n_features=40),
    "corrected_prior": partial(Ridge, trusted=["prior"], shrunk="growth", penalty=1),
    "log_prior_and_growth": partial(
        LogRidge, trusted=["log prior"], shrunk="log growth", penalty=1
    ),
    "log_prior_and_level": partial(
        LogRidge, trusted=["log prior"], shrunk="log level", penalty=0.1
    ),
}


class Experts(StoredComponent, kind="experts"):
    """The prior and all `EXPERTS`, fitted to the same tools."""

    inputs: Inputs
    members: dict[str, Ridge | Trees]

    def __init__(self, cuts: SmoothedCuts, prior: Prior, seed: int, *, is_final: bool) -> None:
        self.inputs = Inputs(cuts, prior)
        labelled = ~np.isnan(cuts.wear)
        blocks = {name: values[labelled] for name, values in self.inputs(cuts).items()}
        data = Training(blocks, cuts.wear[labelled], self.inputs.log_offset, seed, is_final)
        self.members = {name: fit(data) for name, fit in EXPERTS.items()}

    def predict(self, cuts: SmoothedCuts) -> dict[str, np.ndarray]:
        """Return each expert's estimates."""
        blocks = self.inputs(cuts)
        estimates = {name: member.predict(blocks) for name, member in self.members.items()}
        return {"prior": blocks["wear"][:, 0]} | estimates


def _covariances(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    return columns.T @ (target - target.mean())
