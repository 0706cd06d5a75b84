"""Read a table of cuts and its labels into each tool's history, in order of age."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._core.stored import StoredComponent
from .._core.tables import INSPECTION
from ..inspection import keeps_its_sign
from ._history import SmoothedCuts, SortedCuts, logarithms

# The column that is true where someone has looked at the tool after that cut, and found it sound.
ACKNOWLEDGED = "acknowledged"
# Rows that are answered at once. It bounds the memory of a large report.
PART_ROWS = 2000
# A condition of text keeps its commonest values. Rarer ones teach nothing, and cost much time.
MAX_CATEGORIES = 20
# A label this many times from its neighbours has a slipped decimal point.
SLIP_FACTOR = 4.0
# A tool whose labels are this many times from the other tools' has another unit.
UNIT_FACTOR = 8.0


class Operations(StoredComponent, kind="operations"):
    """Each operation's usual load, and the map from it to one that all operations share.

    A feature ``x`` becomes ``gain * x + offset``, so that its median and its spread in training
    are alike in all operations. For a magnitude that is done to its logarithm.
    """

    column: str
    names: list[str]  # in the order in which the training table first has them
    is_magnitude: np.ndarray
    gain: np.ndarray  # (n_operations, n_features)
    offset: np.ndarray

    def __init__(self, X: pd.DataFrame, column: str, features: np.ndarray) -> None:
        self.column = column
        self.names = pd.unique(_codes(X[column].dropna())).tolist()
        if not self.names:
            raise ValueError(f"The column {column!r} is empty. Fill it, or leave out operation=.")
        self.is_magnitude = keeps_its_sign(features)
        values = pd.DataFrame(np.where(self.is_magnitude, logarithms(features), features))
        operation = self.positions(X)
        grouped = values[operation >= 0].groupby(operation[operation >= 0])
        usual = grouped.median()
        spread = grouped.quantile(0.9) - grouped.quantile(0.1)
        spread = spread[spread > 0]
        self.gain = (spread.median() / spread).fillna(1).to_numpy()
        self.offset = (usual.median() - self.gain * usual).to_numpy()

    def positions(self, X: pd.DataFrame) -> np.ndarray:
        """Return each row's operation as a position in `names`; -1 for any other."""
        return pd.Index(self.names).get_indexer(_codes(X[self.column]))

    def equalised(self, features: np.ndarray, operation: np.ndarray) -> np.ndarray:
        """Return the features as if all cuts were of one operation; NaN for an unknown one."""
        gain = self.gain[operation]
        offset = np.where(operation[:, None] < 0, np.nan, self.offset[operation])
        with np.errstate(over="ignore"):
            magnitudes = np.sign(features) * np.abs(features) ** gain * np.exp(offset)
        return np.where(self.is_magnitude, magnitudes, gain * features + offset)


