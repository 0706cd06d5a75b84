"""Read the columns that evaluations share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from .._core.checks import as_numbers


def as_flags(values: Any, name: str) -> np.ndarray:
    """Return true and false values. NumPy alone would take NaN and ``"False"`` for true."""
    cells = pd.Series(np.asarray(values))
    if (is_bad := ~cells.isin([0, 1]).to_numpy()).any():
        raise ValueError(
            f"{name} must be true or false for every cut, but is "
            f"{cells.tolist()[is_bad.argmax()]!r} at position {is_bad.argmax()}. Fill the gaps, "
            "and convert any text."
        )
    return cells.to_numpy(bool)


def as_ages(ages: Any, tools: Any) -> np.ndarray:
    """Return ages as numbers. Times become seconds, and dates count from each tool's start."""
    cells = pd.Series(np.asarray(ages)).infer_objects()
    if pd.api.types.infer_dtype(cells) in ("date", "datetime", "datetime64"):
        cells = pd.to_datetime(cells, utc=True)
        seconds = (cells - cells.groupby(np.asarray(tools)).transform("min")).dt.total_seconds()
        steps = seconds.sort_values().groupby(pd.Series(np.asarray(tools))).diff()
        # A tool's first cut has aged it too.
        cells = seconds + np.nan_to_num(steps[steps > 0].median())
    return as_numbers(cells.dt.total_seconds() if cells.dtype.kind == "m" else cells)


def shares_of_life(ends: np.ndarray, tools: Any, ages: Any) -> np.ndarray:
    """Return each cut's age over that at which its tool was worn out; NaN if it never was."""
    if not ends.any():
        raise ValueError("A LifeTracker needs the last cut of each worn tool marked as true.")
    age = pd.Series(as_ages(ages, tools))
    return (age / age.where(ends).groupby(np.asarray(tools)).transform("max")).to_numpy()


def scored_cuts(X: Any, y: np.ndarray, scored: Any) -> np.ndarray:
    """Return the cuts whose label may judge a model: not a gap, and by default not interpolated."""
    if scored is None:
        marks = X.get("interpolated") if isinstance(X, pd.DataFrame) else None
        scored = np.ones(len(y), bool) if marks is None else ~as_flags(marks, "X['interpolated']")
    check_consistent_length(y, scored)
    if not (chosen := as_flags(scored, "scored") & ~pd.isna(y)).any():
        raise ValueError("No cut is left to score. Check the labels, and scored.")
    return chosen
