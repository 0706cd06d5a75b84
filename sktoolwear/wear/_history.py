"""Each tool's cuts in order of age, with scans that a later call can carry on."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

# Under each scan's name, such as "dose", its value at a tool's latest cut. It is all
# that later cuts need.
RunningState = dict[str, Any]
# Of several findings on one cut, the latest in this list is its status.
STATUSES = ("ok", "unfamiliar", "sensor", "no cut", "breakage")
SENSOR = STATUSES.index("sensor")


@dataclass
class History:
    """Rows sorted by tool and age, and scans that start again with each tool.

    A scan goes on from `before`, if the first tool had earlier cuts, and leaves its last value in
    `after`. So rows get the same answers whether they come at once, in parts or one by one. A name
    must stand for one quantity, and no scan may be skipped.
    """

    tool: np.ndarray
    before: RunningState = field(default_factory=dict, kw_only=True)
    after: RunningState = field(default_factory=dict, kw_only=True)

    @property
    def is_first(self) -> np.ndarray:
        """Whether each row is its tool's first cut."""
        return np.concatenate([[not self.before], self.tool[1:] != self.tool[:-1]])

    def previous(self, name: str, values: np.ndarray, at_first: Any = np.nan) -> np.ndarray:
        """Return the values of the tool's cut before."""
        shifted = np.concatenate([[self.before.get(name, values[0])], values[:-1]])
        shifted[self.is_first] = at_first
        self.after[name] = values[-1].copy()
        return shifted

    def running(
        self, name: str, ufunc: np.ufunc, values: np.ndarray, afresh: Any = False
    ) -> np.ndarray:
        """Accumulate `ufunc`, and also start again at the rows that `afresh` marks."""
        begins = self.is_first | afresh
        result = values.copy()
        if not begins[0]:
            result[0] = ufunc(self.before[name], result[0])
        for start, stop in pairwise([0, *(begins[1:].nonzero()[0] + 1), len(result)]):
            ufunc.accumulate(result[start:stop], out=result[start:stop])
        self.after[name] = result[-1].copy()
        return result

    def last_filled(self, name: str, table: np.ndarray) -> np.ndarray:
        """Return in each cell the latest value so far in its column that is not NaN."""
        rows = np.arange(len(table))[:, None]
        columns = np.arange(table.shape[1])
        is_source = ~np.isnan(table) | self.is_first[:, None]
        source = np.maximum.accumulate(np.where(is_source, rows, -1))
        result = np.where(source < 0, self.before.get(name, np.nan), table[source, columns])
        self.after[name] = result[-1].copy()
        return result

    def at_first(self, name: str, values: np.ndarray) -> np.ndarray:
        """Return the value of the tool's first cut."""
        return self.running(name, np.add, values * self.is_first)


@dataclass
class SortedCuts(History):
    """One row for each tool, age and operation, sorted so. Tools are numbered from 0."""

    tool_name: np.ndarray
    operation: np.ndarray  # its position among the known ones, or -1
    age: np.ndarray
    conditions: np.ndarray
    features: np.ndarray
    reading: np.ndarray
    wear: np.ndarray
    is_acknowledged: np.ndarray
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


@dataclass
class Findings:
    """What was seen in each cut."""

    severity: np.ndarray
    detail: np.ndarray
    age_unit: np.ndarray  # the given age for one unit of the training age
    n_alike: np.ndarray  # how many training tools did a job like this cut's
    is_broken: np.ndarray
    is_afresh: np.ndarray  # the estimates so far rested on a cut that is now in doubt

    @classmethod
    def none(cls, n_cuts: int) -> Self:
        """Return the findings of sound cuts."""
        return cls(
            severity=np.zeros(n_cuts, int),
            detail=np.full(n_cuts, "", object),
            age_unit=np.ones(n_cuts),
            n_alike=np.ones(n_cuts),
            is_broken=np.zeros(n_cuts, bool),
            is_afresh=np.zeros(n_cuts, bool),
        )

    @property
    def is_new_job(self) -> np.ndarray:
        """Whether no training tool did such a job."""
        return self.n_alike == 0

    @property
    def status(self) -> np.ndarray:
        """Each cut's gravest finding. On a new job, a sensor's usual limits prove little."""
        is_excused = self.is_new_job & (self.severity == SENSOR)
        return np.where(is_excused, "unfamiliar", np.array(STATUSES, object)[self.severity])

    def add(self, row: int | np.integer, status: str, detail: str) -> None:
        """Note a finding. The gravest is told first."""
        severity = STATUSES.index(status)
        earlier = self.detail[row]
        parts = [detail, earlier] if severity > self.severity[row] else [earlier, detail]
        self.detail[row] = "; ".join(filter(None, parts))
        self.severity[row] = max(severity, self.severity[row])


def logarithms(features: np.ndarray) -> np.ndarray:
    """Return the logarithms of the magnitudes; NaN for zero."""
    return np.log(np.where(features == 0, np.nan, np.abs(features)))
