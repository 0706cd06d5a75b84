"""The frame of cuts: its special columns, and cells that hold whole arrays."""

from typing import Any

import numpy as np
import pandas as pd

SIGNAL = "signal"
# The column in which CutInspector hands on what it found: a dict a cut, or None.
INSPECTION = "inspection"


def object_series(arrays: Any, index: Any = None, name: Any = None) -> pd.Series:
    """Hold one array a cell, without copying. pandas would try to stack a plain list."""
    return pd.Series(object_array(arrays), index=index, name=name, dtype=object)


def object_array(items: Any) -> np.ndarray:
    """Hold one item a cell, even if the items are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def from_polars(X: Any) -> Any:
    """Return a Polars frame or Series as pandas, and anything else as it is. Needs no pyarrow."""
    if not type(X).__module__.startswith("polars."):
        return X
    if hasattr(X, "collect"):
        raise TypeError("X is a lazy Polars frame. Pass X.collect().")
    if hasattr(X, "get_columns"):
        return pd.DataFrame({column.name: from_polars(column) for column in X.get_columns()})
    values = X.to_numpy()
    return pd.Series(object_array(values) if values.ndim > 1 else values, name=X.name)
