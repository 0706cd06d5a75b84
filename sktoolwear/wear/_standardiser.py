"""Standardise columns that have empty cells."""

import numpy as np

from .._core.stored import StoredComponent


class Standardiser(StoredComponent, kind="standardiser"):
    """Centre and scale columns, and clip far values. An empty cell stays empty."""

    mean: np.ndarray
    scale: np.ndarray
    max_deviations: float = 4.0

    def __init__(self, values: np.ndarray) -> None:
        n_filled = (~np.isnan(values)).sum(axis=0).clip(1)
        self.mean = np.nansum(values, axis=0) / n_filled
        spread = np.sqrt(np.nansum((values - self.mean) ** 2, axis=0) / n_filled)
        self.scale = np.where(spread > 1e-12 * np.abs(self.mean), spread, np.inf)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).clip(-self.max_deviations, self.max_deviations)
