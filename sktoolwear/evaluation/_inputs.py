"""Read the columns that evaluations share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from .._core.checks import as_numbers


def as_flags(values: Any, name: str) -> np.ndarray:
    """Return true and false values. NumPy alone would take NaN and ``"False"`` for true."""
    cells = pd.Series(np.asarray(values))
    bad = cells[~cells.isin([0, 1])]
    if len(bad):
        raise ValueError(
            f"{name} must be true or false for every cut, but is {bad.tolist()[0]!r} at position "
            f"{bad.index[0]}. Fill the gaps, and convert any text."
        )
    return cells.to_numpy(bool)


def fill_gaps(labels: np.ndarray) -> np.ndarray:
    """Put the first label into the gaps, which gives the labels back their own type."""
    is_gap = pd.isna(labels)
    placeholder = labels[is_gap.argmin()]
    return np.array(np.where(is_gap, placeholder, labels).tolist())


def as_ages(ages: Any, tools: Any) -> np.ndarray:
    """Return ages as numbers. Times become seconds, and dates count from each tool's start."""
    cells = pd.Series(np.asarray(ages)).infer_objects()
    if pd.api.types.infer_dtype(cells) in ("date", "datetime", "datetime64"):
        cells = pd.to_datetime(cells, utc=True)
        tools = pd.Series(np.asarray(tools))
        seconds = (cells - cells.groupby(tools).transform("min")).dt.total_seconds()
        steps = seconds.sort_values().groupby(tools).diff()
        # A tool's first cut has aged it too.
        cells = seconds + np.nan_to_num(steps[steps > 0].median())
    return as_numbers(cells.dt.total_seconds() if cells.dtype.kind == "m" else cells)


def tools_and_ages(tracker: Any, frame: Any) -> tuple[np.ndarray, pd.Series]:
    """Return the two columns that every tracker reads."""
    if not isinstance(frame, pd.DataFrame) or not {tracker.tool, tracker.age} <= set(frame):
        raise ValueError(
            f"A tracker needs a DataFrame with the columns {tracker.tool!r} and {tracker.age!r}. "
            "Add them, or name the right ones in its parameters tool and age."
        )
    return frame[tracker.tool].to_numpy(), frame[tracker.age]


def shares_of_life(ends: np.ndarray, tools: np.ndarray, ages: Any) -> np.ndarray:
    """Return each cut's age over that at which its tool was worn out; NaN if it never was."""
    if not ends.any():
        raise ValueError("A LifeTracker needs the last cut of each worn tool marked as true.")
    age = pd.Series(as_ages(ages, tools))
    return (age / age.where(ends).groupby(tools).transform("max")).to_numpy()


def scored_cuts(X: Any, y: np.ndarray, scored: Any) -> np.ndarray:
    """Return the cuts whose label may judge a model: not a gap, and by default not interpolated."""
    is_scored = pd.notna(y)
    if scored is not None:
        check_consistent_length(y, scored)
        is_scored &= as_flags(scored, "scored")
    elif isinstance(X, pd.DataFrame) and "interpolated" in X:
        is_scored &= ~as_flags(X["interpolated"], "X['interpolated']")
    if not is_scored.any():
        raise ValueError("No cut is left to score. Check the labels, and scored.")
    return is_scored
