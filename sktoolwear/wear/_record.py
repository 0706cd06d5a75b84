"""What a monitor keeps of one tool."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.tables import INSPECTION
from ._history import RunningState
from ._tracking import Tracker


@dataclass
class Record:
    """A tool's cuts: each one's features, and its other columns."""

    features: list[np.ndarray] = field(default_factory=list)
    contexts: list[dict[str, Any]] = field(default_factory=list)
    # The tracker's state before and after the latest cut, and the settings that it holds for. It
    # can always be computed again from the cuts, and so is never stored.
    states: tuple[RunningState, RunningState] = ({}, {})
    settings: Any = None

    @classmethod
    def of(cls, table: pd.DataFrame, tracker: Tracker) -> Self:
        """Keep what `tracker` reads of a table."""
        features = set(tracker.features_)
        names = [name for name in tracker.feature_names_in_ if name not in features]
        cells = zip(*(table[name].tolist() for name in names), strict=True)
        return cls(
            list(table[tracker.features_].to_numpy(float, na_value=np.nan)),
            [dict(zip(names, row, strict=True)) for row in cells],
        )

    def __len__(self) -> int:
        return len(self.contexts)

    def __getitem__(self, cuts: slice) -> Self:
        return type(self)(self.features[cuts], self.contexts[cuts])

    def table(self, feature_names: list[Any]) -> pd.DataFrame:
        """Return the cuts as the tracker takes them."""
        features = pd.DataFrame(np.array(self.features), columns=feature_names)
        return pd.concat([features, pd.DataFrame(self.contexts)], axis=1)

    def ends_as(self, other: Self, measured: str | None) -> bool:
        """Tell whether both end in the same cut, with or without its reading."""
        ours = self.contexts[-1]
        theirs = other.contexts[-1]
        pairs = [(ours[name], theirs[name]) for name in ours.keys() - {measured, INSPECTION}]
        return np.array_equal(self.features[-1], other.features[-1], equal_nan=True) and all(
            (pd.isna(a) is pd.isna(b) is True) or (a == b) is True for a, b in pairs
        )
