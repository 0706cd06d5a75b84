"""The cuts of one call: read in batches, and answered in the container that they came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from .recording import Origin, as_recording
from .tables import object_series

Shape = tuple[int, ...]

# One megabyte of float32: a batch and its temporaries stay in the processor's cache.
BATCH_VALUES = 2**18


@dataclass
class CutCollection:
    """The cuts of one call, as the hooks of :class:`CutTransformer` get them.

    Looping over it, or indexing it, gives each cut as a float32 array, in a copy that may be
    overwritten. Only then are the samples read, so cuts that lie on disk never fill the memory. A
    cut with NaN or infinity raises an error that names it. Steps receive this class, and never
    create it.

    Attributes
    ----------
    shapes : list of tuple
        The shape of each cut.
    fs : float or None
        The sampling rate in hertz, if the cuts state it.
    channel_names : list of str or None
        The channels' names, if the cuts state them.
    pandas_source : DataFrame, Series or None
        The pandas container that the cuts came in, with a frame's other columns.

    Examples
    --------
    >>> from sktoolwear import CutTransformer
    >>> from sktoolwear.datasets import make_milling
    >>> class PerAge(CutTransformer):
    ...     def transform_cuts(self, cuts):
    ...         return [cut.std(axis=1) / age for cut, age in zip(cuts, cuts.per_cut("age"))]
    >>> PerAge().fit_transform(make_milling(n_tools=1, n_cuts=4, random_state=0).frame).shape
    (4, 7)
    """

    # The cuts as the caller holds them: unchecked, and of any type.
    items: np.ndarray | list[np.ndarray]
    # The pandas container whose cells are the cuts, and the index of any pandas input.
    pandas_source: pd.Series | pd.DataFrame | None = None
    index: pd.Index | None = None
    signal_position: int | None = None
    is_windowed: bool = False
    # Each rate and each list of channel names that cuts state, with the first cut that does.
    rates: dict[float, int] = field(default_factory=dict)
    namings: dict[tuple[str, ...], int] = field(default_factory=dict)
    # By position, the recording that a segmenter took a cut from.
    origins: dict[int, Origin] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, position: int) -> np.ndarray:
        start = range(len(self))[position]
        return self.read(slice(start, start + 1), copy=True)[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return chain.from_iterable(self.batches())

    @property
    def shapes(self) -> list[Shape]:
        """The shape of each cut."""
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
        """Name a cut for an error message."""
        return cut_name(position, self.index)

    def per_cut(self, value: float | str, parameter: str = "value") -> list[float]:
        """Return a positive number for each cut: `value` itself, or the column of that name.

        An error calls `value` by the name `parameter`.
        """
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
        """Split the cuts into runs of one shape, each of at most `max_values` or of one cut."""
        start = 0
        for shape, run in groupby(self.shapes):
            stop = start + len(list(run))
            step = max(1, max_values // prod(shape))
            yield from (slice(i, min(i + step, stop)) for i in range(start, stop, step))
            start = stop

    def read(self, span: slice, *, copy: bool = False) -> np.ndarray:
        """Return one of `spans` as finite float32. Without `copy` it may be the caller's memory."""
        part = self.items[span]
        if len(part) == 1:
            part = part[0][None]  # a view, where NumPy would copy a list of one
        with np.errstate(over="ignore"):
            batch = np.array(part, np.float32, order="C") if copy else np.asarray(part, np.float32)
        if not np.isfinite(batch).all():
            for position, row in enumerate(batch, span.start):
                check_finite(row, self.name(position))
        return batch

    def batches(self, max_values: int = BATCH_VALUES) -> Iterator[np.ndarray]:
        """Read all cuts in order, as arrays of at most `max_values` values or of one cut."""
        return (self.read(span, copy=True) for span in self.spans(max_values))

    def check_finite(self) -> None:
        """Raise if any cut holds NaN or infinity."""
        for span in self.spans():
            self.read(span)

    def check_one_shape(self) -> None:
        """Raise unless the cuts can be stacked into one array."""
        shapes = self.shapes
        for position, shape in enumerate(shapes):
            if shape != shapes[0]:
                raise ValueError(
                    f"{self.name(position)} has shape {shape}, but the first cut has {shapes[0]}. "
                    "This step needs one shape: put CutSegmenter(duration=...) or "
                    "Windower(n_windows=...) before it."
                )

    def as_recordings(self, samples: Any, **changes: Any) -> Any:
        """Hand the cuts' rate and channel names on to an array, or to each array in a list.

        The keywords ``fs`` and ``channel_names`` replace them.
        """
        facts = {
            "fs": self.fs,
            "channel_names": self.channel_names,
            "is_windowed": self.is_windowed,
            **changes,
        }

        def stating(array: np.ndarray) -> np.ndarray:
            return as_recording(array, origins=getattr(array, "origins", ()), **facts)

        if not any(facts.values()):
            return samples
        return stating(samples) if isinstance(samples, np.ndarray) else list(map(stating, samples))

    def like_input(self, outputs: np.ndarray | list[np.ndarray]) -> Any:
        """Put one output a row into the pandas container that came in, if one did."""
        source = self.pandas_source
        if source is None:
            return outputs
        if isinstance(source, pd.Series):
            return object_series(outputs, source.index, source.name)
        # A shallow copy hashes unlike its stored twin, so a Pipeline's memory would miss it.
        frame = source.copy()
        frame.isetitem(self.signal_position, object_series(outputs, source.index))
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
