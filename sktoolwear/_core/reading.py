"""Read ``X``: find the cuts in whatever holds them, and check their shapes, rate and channels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isclose
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from .collection import CutCollection, Shape, cut_name
from .recording import Recording
from .tables import SIGNAL, from_polars, object_array

# Rates this close are one: a rate that was read from a time column is rounded.
RATE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Layout:
    """The axes of one row of ``X``. A row of lower rank gains axes of length one."""

    name: str
    axes: tuple[str, ...]
    channel_axis: int = 0
    pads_in_front: bool = True
    # An open layout also takes rows of higher rank, as they are.
    is_open: bool = False

    def __str__(self) -> str:
        return f"{self.name} of shape (n_cuts, {', '.join(self.axes)})"

    def ends_in_samples(self, shape: Shape) -> bool:
        """Tell whether a row's last axis is time, and so longer than its channel axis."""
        return len(shape) == len(self.axes) and self.axes[-1] in ("n_times", "size")

    def promote(self, shape: Shape) -> Shape:
        """Return a row's shape at this layout's rank."""
        if len(shape) > len(self.axes) and not self.is_open:
            raise ValueError(
                f"Expected {self}, but a cut has shape {shape}. Check the steps before this one."
            )
        ones = (1,) * (len(self.axes) - len(shape))
        return ones + shape if self.pads_in_front else shape + ones


class _SignalsOrImages(Layout):
    def promote(self, shape: Shape) -> Shape:
        return SIGNALS.promote(shape) if len(shape) <= 2 else super().promote(shape)

    def ends_in_samples(self, shape: Shape) -> bool:
        return len(shape) == 2


SIGNALS = Layout("signals", ("n_channels", "n_times"))
WINDOWS = Layout("windows", ("n_windows", "n_channels", "size"), 1)
IMAGES = Layout("images", ("n_channels", "height", "width"))
SEQUENCES = Layout("sequences", ("n_features", "n_steps"), pads_in_front=False)
TABLE = Layout("a table", ("n_features",))
AS_GIVEN = Layout("cuts", ("n_channels",), is_open=True)
# What a step or a network may name as its `input_layout`.
LAYOUTS = {
    None: replace(SIGNALS, is_open=True),
    "signals": SIGNALS,
    "windows": WINDOWS,
    "images": IMAGES,
    "sequences": SEQUENCES,
    "table": TABLE,
    "signals or images": _SignalsOrImages(
        "signals or images", ("n_channels", "[height]", "n_times")
    ),
    "arrays": AS_GIVEN,
}


class ReadsCuts:
    """What `read_cuts` records on an estimator about its training input."""

    n_channels_in_: int
    # Only for a 2-D block of numbers.
    n_features_in_: int
    feature_names_in_: np.ndarray
    # The rate that the input must have, and its channels' names, where they are known.
    fs_in_: float | None = None
    channel_names_in_: list[str] | None = None
    # Only under an open layout, where windows and images have the same rank.
    takes_windows_: bool = False

    def _frame_columns(self) -> list[Any]:
        """Return the columns of the frame of cuts that ``fit`` got, if it got one."""
        if hasattr(self, "n_features_in_"):
            return []
        return list(getattr(self, "feature_names_in_", []))


