"""Read ``X``: the one place that knows which containers and shapes are accepted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

Shape = tuple[int, ...]

# One megabyte of float32: a batch and its temporaries stay in the processor's cache.
BATCH_VALUES = 2**18


@dataclass(frozen=True)
class Layout:
    """The axes of one row of ``X``. A row of lower rank gains axes of length one."""

    name: str
    axes: tuple[str, ...]
    channel_axis: int = 0
    pads_in_front: bool = True

    def __str__(self) -> str:
        return f"{self.name} of shape (n_cuts, {', '.join(self.axes)})"

    def ends_in_samples(self, shape: Shape) -> bool:
        """Tell whether a row's last axis is time, and so longer than its channel axis."""
        return self.axes[-1] in ("n_times", "size")

    def promote(self, shape: Shape) -> Shape:
        """Return a row's shape at this layout's rank."""
        if not 1 <= len(shape) <= len(self.axes):
            raise ValueError(
                f"Expected {self}, but a cut has shape {shape}. Check the steps before this one."
            )
        ones = (1,) * (len(self.axes) - len(shape))
        return ones + shape if self.pads_in_front else shape + ones


SIGNALS = Layout("signals", ("n_channels", "n_times"))
WINDOWS = Layout("windows", ("n_windows", "n_channels", "size"), 1)
IMAGES = Layout("images", ("n_channels", "height", "width"))
SEQUENCES = Layout("sequences", ("n_features", "n_steps"), pads_in_front=False)
TABLE = Layout("a table", ("n_features",))


