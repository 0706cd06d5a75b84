"""Read ``X``: the one place that checks its shapes, rate and channels against a step's."""

from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from .collection import CutCollection, Shape, cut_name
from .recording import Recording
from .tables import SIGNAL, cells_of, from_polars, object_array, signal_position, unpack

# Rates this close are one: a rate that was read from a time column is rounded.
RATE_TOLERANCE = 1e-3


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


class ReadsCuts:
    """What `read_cuts` records on an estimator about its training input."""

    n_channels_in_: int
    # Only for a 2-D block of numbers.
    n_features_in_: int
    feature_names_in_: np.ndarray
    # The rate that the input must have, and its channels' names, where they are known.
    fs_in_: float | None = None
    channel_names_in_: list[str] | None = None

    def _frame_columns(self) -> list[Any]:
        """Return the columns of the frame of cuts that ``fit`` got, if it got one."""
        if hasattr(self, "n_features_in_"):
            return []
        return list(getattr(self, "feature_names_in_", []))


def read_cuts(
    X: Any, layout: Layout = SIGNALS, estimator: Any = None, *, reset: bool = True
) -> CutCollection:
    """Check the structure of `X`, without reading or copying its values.

    With an `estimator`, `reset` records the channels and the rate on it; otherwise the recorded
    ones are enforced. The width of 2-D input is enforced only where ``fit`` got 2-D input too.
    """
    fitted = estimator is not None and not reset
    if estimator is not None and reset:
        for stale in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(stale, None)

    X = from_polars(X)
    index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
    if (cells := cells_of(X)) is not None:
        rows = _read_cells(cells, layout, None if index is None else X, index)
    else:
        rows = _read_block(X, layout, estimator, reset, index)

    owner, shapes = type(estimator).__name__, rows.shapes
    n_channels, origin = shapes[0][layout.channel_axis], "the first cut has"
    if fitted:
        n_channels, origin = estimator.n_channels_in_, f"{owner} was fitted on"
    for shape in dict.fromkeys(shapes):
        if problem := _shape_problem(shape, layout, n_channels, origin):
            raise ValueError(f"{rows.name(shapes.index(shape))} {problem}")

    fs = getattr(estimator, "fs", None) or (estimator.fs_in_ if fitted else None)
    check_rate(rows, fs, owner)
    _check_channel_order(rows, estimator.channel_names_in_ if fitted else None, owner)
    if estimator is not None and reset:
        estimator.n_channels_in_ = n_channels
        estimator.fs_in_ = float(fs) if fs else rows.fs
        estimator.channel_names_in_ = rows.channel_names
        if isinstance(rows.pandas_source, pd.DataFrame):
            estimator.feature_names_in_ = object_array(X.columns.tolist())
    return rows


def read_one(recording: Any, fs: float, owner: str) -> CutCollection:
    """Read the one recording that a function takes, which may be a frame's only row."""
    recording = from_polars(recording)
    is_frame = isinstance(recording, pd.DataFrame) and signal_position(recording) is not None
    rows = read_cuts(recording if is_frame else [recording])
    if len(rows) != 1:
        raise ValueError(f"{owner} takes one recording, not {len(rows)}. Pass frame.iloc[i].")
    check_rate(rows, fs, owner)
    return rows


def read_samples(block: Any, stream: Any) -> np.ndarray:
    """Read the next samples of a fitted stream, as float32. They may be few, or none."""
    samples, fs, names = unpack(block)
    owner = type(stream).__name__
    with np.errstate(over="ignore"):
        signal = np.atleast_2d(np.ma.filled(np.ma.asarray(samples, np.float32), np.nan))
    if signal.ndim != 2 or len(signal) != stream.n_channels_in_:
        raise ValueError(
            f"The block has shape {np.shape(samples)}, but {owner} takes "
            f"({stream.n_channels_in_}, n): the channels of fit, with time last."
        )
    if not np.isfinite(signal).all():
        channel, sample = np.argwhere(~np.isfinite(signal))[0]
        raise ValueError(
            f"Channel {channel} of the block has NaN, infinity or a masked value at sample "
            f"{sample}. Fill that in, and feed the block again."
        )
    signal = np.asarray(signal)
    rows = CutCollection([signal])
    _note(rows, 0, fs, names, SIGNALS)
    check_rate(rows, stream.fs_in_, owner)
    _check_channel_order(rows, stream.channel_names_in_, owner)
    return signal