def read_cuts(
    X: Any, layout: Layout | None = SIGNALS, estimator: Any = None, *, reset: bool = True
) -> CutCollection:
    """Check the structure of `X`, without reading or copying its values.

    The layout ``None`` leaves each row's shape as it is. With an `estimator`, `reset` records the
    channels and the rate on it; otherwise the recorded ones are enforced. The width of 2-D input
    is enforced only where ``fit`` got 2-D input too.
    """
    layout = layout or AS_GIVEN
    is_fitting = estimator is not None and reset
    is_fitted = estimator is not None and not reset
    if is_fitting:
        vars(estimator).pop("n_features_in_", None)
        vars(estimator).pop("feature_names_in_", None)

    X = from_polars(X)
    index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
    cells = _cells_of(X)
    if cells is None:
        cuts = _read_block(X, layout, estimator, reset, index)
    else:
        cuts = _read_cells(cells, layout, X, index)

    if layout.is_open:
        first = X if cells is None else cells[0]
        is_windowed = getattr(first, "is_windowed", False)
        cuts.is_windowed = estimator.takes_windows_ if is_fitted else is_windowed
        layout = WINDOWS if cuts.is_windowed else layout
        if is_fitting:
            estimator.takes_windows_ = is_windowed

    owner = type(estimator).__name__
    n_channels = _check_shapes(cuts, layout, estimator.n_channels_in_ if is_fitted else None, owner)
    fs = getattr(estimator, "fs", None) or (estimator.fs_in_ if is_fitted else None)
    check_rate(cuts, fs, owner)
    _check_channel_order(cuts, estimator.channel_names_in_ if is_fitted else None, owner)
    if is_fitting:
        estimator.n_channels_in_ = n_channels
        estimator.fs_in_ = float(fs) if fs else cuts.fs
        estimator.channel_names_in_ = cuts.channel_names
        if isinstance(cuts.pandas_source, pd.DataFrame):
            estimator.feature_names_in_ = object_array(X.columns.tolist())
    return cuts


def read_one(recording: Any, fs: float, owner: str) -> CutCollection:
    """Read the one recording that a function takes, which may be a frame's only row."""
    recording = from_polars(recording)
    is_frame = isinstance(recording, pd.DataFrame) and signal_position(recording) is not None
    cuts = read_cuts(recording if is_frame else [recording])
    if len(cuts) != 1:
        raise ValueError(f"{owner} takes one recording, not {len(cuts)}. Pass frame.iloc[i].")
    check_rate(cuts, fs, owner)
    return cuts


def read_samples(block: Any, stream: Any) -> np.ndarray:
    """Read the next samples of a fitted stream, as float32. They may be few, or none."""
    samples, fs, names = _unpack(block)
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
    cuts = CutCollection([signal])
    _note(cuts, 0, fs, names)
    check_rate(cuts, stream.fs_in_, owner)
    _check_channel_order(cuts, stream.channel_names_in_, owner)
    return signal


def check_rate(cuts: CutCollection, fs: float | None, owner: str) -> None:
    """Refuse a cut that states another rate than `fs` or, without one, than the other cuts."""
    expected = fs or cuts.fs
    for rate, position in cuts.rates.items():
        if expected and not isclose(rate, expected, rel_tol=RATE_TOLERANCE):
            origin = f"{owner} takes" if fs else f"{cuts.name(cuts.rates[expected])} at"
            raise ValueError(
                f"{cuts.name(position)} was sampled at {rate:g} Hz, but {origin} {expected:g} Hz. "
                f"Convert it with Resampler(fs={rate:g}, target_fs={expected:g})"
                f"{', or use a model for its rate' if fs else ''}."
            )


def signal_position(frame: pd.DataFrame) -> int | None:
    """Return the position of the column that holds the cuts; ``None`` for a table of numbers."""
    names = frame.columns.tolist()
    if names.count(SIGNAL) > 1:
        raise ValueError(f"X has more than one column {SIGNAL!r}. Keep one.")
    if SIGNAL in names and frame[SIGNAL].dtype.kind not in "biuf":
        return names.index(SIGNAL)
    return 0 if len(names) == 1 and len(frame) and _is_cut(frame.iloc[0, 0]) else None


def _cells_of(X: Any) -> list[Any] | None:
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


