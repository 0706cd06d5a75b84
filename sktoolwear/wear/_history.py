"""Look back along each tool's cuts, in a way that a later call can carry on."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

# Under each scan's name, such as "dose", its value at a tool's latest cut. It is all
# that later cuts need.
RunningState = dict[str, Any]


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

    @property
    def n_earlier(self) -> np.ndarray:
        """The number of cuts that each row's tool had before it."""
        return self.running("cuts", np.add, np.ones_like(self.tool)) - 1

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