def check_rate(rows: CutCollection, fs: float | None, owner: str) -> None:
    """Refuse a cut that states another rate than `fs` or, without one, than the other cuts."""
    expected = fs or rows.fs
    for rate, position in rows.rates.items():
        if expected and not isclose(rate, expected, rel_tol=RATE_TOLERANCE):
            origin = f"{owner} takes" if fs else f"{rows.name(rows.rates[expected])} at"
            raise ValueError(
                f"{rows.name(position)} was sampled at {rate:g} Hz, but {origin} {expected:g} Hz. "
                f"Convert it with Resampler(fs={rate:g}, target_fs={expected:g})"
                f"{', or use a model for its rate' if fs else ''}."
            )


def _check_channel_order(rows: CutCollection, trained: list[str] | None, owner: str) -> None:
    """Refuse the known channels in another order. Other names may be the same sensors."""
    if not rows.namings:
        return
    expected = trained or list(next(iter(rows.namings)))
    spellings = [expected, [getattr(name, "source", name) for name in expected]]
    for naming, position in rows.namings.items():
        if list(naming) not in spellings and sorted(naming) in map(sorted, spellings):
            origin = f"{owner} was fitted on" if trained else "an earlier cut has"
            raise ValueError(
                f"{rows.name(position)} has the channels {list(naming)}, but {origin} the order "
                f"{expected}. Read it in that order, with the reader's or loader's channels=."
            )


def _read_cells(
    cells: list[Any], layout: Layout, source: Any, index: pd.Index | None
) -> CutCollection:
    if not cells:
        raise ValueError("X has no rows. Pass at least one cut.")
    items: list[np.ndarray] = []
    rows = CutCollection(items, source, index)
    for position, cell in enumerate(cells):
        samples, fs, names = unpack(cell)
        array = _as_numbers(samples, position, index)
        items.append(array.reshape(layout.promote(array.shape)))
        _note(rows, position, fs, names, layout)
        if isinstance(samples, Recording) and samples.origins:
            rows.origins[position] = samples.origins[0]
    return rows


def _as_numbers(samples: Any, position: int, index: pd.Index | None) -> np.ndarray:
    try:
        array = np.asarray(samples)
    except ValueError:
        problem = "has channels of different lengths"
    else:
        if array.dtype.kind not in "biuf":
            problem = f"holds values of type {array.dtype}"
        elif array.ndim == 0:
            problem = f"is the single value {array}"
        else:
            return array
    raise ValueError(f"{cut_name(position, index)} {problem}; expected an array of real numbers.")


def _read_block(X: Any, layout: Layout, estimator: Any, reset: bool, index: Any) -> CutCollection:
    if isinstance(X, pd.DataFrame):
        _check_is_numbers(X, [] if estimator is None else estimator._frame_columns())
    if isinstance(X, np.ndarray) and X.ndim > 2 and X.dtype.kind in "biuf" and len(X):
        array = np.asarray(X)  # check_array would cost a tenth of a one-cut prediction
    else:
        array = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=estimator)
    if (
        estimator is not None
        and array.ndim == 2
        and (reset or hasattr(estimator, "n_features_in_"))
    ):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    rows = CutCollection(array.reshape(len(array), *layout.promote(array.shape[1:])), None, index)
    if isinstance(X, Recording):
        _note(rows, 0, X.fs, X.channel_names, layout)
        rows.origins.update(enumerate(X.origins))
    return rows


def _check_is_numbers(table: pd.DataFrame, trained_columns: list[Any]) -> None:
    """Keep a frame that lacks its signals from being read as samples."""
    cure = f"Put each cut's array in a column named {SIGNAL!r}"
    if SIGNAL in trained_columns and set(trained_columns) & set(table.columns):
        raise ValueError(f"X has no column {SIGNAL!r} of arrays, as it had in fit. {cure}.")
    for position, dtype in enumerate(table.dtypes if len(table) else []):
        if dtype.kind not in "biufc" and not pd.api.types.is_number(table.iloc[0, position]):
            raise ValueError(
                f"X has no column {SIGNAL!r}, and its column {table.columns[position]!r} does not "
                f"hold numbers. {cure}, or pass a table of numbers only."
            )


def _note(rows: CutCollection, position: int, fs: float | None, names: Any, layout: Layout) -> None:
    """Add what one cut states about itself to `rows`."""
    if fs:
        rows.rates.setdefault(float(fs), position)
    if names is not None and len(names) == rows.items[position].shape[layout.channel_axis]:
        rows.namings.setdefault(tuple(names), position)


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
