"""The cuts of one call: read in batches, and answered in the container that they came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from .recording import Origin, as_recording
from .tables import object_series, signal_position

Shape = tuple[int, ...]

# One megabyte of float32: a batch and its temporaries stay in the processor's cache.
BATCH_VALUES = 2**18


@dataclass(frozen=True)
class CutCollection:
    """The cuts of one call, still in the caller's memory. Values are checked as they are read."""

    items: np.ndarray | list[np.ndarray]
    # The pandas container whose cells are the cuts, and the index of any pandas input.
    pandas_source: pd.Series | pd.DataFrame | None = None
    index: pd.Index | None = None
    # Each rate and each list of channel names that cuts state, with the first cut that does.
    rates: dict[float, int] = field(default_factory=dict)
    namings: dict[tuple[str, ...], int] = field(default_factory=dict)
    # By position, the recording that a segmenter took a cut from.
    origins: dict[int, Origin] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def shapes(self) -> list[Shape]:
        """The shape of each row."""
        if isinstance(self.items, np.ndarray):
            return [self.items.shape[1:]] * len(self)
        return [item.shape for item in self.items]

    @property
    def fs(self) -> float | None:
        """The cuts' rate, if any of them states it."""
        return next(iter(self.rates), None)

    @property
    def channel_names(self) -> list[str] | None:
        """The channels' names, if the cuts that state them agree."""
        return list(*self.namings) if len(self.namings) == 1 else None

    def name(self, position: int) -> str:
        """Name a row for an error message."""
        return cut_name(position, self.index)

    def per_cut(self, value: float | str, parameter: str) -> list[float]:
        """Return a positive parameter for each cut. It is one number, or the name of a column."""
        if not isinstance(value, str):
            return [value] * len(self)
        frame = self.pandas_source
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(
                f"{parameter}={value!r} names a column, so X must be a DataFrame with the columns "
                f"'signal' and {value!r}. Pass the frame, or give {parameter} as a number."
            )
        if (count := frame.columns.tolist().count(value)) != 1:
            raise ValueError(
                f"{parameter}={value!r} names a column, but X has {count or 'none'} of that name. "
                f"Its columns are {frame.columns.tolist()}."
            )
        cells = frame[value].astype(object)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        if len(bad := np.flatnonzero(~((numbers > 0) & (numbers < np.inf)))):
            cell = cells.iloc[bad[0]]
            raise ValueError(
                f"{self.name(bad[0])} has {'nothing' if pd.isna(cell) is True else repr(cell)} in "
                f"the column {value!r}, and {parameter} must be a positive number. Correct that "
                "cell or leave the cut out."
            )
        return numbers.tolist()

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
            for position, row in enumerate(batch, span.start):
                check_finite(row, self.name(position))
        return batch

    def batches(self, max_values: int = BATCH_VALUES) -> Iterator[np.ndarray]:
        """Read all rows in order, in bounded batches."""
        return map(self.read, self.spans(max_values))

    def check_finite(self) -> None:
        """Raise if any row holds NaN or infinity."""
        for _ in self.batches():
            pass

    def as_recordings(self, samples: Any, fs: float | None = None) -> Any:
        """Hand what the cuts state on to an array of their samples, or to each in a list.

        `fs` replaces a known rate.
        """
        if not self.rates and not self.namings:
            return samples
        fs, names = self.fs and (fs or self.fs), self.channel_names
        if isinstance(samples, np.ndarray):
            return as_recording(samples, fs, names, getattr(samples, "origins", ()))
        return [as_recording(cut, fs, names, getattr(cut, "origins", ())) for cut in samples]

    def like_input(self, outputs: np.ndarray | list[np.ndarray]) -> Any:
        """Put one output a row into the pandas container that came in, if one did."""
        source = self.pandas_source
        if source is None:
            return outputs
        if isinstance(source, pd.Series):
            return object_series(outputs, source.index, source.name)
        # A shallow copy hashes unlike its stored twin, so a Pipeline's memory would miss it.
        frame = source.copy()
        frame.isetitem(signal_position(source), object_series(outputs, source.index))
        return frame

    def as_table(self, values: np.ndarray, get_names: Callable[[], np.ndarray]) -> Any:
        """Give `values` the index of the pandas container that came in, if one did."""
        if self.pandas_source is None:
            return values
        return pd.DataFrame(values, index=self.index, columns=get_names())


def cut_name(position: int, index: pd.Index | None) -> str:
    """Name a cut for an error message."""
    return f"Cut {position}" if index is None else f"Cut {position} (index {index[position]})"


def check_finite(values: np.ndarray, name: str, first_sample: int = 0) -> None:
    """Raise if a cut, or its piece from `first_sample` on, holds NaN or infinity."""
    if not np.isfinite(values).all():
        where = np.argwhere(~np.isfinite(values))[0].tolist()
        found = "NaN" if np.isnan(values[*where]) else "infinity, or over 3e38,"
        where[-1] += first_sample
        raise ValueError(
            f"{name} contains {found} at position {tuple(where)}. Repair those values or leave "
            "the cut out."
        )
