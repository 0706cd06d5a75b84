"""Each tool's cuts as arrays, in order of age."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ._history import History


@dataclass
class SortedCuts(History):
    """One row for each tool and age, sorted by both. Tools are numbered from 0."""

    age: np.ndarray
    conditions: np.ndarray
    features: np.ndarray
    reading: np.ndarray
    wear: np.ndarray
    inspection: np.ndarray  # what CutInspector found, as a dict; anything else is no finding

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        arrays: dict[str, Any] = {k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: values[chosen] for name, values in arrays.items()})

    @property
    def first(self) -> np.ndarray:
        """The position of the first row of each row's tool. For training: it ignores `before`."""
        return np.searchsorted(self.tool, self.tool)

    def per_tool(self, values: np.ndarray) -> Any:
        """Group `values` by tool. For training: it ignores `before`."""
        return pd.Series(values).groupby(self.tool)


@dataclass
class SmoothedCuts(SortedCuts):
    """Cuts with their tool's history. No row depends on a later one."""

    level: np.ndarray  # the smoothed features
    growth: np.ndarray  # the same, less the tool's baseline


def logarithms(features: np.ndarray) -> np.ndarray:
    """Return the logarithms of the magnitudes; NaN for zero."""
    return np.log(np.where(features == 0, np.nan, np.abs(features)))
