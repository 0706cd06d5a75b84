"""Find the cuts in whatever holds them: a frame, a Series, a list or a reader's result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .recording import Recording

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


def signal_position(frame: pd.DataFrame) -> int | None:
    """Return the position of the column that holds the cuts; ``None`` for a table of numbers."""
    names = frame.columns.tolist()
    if names.count(SIGNAL) > 1:
        raise ValueError(f"X has more than one column {SIGNAL!r}. Keep one.")
    if SIGNAL in names and frame[SIGNAL].dtype.kind not in "biuf":
        return names.index(SIGNAL)
    return 0 if len(names) == 1 and len(frame) and _is_cut(frame.iloc[0, 0]) else None


def cells_of(X: Any) -> list[Any] | None:
    """Return the cuts of a collection; ``None`` if `X` is one block of numbers."""
    if isinstance(X, pd.DataFrame):
        position = signal_position(X)
        return None if position is None else X.iloc[:, position].tolist()
    if isinstance(X, pd.Series):
        return X.tolist() if len(X) > 0 and _is_cut(X.iloc[0]) else None
    if isinstance(X, np.ndarray):
        is_ragged = X.dtype == object and X.ndim == 1 and len(X) > 0 and _is_cut(X[0])
        return list(X) if is_ragged else None
    if _has_signal(X):
        return [X]
    if not isinstance(X, list | tuple) or len(X) == 0 or not _is_cut(X[0]):
        return None
    if hasattr(X[0], "shape") or _has_signal(X[0]) or np.ndim(X[0]) > 1:
        return list(X)
    # Nested lists of numbers are a 2-D array, unless their lengths differ.
    return list(X) if len(set(map(np.size, X))) > 1 else None


def unpack(cell: Any) -> tuple[Any, float | None, Any]:
    """Return one cut's samples, and its rate and channel names where they are known."""
    if isinstance(cell, Recording):
        return cell, cell.fs, cell.channel_names
    if _has_signal(cell):
        samples, fs, names = unpack(cell[SIGNAL])
        return samples, fs or cell.get("fs"), cell.get("channel_names") if names is None else names
    # Arrow's nested lists arrive as an array of one array a channel.
    is_nested = isinstance(cell, np.ndarray) and cell.dtype == object and cell.ndim == 1
    return cell.tolist() if is_nested else cell, None, None


def _has_signal(item: Any) -> bool:
    """Tell a result of ``read_signal``, or one row of a frame."""
    return isinstance(item, Mapping | pd.Series) and SIGNAL in item


def _is_cut(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or _has_signal(cell) or np.ndim(cell) > 0
