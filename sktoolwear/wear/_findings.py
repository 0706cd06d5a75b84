"""What was seen in each cut that should lower the trust in its estimate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Of several findings on one cut, the latest in this list is its status.
STATUSES = ("ok", "unfamiliar", "sensor", "no cut", "breakage")
SENSOR = STATUSES.index("sensor")


@dataclass
class Findings:
    """One entry a cut."""

    severity: np.ndarray
    detail: np.ndarray
    age_unit: np.ndarray  # the given age for one unit of the training age
    is_unfamiliar: np.ndarray  # the training tools' errors say nothing about this cut
    is_broken: np.ndarray
    is_afresh: np.ndarray  # the estimates so far rested on a cut that is now in doubt

    @classmethod
    def none(cls, n_cuts: int) -> Self:
        """Return the findings of sound cuts."""
        flags = np.zeros((3, n_cuts), bool)
        return cls(np.zeros(n_cuts, int), np.full(n_cuts, "", object), np.ones(n_cuts), *flags)

    @property
    def status(self) -> np.ndarray:
        """Each cut's gravest finding. On another job, a sensor's usual limits prove little."""
        is_excused = self.is_unfamiliar & (self.severity == SENSOR)
        return np.where(is_excused, "unfamiliar", np.array(STATUSES, object)[self.severity])

    def add(self, row: int | np.integer, status: str, detail: str) -> None:
        """Note a finding. The gravest is told first."""
        severity = STATUSES.index(status)
        earlier = self.detail[row]
        parts = [detail, earlier] if severity > self.severity[row] else [earlier, detail]
        self.detail[row] = "; ".join(filter(None, parts))
        self.severity[row] = max(severity, self.severity[row])
