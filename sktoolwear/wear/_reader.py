"""Read a table of cuts into each tool's history, in order of age."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._core.stored import StoredComponent
from .._core.tables import INSPECTION
from ._cuts import SmoothedCuts, SortedCuts

# Rows that are answered at once. It bounds the memory of a large report.
PART_ROWS = 2000


class TableReader(StoredComponent, kind="table reader"):
    """The roles of a table's columns, learnt from the training table."""

    tool: str
    age: str
    measured: str | None
    features: list[Any]
    categories: dict[str, list[str] | None]
    life: float
    is_inspected: bool
    # Shares of a typical tool life: the first cuts that form a tool's baseline, and the memory of
    # the average that smooths its features.
    baseline_span: float = 1 / 60
    smoothing_span: float = 1 / 40

    def __init__(
        self,
        X: Any,
        tool: str,
        age: str,
        conditions: list[str],
        measured: str | None,
        features: Any,
    ) -> None:
        self.tool = tool
        self.age = age
        self.measured = measured
        self.features = []
        self.is_inspected = INSPECTION in getattr(X, "columns", ())
        self.categories = dict.fromkeys(conditions)
        self._check_columns(X)
        others = {tool, age, measured, *conditions, INSPECTION}
        self.features = [name for name in _candidates(X, features) if name not in others]
        for name in conditions:
            if not pd.api.types.is_numeric_dtype(X[name].infer_objects()):
                self.categories[name] = sorted(set(X[name].dropna().astype(str)))
        ages = pd.Series(_numbers(X, [age])[:, 0]).groupby(X[tool].to_numpy())
        self.life = float(ages.max().median()) or 1.0

    @property
    def columns(self) -> list[Any]:
        """The names of all columns that are read."""
        named = [self.tool, self.age, self.measured, *self.categories, *self.features]
        return [name for name in named if name is not None] + [INSPECTION] * self.is_inspected

    @property
    def condition_columns(self) -> list[str]:
        """The condition behind each column of `SortedCuts.conditions`."""
        names = []
        for name, kinds in self.categories.items():
            names += [name] if kinds is None else [name] * len(kinds)
        return names

    def parts(self, X: Any) -> Iterator[tuple[np.ndarray, bool]]:
        """Yield some rows at a time, by tool and age, and whether they go on with the last tool."""
        self._check_columns(X)
        if len(X) <= PART_ROWS:
            yield np.arange(len(X)), True
            return
        age = _numbers(X, [self.age])[:, 0]
        tool, position, _ = self._sort(X, age)
        part = position // PART_ROWS
        order = part.argsort(kind="stable")
        last_tool = 0
        for rows in np.split(order, np.bincount(part).cumsum()[:-1]):
            yield rows, tool[rows].min() == last_tool
            last_tool = tool[rows].max()

    def read(self, X: Any, wear: np.ndarray | None = None) -> tuple[SortedCuts, np.ndarray]:
        """Return the sorted cuts, and the position in them of each row of `X`."""
        self._check_columns(X)
        numeric = [name for name, kinds in self.categories.items() if kinds is None]
        named = [self.age, *numeric] + ([] if self.measured is None else [self.measured])
        numbers = _numbers(X, named + self.features)
        column = dict(zip(named, numbers.T, strict=False))
        tool, position, rows = self._sort(X, column[self.age])

        unknown = np.full(len(X), np.nan)
        reading = unknown if self.measured is None else column[self.measured]
        labels = unknown if wear is None else wear
        conditions = [column[c] if c in column else self._encode(X, c) for c in self.categories]
        table = np.column_stack([reading, labels, numbers[:, len(named) :], *conditions])
        inspection = X[INSPECTION].to_numpy(object) if self.is_inspected else unknown
        if len(rows) == len(X):
            table = table[rows]
            inspection = inspection[rows]
        else:
            # Rows of one tool and age have no order, so they count as one cut.
            table = pd.DataFrame(table).groupby(position).mean().to_numpy()
            inspection = pd.Series(inspection).groupby(position).first().to_numpy()
        first_condition = 2 + len(self.features)
        cuts = SortedCuts(
            tool=tool[rows],
            age=column[self.age][rows],
            reading=table[:, 0],
            wear=table[:, 1],
            features=np.ascontiguousarray(table[:, 2:first_condition]),
            conditions=np.ascontiguousarray(table[:, first_condition:]),
            inspection=inspection,
        )
        return cuts, position

    def follow(self, cuts: SortedCuts, begins: np.ndarray) -> SmoothedCuts:
        """Add each feature's running average, and its distance from the tool's first sound cuts.

        Both start afresh at the rows that `begins` marks.
        """
        present = ~np.isnan(cuts.features)
        age = cuts.age / self.life
        # Weighted sums and their weights side by side, so that empty cells count for nothing.
        recent = np.stack([np.where(present, cuts.features, 0), present], axis=1)
        seen_at = np.where(present, age[:, None], np.inf)
        first_seen = cuts.running("first seen", np.minimum, seen_at, begins)
        early = recent * (age[:, None] - first_seen < self.baseline_span)[:, None]
        early = cuts.running("baseline", np.add, early, begins)
        decay = np.exp(-(age - cuts.previous("share of life", age)).clip(0) / self.smoothing_span)
        for row in np.flatnonzero(~begins):
            recent[row] += decay[row] * (recent[row - 1] if row else cuts.before["average"])
        cuts.after["average"] = recent[-1].copy()
        with np.errstate(invalid="ignore", divide="ignore"):
            level = np.where(present, recent[:, 0] / recent[:, 1], np.nan)
            return SmoothedCuts(**vars(cuts), level=level, growth=level - early[:, 0] / early[:, 1])

    def _sort(self, X: pd.DataFrame, age: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's tool as a number, its cut's position, and a row for each cut."""
        tool = pd.factorize(X[self.tool], sort=True)[0]
        for name, bad in ((self.tool, tool < 0), (self.age, ~(age >= 0))):
            if bad.any():
                raise ValueError(
                    f"The column {name!r} is empty or negative in row {X.index[bad.argmax()]}. "
                    "Every cut needs its tool, and that tool's age."
                )
        # Complex numbers sort by their real part first.
        _, rows, position = np.unique(tool + 1j * age, return_index=True, return_inverse=True)
        return tool, position, rows

    def _encode(self, X: pd.DataFrame, name: str) -> np.ndarray:
        indicators = _codes(X[name].astype(str))[:, None] == _codes(self.categories[name])
        # A category that training never saw is as unknown as an empty cell.
        return np.where(indicators.any(axis=1, keepdims=True), indicators, np.nan)

    def _check_columns(self, X: Any) -> None:
        if not isinstance(X, pd.DataFrame):
            raise TypeError(
                f"A tracker needs a DataFrame of pandas with the columns {self.tool!r} and "
                f"{self.age!r}, not {type(X).__module__.partition('.')[0]}'s {type(X).__name__}. "
                'Convert it or, in a Pipeline, call set_output(transform="pandas").'
            )
        if not X.columns.is_unique or len(X) == 0:
            raise ValueError("X must have at least one row, and no column name twice.")
        present = set(X.columns.tolist())
        if missing := [name for name in self.columns if name not in present]:
            raise ValueError(
                f"X lacks the column(s) {missing}. Add them, or name the right ones in the "
                "parameters tool, age, conditions and measured."
            )


def _candidates(X: pd.DataFrame, features: Any) -> list[Any]:
    """Return the columns that may be features. Those that were only passed on may be the answer."""
    if not isinstance(features, str):
        return list(features)
    if features == "signal" and "context" not in X.attrs:
        raise ValueError(
            'features="signal" needs the table of SignalFeatures(keep_columns=True), whose '
            'attrs["context"] tell the features from the frame\'s other columns; this one has '
            'none. List the features in WearTracker(features=[...]), or pass features="all" if '
            "every other column is one. In a recipe, the parameter is model__features."
        )
    return [name for name in X.columns if name not in X.attrs.get("context", ())]


def _codes(cells: Any) -> np.ndarray:
    # One empty cell makes pandas write a column's codes as 4140.0.
    return np.array([str(cell).removesuffix(".0") for cell in cells], object)


def _numbers(X: pd.DataFrame, names: list[Any]) -> np.ndarray:
    table = X[names]
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            table.isetitem(position, _parsed(X[names[position]]))
    numbers = table.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(numbers).any():
        row, column = np.argwhere(np.isinf(numbers))[0]
        raise ValueError(
            f"The column {names[column]!r} holds infinity in row {X.index[row]}. Empty that cell."
        )
    return numbers


def _parsed(cells: pd.Series) -> Any:
    if cells.dtype.kind in "mM":
        raise ValueError(
            f"The column {cells.name!r} must hold numbers, not times. Give a tool's age in cuts "
            "or minutes of cutting, and drop any other such column."
        )
    scalars = cells.map(lambda cell: cell if np.isscalar(cell) else None)
    values = pd.to_numeric(scalars.astype(object), errors="coerce")
    if (values.isna() & cells.notna()).any():
        raise ValueError(
            f"The column {cells.name!r} must hold numbers. Drop it, or list it in conditions if "
            "it is text. Raw signals go through make_wear_tracker_pipeline."
        )
    return values.array
