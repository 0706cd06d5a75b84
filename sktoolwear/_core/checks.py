"""Checks of parameters and targets that several steps share."""

import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length, column_or_1d

from .compat import Interval
from .tables import from_polars

POSITIVE = Interval(Real, 0, None, closed="neither")
COUNT = Interval(Integral, 1, None, closed="left")


def check_channels(channels: Sequence[int] | None, n_channels: int, name: str) -> list[int]:
    """Return the channel indices that the parameter `name` selects; ``None`` selects all."""
    if channels is None:
        return list(range(n_channels))
    indices = np.asarray(channels)
    if (
        indices.ndim != 1
        or indices.dtype.kind not in "iu"
        or not np.isin(indices, np.arange(n_channels)).all()
        or len(set(channels)) < len(channels)
    ):
        raise ValueError(
            f"{name} must list distinct channel indices from 0 to {n_channels - 1}, since the "
            f"cuts have {n_channels} channel(s); got {channels!r}."
        )
    return indices.tolist()


def find_channel(channel: int | str, names: Sequence[str | None]) -> list[int]:
    """Return the positions that an index or a name stands for.

    A channel that the user renamed is looked for under its name in the files first. A ``*`` in a
    name stands for a file's own number, as `load_folder` writes it.
    """
    if not isinstance(channel, str):
        return [i for i in range(len(names)) if i == channel]
    for wanted in getattr(channel, "source", channel), channel:
        pattern = re.escape(wanted).replace(r"\*", r"(?:\*|\d+)")
        if found := [i for i, name in enumerate(names) if name and re.fullmatch(pattern, name)]:
            break
    return found


def select_channels(
    channels: Sequence[int | str] | None, names: Sequence[str], source: str
) -> list[int]:
    """Return the positions of `channels`, each a name or an index, in the order asked for."""
    if channels is None:
        return list(range(len(names)))
    positions = []
    for channel in [channels] if isinstance(channels, str | int) else channels:
        if len(matches := find_channel(channel, names)) != 1:
            raise ValueError(
                f"{source} has {'more than one' if matches else 'no'} channel {channel!r}. Choose "
                f"from {list(names)}, by name or by index from 0."
            )
        positions += matches
    if not positions:
        raise ValueError("channels is empty. Name at least one channel, or use None for all.")
    return positions


def check_below_nyquist(frequency: float, fs: float, name: str) -> None:
    """Raise unless `frequency` can be represented at the sampling rate `fs`."""
    if not 0 < frequency < fs / 2:
        raise ValueError(
            f"{name}={frequency:g} Hz must lie above 0 and below the Nyquist frequency, "
            f"fs / 2 = {fs / 2:g} Hz. Change {name}, or check fs."
        )


def as_labels(y: Any) -> np.ndarray:
    """Return `y` as an array in which `pandas.isna` finds every gap."""
    labels = np.asarray(y)
    # Among text, NumPy writes a NaN as "nan".
    if labels.dtype.kind == "U" and (gaps := labels == "nan").any():
        return np.where(gaps, np.nan, labels.astype(object))
    return labels


def stated_order(*columns: Any) -> list[Any] | None:
    """Return the categories of the first ordered categorical, if there is one."""
    types: list[Any] = [getattr(column, "dtype", None) for column in columns]
    return next((one.categories.tolist() for one in types if getattr(one, "ordered", False)), None)


def as_numbers(values: Any) -> np.ndarray:
    """Return one column as floats, with NaN for every kind of gap."""
    cells = pd.DataFrame(from_polars(values)).astype(object)
    return column_or_1d(np.where(cells.isna(), np.nan, cells).astype(float))


def check_labelled(y: Any) -> Any:
    """Return `y`, unless some cuts have no label."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if len(missing := np.flatnonzero(pd.isna(as_labels(y)))):
        raise ValueError(
            f"y is NaN for {len(missing)} unlabelled cut(s), first for cut {missing[0]}. Leave "
            "them out of X and y; evaluation.compare and WearTracker do so themselves."
        )
    return y


def labelled_pairs(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the true and the predicted values of the cuts that have a label."""
    check_consistent_length(y_true, y_pred)
    labelled = ~pd.isna(as_labels(y_true))
    if not labelled.any():
        raise ValueError("No cut has a label, so there is nothing to score.")
    true, predicted = (np.array(np.asarray(y)[labelled].tolist()) for y in (y_true, y_pred))
    return true, predicted


def labelled_r2(y_true: Any, y_pred: Any, sample_weight: Any) -> float:
    """Return R² over the cuts that have a label."""
    weights = None if sample_weight is None else labelled_pairs(y_true, sample_weight)[1]
    return float(r2_score(*labelled_pairs(y_true, y_pred), sample_weight=weights))
