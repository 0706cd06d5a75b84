"""Read a table of cuts into each tool's history, in order of age."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from .._checks import as_numbers
from .._containers import INSPECTION
from .._fitted import Part


@dataclass
class Cuts:
    """One row for each tool and age, sorted by both. Tools are numbered from 0."""

    tool: np.ndarray
    age: np.ndarray
    conditions: np.ndarray
    features: np.ndarray
    reading: np.ndarray
    wear: np.ndarray
    inspection: np.ndarray | None

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return replace(self, **{k: v[chosen] for k, v in vars(self).items() if v is not None})

    @property
    def first(self) -> np.ndarray:
        """The position of the first row of each row's tool."""
        return np.searchsorted(self.tool, self.tool)

    def per_tool(self, values: np.ndarray) -> Any:
        """Group `values` by tool."""
        return pd.Series(values).groupby(self.tool)


@dataclass
class Tracks(Cuts):
    """Cuts with their tool's history. No row depends on a later one."""

    level: np.ndarray  # the smoothed features
    growth: np.ndarray  # the same, less the tool's baseline


class TableReader(Part, kind="table reader"):
    """The roles of a table's columns, learnt from the training table."""

    tool: str
    age: str
    measured: str | None
    features: list[Any]
    categories: dict[str, list[str] | None]
    life: float
    is_inspected: bool = False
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
        self.tool, self.age, self.measured = tool, age, measured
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
        """The condition behind each column of `Cuts.conditions`."""
        widths = {
            name: 1 if kinds is None else len(kinds) for name, kinds in self.categories.items()
        }
        return [name for name, width in widths.items() for _ in range(width)]

    def read(self, X: Any, wear: np.ndarray | None = None) -> tuple[Cuts, np.ndarray]:
        """Return the sorted cuts, and the position in them of each row of `X`."""
        self._check_columns(X)
        tool, age = pd.factorize(X[self.tool], sort=True)[0], _numbers(X, [self.age])[:, 0]
        for name, bad in ((self.tool, tool < 0), (self.age, ~(age >= 0))):
            if bad.any():
                raise ValueError(
                    f"The column {name!r} is empty or negative in row {X.index[bad.argmax()]}. "
                    "Every cut needs its tool, and that tool's age."
                )
        unknown = np.full((len(X), 1), np.nan)
        blocks = [
            np.hstack([unknown[:, :0], *(self._encode(X, name) for name in self.categories)]),
            _numbers(X, self.features),
            unknown if self.measured is None else _numbers(X, [self.measured]),
            unknown if wear is None else wear[:, None],
        ]
        # Rows of one tool and age have no order, so they count as one cut.
        cuts = pd.DataFrame(np.hstack(blocks)).groupby([tool, age])
        means = cuts.mean()
        splits = np.cumsum([block.shape[1] for block in blocks[:-1]])
        conditions, features, reading, wear = np.split(means.to_numpy(), splits, axis=1)
        tool, age = (means.index.get_level_values(level).to_numpy() for level in (0, 1))
        inspection = None
        if self.is_inspected:
            inspection = X[INSPECTION].groupby(cuts.ngroup().to_numpy()).first().to_numpy(object)
        columns = tool, age, conditions, features, reading[:, 0], wear[:, 0], inspection
        return Cuts(*columns), cuts.ngroup().to_numpy()

    def follow(self, cuts: Cuts, begins: np.ndarray) -> Tracks:
        """Add each feature's running average, and its distance from the tool's first sound cuts.

        Both start afresh at the rows that `begins` marks.
        """
        present, age = ~np.isnan(cuts.features), cuts.age / self.life
        # Weighted sums and their weights side by side, so that empty cells count for nothing.
        recent = np.stack([np.where(present, cuts.features, 0), present], axis=1)
        seen_at = pd.DataFrame(np.where(present, age[:, None], np.inf))
        first_seen = seen_at.groupby(begins.cumsum()).cummin().to_numpy()
        early = recent * (age[:, None] - first_seen < self.baseline_span)[:, None]
        decay = np.exp(-np.diff(age, prepend=0).clip(0) / self.smoothing_span)
        for row in np.flatnonzero(~begins):
            recent[row] += decay[row] * recent[row - 1]
            early[row] += early[row - 1]
        with np.errstate(invalid="ignore"):
            level = np.where(present, recent[:, 0] / recent[:, 1], np.nan)
            return Tracks(**vars(cuts), level=level, growth=level - early[:, 0] / early[:, 1])

    def _encode(self, X: pd.DataFrame, name: str) -> np.ndarray:
        if (categories := self.categories[name]) is None:
            return _numbers(X, [name])
        indicators = X[name].astype(str).to_numpy(dtype=object)[:, None] == np.array(
            categories, object
        )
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
        if missing := [name for name in self.columns if name not in X.columns]:
            raise ValueError(
                f"X lacks the column(s) {missing}. Add them, or name the right ones in the "
                "parameters tool, age, conditions and measured."
            )


def read_labels(X: pd.DataFrame, y: Any) -> np.ndarray:
    """Return a number for each row of `X`, with NaN for every kind of gap."""
    labels = as_numbers(y)
    check_consistent_length(X, labels)
    return labels


def _candidates(X: pd.DataFrame, features: Any) -> list[Any]:
    """Return the columns that may be features. Those that were only passed on may be the answer."""
    if not isinstance(features, str):
        return list(features)
    is_from_signals = any(str(name).endswith("_clearance_factor") for name in X.columns)
    if features == "signal" and is_from_signals and "context" not in X.attrs:
        raise ValueError(
            "A step after SignalFeatures dropped the table's attrs, which tell its features from "
            "the frame's other columns. List the features in WearTracker(features=[...])."
        )
    return [name for name in X.columns if name not in X.attrs.get("context", ())]


def _numbers(X: pd.DataFrame, names: list[Any]) -> np.ndarray:
    table = X[names].copy()
    for name, dtype in table.dtypes.items():
        if dtype.kind not in "biuf":
            scalars = table[name].map(lambda cell: cell if np.isscalar(cell) else None)
            values = pd.to_numeric(scalars.astype(object), errors="coerce")
            if dtype.kind in "mM":
                raise ValueError(
                    f"The column {name!r} must hold numbers, not times. Give a tool's age in cuts "
                    "or minutes of cutting, and drop any other such column."
                )
            if (values.isna() & table[name].notna()).any():
                raise ValueError(
                    f"The column {name!r} must hold numbers. Drop it, or list it in conditions if "
                    "it is text. Raw signals go through make_wear_tracker_pipeline."
                )
            table[name] = values
    numbers = table.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(numbers).any():
        row, column = np.argwhere(np.isinf(numbers))[0]
        raise ValueError(
            f"The column {names[column]!r} holds infinity in row {X.index[row]}. Empty that cell."
        )
    return numbers


def keeps_its_sign(features: np.ndarray) -> np.ndarray:
    """Tell magnitudes, whose ratios mean something, from features that pass through zero."""
    n_above, n_below = (features > 0).sum(axis=0), (features < 0).sum(axis=0)
    return np.minimum(n_above, n_below) < 0.01 * np.maximum(n_above, n_below)


def logarithms(features: np.ndarray) -> np.ndarray:
    """Return the logarithms of the magnitudes; NaN for zero."""
    return np.log(np.where(features == 0, np.nan, np.abs(features)))
