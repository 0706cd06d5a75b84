"""Number the stages of wear, from the wear at which each later one begins."""

from typing import Any

import numpy as np


def stages_of(wear: np.ndarray, thresholds: Any) -> np.ndarray:
    """Return each value's stage: integers, or floats with NaN if some wear is missing."""
    stages = np.searchsorted(check_thresholds(thresholds), wear, side="right")
    return np.where(np.isnan(wear), np.nan, stages) if np.isnan(wear).any() else stages


def check_thresholds(thresholds: Any) -> np.ndarray:
    """Return the thresholds as an array, if they rise."""
    values = np.array(thresholds, dtype=float)
    if values.ndim != 1 or not np.isfinite(values).all() or (np.diff(values) <= 0).any():
        raise ValueError(f"thresholds must be a list of rising wear values; got {thresholds!r}.")
    return values