def _unpack(cell: Any) -> tuple[Any, float | None, Any]:
    """Return one cut's samples, and its rate and channel names where they are known."""
    if isinstance(cell, Recording):
        return cell, cell.fs, cell.channel_names
    if _has_signal(cell):
        samples, fs, names = _unpack(cell[SIGNAL])
        return samples, fs or cell.get("fs"), cell.get("channel_names") if names is None else names
    # Arrow's nested lists arrive as an array of one array a channel.
    is_nested = isinstance(cell, np.ndarray) and cell.dtype == object and cell.ndim == 1
    return cell.tolist() if is_nested else cell, None, None


def _has_signal(item: Any) -> bool:
    """Tell a result of ``read_signal``, or one row of a frame."""
    return isinstance(item, Mapping | pd.Series) and SIGNAL in item


def _is_cut(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or _has_signal(cell) or np.ndim(cell) > 0


def _check_channel_order(cuts: CutCollection, trained: list[str] | None, owner: str) -> None:
    """Refuse the known channels in another order. Other names may be the same sensors."""
    if not cuts.namings:
        return
    expected = trained or list(next(iter(cuts.namings)))
    spellings = [expected, [getattr(name, "source", name) for name in expected]]
    for naming, position in cuts.namings.items():
        if list(naming) not in spellings and sorted(naming) in map(sorted, spellings):
            origin = f"{owner} was fitted on" if trained else "an earlier cut has"
            raise ValueError(
                f"{cuts.name(position)} has the channels {list(naming)}, but {origin} the order "
                f"{expected}. Read it in that order, with the reader's or loader's channels=."
            )


def _read_cells(cells: list[Any], layout: Layout, X: Any, index: pd.Index | None) -> CutCollection:
    if not cells:
        raise ValueError("X has no rows. Pass at least one cut.")
    items: list[np.ndarray] = []
    cuts = CutCollection(items, None if index is None else X, index)
    if isinstance(X, pd.DataFrame):
        cuts.signal_position = signal_position(X)
    for position, cell in enumerate(cells):
        samples, fs, names = _unpack(cell)
        array = _as_numbers(samples, position, index)
        items.append(array.reshape(layout.promote(array.shape)))
        _note(cuts, position, fs, names)
        if isinstance(samples, Recording) and samples.origins:
            cuts.origins[position] = samples.origins[0]
    return cuts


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
    cuts = CutCollection(array.reshape(len(array), *layout.promote(array.shape[1:])), None, index)
    if isinstance(X, Recording):
        _note(cuts, 0, X.fs, X.channel_names)
        cuts.origins.update(enumerate(X.origins))
    return cuts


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


def _note(cuts: CutCollection, position: int, fs: float | None, names: Any) -> None:
    """Add what one cut states about itself to `cuts`."""
    if fs:
        cuts.rates.setdefault(float(fs), position)
    # A stack of windows has its channels on the second axis.
    if names is not None and len(names) in cuts.items[position].shape[:2]:
        cuts.namings.setdefault(tuple(names), position)


def _check_shapes(cuts: CutCollection, layout: Layout, trained: int | None, owner: str) -> int:
    """Return the number of channels, which all cuts share with each other and with training."""
    shapes = cuts.shapes
    expected = trained or shapes[0][layout.channel_axis]
    for shape in dict.fromkeys(shapes):
        found = shape[layout.channel_axis]
        if 0 in shape:
            problem = f"is empty: its shape is {shape}. Leave it out."
        elif layout.ends_in_samples(shape) and found > shape[-1]:
            problem = (
                f"has {found} channels of only {shape[-1]} samples. Expected {layout}, with time "
                "last: swap the last two axes. If they are in that order, the cut is too short."
            )
        elif found != expected:
            unit = layout.axes[layout.channel_axis].removeprefix("n_")
            origin = f"{owner} was fitted on" if trained else "the first cut has"
            hint = " Pass a single cut as a list, [cut]." if found == 1 else ""
            problem = f"has {found} {unit}, but {origin} {expected}. Expected {layout}.{hint}"
        else:
            continue
        raise ValueError(f"{cuts.name(shapes.index(shape))} {problem}")
    return expected