class TableReader(StoredComponent, kind="table reader"):
    """The roles of a table's columns, learnt from the training table."""

    tool: str
    age: str
    measured: str | None
    features: list[Any]
    categories: dict[str, list[str] | None]
    life: float
    is_inspected: bool
    operations: Operations | None = None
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
        operation: str | None,
        features: Any,
    ) -> None:
        self.tool = tool
        self.age = age
        self.measured = measured
        self.features = []
        self.is_inspected = INSPECTION in getattr(X, "columns", ())
        self.categories = dict.fromkeys(conditions)
        self.check_columns(X, operation)
        others = {tool, age, measured, operation, *conditions, INSPECTION, ACKNOWLEDGED}
        self.features = [name for name in _candidates(X, features) if name not in others]
        for name in conditions:
            if not pd.api.types.is_numeric_dtype(X[name].infer_objects()):
                counts = X[name].dropna().astype(str).value_counts().sort_index()
                self.categories[name] = sorted(counts.nlargest(MAX_CATEGORIES).index) or None
        if operation is not None:
            self.operations = Operations(X, operation, _numbers(X, self.features))
        ages = pd.Series(_numbers(X, [age])[:, 0]).groupby(X[tool].to_numpy())
        self.life = float(ages.max().median()) or 1.0

    @property
    def operation(self) -> str | None:
        """The column that tells a tool's operations apart."""
        return self.operations.column if self.operations else None

    @property
    def columns(self) -> list[Any]:
        """The names of all columns that are read."""
        roles = [self.tool, self.age, self.measured, self.operation]
        named = [*roles, *self.categories, *self.features, *[INSPECTION] * self.is_inspected]
        return [name for name in dict.fromkeys(named) if name is not None]

    def parts(self, X: Any) -> Iterator[tuple[np.ndarray, bool]]:
        """Yield some rows at a time, by tool and age, and whether they go on with the last tool."""
        self.check_columns(X)
        if len(X) <= PART_ROWS:
            yield np.arange(len(X)), True
            return
        age = _numbers(X, [self.age])[:, 0]
        tool, _, position, _ = self._sort(X, age)
        part = position // PART_ROWS
        order = part.argsort(kind="stable")
        last_tool = 0
        for rows in np.split(order, np.bincount(part).cumsum()[:-1]):
            yield rows, tool[rows].min() == last_tool
            last_tool = tool[rows].max()

    def read(self, X: Any, wear: np.ndarray | None = None) -> tuple[SortedCuts, np.ndarray]:
        """Return the sorted cuts, and the position in them of each row of `X`."""
        numeric = [name for name, kinds in self.categories.items() if kinds is None]
        named = [self.age, *numeric] + ([] if self.measured is None else [self.measured])
        numbers = _numbers(X, named + self.features)
        column = dict(zip(named, numbers.T, strict=False))
        tool, operation, position, rows = self._sort(X, column[self.age])

        unknown = np.full(len(X), np.nan)
        reading = unknown if self.measured is None else column[self.measured]
        labels = unknown if wear is None else wear
        acknowledged = X[ACKNOWLEDGED].isin([True]) if ACKNOWLEDGED in X else unknown
        features = numbers[:, len(named) :]
        if self.operations:
            features = self.operations.equalised(features, operation)
        conditions = [column[c] if c in column else self._encode(X, c) for c in self.categories]
        table = np.column_stack([reading, labels, acknowledged, features, *conditions])
        inspection = X[INSPECTION].to_numpy(object) if self.is_inspected else unknown
        if len(rows) == len(X):
            table = table[rows]
            inspection = inspection[rows]
        else:
            # Rows of one tool, age and operation have no order, so they count as one cut.
            table = pd.DataFrame(table).groupby(position).mean().to_numpy()
            inspection = pd.Series(inspection).groupby(position).first().to_numpy()
        _, features, settings = np.hsplit(table, [3, 3 + len(self.features)])
        cuts = SortedCuts(
            tool=tool[rows],
            tool_name=X[self.tool].to_numpy(object)[rows],
            operation=operation[rows],
            age=column[self.age][rows],
            reading=table[:, 0],
            wear=table[:, 1],
            is_acknowledged=table[:, 2] > 0,
            features=features.copy(),
            conditions=settings.copy(),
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

    def _sort(self, X: pd.DataFrame, age: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each row's tool, operation and position among the cuts; and each cut's row."""
        tool = pd.factorize(X[self.tool], sort=True)[0]
        for name, bad in ((self.tool, tool < 0), (self.age, ~(age >= 0))):
            if bad.any():
                raise ValueError(
                    f"The column {name!r} is empty or negative in row {X.index[bad.argmax()]}. "
                    "Every cut needs its tool, and that tool's age."
                )
        operation = self.operations.positions(X) if self.operations else np.zeros_like(tool)
        # Complex numbers sort by their real part first.
        moment = np.unique(tool + 1j * age, return_inverse=True)[1]
        _, rows, position = np.unique(moment + 1j * operation, True, True)
        return tool, operation, position, rows

    def _encode(self, X: pd.DataFrame, name: str) -> np.ndarray:
        """Return an indicator for each category. Any other value has -1 in all of them."""
        indicators = _codes(X[name].astype(str))[:, None] == _codes(self.categories[name])
        other = np.where(X[name].isna(), np.nan, -1)[:, None]
        return np.where(indicators.any(axis=1, keepdims=True), indicators, other)

    def check_columns(self, X: Any, also: str | None = None) -> None:
        """Raise unless `X` is a table with all columns that are read."""
        if not isinstance(X, pd.DataFrame):
            raise TypeError(
                f"A tracker needs a DataFrame of pandas with the columns {self.tool!r} and "
                f"{self.age!r}, not {type(X).__module__.partition('.')[0]}'s {type(X).__name__}. "
                'Convert it or, in a Pipeline, call set_output(transform="pandas").'
            )
        if not X.columns.is_unique or len(X) == 0:
            raise ValueError("X must have at least one row, and no column name twice.")
        present = {*X.columns.tolist(), None}
        if missing := [name for name in (*self.columns, also) if name not in present]:
            raise ValueError(
                f"X lacks the column(s) {missing}. Add them, or name the right ones in the "
                "parameters tool, age, conditions, measured and operation. A step that makes "
                "features passes them on with keep_columns=True."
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
    # By position: pandas takes long to look up hundreds of names.
    position_of = {name: position for position, name in enumerate(X.columns.tolist())}
    table = X.take([position_of[name] for name in names], axis=1)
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


def without_slipped_labels(cuts: SortedCuts) -> SortedCuts:
    """Drop labels that no gradual wear could give, and say so."""
    if not (cuts.wear > 0).any():
        return cuts
    wear = pd.Series(cuts.wear)
    typical = np.median(cuts.wear[cuts.wear > 0])
    # A zero after real wear stands for "not measured".
    wear = wear.mask((wear == 0) & (wear.groupby(cuts.tool).cummax() > typical / 4)).dropna()
    tool = cuts.tool[wear.index]
    age = pd.Series(cuts.age[wear.index], wear.index)
    by_tool = wear.groupby(tool)
    usual_end = by_tool.max().median()
    usual_life = age.groupby(tool).max().median()
    has_lived = age.groupby(tool).transform("max") > usual_life / 2
    in_other_unit = by_tool.transform("median") > UNIT_FACTOR * usual_end
    around = by_tool.rolling(5, min_periods=1, center=True).median().to_numpy()
    # Slips in other tools' labels must not make a sound tool look too small.
    steady_end = pd.Series(around).groupby(tool).max().median()
    in_other_unit |= has_lived & (by_tool.transform("max") * UNIT_FACTOR < steady_end)
    # A last label may well be far above the one before, but not also far above the other tools'.
    ceiling = np.where(np.diff(tool, append=-1) != 0, np.fmax(around, usual_end / 2), around)
    too_high = (wear > SLIP_FACTOR * ceiling) & (wear > typical)
    too_low = (SLIP_FACTOR * wear < np.minimum(around, by_tool.shift())) & (around > typical / 2)
    sound = wear.index[~(in_other_unit | too_high | too_low)]
    if not len(slipped := np.setdiff1d(np.flatnonzero(~np.isnan(cuts.wear)), sound)):
        return cuts
    where = [
        f"{cuts.wear[r]:g} for tool {cuts.tool_name[r]} at age {cuts.age[r]:g}" for r in slipped
    ]
    warnings.warn(
        f"{len(slipped)} wear label(s) are far from the others, and were left out: "
        f"{'; '.join(where[:10])}. Check their unit, and mark a cut without a reading by NaN.",
        stacklevel=3,
    )
    return replace(cuts, wear=np.where(np.isin(range(len(cuts.wear)), slipped), np.nan, cuts.wear))