@dataclass(frozen=True)
class Rows:
    """The cuts of one call, still in the caller's memory. Values are checked as they are read."""

    items: np.ndarray | list[np.ndarray]
    pandas_source: pd.Series | pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.items)

    @property
    def shapes(self) -> list[Shape]:
        """The shape of each row."""
        if isinstance(self.items, np.ndarray):
            return [self.items.shape[1:]] * len(self)
        return [item.shape for item in self.items]

    def name(self, position: int) -> str:
        """Name a row for an error message."""
        if self.pandas_source is None:
            return f"Cut {position}"
        return f"Cut {position} (index {self.pandas_source.index[position]})"

    def spans(self, max_values: int = BATCH_VALUES) -> Iterator[slice]:
        """Split the rows into runs of one shape, each of at most `max_values` or of one row."""
        start = 0
        for shape, run in groupby(self.shapes):
            stop = start + len(list(run))
            step = max(1, max_values // prod(shape))
            yield from (slice(i, min(i + step, stop)) for i in range(start, stop, step))
            start = stop

    def read(self, span: slice) -> np.ndarray:
        """Return one of `spans` as finite float32. It may be the caller's memory: never write."""
        part = self.items[span]
        with np.errstate(over="ignore"):
            batch = np.asarray(part[0][None] if len(part) == 1 else part, dtype=np.float32)
        if not np.isfinite(batch).all():
            offset, *where = (int(i) for i in np.argwhere(~np.isfinite(batch))[0])
            found = "NaN" if np.isnan(batch[offset][*where]) else "infinity, or over 3e38,"
            raise ValueError(
                f"{self.name(span.start + offset)} contains {found} at position {tuple(where)}. "
                "Repair those values or leave the cut out."
            )
        return batch

    def batches(self, max_values: int = BATCH_VALUES) -> Iterator[np.ndarray]:
        """Read all rows in order, in bounded batches."""
        return map(self.read, self.spans(max_values))

    def check_finite(self) -> None:
        """Raise if any row holds NaN or infinity."""
        for _ in self.batches():
            pass

    def like_input(self, outputs: np.ndarray | list[np.ndarray]) -> Any:
        """Put one output a row into the pandas container that came in, if one did."""
        source = self.pandas_source
        if source is None:
            return outputs
        if isinstance(source, pd.DataFrame):
            return object_series(outputs, source.index, source.columns[0]).to_frame()
        return object_series(outputs, source.index, source.name)

    def as_table(self, values: np.ndarray, get_names: Callable[[], np.ndarray]) -> Any:
        """Give `values` the index of the pandas container that came in, if one did."""
        if self.pandas_source is None:
            return values
        return pd.DataFrame(values, index=self.pandas_source.index, columns=get_names())


class ReadsCuts:
    """What `read_rows` records on an estimator about its training input."""

    n_channels_in_: int
    n_features_in_: int
    feature_names_in_: np.ndarray
    fs_in_: float | None = None
    channel_names_in_: list[str] | None = None


def object_series(arrays: Any, index: Any = None, name: Any = None) -> pd.Series:
    """Hold one array a cell, without copying. pandas would try to stack a plain list."""
    cells = np.fromiter(arrays, dtype=object, count=len(arrays))
    return pd.Series(cells, index=index, name=name, dtype=object)


def read_rows(
    X: Any, layout: Layout = SIGNALS, estimator: Any = None, *, reset: bool = True
) -> Rows:
    """Check the structure of `X`, without reading or copying its values.

    With an `estimator`, `reset` records the channel count on it; otherwise the recorded count is
    enforced. The width of 2-D input is enforced only where ``fit`` got 2-D input too.
    """
    if estimator is not None and reset:
        for stale in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(stale, None)

    if _holds_arrays(X):
        cells = X.iloc[:, 0] if isinstance(X, pd.DataFrame) else X
        source = X if isinstance(X, pd.Series | pd.DataFrame) else None
        rows = Rows([_read_cell(cell, i, layout) for i, cell in enumerate(cells)], source)
    else:
        array = _read_array(X, estimator, reset)
        rows = Rows(array.reshape(len(array), *layout.promote(array.shape[1:])))

    shapes = rows.shapes
    expected = shapes[0][layout.channel_axis]
    origin = "the first cut has"
    if estimator is not None and not reset:
        expected, origin = estimator.n_channels_in_, f"{type(estimator).__name__} was fitted on"
    for shape in dict.fromkeys(shapes):
        if problem := _shape_problem(shape, layout, expected, origin):
            raise ValueError(f"{rows.name(shapes.index(shape))} {problem}")
    if estimator is not None and reset:
        estimator.n_channels_in_ = expected
    return rows


def _holds_arrays(X: Any) -> bool:
    """Tell a collection of cuts from one block of numbers."""
    if isinstance(X, pd.DataFrame):
        return X.size > 0 and X.shape[1] == 1 and np.ndim(X.iloc[0, 0]) > 0
    if isinstance(X, pd.Series):
        return len(X) > 0 and np.ndim(X.iloc[0]) > 0
    if isinstance(X, np.ndarray):
        return X.dtype == object and X.ndim == 1 and len(X) > 0 and np.ndim(X[0]) > 0
    if not isinstance(X, list | tuple) or len(X) == 0 or np.ndim(X[0]) == 0:
        return False
    # Nested lists of numbers are a 2-D array, unless their lengths differ.
    return hasattr(X[0], "shape") or np.ndim(X[0]) > 1 or len(set(map(np.size, X))) > 1


def _read_cell(cell: Any, position: int, layout: Layout) -> np.ndarray:
    array = np.asarray(cell)
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"Cut {position} holds values of type {array.dtype}; expected an array of real numbers."
        )
    return array.reshape(layout.promote(array.shape))


def _read_array(X: Any, estimator: Any, reset: bool) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        for column, cell in X.head(1).items():
            if cell.size and np.ndim(cell.iloc[0]) > 0:
                raise ValueError(
                    f"X is a table with signals in its column {column!r}. Pass X[{column!r}], or "
                    "select that column with a ColumnTransformer."
                )
    if isinstance(X, np.ndarray) and X.ndim > 2 and X.dtype.kind in "biuf" and len(X):
        return np.asarray(X)  # check_array would cost a tenth of a one-cut prediction
    array = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=estimator)
    if estimator is not None and array.ndim == 2:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return array


def _shape_problem(shape: Shape, layout: Layout, n_channels: int, origin: str) -> str | None:
    found = shape[layout.channel_axis]
    if 0 in shape:
        return f"is empty: its shape is {shape}. Leave it out."
    if layout.ends_in_samples(shape) and found > shape[-1]:
        return (
            f"has {found} channels of only {shape[-1]} samples. Expected {layout}, with time "
            "last: swap the last two axes. If they are in that order, the cut is too short."
        )
    if found != n_channels:
        unit = layout.axes[layout.channel_axis].removeprefix("n_")
        hint = " Pass a single cut as a list, [cut]." * (found == 1)
        return f"has {found} {unit}, but {origin} {n_channels}. Expected {layout}.{hint}"
    return None
